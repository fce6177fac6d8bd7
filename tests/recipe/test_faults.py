"""Kills, full disks, failed jobs, rival runs and stale output."""

import json
import os
import resource
import shutil
import signal
import subprocess
import time

import pytest

from ememe.audio import write_wav
from ememe.formats.stamps import STAMP
from ememe.recipe.outputs import Output
from tests.helpers import ENVIRONMENT, ROOT, predictions, recipe, results, speech

OPTIONS = ("--feats", "is09", "--models", "nb", "--stop-stage", "6")
SYNTHETIC = ("--corpus", "synthetic", "--feats", "is09", "--models", "hmm", "--stop-stage", "6")


def started(work, *options):
    line = [ROOT / "egs/emodb/run.sh", "--work-dir", work, *options]
    return subprocess.Popen(
        line, env=ENVIRONMENT, start_new_session=True, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL
    )


def wait_for(work, pattern, process):
    while not (found := [path for path in work.glob(pattern) if not path.name.startswith(".")]):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.002)
    return found


def kill_at(work, pattern, *options):
    """Kills the whole run as soon as a file appears. Returns when each such file was written."""
    process = started(work, *options)
    found = wait_for(work, pattern, process)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    return [path.stat().st_mtime_ns for path in found]


def test_killed_runs_resume_with_the_same_results(tmp_path):
    recipe("emodb", tmp_path / "whole", *SYNTHETIC)
    work, kept = tmp_path / "killed", []
    for pattern in (
        "data/.synthetic*/wav/*",
        "data/*/feats/*/.*partial/feats.?.json",
        "exp/*/*/.model*/fold?/model.json",
    ):
        kept.append(kill_at(work, pattern, *SYNTHETIC, "--nj", "1"))
        for stamp in work.glob(f"**/[!.]*/{STAMP}"):
            assert Output.stored(stamp.parent).flaw() is None
        assert not (work / "exp/results.csv").exists()
    recipe("emodb", work, *SYNTHETIC)
    assert predictions(work) == predictions(tmp_path / "whole")
    assert {*kept[1], *kept[2]} <= {path.stat().st_mtime_ns for path in work.rglob("*.json")}


def test_a_second_run_is_refused_and_a_signal_ends_every_job(tmp_path):
    process = started(tmp_path, *SYNTHETIC)
    wait_for(tmp_path, "data/log/*.1.log", process)
    assert "another run is using" in recipe("emodb", tmp_path, *SYNTHETIC, ok=False)
    process.terminate()
    assert b"Traceback" not in process.communicate()[1] and process.returncode == 143
    time.sleep(1)  # a killed process takes a moment to go
    states = subprocess.run(["ps", "-o", "state=", "-s", str(process.pid)], capture_output=True, text=True).stdout
    assert not set(states.split()) - {"Z"}


@pytest.fixture
def done(own_corpus, tmp_path):
    recipe("custom", tmp_path / "work", "--corpus", own_corpus, *OPTIONS)
    return tmp_path / "work"


def test_a_full_disk_loses_nothing(done):
    """A limit on the size of files fails writes as a full disk does."""

    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    before, more = predictions(done), ("--stage", 3, "--feats", "is09", "--models", "gmm", "--stop-stage", 6)
    said = recipe("custom", done, *more, ok=False, preexec_fn=full)
    assert "File too large" in said and "make_feats.1.log" in said
    assert predictions(done) == before and not (done / "data/folds/feats/utterance/is09.frames").exists()
    recipe("custom", done, *more)
    assert before.items() < predictions(done).items()


def test_stale_output_names_the_stage_to_rerun(done, own_corpus):
    def complaint(*options):
        return recipe("custom", done, "--stage", 4, *options, ok=False)

    assert "--stage 3" in complaint("--feats", "mfcc")
    assert "--stage 2" in complaint("--set", "split.folds=2")
    assert "--stage 1" in complaint("--corpus", "synthetic")
    ark = next(done.glob("data/folds/feats/*/*/*.ark"))
    ark.write_bytes(ark.read_bytes()[:-9])
    assert "--stage 3" in complaint()
    recipe("custom", done, "--stage", 3, "--stop-stage", 3)
    made = ark.stat().st_mtime_ns
    own_corpus.write_text(own_corpus.read_text().replace(",anger,", ",fury,"))
    assert "table.csv has changed" in complaint() and "--stage 1" in complaint()
    recipe("custom", done, "--corpus", own_corpus, *OPTIONS)
    assert b"fury" in predictions(done).popitem()[1] and ark.stat().st_mtime_ns == made
    write_wav(own_corpus.parent / "s0/anger0.wav", [speech("joy")])
    assert "anger0.wav has changed" in complaint()


def test_labels_edited_in_a_unit_folder_are_joined_by_key_and_retrain(done):
    path, before = done / "data/folds/utterance/utt2label", predictions(done)
    path.write_text("\n".join(reversed(path.read_text().splitlines())))
    assert "--stage 4" in recipe("custom", done, "--stage", 5, ok=False)
    recipe("custom", done, "--stage", 4, "--stop-stage", 6)
    assert predictions(done) == before


def test_nothing_that_the_recipe_did_not_make_is_deleted(done):
    model = done / "exp/folds/utterance_is09_nb/model"
    (model / "notes.txt").write_text("mine")
    shutil.rmtree(model / "fold1")
    (done / "exp/final").mkdir()
    (done / "exp/final/mine.txt").write_text("mine")
    assert "exp/final: was not made by this recipe" in recipe("custom", done, "--stage", 4, ok=False)
    assert (
        (model.with_name("model.kept") / "notes.txt").read_text() == (done / "exp/final/mine.txt").read_text() == "mine"
    )


def as_format_1(work):
    """Rewrite the stamps and the record of the summaries as the first release wrote them, without digests of files."""
    for path in work.rglob(STAMP):
        stamp = json.loads(path.read_text())
        for later in ("version", "spec"):
            stamp["made"]["settings"].pop(later, None)
        path.write_text(json.dumps({"format": 1, "made": stamp["made"], "files": stamp["files"]}))
    (work / "exp/.summarised").write_text("0f3c6eff942415f0")


def test_a_work_directory_with_stamps_of_format_1_is_computed_again_and_loses_nothing(own_corpus, tmp_path):
    work, options = tmp_path / "work", ("--corpus", own_corpus, "--feats", "is09+bow", "--models", "nb")
    recipe("custom", work, *options)
    before, model = predictions(work), (work / "exp/final/model.json").read_bytes()
    as_format_1(work)
    (work / "data/folds/utterance/notes.txt").write_text("mine")
    (work / "exp/RESULTS").write_text("my remarks")
    text = work / "data/folds/utterance/text"
    corrected = text.read_text().replace("dull", "full")  # the size stays
    text.write_text(corrected)
    assert "was made by an older ememe. Run stage 1" in recipe("custom", work, "--stage", 5, ok=False)
    recipe("custom", work, *options, "--stop-stage", 2)
    assert "was made by an older ememe. Run stage 3" in recipe("custom", work, "--stage", 5, ok=False)
    assert "Trained 1 of 1" in recipe("custom", work, "--stage", 3)
    assert predictions(work) == before
    assert (work / "data/folds/utterance.kept/notes.txt").read_text() == "mine"
    assert (work / "data/folds/utterance.kept/text").read_text() == corrected != text.read_text()
    assert (work / "exp/RESULTS.kept").read_text() == "my remarks"
    assert (work / "exp/final.replaced/model.json").read_bytes() == model


@pytest.mark.parametrize("minority", [1 / 3, 0.333333, 0.4])
def test_a_setting_that_became_a_constant_outdates_only_what_was_made_with_another_value(done, minority):
    stamp_path, options_path = done / "data/folds/utterance" / STAMP, done / "data/options.json"
    stamp, options = json.loads(stamp_path.read_text()), json.loads(options_path.read_text())
    stamp["made"]["settings"]["labels.minority"] = options["set"]["labels.minority"] = minority
    stamp_path.write_text(json.dumps(stamp))
    options_path.write_text(json.dumps(options))
    said = recipe("custom", done, "--stage", 4, "--stop-stage", 4, ok=minority != 0.4)
    assert "the last run's labels.minority is left out" in said
    assert ("Run stage 2" if minority == 0.4 else "Trained 0 of 1") in said


def test_another_corpus_never_replaces_real_results(done, own_corpus):
    other = own_corpus.with_name("other.csv")
    other.write_text("\n".join(own_corpus.read_text().splitlines()[:-3]))
    assert "another --work-dir" in recipe("custom", done, "--corpus", other, *OPTIONS, ok=False)
    recipe("custom", done, "--stage", 6, "--stop-stage", 6)
    assert results(done)["n"].tolist() == [36]


def test_a_model_that_cannot_fit_says_so_before_it_starts(done):
    said = recipe("custom", done, "--stage", 4, "--models", "svm", "--cmd", "run_local.py --mem 100M", ok=False)
    assert "would hold about" in said and "--mem" in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--stage 3", "Run stage 1 first"),
        ("--stage x", "needs a number"),
        ("--stage 4 --stop-stage 2", "no stage"),
        ("--nope 1", "unrecognized arguments"),
        ("--corpus /missing", "no such folder"),
        ("--corpus synthetic --units wrod", "Did you mean 'word'"),
        ("--corpus synthetic --feats emovoice --models hmm", "needs frames"),
        ("--corpus synthetic --set hmm.states=0", "between 1 and 100"),
        ("--corpus synthetic --set hmm.sates=2", "Did you mean 'hmm.states'"),
        ("--corpus synthetic --config /missing.toml", "missing.toml"),
        ("--corpus synthetic --cmd nothing.pl", "no program"),
    ],
)
def test_a_mistake_gets_its_remedy(tmp_path, options, message):
    assert message in recipe("emodb", tmp_path, *options.split(), ok=False)
