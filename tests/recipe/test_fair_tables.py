"""What a table compares is alike, or its names say how it is not; and no option is lost on the way."""

import json
import shutil

import numpy as np
import pytest

import ememe
from ememe import EmemeError
from ememe.audio import write_wav
from ememe.cli.main import parser
from ememe.corpora.merging import merge
from ememe.formats.ark import write_record
from ememe.formats.kaldi import DataDir
from ememe.recipe.arguments import Options, step_parser
from ememe.recipe.start import LEARNED_FROM, LEARNED_SPEAKERS, check_test_is_new, open_start, record_learned_from
from tests.corpora.test_own_data import read
from tests.helpers import ROOT, predictions, recipe, results, small_encoder, speech

QUICK = ("--feats", "is09", "--models", "nb")
RELEASED = ROOT / "tests/recognition/format2"


# The speakers of a start


def takes(folder, speakers, seed, **style):
    """A table with a take of two emotions for each speaker."""
    rows = ["file,speaker,label"]
    for number, speaker in enumerate(speakers):
        for emotion in ("anger", "sadness"):
            write_wav(folder / f"{number}{emotion}.wav", [speech(emotion, seed=seed + len(rows), pause=0.2, **style)])
            rows.append(f"{number}{emotion}.wav,{speaker},{emotion}")
    (folder / "labels.csv").write_text("\n".join(rows), "utf-8")
    return folder / "labels.csv"


def test_a_model_knows_its_speakers_through_a_chain_of_starts(tmp_path):
    def train(name, speakers, seed, *options, **more):
        table = takes(tmp_path / name, speakers.split(), seed)
        return recipe("custom", tmp_path / f"{name}_work", "--corpus", table, *options, **more)

    def start(name):
        return "--start-from", tmp_path / f"{name}_work/exp/final"

    train("first", "Annika Bertil Cecilia", 0, "--feats", "is09")
    assert "no speaker with a test speaker's id" in train("second", "Dagmar Eskil Frida", 100, *start("first"))
    said = train("third", "ANNIKA Gustav Frida", 200, *start("second"), ok=False)
    assert "2 of the test speakers (ANNIKA, Frida)" in said and "--set corpus.unrelated_speakers=true" in said
    for path in (tmp_path / "second_work/exp/final").rglob("*.*"):
        assert not any(part in path.read_bytes().lower() for part in (b"annika", b"frida", bytes(tmp_path))), path

    said = train("third", "ANNIKA Gustav Frida", 200, *start("second"), "--set", "corpus.unrelated_speakers=true")
    doubt = "Whether it learned from the test speakers is not known"
    assert doubt in said and doubt in (tmp_path / "third_work/exp/final/README.md").read_text()


def test_a_released_model_is_a_start_of_which_nothing_is_claimed(tmp_path):
    start = shutil.copytree(RELEASED / "started", tmp_path / "old")
    np.save(start / LEARNED_FROM, np.zeros((0, 32), np.uint8))
    table = takes(tmp_path, "abc", 0)
    assert "test speakers is not known" in recipe("custom", tmp_path / "work", "--corpus", table, "--start-from", start)
    final = tmp_path / "work/exp/final"
    assert not json.loads((final / LEARNED_SPEAKERS).read_text())["is_complete"]
    assert not any("/models/" in path.read_text() for path in [final / "README.md", *final.rglob("model.json")])
    assert ememe.load(final).start.start.classes

    (start / LEARNED_SPEAKERS).write_text('{"hashes": "anna"}')
    assert "is damaged" in recipe("custom", tmp_path / "work", "--stage", 4, ok=False)


def check(learned, tested, folder, ids_are_unrelated=False):
    """Test on one corpus a start that has learned from another."""
    start = shutil.copytree(RELEASED / "linear-vad", folder / f"start{len(list(folder.iterdir()))}")
    for name, corpus in (("learned", learned), ("tested", tested)):
        corpus.write(folder / name, folder / name)
    record_learned_from(start, folder / "learned", None)
    check_test_is_new(open_start(str(start)), folder / "tested", [""], ids_are_unrelated)


def test_numbers_are_the_same_speakers_until_they_are_declared_unrelated(tmp_path):
    first = read(takes(tmp_path / "a", ["03", "04"], 0), unrelated_speakers=True)
    learned = merge([first, read(takes(tmp_path / "b", ["05"], 50), unrelated_speakers=True)])
    tested = read(takes(tmp_path / "c", ["3", "6"], 100))
    with pytest.raises(EmemeError, match=r"1 of the test speakers \(3\).*unrelated_speakers"):
        check(learned, tested, tmp_path)
    check(learned, tested, tmp_path, ids_are_unrelated=True)


def test_people_may_be_named_like_channels(tmp_path):
    learned = read(takes(tmp_path / "a", ["ch1", "ch2"], 0))
    with pytest.raises(EmemeError, match="2 of the test speakers"):
        check(learned, read(takes(tmp_path / "b", ["ch1", "ch2"], 100, syllables=14)), tmp_path)


@pytest.mark.parametrize("speakers", [["ch0", "ch1"], ["unknown:call.wav:spk0", "unknown:call.wav:spk1"], ["", ""]])
def test_ids_made_from_files_mean_nothing_in_other_recordings(tmp_path, speakers):
    learned = read(takes(tmp_path / "a", speakers, 0), unknown_speakers=True)
    check(learned, read(takes(tmp_path / "b", speakers, 100, syllables=14), unknown_speakers=True), tmp_path)


def test_another_cut_of_a_call_has_the_same_speaker(tmp_path):
    write_wav(tmp_path / "call.wav", [speech("anger", "sadness", "anger", "sadness")])
    for name, times in (("early", "0,2"), ("late", "4,6")):
        row = f"call.wav,unknown:call.wav:spk0,anger,{times}"
        (tmp_path / f"{name}.csv").write_text(f"file,speaker,label,start,end\n{row}")
    with pytest.raises(EmemeError, match="1 of the test speakers"):
        check(read(tmp_path / "early.csv"), read(tmp_path / "late.csv"), tmp_path)


def test_a_readers_own_speakers_cannot_be_declared_unrelated(emodb, tmp_path):
    corpus = read(emodb)
    learned, tested = (corpus.keeping(corpus.utterances.index.isin(rows)) for rows in ([0, 1], [2, 3]))
    with pytest.raises(EmemeError, match=r"\(03\).*leave the option out$"):
        check(merge([learned, read(takes(tmp_path, "a", 0))]), tested, tmp_path, ids_are_unrelated=True)


# Names


def test_copies_at_other_speeds_show_in_every_table_and_on_the_card(small_corpus, tmp_path):
    feats = f"is09 {small_encoder('Whisper', tmp_path / 'net')}"
    recipe("custom", tmp_path, "--corpus", small_corpus, "--feats", feats, "--stop-stage", 6)
    plain, with_speeds = results(tmp_path)["experiment"]
    mark = "+train.speed_change=0.1"
    assert plain == "folds/utterance_is09_linear" and with_speeds.endswith(f"_linear{mark}")
    for path in [tmp_path / "exp/RESULTS", *tmp_path.glob("exp/tables/folds/*.md")]:
        for line in path.read_text().replace("\\", "").splitlines():
            assert (mark in line) == ("hf:" in line), (path, line)
    recipe("custom", tmp_path, "--stage", 7, "--export", with_speeds.removesuffix(mark))
    card = (tmp_path / "exp/final/README.md").read_text()
    assert "not the defaults: train.speed_change=0.1." in card and str(tmp_path) not in card

    # Earlier releases left it out of the folder's name. Such a folder stays, and is no second row.
    former = (tmp_path / "exp" / with_speeds).rename(tmp_path / "exp" / with_speeds.removesuffix(mark))
    assert "Trained 1 of 2" in recipe("custom", tmp_path, "--stage", 4, "--stop-stage", 6)
    assert results(tmp_path)["experiment"].tolist() == [plain, with_speeds] and (former / "model").is_dir()


def test_any_setting_that_sets_a_row_apart_is_named(small_corpus, tmp_path):
    config = tmp_path / "my.toml"
    config.write_text("[protocols.folds]\nlinear.alpha = 2\nbow.min_count = 1")
    options = ("--config", config, "--stop-stage", 6)
    assert "+" not in recipe("custom", tmp_path, "--corpus", small_corpus, "--feats", "is09", *options)
    config.write_text("[protocols.folds]\nlinear.alpha = 5\nbow.min_count = 1\ntrain.augment = ['noise']")
    said = recipe("custom", tmp_path, "--stage", 2, "--feats", "mfcc bow", *options)
    rows = {words[2]: words[4 : words.index("train")] for words in map(str.split, said.splitlines()) if "unit" in words}
    assert rows == {
        "is09": ["+linear.alpha=2"],
        "mfcc": ["+linear.alpha=5", "+train.augment=noise"],
        "bow": ["+bow.min_count=1", "+linear.alpha=5"],
    }


# Repeated options


def typed(*words):
    return Options().changed(step_parser(None).parse_args(["data", *words]))


def test_repeated_names_are_gathered():
    options = typed(*"--feats is09 --units vad --feats mfcc,is09 --target a --units turn --target b".split())
    assert (options.feats, options.units) == (["is09", "mfcc"], ["vad", "turn"])
    assert options.set == {"corpus.targets": ["a", "b"]}
    assert typed("--target", "a", "--set", "corpus.targets=b,a").set == {"corpus.targets": ["a", "b"]}
    assert typed("--nj", "2", "--nj=2").nj == 2


@pytest.mark.parametrize(
    "line",
    [
        "--test-corpus a --test-corpus b",
        "--config a --config=b",
        "--class-map a --class-map b",
        "--columns label=a --columns file=b",
        "--set hmm.states=2 --set hmm.states=3",
        "--start-from ready --set train.start_from=ready-large",
    ],
)
def test_a_second_value_is_refused(line, capsys):
    with pytest.raises(SystemExit):
        typed(*line.split())
    assert "is given twice" in capsys.readouterr().err


def test_the_users_options_override_those_of_run_sh():
    line = "--feats is09 --nj 4 --set hmm.states=2 --first-stage 1 --feats mfcc --feats bow --nj 2 --set hmm.states=3"
    options = typed(*line.split())
    assert (options.feats, options.nj, options.set) == (["mfcc", "bow"], 2, {"hmm.states": 3})


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("custom", "--work-dir other"),
        ("custom", "--stage 2 --stage=3"),
        ("custom", "--stop-stage 2 --stop-stage 3"),
        ("custom", "--corpus synthetic --test-corpus a.csv --test-corpus b.csv"),
        ("ready", "--corpus a --corpus b"),
    ],
)
def test_run_sh_refuses_a_second_value(name, line, tmp_path):
    assert "is given twice" in recipe(name, tmp_path, *line.split(), ok=False, cwd=tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "predict a.wav -o a.csv --output b.csv",
        "predict a.wav --priors anger=0.1 --priors joy=0.1",
        "predict a.wav --priors anger=0.1,anger=0.2",
        "predict a.wav --words a.ctm --words b.ctm",
        "extract a.wav --feats mfcc --feats is09",
    ],
)
def test_the_command_refuses_a_second_value(line, capsys):
    with pytest.raises(SystemExit):
        parser().parse_args(line.split())
    assert "twice" in capsys.readouterr().err


# What else a corpus holds


def test_a_feats_scp_changes_no_other_score(small_corpus, tmp_path):
    corpus = read(small_corpus)
    spans = corpus.utterances.assign(label=corpus.utterances["turn"].map(corpus.votes.set_index("turn")["label"]))
    corpus.data_dir(spans, ["label"]).write(tmp_path / "kaldi")
    options = ("--corpus", tmp_path / "kaldi", *QUICK, "--stop-stage", 6)
    recipe("custom", tmp_path / "without", *options)
    with (tmp_path / "own.ark").open("wb") as ark:
        lines = [f"{key} {ark.name}:{write_record(ark, key, np.ones(3))}\n" for key in sorted(spans["id"])]
    (tmp_path / "kaldi/feats.scp").write_text("".join(lines))
    recipe("custom", tmp_path / "with", *options)
    assert "feats.scp" in DataDir.read(tmp_path / "with/data/folds/utterance").tables
    assert predictions(tmp_path / "with") == predictions(tmp_path / "without")
    decided = [next(tmp_path.glob(f"{work}/exp/*/*/decode_*/fold1.csv")).read_text() for work in ("with", "without")]
    assert decided[0] == decided[1]


@pytest.mark.parametrize("protocol", ["folds", "spliced"])
def test_copies_are_listed_in_the_report_and_counted_on_the_card(own_corpus, tmp_path, protocol):
    pairs = {"s0/anger0.wav": "s1/anger0.wav", "s2/sadness1.wav": "s3/sadness2.wav"}
    for original, copy in pairs.items():
        shutil.copy(own_corpus.parent / original, own_corpus.parent / copy)
    said = recipe("custom", tmp_path, "--corpus", own_corpus, *QUICK, "--protocol", protocol)
    listed = "s0/anger0.wav (speaker 00) = s1/anger0.wav (speaker 01); s2/sadness1.wav (speaker 02) = s3/sadness2.wav"
    assert listed in said and listed in (tmp_path / "exp/report.html").read_text()
    assert results(tmp_path)["n"][0] == 32
    card = (tmp_path / "exp/final/README.md").read_text()
    assert "4 utterances are the same audio" in card and "anger0" not in card
