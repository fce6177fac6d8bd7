"""Pretrained models on samples of real speech."""

import json
import shutil

import numpy as np
import pytest

import ememe
from ememe.audio import RATE, AudioFile, write_wav
from ememe.corpora.corpus import Corpus
from ememe.corpora.emodb import read_emodb
from ememe.recipe.config import DEFAULTS
from ememe.segmenters.alignment import align
from tests.helpers import EMEME, need_hub, recipe, results, run


@pytest.fixture(autouse=True)
def has_hub():
    need_hub()


def test_whisper_tiny_finds_episodes_in_real_speech(emodb_wavs, tmp_path):
    (tmp_path / "copy").mkdir()
    for path in emodb_wavs[::2]:
        shutil.copy(path, tmp_path / "copy")
    options = (
        "--protocol",
        "spliced",
        "--units",
        "episode fixed1 utterance",
        "--feats",
        "whisper-tiny",
        "--models",
        "linear",
    )
    recipe("emodb", tmp_path, "--corpus", tmp_path / "copy", *options, "--stop-stage", 6)
    table = results(tmp_path).set_index(["level", "unit"])
    assert table["uar"]["unit", "utterance"] > 78
    wrong = 100 - table["wa"]["time"]
    assert wrong["episode"] < 0.75 * wrong["fixed1"] < wrong["turn"]


def test_aligned_words_lie_near_emodbs_own(emodb):
    corpus, errors = read_emodb(emodb), []
    for span in corpus.utterances[::30].itertuples():
        found = align(corpus.audio(span.recording), 0, span.end, span.text, DEFAULTS)
        true = corpus.words[corpus.words["turn"] == span.turn][["start", "end"]].to_numpy()
        errors += list(np.abs(np.array([word[:2] for word in found]) - true).ravel())
    assert np.median(errors) < 0.06


def test_words_are_found_for_a_recipe_and_for_prediction(ravdess, tmp_path):
    files = [path for actor in ("01", "02", "03") for path in sorted(ravdess.glob(f"Actor_{actor}/*-0[45]-01-0?-01-*"))]
    rows = [f"{path},{path.parent.name},{('kids', 'dogs')[path.name[13] == '2']}" for path in files]
    (tmp_path / "t.csv").write_text("\n".join(["file,speaker,label", *rows]))
    words = ("--set", "words.source=transcribe", "--set", "words.transcriber=openai/whisper-tiny")
    recipe("custom", tmp_path, "--corpus", tmp_path / "t.csv", "--units", "chunk", "--feats", "bow", *words)
    row = results(tmp_path).iloc[0]
    assert row.needs == "audio" and row.uar > 90
    unseen = ravdess / "Actor_09" / "03-01-01-01-02-01-09.flac"
    (found,) = ememe.load(tmp_path / "exp/final").predict(unseen)
    assert (found["label"], found["text"].lower()) == ("dogs", "dogs are sitting by the door")
    lines = run(
        *EMEME, "predict", "--unit", "word", "--text", "Dogs are sitting by the door.", unseen
    ).stdout.splitlines()
    assert [json.loads(line)["text"] for line in lines] == ["Dogs", "are", "sitting", "by", "the", "door"]


def test_a_long_turn_is_transcribed_in_parts_with_each_word_once(ravdess, tmp_path):
    for actor in ("01", "02"):
        kids, dogs = (ravdess / f"Actor_{actor}/03-01-01-01-0{number}-01-{actor}.flac" for number in (1, 2))
        pause = np.zeros(65 * RATE, np.float32)
        write_wav(tmp_path / f"{actor}.wav", [AudioFile(str(kids)).read(), pause, AudioFile(str(dogs)).read()])
    (tmp_path / "t.csv").write_text("file,speaker,label\n01.wav,a,joy\n02.wav,b,anger\n")
    options = ("--units", "word", "--set", "words.source=transcribe", "--set", "split.folds=2", "--stop-stage", 2)
    recipe("custom", tmp_path, "--corpus", tmp_path / "t.csv", "--feats", "mfcc", *options)
    (folder,) = tmp_path.glob("data/*transcribe*/corpus")
    words = Corpus.read(folder).words
    assert list(words["word"].str.lower()) == 2 * "kids are talking by the door dogs are sitting by the door".split()
    assert list(words["start"] > 68) == 2 * (6 * [False] + 6 * [True])
