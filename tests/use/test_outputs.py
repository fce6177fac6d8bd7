"""The command never overwrites what it did not write, and has no option that does nothing."""

import subprocess

import pytest

import ememe
from ememe.audio import write_wav
from ememe.cli import earlier_output
from tests.helpers import EMEME, ENVIRONMENT, RATE, run, speech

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
    + ["extract -o out.arff", "extract -o out.ark", "extract --feats is09+emovoice --window 1 -o out.csv"],
)
def test_a_command_replaces_its_own_output(command, line):
    for _ in range(2):
        command(*line.split(), "a.wav")


@pytest.mark.parametrize(
    ("line", "name", "content"),
    [
        ("predict -o a.TextGrid", "a.TextGrid", HAND_MADE_TEXTGRID),
        ("predict --format textgrid -o .", "a.TextGrid", HAND_MADE_TEXTGRID),
        ("predict -o labels.csv", "labels.csv", "file,start,end,label\na.wav,0,1,joy\n"),
        ("predict -o a.rttm", "a.rttm", "SPEAKER a 1 0.000 1.000 <NA> <NA> spk0 <NA> <NA>\n"),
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


def test_a_corrected_label_makes_a_timeline_the_users(tmp_path):
    for text in (
        "file,start,end,label,p(anger),p(=joy)\na.wav,0,1,anger,0.9,0.1\n",
        '{"file": "a", "start": 0, "end": 1, "label": "anger", "scores": {"anger": 0.9, "joy": 0.1}}\n',
    ):
        (tmp_path / "out").write_text(text)
        assert earlier_output.is_timeline(tmp_path / "out")
        (tmp_path / "out").write_text(text.replace(",anger,", ",'=joy,").replace('l": "anger"', 'l": "joy"'))
        assert not earlier_output.is_timeline(tmp_path / "out")


def test_a_failed_run_leaves_a_links_target_and_a_good_one_fills_it(command, folder):
    (folder / "link.csv").symlink_to("real.csv")
    command("predict", "-o", "link.csv", "a.wav")
    before = (folder / "real.csv").read_text()
    command("predict", "-o", "link.csv", "missing.wav", ok=False)
    assert (folder / "link.csv").is_symlink() and (folder / "real.csv").read_text() == before and "anger" in before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict --unit vad --words missing.ctm a.wav", "missing.ctm: no such file"),
        ("predict --unit vad --words a.wav a.wav", "--words has no effect"),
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
