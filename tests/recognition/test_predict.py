import csv
import json
import os
import shutil
import sys
from collections import Counter
from itertools import product
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st

import ememe
from ememe.audio import AudioArray, AudioFile, write_wav
from ememe.cli.picture import picture
from ememe.formats.ark import read_entry
from ememe.formats.kaldi import read_table
from ememe.models import MODELS
from ememe.recipe.decoding import decode_audio
from ememe.segmenters.units.stored import read_units
from tests.helpers import EMEME, RATE, need_module, recipe, run, speech

EMOTIONS = ["sadness", "anger", "sadness"]
# Ordinary takes overlap, and a model of so few gets one in four wrong. At this strength it is about one in 200.
STRENGTH = 1.5
TALK = np.rint(speech(*EMOTIONS, seed=100, strength=STRENGTH) * 32768).astype(np.int16)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("clear"), ["file,speaker,label"]
    for seed, (speaker, emotion, take) in enumerate(product(range(4), ("anger", "neutral", "sadness"), range(6))):
        name = f"s{speaker}/{emotion}{take}.wav"
        write_wav(folder / name, [speech(emotion, seed=seed, pause=0.2, pitch=120 + 10 * speaker, strength=STRENGTH)])
        rows.append(f"{name},{speaker},{emotion}")
    (folder / "table.csv").write_text("\n".join(rows))
    recipe(
        "custom",
        folder,
        "--corpus",
        folder / "table.csv",
        "--units",
        "vad",
        "--feats",
        "batliner",
        "--models",
        "linear",
    )
    return folder / "exp" / "final"


@pytest.fixture(scope="module")
def recognizer(model):
    return ememe.load(model)


@pytest.fixture
def talk(tmp_path):
    soundfile.write(tmp_path / "my talk.wav", TALK, RATE)
    return tmp_path / "my talk.wav"


def labels(results):
    return [result["label"] for result in results]


@pytest.mark.parametrize("unit", ["vad", "fixed1"])
@given(
    sizes=st.lists(st.integers(0, 9000), min_size=1).filter(lambda sizes: sum(sizes) > 50 * len(sizes)),
    rate=st.sampled_from([RATE, 44_100]),
)
def test_a_stream_gives_the_files_results_for_any_blocks(recognizer, unit, sizes, rate):
    samples = soxr.resample(TALK[: 6 * RATE] / np.float32(32768), RATE, rate)
    edges = np.cumsum(np.resize(sizes, len(samples) // 50))
    stream = recognizer.stream(rate, unit)
    live = [result for block in np.split(samples, edges[edges < len(samples)]) for result in stream.feed(block)]
    live, whole = live + stream.close(), recognizer.predict(samples, unit, rate=rate)
    assert [(r["start"], r["end"], r["label"]) for r in live] == [(r["start"], r["end"], r["label"]) for r in whole]
    for first, second in zip(live, whole):
        assert first["scores"] == pytest.approx(second["scores"], abs=1e-3)


def test_a_stream_holds_little_and_can_answer_early(recognizer):
    stream, results = recognizer.stream(RATE, provisional=0.5), []
    for block in np.split(np.tile(TALK[: 6 * RATE], 20), 1200):
        results += stream.feed(block)
        assert sum(map(len, stream._listener._voice._segmenter._audio._blocks)) < 6 * RATE
    final = [result for result in results if not result.get("provisional")]
    assert (
        results[0]["provisional"]
        and final == recognizer.predict(np.tile(TALK[: 6 * RATE], 20), rate=RATE)[: len(final)]
    )
    assert len(final) > 40


@pytest.mark.parametrize(
    ("suffix", "subtype", "rate"),
    [("ogg", None, RATE), ("mp3", None, 44_100), ("wav", None, 48_000), ("flac", None, 22_050)],
)
def test_the_same_sound_gives_the_same_labels(recognizer, tmp_path, suffix, subtype, rate):
    soundfile.write(
        tmp_path / f"a.{suffix}", np.tile(soxr.resample(TALK / 32768, RATE, rate)[:, None], 2), rate, subtype
    )
    assert (
        labels(recognizer.predict(tmp_path / f"a.{suffix}")) == labels(recognizer.predict(TALK, rate=RATE)) == EMOTIONS
    )


def test_eight_bit_telephone_audio_works(recognizer, tmp_path):
    soundfile.write(tmp_path / "a.wav", soxr.resample(TALK, RATE, 8000), 8000, "PCM_U8")
    starts = [[r["start"] for r in recognizer.predict(audio, rate=RATE)] for audio in (tmp_path / "a.wav", TALK)]
    np.testing.assert_allclose(*starts, atol=0.2)


def test_priors_and_abstention(recognizer):
    plain, adapted = (
        recognizer.predict(TALK, rate=RATE, priors=priors)[0]["scores"] for priors in (None, {"neutral": 0.8})
    )
    assert adapted["neutral"] / adapted["sadness"] == pytest.approx(8 * plain["neutral"] / plain["sadness"], rel=0.05)
    assert labels(recognizer.predict(TALK, "utterance", rate=RATE, min_score=1)) == [None]
    with pytest.raises(ememe.EmemeError, match="Did you mean 'neutral'"):
        recognizer.predict(TALK, rate=RATE, priors={"neutal": 0.8})


def test_adaptation_helps_with_unusual_voices(small_work):
    recognizer = ememe.load(small_work / "exp" / "final")  # its classes overlap, which leaves room to gain
    emotions = ["anger", "neutral", "sadness"] * 12
    right = Counter()
    for seed in range(12):  # one voice may gain nothing, so the sum counts
        enrolment, sound = (4 * speech(*own, seed=seed, pitch=230) for own in (emotions[::-1], emotions))
        kinds = {"none": {}, "running": {"adapt": True}, "enrolled": {"enrol": enrolment, "enrol_rate": RATE}}
        for kind, options in kinds.items():
            right[kind] += np.sum(np.array(labels(recognizer.predict(sound, rate=RATE, **options))) == emotions)
    assert min(right["running"], right["enrolled"]) > right["none"]


def test_every_model_is_exported_and_computes_what_the_recipe_stored(small_corpus, tmp_path):
    models = [name for name, kind in MODELS.items() if not kind.tunes_encoder]
    sets = ("--feats", "mfcc", "--units", "fixed1", "--models", " ".join(models), "--stop-stage", 5)
    recipe("custom", tmp_path, "--corpus", small_corpus, *sets)
    recipe(
        "custom",
        tmp_path,
        "--stage",
        3,
        "--feats",
        "emovoice emovoice.pitch+is09",
        "--models",
        "late-fusion",
        *sets[-2:],
    )
    units, folders = read_units(tmp_path / "data/folds/fixed1").query("fold == '1'"), list(tmp_path.glob("exp/folds/*"))
    assert len(folders) == len(models) + 1
    for folder in folders:
        computed = decode_audio(ememe.load(folder / "model/fold1"), units).filter(like="p(")
        np.testing.assert_allclose(
            computed, pd.read_csv(folder / "decode_fixed1/fold1.csv").filter(like="p("), atol=2e-3
        )


def test_a_moved_model_works_and_a_damaged_or_newer_one_is_refused(model, tmp_path):
    moved = shutil.copytree(model, tmp_path / "moved")
    assert labels(ememe.load(moved).predict(TALK, rate=RATE)) == EMOTIONS
    assert ememe.load(moved).card["scores"][0]["test_unit"] == "vad"
    (moved / "arrays.npz").write_bytes((model / "arrays.npz").read_bytes()[:-1])
    with pytest.raises(ememe.EmemeError, match="damaged"):
        ememe.load(moved)
    (moved / "model.json").write_text('{"format": 99}')
    with pytest.raises(ememe.EmemeError, match="upgrade ememe"):
        ememe.load(moved)


def test_a_batch_goes_on_after_a_bad_file(model, talk, tmp_path):
    write_wav(tmp_path / "empty.wav", [])
    (tmp_path / "wav.scp").write_text(f"key {talk}\npiped touch {tmp_path}/ran |\n")
    line = (*EMEME, "predict", "--model", model, "--format", "csv", "--unit", "fixed9")
    done = run(*line, tmp_path / "empty.wav", tmp_path / "wav.scp", talk, ok=False)
    assert [row["file"] for row in csv.DictReader(done.stdout.decode().splitlines())] == ["key", str(talk)]
    assert all(part in done.said for part in ("empty.wav: has no samples", "--allow-pipes", "not measured on fixed9"))
    assert not (tmp_path / "ran").exists()


def test_rttm_and_a_picture(model, talk, tmp_path):
    lines = run(
        *EMEME, "predict", "--model", model, "--format", "rttm", "--plot", tmp_path / "a.png", talk
    ).stdout.decode()
    assert [(len(f), f[1], f[7]) for f in map(str.split, lines.splitlines())] == [(10, "my_talk", e) for e in EMOTIONS]
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_a_picture_keeps_names_as_text_whatever_the_users_settings(model, talk, tmp_path):
    name = "_$x^$ <b>怒り"
    talk = talk.rename(tmp_path / "$a^$ & 怒.wav")
    line = (*EMEME, "predict", "--model", model, talk, "-o", os.devnull, "--plot")
    run(*line, tmp_path / "plain.pdf")
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfont.family: missing\nfigure.facecolor: red\nno: key\n")
    assert run(*line, "styled.pdf", cwd=tmp_path, env={"MPLBACKEND": "not installed"}).said == ""
    pdf = (tmp_path / "styled.pdf").read_bytes()
    assert pdf == (tmp_path / "plain.pdf").read_bytes() and b"/Font" in pdf and b"/Subtype /Image" not in pdf

    results = [{"speaker": "Ann\x07", "start": 0, "end": 5, "label": name, "scores": {name: 1}, "values": {name: 0}}]
    svg = ElementTree.fromstring(picture(AudioFile(str(talk)), results, [name], "svg"))
    texts = [element.text for element in svg.findall(".//{*}text")]
    assert texts.count(name) == 3 and {talk.name, "Ann?"} <= set(texts)  # on the bar, at the strip and in the legend


def test_a_picture_of_many_rows_has_few_shapes():
    labels = ["anger", "joy"] * 10_000
    results = [
        {"start": n / 2000, "end": (n + 1) / 2000, "label": label, "values": {"arousal": n % 7}}
        for n, label in enumerate(labels)
    ]
    svg = ElementTree.fromstring(picture(AudioArray(np.ones(10 * RATE) / 2, RATE), results, labels[:2], "svg"))
    assert len(list(svg.iter())) < 300
    bars = [path for path in svg.findall(".//{*}path") if "stroke-width: 20" in path.get("style", "")]
    assert [bar.get("d").count("M") for bar in bars] == [10_000, 10_000]


def test_praat_opens_the_episodes(model, talk, tmp_path):
    parselmouth = need_module("parselmouth")
    run(*EMEME, "predict", "--model", model, "--unit", "episode", "-o", tmp_path / "a.TextGrid", talk)
    grid, call = parselmouth.read(str(tmp_path / "a.TextGrid")), parselmouth.praat.call
    count = call(grid, "Get number of intervals", 1)
    assert "anger" in [call(grid, "Get label of interval", 1, number + 1) for number in range(count)]
    assert grid.xmax == pytest.approx(len(TALK) / RATE)


def test_timed_words_give_word_units(recognizer, talk, tmp_path):
    (tmp_path / "w.ctm").write_text(
        "".join(f"talk 1 {at} 0.4 {word}\n" for at, word in ((0.7, "so"), (1.1, "sad."), (3.5, "no")))
    )
    talk = talk.rename(tmp_path / "talk.wav")
    for unit, texts in {
        "word": ["so", "sad", "no"],
        "word3": ["so sad", "so sad", "no"],
        "chunk": ["so sad", "no"],
    }.items():
        assert [result["text"] for result in recognizer.predict(talk, unit, words=tmp_path / "w.ctm")] == texts


def test_extract_writes_the_features_of_the_python_call(talk, tmp_path):
    wanted = ememe.extract(talk, "is09", window=2, hop=1)
    for name in ("a.csv", "a.ark"):
        run(*EMEME, "extract", "--feats", "is09", "--window", 2, "--hop", 1, "-o", tmp_path / name, talk)
    table = pd.read_csv(tmp_path / "a.csv", index_col=[0, 1, 2]).astype(np.float32)
    assert table.equals(wanted)
    assert np.array_equal([read_entry(entry) for entry in read_table(tmp_path / "a.scp").values()], wanted)
    assert "is an input" in run(*EMEME, "extract", "--format", "csv", "-o", talk, talk, ok=False).said
    assert len(AudioFile(str(talk))) == len(TALK)


def test_help_imports_no_torch_and_prediction_no_kaldiio_or_matplotlib(model, talk):
    def imported(*arguments):
        done = run(sys.executable, "-X", "importtime", "-m", "ememe", *arguments)
        return {line.split("|")[-1].strip() for line in done.stderr.decode().splitlines()}, done.stdout

    assert not {"torch", "numpy"} & imported("predict", "--help")[0]
    modules, lines = imported("predict", "--model", model, talk)
    assert not {"torch", "kaldiio", "matplotlib"} & modules
    assert labels(map(json.loads, lines.splitlines())) == EMOTIONS
