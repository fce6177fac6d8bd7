import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ememe import EmemeError
from ememe.audio import AudioArray
from ememe.corpora.corpus import table
from ememe.corpora.labels.labeller import Labeller
from ememe.formats.transcripts import split_words
from ememe.recipe.config import DEFAULTS, read_conf
from ememe.segmenters.energy import detect_speech
from ememe.segmenters.units.cutting import make_units
from ememe.segmenters.units.registry import unit_named
from ememe.segmenters.units.words import chunks
from tests.helpers import RATE, ROOT, speech, spoken_corpus

AIBO = read_conf(ROOT / "egs/aibo/conf/recipe.toml").protocols
VALENCE, AMEN = DEFAULTS | AIBO["batliner"], DEFAULTS | AIBO["vogt"]
SMARTKOM = DEFAULTS | read_conf(ROOT / "egs/smartkom/conf/recipe.toml").protocols["vogt"]
RATER = str.maketrans("PINR", "MNAO")  # a rater's letter for each of the paper's classes
PAUSES = (0.0, 0.3, 0.6, 0.9)  # one length from each of the paper's four pause labels


def turn(*words):
    """Words as (votes, boundary after, pause label after)."""
    now, rows = 0.1, []
    for votes, boundary, pause in words:
        rows.append((now, round(now + 0.3, 2), "w", votes, boundary))
        now = round(now + 0.3 + PAUSES[pause], 2)
    return rows


def units(unit, rows, settings=VALENCE):
    corpus = spoken_corpus({"t": rows})
    return make_units(unit_named(unit), corpus, settings, Labeller(corpus, settings))


def plain(votes, translation=RATER):
    return turn(*((each.translate(translation), "v1", 0) for each in votes.split()))


def test_the_papers_chunks_and_confidences():
    example = """NNNNI v1 0, NNNNI v2 0, NNNNN p3 0, NNNNN v1 1, NNNNI v2 0, NNNNI p3 2, NNNIN v1 0, NNNII v2 0,
        NNNNN s3 0, NNNNN v1 3, NNNNN v2 1, NNNNN s3 0"""
    found = units("chunk", turn(*((v.translate(RATER), b, int(p)) for v, b, p in map(str.split, example.split(",")))))
    assert found["words"].tolist() == [3, 3, 3, 1, 2]
    assert found["conf"].round(2).tolist() == [0.87, 0.87, 0.80, 1.0, 1.0]
    assert set(found["label"]) == {"N"}


@pytest.mark.parametrize("unit", ["chunk", "ememe"])
def test_the_papers_mixed_case_is_rest(unit):
    assert units(unit, plain("PNNPI " * 5))["label"].tolist() == ["R"]


def test_the_papers_ememe_sequence():
    runs = [("I", 1), ("R", 1), ("N", 2), ("I", 5), ("N", 1), ("I", 27), ("N", 1), ("I", 1), ("N", 12)]
    found = units("ememe", plain(" ".join(f"{label * 4}I" for label, count in runs for _ in range(count))))
    assert list(zip(found["label"], found["words"])) == runs


def test_the_papers_table_3_gives_18216_chunks():
    counts = {
        **{"s3": (801, 407, 340, 273), "p3": (885, 276, 183, 135), "s2": (165, 10, 12, 10), "s1": (328, 48, 32, 28)},
        **{"d2": (56, 5, 7, 2), "v2": (3278, 498, 376, 228), "v1": (3226, 217, 204, 178), "v2v1": (20, 49, 59, 69)},
    }
    words = [("", label, pause) for label, own in counts.items() for pause, n in enumerate(own) for _ in range(n)]
    rows = pd.DataFrame(turn(*words, *[("", "eot", 0)] * 13_642), columns=["start", "end", "word", "votes", "boundary"])
    assert len(chunks(rows.assign(turn="t"), 0.5)) == 18_216


@pytest.mark.parametrize(
    ("votes", "label"),
    [("PPIII PIIII PPIII", "P"), ("PIIII IIIII", "I"), ("NIIII NIIII", "I"), ("NIIII PIIII", "R"), ("RRRII", "R")],
)
def test_valence_of_a_chunk(votes, label):
    assert units("chunk", plain(votes))["label"].tolist() == [label]


def test_valence_maps_each_rater_before_the_vote():
    assert units("word", plain("ATENN MJNNB", {}))["label"].tolist() == ["N", "R"]


@pytest.mark.parametrize(
    ("votes", "unit", "label"),
    [
        *[("NNNEE", "chunk", "N"), ("NNNEE", "turn", "E"), ("NNNNE NNNEE", "turn", "N"), ("NNMME", "chunk", "M")],
        *[("MMATE", "chunk", "A"), ("NMAEE", "chunk", "E"), ("NNAOE", "chunk", "A"), ("NNEAO", "word", "N")],
    ],
)
def test_amen(votes, unit, label):
    assert units(unit, plain(votes, {}), AMEN)["label"].tolist() == [label]


def test_a_span_without_amen_votes_is_counted_not_labelled():
    assert units("word", plain("OOBBS NNNNN", {}), AMEN)["left_out"].tolist() == ["no label", ""]


def test_smartkom_merges_states_first_and_lets_silence_compete():
    corpus = spoken_corpus({"t": [(0, 1.2, "a", "", ""), (2, 2.05, "b", "", ""), (2.05, 4.2, "c", "", "")]})
    states = [(0, 0.3, "joy"), (0.3, 0.6, "surprise"), (0.6, 2.2, "neutral"), (2.2, 3, "rest")]
    corpus.votes = table("votes", [{"turn": "t", "start": a, "end": b, "label": label} for a, b, label in states])
    found = make_units(unit_named("fixed1"), corpus, SMARTKOM, Labeller(corpus, SMARTKOM))
    assert found["label"][0] == "positive"
    assert found["left_out"].tolist() == ["", "silence", "other label", "no label", "remainder"]
    assert make_units(unit_named("word"), corpus, SMARTKOM, Labeller(corpus, SMARTKOM))["left_out"][1] == "too short"


WORD = st.tuples(st.text("MNAO", min_size=5, max_size=5), st.sampled_from(["v1", "s3", "s1", "d2"]), st.integers(0, 3))


@given(st.lists(st.lists(WORD, min_size=1, max_size=9), min_size=1, max_size=3))
def test_units_lie_in_their_recording_and_share_out_the_words(turns):
    corpus = spoken_corpus({f"t{number}": turn(*words) for number, words in enumerate(turns)})
    durations = corpus.recordings.set_index("id")["duration"]
    for unit in ("turn", "chunk", "ememe", "pause", "word", "word3", "fixed0.5"):
        found = make_units(unit_named(unit), corpus, VALENCE, Labeller(corpus, VALENCE))
        assert ((found["start"] >= 0) & (found["start"] < found["end"])).all()
        assert (found["end"] <= found["recording"].map(durations)).all() and found["id"].is_unique
        if unit != "word3":
            assert [w for a, b in zip(found["first"], found["stop"]) for w in range(a, b)] == list(corpus.words.index)


def test_word3_hears_its_neighbours_and_has_its_own_label():
    found = units("word3", plain("IIIII NNNNN IIIII IIIII"))
    assert found[["start", "end"]].to_numpy().tolist() == [[0.1, 0.7], [0.1, 1.0], [0.4, 1.3], [0.7, 1.3]]
    assert found["label"].tolist() == list("INII")


@pytest.mark.parametrize(("remainder", "ends"), [("drop", [1, 2]), ("join", [1, 2.6])])
def test_fixed_units(remainder, ends):
    found = units("fixed1", plain("IIIII " * 8), VALENCE | {"fixed.remainder": remainder})
    assert found["end"][found["left_out"] == ""].tolist() == ends
    assert units("fixed9", plain("IIIII"), VALENCE | {"fixed.remainder": remainder})["left_out"].tolist() == [""]


def test_a_unit_that_the_corpus_cannot_supply_names_what_is_missing():
    with pytest.raises(EmemeError, match="boundary labels or punctuation"):
        units("chunk", turn(("NNNNN", "", 0)))
    corpus = spoken_corpus({"t": plain("IIIII")})
    corpus.words = table("words")
    with pytest.raises(EmemeError, match="need timed words"):
        make_units(unit_named("pause"), corpus, VALENCE)


def test_punctuation_gives_boundary_classes():
    assert split_words('Stop, Aibo - no! "Go on') == [
        ("Stop", "s2"),
        ("Aibo", ""),
        ("no", "s3"),
        ("Go", ""),
        ("on", ""),
    ]


def vad(samples, min_pause=0.3, max_length=15):
    return detect_speech(AudioArray(samples, RATE), 0, len(samples) / RATE, min_pause, max_length)


def test_vad_finds_phrases_at_any_level():
    sound = speech("neutral", "anger", "sadness")
    assert len(vad(sound)) == 3 and len(vad(sound, min_pause=1)) == 1
    assert vad(sound)[0, 0] == pytest.approx(0.7, abs=0.08)
    assert np.array_equal(vad(sound), vad(sound * 10)) and np.array_equal(vad(sound * 10), vad(sound * 30))


def test_vad_gives_one_unit_for_all_speech_and_none_for_silence():
    sound, noise = speech("neutral", pause=0, syllables=40), np.random.default_rng(0).normal(0, 0.01, 20 * RATE)
    np.testing.assert_allclose(vad(sound), [[0, len(sound) / RATE]], atol=0.1)
    assert np.diff(vad(sound, max_length=2)).max() <= 2.0001
    assert len(vad(np.zeros(RATE))) == len(vad(noise)) == 0


def test_muting_makes_no_unit_of_the_noise_before_it():
    assert len(vad(np.concatenate([speech("sadness"), np.zeros(RATE)]))) == 1


def test_vad_is_causal_and_follows_the_noise_floor():
    quiet, later = speech("neutral", "neutral"), speech("anger", pause=17, seed=1)
    found = vad(np.concatenate([quiet, later + np.random.default_rng(0).normal(0, 0.005, len(later))]))
    assert np.array_equal(found[:2], vad(quiet))
    assert len(found) == 3 and found[2, 0] == pytest.approx(len(quiet) / RATE + 17, abs=0.1)
