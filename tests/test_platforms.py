"""The built wheel gives the same answers with the lowest declared libraries, and on Windows with the newest."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import soundfile

import ememe
from ememe.audio import AudioFile
from tests.helpers import RATE, ROOT, build_wheel, example, need, need_hub, need_module, need_program, run
from tests.web.servers import running, wait_until

NATIVE_RUNTIME = "ucrtbase,msvcp140,vcruntime140,vcruntime140_1=n,b"  # Wine's own lacks functions that numpy calls


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(ROOT, tmp_path_factory.mktemp("dist"))


def uv(*arguments):
    need_module("uv")
    run(sys.executable, "-m", "uv", "--no-config", *arguments)


def install_on_linux(wheel, folder):
    uv("venv", "--python", sys.executable, folder)
    # The wheel's requirements count as direct ones only if they are named too.
    lowest = ("--resolution=lowest-direct", "-r", ROOT / "pyproject.toml", "--extra", "words")
    uv("pip", "install", "--python", folder, "--only-binary=:all:", *lowest, wheel)
    return [folder / "bin/python"]


def add_random_numbers(home):
    """Wine 8 lacks the DLL from which pydantic takes them. This one forwards its one function to an older one."""
    (home / "random.def").write_text(
        "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
    )
    run(need_program("as"), "-o", "empty.o", os.devnull, cwd=home)
    run("objcopy", "-O", "pe-x86-64", "empty.o", "empty.obj", cwd=home)
    run("ld", "-m", "i386pep", "--shared", "-e", "0", "-o", "bcryptprimitives.dll", "random.def", "empty.obj", cwd=home)


def install_on_windows(wheel, folder):
    need("an interpreter in EMEME_WINDOWS_PYTHON", os.environ.get("EMEME_WINDOWS_PYTHON"))
    home = shutil.copytree(Path(os.environ["EMEME_WINDOWS_PYTHON"]).parent, folder / "python")
    (home / "DLLs/_wmi.pyd").unlink()  # Wine 8 cannot run it, and Python does without
    add_random_numbers(home)
    version = (ROOT / ".python-version").read_text().strip()
    platform = ("--python-platform", "x86_64-pc-windows-msvc", "--python-version", version, "--only-binary=:all:")
    uv("pip", "install", "--python", sys.executable, "--target", home / "Lib/site-packages", *platform, wheel)
    wine = ["env", f"WINEPREFIX={folder}/wine", "WINEDEBUG=-all"]
    run(*wine, "WINEDLLOVERRIDES=mscoree=;mshtml=", need_program("wine"), "winecfg", "-v", "win10")
    return [*wine, f"WINEDLLOVERRIDES=mscoree=;mshtml=;{NATIVE_RUNTIME}", "wine", home / "python.exe"]


@pytest.fixture(scope="module", params=["lowest", "windows"])
def python(request, wheel, tmp_path_factory):
    """The command for a Python that has the wheel and nothing else. On Linux it also has the extra `words`."""
    folder = tmp_path_factory.mktemp(request.param)
    command = (install_on_linux if request.param == "lowest" else install_on_windows)(wheel, folder)
    yield ["env", "-u", "PYTHONPATH", *map(str, command), "-P"]
    if request.param == "windows":
        subprocess.run(["wineserver", "--wait"], env=os.environ | {"WINEPREFIX": f"{folder}/wine"}, timeout=60)
    shutil.rmtree(folder)


@pytest.fixture
def call(python, tmp_path):
    """Runs `ememe` in a folder with two recordings of one name. Wine needs a pipe for standard input."""
    for name, source in {"Jörg": "containers/recorder-chunks-1-2.webm", "b": "streams/reference.flac"}.items():
        (tmp_path / "calls" / name).mkdir(parents=True)
        shutil.copyfile(example(source), tmp_path / "calls" / name / f"talk{Path(source).suffix}")
    return lambda *line, input=b"", ok=True: run(*python, "-m", "ememe", *line, input=input, ok=ok, cwd=tmp_path)


@pytest.fixture(scope="module")
def reference():
    return example("streams/reference.flac")


def assert_same_rows(rows, wanted):
    assert [row["label"] for row in rows] == [row["label"] for row in wanted] == ["neutral", "anger"]
    for row, other in zip(rows, wanted):
        assert (row["start"], row["end"]) == (other["start"], other["end"])
        assert row["scores"] == pytest.approx(other["scores"], abs=0.01)


def json_lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def live_rows(samples):
    stream = ememe.load().stream(RATE)
    return stream.feed(samples) + stream.close()


def test_every_container_is_read_alike(python):
    code = """
import json, sys
from ememe import EmemeError
from ememe.audio import AudioFile
for name in sys.argv[1:]:
    try:
        samples = AudioFile(name).read()
        print(json.dumps([len(samples) / 16000, int((abs(samples) > 0.1).argmax()) / 16000]))
    except EmemeError as error:
        print(json.dumps(str(error).split("(")[0]))
"""
    files = sorted([*example("containers").iterdir(), *example("audio").glob("*.m*")])
    here, there = (run(*each, "-W", "default", "-c", code, *files, input=b"") for each in ([sys.executable], python))
    assert len(json_lines(there)) == len(files) and b"Warning" not in there.stderr
    for file, ours, theirs in zip(files, json_lines(here), json_lines(there)):
        assert theirs == pytest.approx(ours, abs=0.05), file


def test_predict_writes_every_format_and_keeps_an_edit(call, reference, tmp_path):
    assert_same_rows(json_lines(call("predict", reference)), ememe.load().predict(reference))
    call("predict", "calls", "--format", "html", "-o", "pages", "--plot", "pictures")
    assert {path.name for path in tmp_path.glob("p*/[!.]*")} == {
        *(f"{name}.{kind}" for name in ("Jörg_talk.webm", "b_talk.flac") for kind in ("html", "png")),
        "index.html",
    }
    line = ("predict", "calls", "-o", "out/rows.csv", "--summary", "summary.csv")
    assert "Warning" not in call("predict", "calls", "-o", "one/rows.csv", "--summary", "one/summary.csv").said
    assert "Warning" not in call(*line, "--nj", 2).said
    assert "2 of 2 recordings are as an earlier run" in call(*line).said
    table = tmp_path / "out/rows.csv"
    assert pd.read_csv(table)["label"].tolist() == ["neutral", "anger"] * 2 and b"\r" not in table.read_bytes()
    table.write_bytes(edited := table.read_bytes().replace(b",anger,", b",joy,"))
    assert "--force" in call(*line, ok=False).said and table.read_bytes() == edited


def test_who_said_what(call, request, ravdess, tmp_path):
    meeting = ravdess.with_name("meetings") / "dev00.flac"
    line = ("predict", "--speakers", "auto", meeting, "-o", "meeting.vtt")
    call(*line)
    assert "<v spk1>spk1 (neutral):" in (tmp_path / "meeting.vtt").read_text("utf-8")
    if request.node.callspec.params["python"] == "lowest":
        need_hub()
        call(*line, "--transcribe")
        assert re.search(r"<v spk1>.*marketing expert", (tmp_path / "meeting.vtt").read_text("utf-8"))
    else:
        assert "[words]" in call(*line, "--transcribe", ok=False).said


def test_a_longer_recording(call):
    """Libraries take other routes for larger matrices."""
    recording = example("containers/intact.flac")
    rows, wanted = json_lines(call("predict", recording, "--unit", "fixed1")), ememe.load().predict(recording, "fixed1")
    assert len(rows) == len(wanted) > 20
    for row, other in zip(rows, wanted):
        assert row["scores"] == pytest.approx(other["scores"], abs=0.05)


def test_windows_leaves_wildcards_to_us(call, python):
    is_windows = "wine" in python
    said = call("extract", "calls/*/talk.*", "--feats", "ready", ok=is_windows).said
    assert said.count("talk.") == (2 if is_windows else 1)


def test_extract(call, reference, tmp_path):
    call("extract", reference, "--feats", "batliner+emovoice", "-o", "features.csv")
    found = pd.read_csv(tmp_path / "features.csv").drop(columns="file")
    pd.testing.assert_frame_equal(found, ememe.extract(reference, "batliner+emovoice"), False, rtol=1e-3, atol=1e-3)


def test_listen(call, reference):
    samples = soundfile.read(reference, dtype="int16")[0]
    assert b"\r\n" in samples.tobytes() or b"\x1a" in samples.tobytes()  # which a text stream would change
    assert_same_rows(json_lines(call("listen", "--stdin", "--rate", RATE, input=samples.tobytes())), live_rows(samples))


def test_the_python_interface(python, reference):
    code = """
import ememe, json, sys
with open(sys.argv[1], "rb") as file:
    print(json.dumps([ememe.load().predict(file), ememe.extract(file, "ready").shape, ememe.__file__]))
"""
    ((rows, shape, package),) = json_lines(run(*python, "-c", code, reference, input=b""))
    assert_same_rows(rows, ememe.load().predict(reference))
    assert shape == [1, 4096] and "site-packages" in package


def test_serve(python, reference):
    samples = soundfile.read(reference, dtype="int16")[0]
    webm = example("containers/recorder-chunks-1-2.webm")
    with running("serve", "--cores", 1, program=[*python, "-m", "ememe"]) as server:
        assert_same_rows(
            server.call("/predict", reference.read_bytes()).body["results"], ememe.load().predict(reference)
        )
        assert server.call("/predict", webm.read_bytes()).body["results"][1]["label"] == "anger"
        assert server.call("/predict", b"no audio").status == 400
        assert "/predict" in server.call("/openapi.json").body["paths"]
        with server.socket() as socket:
            socket.send(samples.tobytes())
            socket.send("end")
            assert_same_rows([json.loads(message) for message in socket], live_rows(samples))


@pytest.mark.usefixtures("call")
def test_label(python, tmp_path):
    line = ("label", "calls", "-o", "labels.csv", "--no-browser")
    with running(*line, program=[*python, "-m", "ememe"], cwd=tmp_path) as server:
        wait_until(lambda: server.call("/state").body["left"] == 2)
        for label in ("anger", "fear", "joy"):
            clip = server.call("/state").body["clip"]["id"]
            assert server.call(f"/clips/{clip}").body["sound"]
            assert server.call("/answer", json.dumps({"clip": clip, "label": label})).status == 200
            if label == "fear":
                assert server.call("/remove-answer", json.dumps({"clip": clip, "was": label})).status == 200
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["label"] for row in rows] == ["anger", "joy"]
    assert all(len(AudioFile(str(tmp_path / row["file"]))) for row in rows)
