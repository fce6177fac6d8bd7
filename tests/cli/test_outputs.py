"""The command replaces only what still matches its stamp, and has no option that does nothing."""

import os
import shutil
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

import ememe
from ememe.audio import write_wav
from ememe.cli.output import Outputs
from tests.helpers import EMEME, ENVIRONMENT, RATE, need, run, speech

HAND_MADE_TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0 
xmax = 2 
tiers? <exists> 
size = 1 
item []: 
    item [1]:
        class = "IntervalTier" 
        name = "emotion" 
        xmin = 0 
        xmax = 2 
        intervals: size = 1 
        intervals [1]:
            xmin = 0 
            xmax = 2 
            text = "joy" 
"""  # noqa: W291 (Praat ends its lines in a space)


@pytest.fixture
def folder(tmp_path):
    write_wav(tmp_path / "a.wav", [speech("anger", "sadness")])
    return tmp_path


@pytest.fixture
def command(model, folder):
    def call(name, *arguments, **options):
        own = ("--model", model) if name != "extract" else ()
        return run(*EMEME, name, *own, *arguments, cwd=folder, **options).said

    return call


@pytest.mark.parametrize(
    "line",
    ["predict -o out.jsonl --plot out.svg", "predict -o out.csv --plot out.pdf", "predict -o out.rttm --plot out.png"]
    + ["predict -o out.TextGrid", "predict --format textgrid -o .", "extract -o out.csv --feats mfcc --frames"]
    + ["extract -o out.arff", "extract -o out.ark", "extract --feats is09+emovoice --window 1 -o out.csv"]
    + ["predict --format html -o pages --plot pictures --summary out.csv"],
)
def test_a_command_stamps_and_replaces_its_own_output(command, folder, line):
    for _ in range(2):
        command(*line.split(), "a.wav")
    files = {path for path in folder.rglob("*") if path.is_file() and path.name != "a.wav"}
    written = {path for path in files if not path.name.startswith(".")}
    assert written and files - written == {path.with_name(f".{path.name}.stamp.json") for path in written}


@pytest.mark.parametrize(
    ("line", "name", "content"),
    [
        ("predict -o a.TextGrid", "a.TextGrid", HAND_MADE_TEXTGRID),
        ("predict --format textgrid -o .", "a.TextGrid", HAND_MADE_TEXTGRID),
        ("predict -o labels.csv", "labels.csv", "file,start,end,label\na.wav,0,1,joy\n"),
        ("predict -o a.rttm", "a.rttm", "SPEAKER a 1 0.000 1.000 <NA> <NA> spk0 <NA> <NA>\n"),
        ("predict -o a.rttm", "a.rttm", "SPEAKER a 1 0.000 1.000 <NA> <NA> spk0 0.930 <NA>\n"),
        ("predict --format csv -o take", "take", "RIFF\0\0\0\0WAVE"),
        ("predict --plot photo.png", "photo.png", "\x89PNG"),
        ("extract -o labels.csv", "labels.csv", "file,speaker,mean.rating\na.wav,03,2.50\n"),
        ("extract -o wav.ark", "wav.scp", "a a.wav\n"),
        ("extract -o raw.ark", "raw.ark", "a [ 1 2 ]\n"),
    ],
)
def test_a_users_file_is_never_overwritten(command, folder, line, name, content):
    (folder / name).write_text(content)
    assert "would be overwritten" in command(*line.split(), "a.wav", ok=False)
    assert (folder / name).read_text() == content


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        pytest.param("out.csv", ",ch0,", ",Ann,", id="a speaker's name typed in"),
        pytest.param("out.csv", ",anger,", ",,", id="a label emptied"),
        pytest.param("out.csv", ",ch0,0.", ",ch0,1.", id="a time corrected"),
        pytest.param("out.rttm", " anger ", " joy ", id="an RTTM corrected"),
    ],
)
def test_an_edited_output_needs_force(command, folder, name, old, new):
    line = ("predict", "a.wav", "--channels", "each", "-o", name)
    sides = np.kron(np.eye(2), speech("anger")).T  # one speaks after the other
    soundfile.write(folder / "a.wav", sides, RATE)
    command(*line)
    ours = (folder / name).read_text()
    (folder / name).write_text(edited := ours.replace(old, new))
    assert "add --force" in command(*line, ok=False) and (folder / name).read_text() == edited != ours
    command(*line, "--force")
    assert (folder / name).read_text() == ours


@pytest.mark.parametrize(
    "line",
    [
        "predict a.wav --format csv -o a.wav",
        "predict . --format csv -o link",
        "predict a.wav --speakers a.rttm -o a.rttm",
        "predict a.wav --unit word --words a.ctm --format csv -o a.ctm",
        "predict a.wav --enrol b.wav --format csv -o b.wav",
        "predict a.wav --enrol-neutral b.wav --format csv -o b.wav",
        "predict data --format csv -o data/utt2spk",
        "extract data/wav.scp --format csv -o b.wav",
        "extract data -o data/wav.ark",
    ],
)
def test_force_never_replaces_an_input(command, folder, line):
    shutil.copy(folder / "a.wav", folder / "b.wav")
    (folder / "link").symlink_to("a.wav")
    (folder / "a.rttm").write_text("SPEAKER a 1 0.000 1.000 <NA> <NA> spk0 <NA> <NA>\n")
    (folder / "a.ctm").write_text("a 1 0.7 0.4 so\n")
    (folder / "data").mkdir()
    (folder / "data/wav.scp").write_text("b b.wav\n")
    (folder / "data/utt2spk").write_text("b Ann\n")
    assert "is an input" in command(*line.split(), "--force", ok=False)


@pytest.mark.parametrize(
    "line", ["-o out.csv --summary ./out.csv", "--format csv -o out.png --plot out.png", "--summary /dev/stdout"]
)
def test_force_never_lets_two_outputs_share_a_file(command, line):
    assert "another output" in command("predict", "a.wav", "--force", *line.split(), ok=False)


def write(path, content=b"ours\n", force=False):
    outputs = Outputs(force)
    outputs.check([path], [])
    outputs.write(path, [content])
    assert not outputs.failed


def is_refused(path, reason="has no stamp"):
    before = path.read_bytes()
    with pytest.raises(ememe.EmemeError, match=f"{reason}.*--force"):
        write(path)
    return path.read_bytes() == before


@pytest.mark.parametrize("content", [b"ours\n", b""])
def test_a_read_only_file_needs_force_and_stays_read_only(tmp_path, content):
    write(path := tmp_path / "out.csv", content)
    path.chmod(0o444)
    assert is_refused(path, "read-only")
    for new in (b"new", b"newer"):
        write(path, new, force=True)
        assert path.read_bytes() == new and is_refused(path, "read-only")


def test_an_empty_file_is_replaced_and_an_ark_counts_by_its_hash(tmp_path):
    (path := tmp_path / "out.ark").touch()
    write(path, b"1234")
    path.write_bytes(b"1235")
    assert is_refused(path)


@pytest.mark.parametrize("stamp", [b"", b"[]", b"{}", b'{"files": ["out"], "digests": 1}', b"\xff"])
def test_a_damaged_stamp_is_as_none(tmp_path, stamp):
    write(tmp_path / "out")
    (tmp_path / ".out.stamp.json").write_bytes(stamp)
    assert is_refused(tmp_path / "out")
    write(tmp_path / "out", force=True)
    write(tmp_path / "out")


def test_stamps_follow_a_folder_and_not_a_single_file(tmp_path):
    write(tmp_path / "first/out.csv")
    write(shutil.copytree(tmp_path / "first", tmp_path / "second", copy_function=shutil.copy) / "out.csv")
    assert is_refused((tmp_path / "first/out.csv").rename(tmp_path / "first/mine.csv"))


@pytest.mark.parametrize("stem", ["x" * 250, "怒" * 83], ids=["ascii", "japanese"])
def test_the_longest_names_have_stamps_of_their_own(tmp_path, stem):
    for name in (f"a{stem}.csv", f"b{stem}.csv") * 2:
        write(tmp_path / name, name.encode())


@pytest.mark.parametrize("edited", ["out.ark", "out.scp"])
def test_an_edit_during_the_run_is_kept_and_so_is_the_work(tmp_path, capsys, edited):
    paths = [tmp_path / "out.ark", tmp_path / "out.scp"]
    for path in paths:
        write(path, b"old")
    outputs = Outputs(force=False)
    outputs.check(paths, [])
    with outputs.open(*paths) as files:
        for file in files:
            file.write(b"new")
        (tmp_path / edited).write_bytes(b"mine")
    found = {path.name: path.read_bytes() for path in tmp_path.iterdir() if not path.name.endswith(".stamp.json")}
    assert found == {
        "out.ark": b"old",
        "out.scp": b"old",
        edited: b"mine",
        "out.ark.new": b"new",
        "out.scp.new": b"new",
    }
    assert outputs.failed and "out.ark.new" in capsys.readouterr().err


def test_the_command_finishes_its_other_outputs_after_such_an_edit(command, folder):
    (folder / "wav.scp").write_text("a echo mine > out.csv; cat a.wav |\n")
    said = command("predict", "--allow-pipes", "wav.scp", "-o", "out.csv", "--summary", "summary.csv", ok=False)
    assert "changed during this run" in said and (folder / "out.csv").read_text() == "mine\n"
    assert ",anger," in (folder / "out.csv.new").read_text() and "\na," in (folder / "summary.csv").read_text()


def test_a_file_that_is_open_elsewhere_loses_no_work(tmp_path):
    """Windows replaces no open file."""
    write(path := tmp_path / "out.csv", b"old")
    outputs = Outputs(force=False)
    with path.open("rb"):
        outputs.write(path, [b"new"])
    assert outputs.failed == (os.name == "nt")
    assert (tmp_path / ("out.csv.new" if outputs.failed else "out.csv")).read_bytes() == b"new"


@pytest.mark.parametrize("moves", [0, 1, 2])
def test_after_an_interruption_at_any_point_the_file_is_still_ours(tmp_path, monkeypatch, moves):
    def move_or_stop(source, target):
        if len(moved) == moves:
            raise KeyboardInterrupt
        moved.append(source.replace(target))

    moved = []
    write(path := tmp_path / "out.csv", b"old")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        for module in ("ememe.formats.stamps", "ememe.cli.output"):
            patch.setattr(f"{module}.move_over", move_or_stop)
        write(path, b"new")
    assert path.read_bytes() == (b"new" if moves == 2 else b"old")
    write(path, b"newer")
    assert len(list(tmp_path.iterdir())) == 2


def modes(folder):
    return {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()}


def test_nothing_is_more_readable_than_the_file_that_is_replaced(tmp_path):
    (path := tmp_path / "out.csv").touch(0o600)
    with Outputs(force=False).open(path):
        assert len(list(tmp_path.iterdir())) == 2 and modes(tmp_path) == {0o600}
    assert len(list(tmp_path.iterdir())) == 2 and modes(tmp_path) == {0o600}
    path.chmod(0o640)
    write(path)
    assert modes(tmp_path) == {0o640}

    need("the right to give a file to another group", os.geteuid() == 0)
    os.chown(path, -1, path.stat().st_gid + 1)
    write(path)
    assert modes(tmp_path) == {0o600}


def test_a_read_only_folder_is_named_before_any_work(folder):
    (folder / "kept").mkdir(0o555)
    as_user = ("setpriv", "--bounding-set=-dac_override") if os.geteuid() == 0 else ()
    said = run(*as_user, *EMEME, "extract", "a.wav", "-o", "kept/out.csv", "--force", cwd=folder, ok=False).said
    assert f"the folder {folder / 'kept'} is read-only" in said


def test_devices_and_pipes_get_no_stamp(tmp_path, monkeypatch, capfdbinary):
    monkeypatch.chdir(tmp_path)
    for name in (os.devnull, "-", "/dev/stdout"):
        write(Path(name))
    assert capfdbinary.readouterr().out == b"ours\n" * 2 and not os.listdir()
    if hasattr(os, "mkfifo"):
        os.mkfifo("pipe")
        with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
            write(Path("pipe"))
            assert reader.read() == b"ours\n" and os.listdir() == ["pipe"]


def test_a_failed_run_leaves_a_links_target_and_a_good_one_fills_it(command, folder):
    (folder / "link.csv").symlink_to("real.csv")
    command("predict", "-o", "link.csv", "a.wav")
    before = (folder / "real.csv").read_text()
    command("predict", "-o", "link.csv", "missing.wav", ok=False)
    assert (folder / "link.csv").is_symlink() and (folder / "real.csv").read_text() == before and "anger" in before
    command("predict", "-o", "real.csv", "a.wav")  # the stamp is the file's, not the link's


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict --unit vad --words missing.ctm a.wav", "missing.ctm: no such file"),
        ("predict --unit vad --words a.wav a.wav", "a.wav: is no text"),
        ("predict --unit fixed1 --text hello a.wav", "--text has no effect"),
        ("predict --language german a.wav", "--language has no effect"),
        ("predict --unit episode --aligner mine a.wav", "--aligner has no effect"),
        ("predict -o out.xlsx a.wav", ".xlsx is no format"),
        ("predict --format csv -o out.rttm a.wav", "make them agree"),
        ("predict --plot out.jpg a.wav", ".jpg is no format"),
        ("extract -o out.npy a.wav", ".npy is no format"),
        ("listen --stdin --rate 16000 --device 1", "--device has no effect"),
    ],
)
def test_an_option_without_effect_is_an_error(command, folder, line, message):
    assert message in command(*line.split(), ok=False)
    assert [path.name for path in folder.iterdir()] == ["a.wav"]


def test_python_refuses_the_same(model):
    recognizer, sound = ememe.load(model), speech("anger")
    with pytest.raises(ememe.EmemeError, match="no effect"):
        recognizer.predict(sound, rate=RATE, text="hello")
    with pytest.raises(ememe.EmemeError, match="belongs to one recording"):
        recognizer.predict([sound, sound], "word", rate=RATE, text="hello")


def test_closed_standard_streams_give_no_traceback_and_spoil_no_file(folder):
    def closed(redirection, *arguments):
        line = ["bash", "-c", f'"$@" {redirection}', "bash", *EMEME, "extract", *arguments]
        return subprocess.run(line, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)

    done = closed(">&-", "a.wav")
    assert (
        done.returncode == 1 and done.stderr.strip() == "error: standard output is closed, so the results would be lost"
    )
    assert closed(">&- 2>&-", "-o", "out.csv", "a.wav", "missing.wav").returncode == 1
    assert len((folder / "out.csv").read_text().splitlines()) == 2
