"""What a plain `pip install` gives: no torch, and all that using a model needs, read-only and with no network."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import ememe
from tests.helpers import ROOT, build_wheel, need, need_hub, recipe, run

MOST_MEGABYTES = 850
# A namespace with no network, in which the folder $1 is read-only.
ISOLATED = ["unshare", "--net", "--mount", "sh", "-ec", 'mount --bind -o ro "$1" "$1"; shift; exec "$@"', "sh"]


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    """A folder with a new environment, and an empty home."""
    need_hub()  # pip needs the network too
    folder = tmp_path_factory.mktemp("light")
    (folder / "home").mkdir()
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    pip = (sys.executable, "-m", "pip", "--python", folder / "venv/bin/python", "install", "--quiet")
    run(*pip, build_wheel(ROOT, folder / "dist"), env={"PYTHONPATH": ""})
    return folder


@pytest.fixture(scope="module")
def isolated(light):
    """Runs a program of that environment, which can write neither there nor to its home."""
    can_isolate = shutil.which("unshare") and not subprocess.run([*ISOLATED, light, "true"]).returncode
    need("the right to make network and mount namespaces", can_isolate)

    def call(program, *arguments, **options):
        bare = ("env", "-i", f"HOME={light}/home", "OMP_NUM_THREADS=1", light / "venv/bin" / program)
        return run(*ISOLATED, light, *bare, *arguments, cwd=light, **options)

    return call


def test_it_is_small_and_has_no_torch(light):
    packages = {path.name for path in light.glob("venv/lib/*/site-packages/*")}
    assert "onnxruntime" in packages and not {"torch", "transformers", "sklearn", "kaldiio"} & packages
    assert sum(path.lstat().st_size for path in (light / "venv").rglob("*")) < MOST_MEGABYTES * 1e6


def test_an_exported_whisper_model_labels_real_audio(light, isolated, emodb_wavs, tmp_path):
    chosen = [path for path in emodb_wavs if path.name[5] in "WT"]
    rows = [f"{path},{path.name[:2]},{path.name[5]}" for path in chosen[::3] if not path.name.startswith("16")]
    (tmp_path / "t.csv").write_text("\n".join(["file,speaker,label", *rows]))
    options = ("--feats", "whisper-tiny", "--set", "train.speed_change=0", "--set", "split.folds=2")
    recipe("custom", tmp_path, "--corpus", tmp_path / "t.csv", *options)
    model = shutil.copytree(tmp_path / "exp/final", light / "model")
    unseen = [path for path in chosen if path.name.startswith("16")]
    found = [json.loads(line) for line in isolated("ememe", "predict", "--model", model, *unseen).stdout.splitlines()]
    assert [result["label"] for result in found] == [path.name[5] for path in unseen]
    for ours, wanted in zip(found, ememe.load(model).predict(unseen)):
        assert ours["scores"] == pytest.approx(wanted["scores"], abs=1e-4)
    assert not os.listdir(light / "home")


def test_acoustic_features_need_nothing_more_and_the_rest_names_the_extra(isolated, emodb_wavs):
    code = "import ememe, sys; print(ememe.extract(sys.argv[1], 'mfcc').shape)"
    assert isolated("python", "-c", code, emodb_wavs[0]).stdout == b"(1, 156)\n"
    model = ROOT / "tests/recognition/format1/svm-bow"
    said = isolated("ememe", "predict", "--model", model, emodb_wavs[0], ok=False).said
    assert "pip install '.[words]'" in said and said.count("\n") == 1


def test_recipes_that_it_lays_out_install_the_extra(light, tmp_path):
    """A stand-in for pip shows what is asked for, and spares the 6 GB."""
    run(light / "venv/bin/ememe", "init", tmp_path / "recipes", env={"PYTHONPATH": ""})
    (tmp_path / "pip.py").write_text("import sys; sys.exit(' '.join(sys.argv[1:]))")
    said = run(tmp_path / "recipes/egs/emodb/run.sh", env={"PYTHONPATH": str(tmp_path)}, ok=False).said
    assert all(f" {name}>=" in said for name in ("torch", "torchaudio", "transformers", "kaldiio", "scikit-learn"))
