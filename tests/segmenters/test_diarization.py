"""Speakers told apart by voice. RAVDESS and AMI took no part in training the voice network."""

import itertools
import json
import tracemalloc

import numpy as np
import pytest
import soundfile
from scipy.cluster.hierarchy import cut_tree, linkage

import ememe
from ememe.audio import AudioFile
from ememe.segmenters.diarization import CHANGE_COST, Segments, _best_path, _ward, cluster
from ememe.segmenters.neural import without_pauses
from ememe.segmenters.voices import embed
from tests.helpers import EMEME, RATE, need_module, run
from tests.web.servers import running, wait_until

CALM = ["01-01-01-01", "01-01-02-01", "02-01-01-01", "02-01-02-01", "01-01-01-02", "01-01-02-02"]
MOODY = ["01-01-01-01", "05-02-02-01", "04-01-01-01", "05-01-01-01", "03-01-02-01", "07-01-01-01"]


def said(ravdess, actor, takes):
    paths = [ravdess / f"Actor_{actor:02}/03-01-{take}-{actor:02}.flac" for take in takes]
    clips = [without_pauses(AudioFile(str(path)).read()) for path in paths]
    return [0.04 * clip / clip.std() for clip in clips]


def conversation(*sides, pause=0.5):
    """Return the samples, with a column for each side, and the turns. The sides speak in order."""
    parts, turns, start = [], [], 0.0
    for clips in zip(*sides):
        for side, clip in enumerate(clips):
            parts.append(np.outer(np.pad(clip, (0, round(pause * RATE))), np.eye(len(sides))[side]))
            turns.append((start, start + len(clip) / RATE, f"spk{side}"))
            start += len(parts[-1]) / RATE
    samples = np.concatenate(parts)
    return np.float32(samples + np.random.default_rng(0).normal(0, 1e-4, samples.shape)), turns


def right_share(rows, turns):
    overlaps = [
        (max(0, min(row["end"], end) - max(row["start"], start)), row["speaker"] == speaker)
        for row in rows
        for start, end, speaker in turns
    ]
    assert sum(seconds for seconds, _ in overlaps) > 0.9 * sum(end - start for start, end, _ in turns)
    return np.average([is_right for _, is_right in overlaps], weights=[seconds for seconds, _ in overlaps])


@pytest.fixture(scope="module")
def recognizer():
    return ememe.load()


@pytest.fixture(scope="module")
def call(ravdess):
    return conversation(said(ravdess, 1, CALM), said(ravdess, 2, MOODY))


@pytest.fixture
def mono(call, tmp_path):
    soundfile.write(tmp_path / "call.wav", call[0].sum(axis=1), RATE)
    return tmp_path / "call.wav"


@pytest.mark.parametrize(("speakers", "least"), [(2, 0.95), ("auto", 0.9)])
def test_an_emotional_customer_is_told_from_an_agent_of_the_same_sex(recognizer, ravdess, speakers, least):
    shares = []
    for agent in range(1, 9):
        samples, turns = conversation(said(ravdess, agent, CALM), said(ravdess, agent + 8, MOODY))
        shares.append(right_share(recognizer.predict(samples.sum(axis=1), rate=RATE, speakers=speakers), turns))
    assert np.mean(shares) >= least


def test_one_speaker_in_many_emotions_stays_one(recognizer, ravdess):
    counts = []
    for actor in range(11, 21):
        samples, _ = conversation(said(ravdess, actor, MOODY + ["06-02-01-01", "08-01-02-01"]))
        counts.append(len({row["speaker"] for row in recognizer.predict(samples, rate=RATE, speakers="auto")}))
    assert counts.count(1) >= 7


@pytest.mark.parametrize("unit", ["episode", "vad", "fixed2", "utterance"])
def test_a_change_of_speaker_ends_a_row_without_a_pause(recognizer, ravdess, unit):
    samples, turns = conversation(said(ravdess, 1, CALM), said(ravdess, 2, CALM), pause=0)
    rows = recognizer.predict(samples.sum(axis=1), unit, rate=RATE, speakers=2)
    assert right_share(rows, turns) > 0.9
    for start, _, speaker in turns:
        assert min(abs(row["start"] - start) for row in rows if row["speaker"] == speaker) < 0.4
    assert all(row["end"] <= later["start"] for row, later in itertools.pairwise(rows))


def test_speakers_are_named_by_first_appearance(recognizer, ravdess):
    samples, turns = conversation(*(said(ravdess, actor, CALM) for actor in (4, 1, 6)))
    for speakers in (3, "auto"):
        assert right_share(recognizer.predict(samples.sum(axis=1), rate=RATE, speakers=speakers), turns) > 0.95
    rows = recognizer.predict(samples.sum(axis=1), rate=RATE, speakers=7)
    assert list(dict.fromkeys(row["speaker"] for row in rows)) == [f"spk{number}" for number in range(7)]


def test_the_sides_of_a_call_keep_their_channels(recognizer, call):
    samples, turns = call
    for speakers in (2, "auto"):
        rows = recognizer.predict(samples[:, ::-1], rate=RATE, speakers=speakers)
        assert {(row["speaker"], row["channel"]) for row in rows} == {("spk0", "ch1"), ("spk1", "ch0")}
        assert right_share(rows, turns) == 1
    assert {row["speaker"] for row in recognizer.predict(samples, rate=RATE, speakers=1)} == {"spk0"}


def test_without_the_option_a_channel_is_one_speaker(recognizer, mono):
    assert not any("speaker" in row for row in recognizer.predict(mono))


def test_turns_may_be_a_list_or_a_file_named_like_a_number(recognizer, mono, monkeypatch):
    monkeypatch.chdir(mono.parent)
    (mono.parent / "2").write_text("SPEAKER call 1 0 4 <NA> <NA> ann <NA> <NA>\n")
    rows = recognizer.predict(mono, speakers=[(0, 4, "ann")])
    assert {row["speaker"] for row in rows} == {"ann"} and rows == recognizer.predict(mono, speakers="2")
    assert b'"ann"' in run(*EMEME, "predict", "--speakers", "2", mono, cwd=mono.parent).stdout
    assert {row["speaker"] for row in recognizer.predict(mono, speakers=2)} == {"spk0", "spk1"}
    with pytest.raises(ememe.EmemeError, match="belongs to one recording"):
        recognizer.predict([mono, mono], speakers=[(0, 4, "ann")])


@pytest.mark.parametrize(
    ("speakers", "cause"),
    [
        (0, "their number from 1, not 0"),
        (2.5, "not 2.5"),
        (True, "not True"),
        ("two", "two: no such RTTM file. As speakers, give a number such as 2, auto, or an RTTM"),
        ([], "the list of turns is empty"),
        (200, r"s of speech cannot hold 200 speakers"),
        ([(3, 1, "ann")], "with the start first"),
        ([("ann", 1, 3)], r"is \(start, end, speaker\)"),
        ([(1000, 4000, "ann")], "with times in seconds"),
    ],
)
def test_wrong_speakers_get_their_cause(recognizer, mono, speakers, cause):
    with pytest.raises(ememe.EmemeError, match=cause):
        recognizer.predict(mono, speakers=speakers)


def test_silence_has_no_speakers(recognizer):
    assert recognizer.predict(np.zeros(RATE), rate=RATE, speakers=2) == []


def test_the_service_and_label_take_a_number_but_never_a_file(recognizer, mono):
    (mono.parent / "auto").write_text("SPEAKER call 1 0 4 <NA> <NA> ann <NA> <NA>\n")
    with running("serve", "--cores", 1, cwd=mono.parent) as server:
        rows = server.call("/predict?speakers=auto", mono.read_bytes()).body["results"]
        assert [row["speaker"] for row in rows] == [row["speaker"] for row in recognizer.predict(mono, speakers=2)]
        assert "their number from 1" in server.call("/predict?speakers=./auto", mono.read_bytes()).body["error"]
    with running("label", "--speakers", 2, mono, "-o", "labels.csv", cwd=mono.parent) as server:
        wait_until(lambda: server.call("/state").body["clip"])
        while clip := server.call("/state").body["clip"]:
            server.call("/answer", json.dumps({"clip": clip["id"], "label": "anger"}))
    table = (mono.parent / "labels.csv").read_text("utf-8")
    assert table.count("call.wav:spk0") == table.count("call.wav:spk1") == len(CALM)


def test_pyannote_scores_the_meetings_below_a_third(ravdess, tmp_path):
    need_module("pyannote")
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.database.util import load_rttm
    from pyannote.metrics.diarization import DiarizationErrorRate

    paths = sorted(ravdess.with_name("meetings").glob("*.flac"))
    run(*EMEME, "predict", "--speakers", "auto", "--format", "speakers", "-o", tmp_path / "found.rttm", *paths)
    found, metric = load_rttm(tmp_path / "found.rttm"), DiarizationErrorRate(collar=0.5, skip_overlap=True)
    for path in paths:
        truth = load_rttm(path.with_suffix(".rttm"))[path.stem]
        metric(truth, found.get(path.stem, Annotation()), uem=Timeline([Segment(0, 30)]))
    assert len(paths) == 13 and abs(metric) < 0.33


def test_a_vector_hardly_depends_on_its_batch_or_the_level(ravdess):
    clips = said(ravdess, 3, MOODY)
    alone = np.concatenate([embed([clip / 100]) for clip in clips])
    assert (alone * embed(clips)).sum(axis=1).min() > 0.99


def test_the_best_path_is_the_best_of_all():
    random = np.random.default_rng(0)
    for _ in range(30):
        starts = np.cumsum(random.choice([1, 2], 6))
        segments = Segments(np.column_stack([starts, starts + 1]), random.normal(0, CHANGE_COST, (6, 3)))

        def score(path, segments=segments):
            return segments.vectors[range(6), path].sum() - CHANGE_COST * segments.touches_next @ (np.diff(path) != 0)

        assert tuple(_best_path(segments, np.eye(3))) == max(itertools.product(range(3), repeat=6), key=score)


@pytest.mark.parametrize(("rows", "count"), [(3, 2), (40, 2), (300, 7), (1000, 60)])
def test_the_first_clusters_are_scipys(rows, count):
    vectors = np.random.default_rng(rows).normal(size=(rows, 16))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    ours, theirs = _ward(vectors, count), cut_tree(linkage(vectors, "ward"), count)[:, 0]
    assert len(set(ours)) == len(set(zip(ours, theirs))) == count


def test_twenty_speakers_are_found_across_blocks_in_little_memory():
    """Four hours of made-up vectors. The last speaker comes only at the end."""
    random = np.random.default_rng(0)
    truth = np.append(random.integers(19, size=10_000), [19] * 100)
    vectors = random.normal(size=(20, 256))[truth] + random.normal(0, 0.7, (len(truth), 256))
    starts = 2.0 * np.arange(len(truth))
    unit_vectors = np.float32(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    tracemalloc.start()
    labels = cluster(Segments(np.column_stack([starts, starts + 1.5]), unit_vectors), None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(set(labels)) == len(set(zip(labels, truth))) == 20 and peak < 100e6
