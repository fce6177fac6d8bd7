"""The package as users install it, and live audio."""

import inspect
import json
import os
import pty
import re
import shutil
import signal
import site
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import suppress

import numpy as np
import pytest
import soundfile

import ememe
from ememe import __version__
from ememe.cli.listen import StandardInput
from tests.helpers import EMEME, ENVIRONMENT, RATE, ROOT, build_wheel, need_program, results, run
from tests.recognition.test_predict import EMOTIONS, TALK

ALLOWED = re.compile(
    r"ememe-[\d.]+\.dist-info/.*|ememe/(?!checkout)[\w/]+\.py|ememe/evaluation/[\w.]+\.jinja|ememe/py\.typed"
    r"|ememe/web/static/\w+\.(html|css|js)|ememe/segmenters/(silero|voices)\.onnx(txt)?"
    r"|ememe/ready/(large/)?(model\.json|arrays\.npz|learned_from\.npy|README\.md)"
    r"|ememe/ready/encoders/\w+/(encoder\.json|network\.onnx|network\.onnx\.data)"
    r"|ememe/checkout/(cmd\.sh|(local|local/ready|steps|utils)/\w+\.(py|sh)|egs/\w+/(run\.sh|path\.sh|README\.md|conf/[\w-]+\.(toml|csv)))"
)


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The project's files in a new repository, with a corpus and results lying in a recipe's folder."""
    folder = tmp_path_factory.mktemp("clone")
    need_program("git")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.decode().splitlines():
        if (ROOT / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes((ROOT / name).read_bytes())
            (folder / name).chmod((ROOT / name).stat().st_mode)
    for command in ("init -q", "add -A", "-c user.name=test -c user.email=test@example.org commit -qm test"):
        run("git", *command.split(), cwd=folder)
    for name in ("data/corpus/wav.scp", "exp/results.csv", "downloads/a.wav", "my_work/data/text"):
        (folder / "egs/aibo" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "egs/aibo" / name).write_text("licensed")
    return folder


def install(source, folder):
    """Into a new environment that borrows only the dependencies."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-cache-dir", source)
    next(folder.glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(site.getsitepackages()[0])
    assert str(folder) in run(python, "-c", "import ememe; print(ememe.__file__)", cwd=folder).said
    return folder / "bin/ememe"


@pytest.fixture(scope="module")
def installed(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    return install(build_wheel(clone, folder / "dist"), folder / "venv")


def test_the_wheel_holds_only_allowed_files(installed):
    names = zipfile.ZipFile(next(installed.parents[2].glob("dist/*.whl"))).namelist()
    assert [name for name in names if not ALLOWED.fullmatch(name)] == []
    assert {
        "ememe/ready/model.json",
        "ememe/web/static/timeline.js",
        "ememe/checkout/egs/aibo/conf/recipe.toml",
    } <= set(names)


def test_init_lays_out_recipes_that_run(installed, clone, small_corpus, tmp_path):
    from_git = install(f"git+{clone.as_uri()}", tmp_path / "venv")
    trees = []
    for number, command in enumerate((installed, from_git)):
        run(command, "init", folder := tmp_path / f"recipes{number}", cwd=tmp_path)
        trees.append({path.relative_to(folder): path.stat().st_mode for path in folder.rglob("*")})
        options = (
            "--corpus",
            small_corpus,
            "--feats",
            "mfcc",
            "--models",
            "nb",
            "--stop-stage",
            6 if number == 0 else 2,
        )
        run("env", "-u", "EMEME_PYTHON", "PATH=/usr/bin:/bin", "./run.sh", *options, cwd=folder / "egs/custom")
    assert trees[0] == trees[1] and results(tmp_path / "recipes0/egs/custom")["n"].tolist() == [36]
    assert "not overwritten" in run(installed, "init", folder, ok=False).said
    (folder / "path.sh").write_text((folder / "path.sh").read_text().replace(__version__, "0.0.1"))
    assert "need ememe 0.0.1" in run("./run.sh", ok=False, cwd=folder / "egs/custom").said


@pytest.mark.parametrize("problem", ["needs python0.1 on the PATH", "another Python than"])
def test_the_set_up_names_a_missing_python_and_leaves_another_ones_environment_alone(clone, problem, tmp_path):
    checkout = shutil.copytree(clone, tmp_path / "checkout", ignore=shutil.ignore_patterns(".git", "ememe", "tests"))
    (checkout / ".venv/bin").mkdir(parents=True)
    (tmp_path / "other").write_text("#!/bin/sh\necho Python 3.15.1\n")
    (tmp_path / "other").chmod(0o755)
    (checkout / ".venv/bin/python").symlink_to(tmp_path / "other")
    (checkout / ".venv/pyvenv.cfg").write_text("version = 3.15.1\n")
    if "0.1" in problem:
        (checkout / ".python-version").write_text("0.1\n")
    (tmp_path / "python3.14").symlink_to(sys.executable)
    said = run(
        "env", "-u", "EMEME_PYTHON", f"PATH={tmp_path}:/usr/bin:/bin", checkout / "egs/emodb/run.sh", ok=False
    ).said
    assert problem in said and (checkout / ".venv/pyvenv.cfg").read_text() == "version = 3.15.1\n"


def test_the_public_signatures_can_be_inspected():
    """Notebooks and `mock` do so, and it evaluates the annotations."""
    methods = [
        method
        for kind in (ememe.Recognizer, ememe.Stream)
        for _, method in inspect.getmembers(kind, inspect.isfunction)
    ]
    for function in (ememe.load, ememe.extract, *methods):
        assert inspect.signature(function).parameters


def listening(line, **options):
    return subprocess.Popen(list(map(str, line)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)


def test_standard_input_gives_flushed_lines_and_ctrl_c_the_last_unit(model):
    process = listening([*EMEME, "listen", "--model", model, "--stdin", "--rate", RATE], stdin=subprocess.PIPE)
    process.stdin.write(TALK[: -round(0.7 * RATE)].tobytes() + b"\0")
    process.stdin.flush()
    lines = [process.stdout.readline() for _ in EMOTIONS[1:]]
    time.sleep(1)
    process.send_signal(signal.SIGINT)
    assert [json.loads(line)["label"] for line in lines + process.stdout.readlines()] == EMOTIONS
    assert process.wait() == 0


def test_a_terminal_shows_bars(model, tmp_path):
    TALK.tofile(tmp_path / "raw")
    outer, inner, shown = *pty.openpty(), b""
    with (tmp_path / "raw").open("rb") as raw:
        process = subprocess.Popen(
            [*EMEME, "listen", "--model", model, "--stdin", "--rate", "16000"], stdin=raw, stdout=inner
        )
    os.close(inner)
    with suppress(OSError):
        while more := os.read(outer, 4096):
            shown += more
    assert process.wait() == 0
    assert re.search(r"level +█+░", shown.decode()) and re.search(r"\d  anger  \d+%", shown.decode())


def test_a_slow_reader_of_a_pipe_knows_that_it_is_behind(monkeypatch):
    reading, writing = os.pipe()
    os.write(writing, bytes(3200))
    os.close(writing)
    with open(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        source = StandardInput(RATE)
        stream = ememe.load().stream(RATE)
        for block in source.blocks(stream, threading.Event()):
            stream.feed(block)
            time.sleep(0.4)
    assert source.behind >= 0.29


def test_a_recording_played_into_a_microphone_shows_its_emotions_live(installed, model, sound_card, tmp_path):
    soundfile.write(tmp_path / "a.wav", TALK, RATE)
    process = listening([installed, "listen", "--model", model], env=ENVIRONMENT | sound_card, cwd=tmp_path)
    try:
        assert any(b"Listening" in line for line in process.stderr)
        run("paplay", "-d", "mic", tmp_path / "a.wav", env=sound_card)
        os.set_blocking(process.stdout.fileno(), False)
        while_running = process.stdout.read() or b""
    finally:
        process.send_signal(signal.SIGINT)
    heard = [json.loads(line) for line in (while_running + process.communicate()[0]).splitlines()]
    assert while_running.count(b"\n") >= 2 and [result["label"] for result in heard] == EMOTIONS
    assert np.diff([result["start"] for result in heard]).min() > 1
