"""Transcribing with Whisper: its conversion, its languages, its faults, and the times of its words."""

import json
import re
import shutil
import sys
import tracemalloc
from itertools import pairwise

import numpy as np
import pytest

from ememe import EmemeError
from ememe.audio import RATE, AudioArray, AudioFile
from ememe.corpora.emodb import read_emodb
from ememe.formats.cues import Cue, text_of
from ememe.segmenters import transcription, whisper_model
from ememe.segmenters.spans import Recording
from ememe.segmenters.speech import Speech
from ememe.segmenters.transcription import Transcriber, Window, load_transcriber, transcribe
from ememe.segmenters.whisper_model import LANGUAGE_CODES, fetch_transcriber
from tests.helpers import need, need_hub, need_module, run, small_encoder

TINY, BASE = "openai/whisper-tiny", "openai/whisper-base"
SETTINGS = {"words.transcriber": BASE}
KIDS, DOGS = "kids are talking by the door", "dogs are sitting by the door"


@pytest.fixture
def hub():
    need_hub()
    need_module("faster_whisper")


@pytest.fixture
def folder(hub, tmp_path, monkeypatch):
    """A Whisper to change, and an empty cache."""
    monkeypatch.setenv("EMEME_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(fetch_transcriber(TINY), tmp_path / "whisper")


def sentence(ravdess, actor=1, statement=1):
    return AudioFile(str(ravdess / f"Actor_{actor:02}" / f"03-01-01-01-{statement:02}-01-{actor:02}.flac")).read()


def recording_of(*sounds):
    return Recording(AudioArray(np.concatenate(sounds), RATE))


def plain(words):
    return " ".join(re.findall(r"\w+", " ".join(word for _, _, word in words).lower()))


def assert_in_order_and_in_speech(words, speech):
    times = np.array([word[:2] for word in words])
    assert (np.diff(times) > 0).all() and (times[1:, 0] >= times[:-1, 1]).all()
    assert speech.seconds_in(times) == pytest.approx(np.diff(times)[:, 0], abs=0.001)


def test_the_conversion_equals_that_of_ctranslate2(folder, tmp_path):
    need_module("transformers")
    from ctranslate2.converters import TransformersConverter

    TransformersConverter(str(folder)).convert(str(tmp_path / "theirs"), quantization="int8")
    ours = whisper_model._convert(folder)
    is_same = ours["model.bin"] == (tmp_path / "theirs/model.bin").read_bytes()
    assert is_same
    assert json.loads(ours["vocabulary.json"]) == json.loads((tmp_path / "theirs/vocabulary.json").read_bytes())
    config = json.loads((tmp_path / "theirs/config.json").read_bytes())
    for key in ("lang_ids", "alignment_heads", "suppress_ids_begin"):
        assert json.loads(ours["config.json"])[key] == config[key]


def test_a_model_is_converted_again_only_if_it_changed_or_its_copy_is_damaged(folder, tmp_path, monkeypatch):
    conversions = []
    monkeypatch.setattr(whisper_model, "_convert", lambda _: conversions.append(1) or {"model.bin": b"weights"})
    assert whisper_model._converted(folder) == whisper_model._converted(folder) and len(conversions) == 1
    (cached,) = (tmp_path / "cache/transcribers").iterdir()
    cached.write_bytes(cached.read_bytes().replace(b"weights", b"weighty"))
    assert whisper_model._converted(folder) == {"model.bin": b"weights"} and len(conversions) == 2
    (folder / "generation_config.json").write_text("{}")
    whisper_model._converted(folder)
    assert len(conversions) == 3
    monkeypatch.setenv("EMEME_CACHE", str(cached))  # a file, below which nothing can be written
    assert whisper_model._converted(folder) == {"model.bin": b"weights"}


def test_a_tuned_whisper_with_an_old_tokenizer_works_without_torch(folder, ravdess):
    (folder / "tokenizer.json").unlink()
    (folder / "generation_config.json").write_text("{}")
    code = """
import sys
sys.modules.update(torch=None, transformers=None)
from ememe.audio import AudioFile
from ememe.segmenters.spans import Recording
from ememe.segmenters.transcription import transcribe
words = transcribe(Recording(AudioFile(sys.argv[1])), "", {"words.transcriber": sys.argv[2]})
print("".join(word for _, _, word in words))
"""
    path, cache = ravdess / "Actor_01/03-01-01-01-01-01-01.flac", {"EMEME_CACHE": str(folder.parent / "cache")}
    assert run(sys.executable, "-c", code, path, folder, env=cache).stdout.strip() == b"Kids are talking by the door."


def test_a_damaged_whisper_or_another_model_is_refused(folder, tmp_path):
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:1_000_000])
    with pytest.raises(EmemeError, match="cannot be loaded.*download the model again"):
        Transcriber(str(folder))
    small_encoder("Wav2Vec2", folder)
    with pytest.raises(EmemeError, match="'wav2vec2'; words.transcriber must name a Whisper"):
        Transcriber(str(folder))


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    with pytest.raises(EmemeError, match=r"pip install '\.\[words\]'"):
        load_transcriber("lab/never-fetched")


def test_every_language_has_the_names_that_transformers_gives_it():
    names = need_module("transformers.models.whisper.tokenization_whisper").TO_LANGUAGE_CODE
    assert (names | {code: code for code in names.values()}).items() <= LANGUAGE_CODES.items()


def test_a_wrong_language_is_refused_even_without_speech(hub):
    silence = recording_of(np.zeros(RATE, np.float32))
    assert transcribe(silence, "Haitian Creole", SETTINGS) == []
    with pytest.raises(EmemeError, match="unknown language 'germen'. Did you mean 'german'"):
        transcribe(silence, "germen", SETTINGS)
    with pytest.raises(EmemeError, match="cannot transcribe cantonese"):  # it came with large-v3
        transcribe(silence, "cantonese", SETTINGS)


@pytest.mark.parametrize("language", ["German", "DE", "de-AT", ""])
def test_german_is_written_as_german(hub, emodb, language):
    words = transcribe(Recording(AudioFile(str(emodb / "wav/03a07Nc.wav"))), language, SETTINGS)
    assert [word.strip() for _, _, word in words] == "In sieben Stunden wird es soweit sein.".split()


def test_words_lie_near_emodbs_own(hub, emodb):
    corpus, errors = read_emodb(emodb), []
    for span in corpus.utterances[::50].itertuples():
        found = transcribe(Recording(corpus.audio(span.recording)), "german", SETTINGS)
        true = corpus.words[corpus.words["turn"] == span.turn][["start", "end"]].to_numpy()
        if len(found) == len(true):
            errors += list(np.abs(np.array([word[:2] for word in found]) - true).ravel())
    assert len(errors) > 50 and np.median(errors) < 0.04


def test_sentences_that_are_really_repeated_are_all_there_each_at_its_time(hub, ravdess):
    """Whisper alone writes such a sentence once, or without end."""
    sounds = [sentence(ravdess, actor, 1 + (actor > 8)) for actor in range(1, 13)]
    recording = recording_of(*sounds)
    words = transcribe(recording, "english", SETTINGS)
    edges = np.cumsum([0, *map(len, sounds)]) / RATE
    said = [plain(word for word in words if start <= word[0] < end) for start, end in pairwise(edges)]
    assert said == 8 * [KIDS] + 4 * [DOGS]
    assert_in_order_and_in_speech(words, recording.speech)


def test_a_meeting_on_which_whisper_loops_in_welsh_is_english(hub, emodb):
    path = emodb.parent / "meetings/trn08.flac"
    need("the AMI excerpts in the folder that EMEME_CORPORA names", path.exists())
    words = plain(transcribe(Recording(AudioFile(str(path))), "", SETTINGS)).split()
    assert "thank" in words and 15 < len(words) < 80 and max(map(words.count, words)) < 6


@pytest.mark.parametrize("name", ["baby-cry_1-211527-A", "dog-bark_1-32318-A", "chainsaw_1-64398-A"])
def test_noise_that_passes_the_detector_gets_no_text(hub, emodb, name):
    path = emodb.parent / f"sounds/noise/{name}.opus"
    need("the sounds in the folder that EMEME_CORPORA names", path.exists())
    recording = Recording(AudioFile(str(path)))
    assert recording.speech.seconds > 1 and transcribe(recording, "", SETTINGS) == []


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("en", " A well-known 3.5, isn't it?", "A|well-known|3.5,|isn't|it?"),
        ("en", ' Smith & Sons said "no".', 'Smith &|Sons|said|"no".'),
        ("fr", " C'est vrai ? Oui !", "C'est|vrai ?|Oui !"),
        ("es", " ¿Qué pasa?", "¿Qué|pasa?"),
        ("hi", " मैं ठीक हूँ।", "मैं|ठीक|हूँ।"),
        ("zh", "你好，我很好。", "你好，|我|很好。"),
        ("ja", "2024年にiPhoneを12500円", None),
        ("th", "สวัสดีครับ วันนี้", None),
    ],
)
def test_punctuation_stays_with_its_word(hub, language, text, expected):
    from faster_whisper.tokenizer import Tokenizer

    tokenizer = Tokenizer(load_transcriber(BASE).model.hf_tokenizer, True, "transcribe", language)
    pieces = [
        {"word": word, "start": 0, "end": 1} for word in tokenizer.split_to_word_tokens(tokenizer.encode(text))[0]
    ]
    words = transcription._whole_words(pieces, language)
    assert text_of(Cue(*word) for word in words) == text.strip()
    if expected:
        assert [word.strip() for _, _, word in words] == expected.split("|")


class Endless(AudioArray):
    """Ten hours, of which only what is read takes memory."""

    def __init__(self):
        self.name = "endless"

    def __len__(self):
        return 36_000 * RATE

    def read(self, start=0, stop=None):
        return np.ones(stop - start, np.float32)


class Listener:
    """Stands in for Whisper. It gives each window a word each second, and two with no duration at either end."""

    def __init__(self):
        self.lengths = []

    def language_code(self, language):
        return language

    def decode(self, samples, language, confidence):
        end = len(samples) / RATE
        self.lengths.append(end)
        between = [(first, last, "c") for first, last in pairwise([*range(int(end)), end])]
        return Window([(0, 0, "a"), (0, 0, "b"), *between, (end, end, "d"), (end, end, "e")], False, "en", 1)


@pytest.mark.parametrize("period", [7, 36_000])
def test_ten_hours_are_heard_once_in_little_memory(period, monkeypatch):
    listener = Listener()
    monkeypatch.setattr(transcription, "load_transcriber", lambda _: listener)
    speech = Speech([(start + 1, start + period - 1) for start in range(0, 36_000 - period + 1, period)])
    tracemalloc.start()
    words = transcribe(Recording(Endless(), known_speech=speech), "en", SETTINGS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # the samples are 2.3 GB
    assert sum(listener.lengths) == pytest.approx(speech.seconds + 0.2 * len(speech.stretches), abs=0.01)
    assert min(listener.lengths) >= 4 and max(listener.lengths) <= 20
    assert "".join(word for _, _, word in words) == "".join(f"ab{'c' * int(each)}de" for each in listener.lengths)
    assert_in_order_and_in_speech(words, speech)
