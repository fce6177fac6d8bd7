"""Who speaks when in one channel, beside Senko, on speakers that training never met."""

import json
import subprocess
import time
from functools import cache, partial

import numpy as np
import pandas as pd
import soundfile
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from sklearn.metrics import roc_auc_score

import ememe
from benchmarks import unseen, upset
from benchmarks.common import EMEME, RATE, ROOT, WORK, fresh, process
from benchmarks.spliced_calls import Call, calls, spliced, trimmed
from ememe.audio import AudioArray
from ememe.formats.annotations import read_rttm
from ememe.recognition.summary import summarise
from ememe.segmenters.speakers import SpeakerFinder

TIMED, HEADER = True, ["Measure", "On", "ememe", "Senko"]
SENKO = ROOT / ".peers" / "senko"
CALLS = 24  # of each corpus
TURNS = (4, 8, 12)  # of each side, or as many as the agent has clips
SINGLE_TURNS = (8, 16, 32)
SINGLES, GROUPS = 12, 4  # of each corpus


def ours(samples, count="auto"):
    found = SpeakerFinder(speakers=count).find(AudioArray(samples, RATE), None, (), ())
    return [(start, end, speaker.name) for speaker in found for start, end in speaker.stretches]


@cache
def senko_process():
    """Senko takes no Python from 3.14 on, and no torch from 2.16 on, so it has an environment of its own."""
    python = SENKO / "bin" / "python"
    if not python.exists():
        subprocess.run(
            ["micromamba", "create", "-yq", "-p", SENKO, "-c", "conda-forge", "python=3.13", "pip"], check=True
        )
    subprocess.run([python, "-m", "pip", "install", "--quiet", "senko==0.2.2", "torch<2.16"], check=True)
    script = ROOT / "benchmarks" / "senko_peer.py"
    return subprocess.Popen([python, "-P", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def timed_senko(samples):
    """Return its turns, and the CPU seconds that they took."""
    np.save(path := fresh("senko") / "samples.npy", samples)
    print(path, file=senko_process().stdin, flush=True)
    return json.loads(senko_process().stdout.readline())


def senko(samples):
    return timed_senko(samples)[0]


def timed_ours(samples):
    start = time.process_time()
    return ours(samples), time.process_time() - start


def annotation(turns):
    result = Annotation()
    for number, (start, end, speaker) in enumerate(turns):
        result[Segment(start, end), number] = speaker
    return result


def errors(truth, found, **options):
    """The seconds of each kind of error, by pyannote.metrics."""
    whole = Timeline([Segment(0, max(end for _, end, _ in [*truth, *found]))])
    return DiarizationErrorRate(**options)(annotation(truth), annotation(found), uem=whole, detailed=True)


def right_share(truth, found):
    """Of the time in which someone speaks and a speaker is found."""
    seconds = errors(truth, found)
    return seconds["correct"] / (seconds["correct"] + seconds["confusion"])


def turns_of(call):
    return list(call.turns[["start", "end", "speaker"]].itertuples(index=False))


@cache
def emotional_clips():
    """JL-Corpus's copy names no speakers for anger."""
    paths = sorted(unseen.large("jl").rglob("*male*.wav"))
    jl = pd.DataFrame([("JL-Corpus", path, *path.name.split("_")[:2]) for path in paths])
    return pd.concat([unseen.clips(), jl.set_axis(["corpus", "path", "speaker", "label"], axis=1)], ignore_index=True)


def emotional_calls(corpus):
    """An agent who is as calm as the corpus has them, and a customer in any emotions. No clip comes twice."""
    clips = emotional_clips().query("corpus == @corpus")
    is_calm = clips["label"].isin(["neutral", "sadness", "sad"])
    for number in range(CALLS):
        random = np.random.default_rng([1, number])
        names = random.choice(clips.loc[is_calm, "speaker"].unique(), 2, replace=False)
        agent, customer = (clips[clips["speaker"] == name].sample(frac=1, random_state=random) for name in names)
        agent = agent[is_calm[agent.index]].head(TURNS[number % len(TURNS)])
        said = [clip for pair in zip(agent.itertuples(), customer.itertuples()) for clip in pair]
        yield Call(number, corpus, "any", *spliced(said, random))


def single_speakers(corpus):
    clips = emotional_clips().query("corpus == @corpus")
    for number, name in enumerate(np.resize(clips["speaker"].unique(), SINGLES)):
        random = np.random.default_rng([2, number])
        own = clips[clips["speaker"] == name].sample(frac=1, random_state=random)
        said = own.head(random.choice(SINGLE_TURNS)).itertuples()
        yield Call(number, corpus, "any", *spliced(said, random))


def by_corpus(measure, make_calls, score, systems, condition):
    """Yield the row of a mean for each corpus. It has a figure for each of our `systems`, and in mono one for Senko."""
    for corpus in emotional_clips()["corpus"].unique():
        heard = [(turns_of(call), call.heard(condition)) for call in make_calls(corpus)]

        def mean(system):
            return f"{np.mean([score(truth, system(samples)) for truth, samples in heard]):.1%}"

        peer = mean(senko) if condition == "mono" else ""
        yield [measure, f"{corpus}, {condition}", "; ".join(map(mean, systems)), peer]


def two_speakers():
    systems = [partial(ours, count=2), ours]
    for condition in ("mono", "telephone"):
        yield from by_corpus("Time to the right speaker: 2; auto", emotional_calls, right_share, systems, condition)


def one_speaker():
    def is_one(_truth, found):
        return len({speaker for _, _, speaker in found}) == 1

    for condition in ("mono", "telephone"):
        yield from by_corpus("One speaker stays one", single_speakers, is_one, [ours], condition)


def groups():
    """Four speakers in any emotions and any order."""

    def make_calls(corpus):
        clips = emotional_clips().query("corpus == @corpus")
        for number in range(GROUPS):
            random = np.random.default_rng([3, number])
            own = clips[clips["speaker"].isin(random.choice(clips["speaker"].unique(), 4, replace=False))]
            yield Call(number, corpus, "any", *spliced(own.sample(40, random_state=random).itertuples(), random))

    systems = [partial(ours, count=4), ours]
    yield from by_corpus("Time to the right speaker: 4; auto", make_calls, right_share, systems, "mono")


def meetings():
    """Through the command. Rows' own times leave out the pauses that the reference counts as speech."""
    paths = unseen.meetings()
    rttm = fresh("speakers") / "found.rttm"
    process(*EMEME, "predict", "--speakers", "auto", "--format", "speakers", "-o", rttm, *paths)
    turns, recognizer = read_rttm(rttm), ememe.load()
    rows = []
    for path in paths:
        truth = read_rttm(path.with_suffix(".rttm"))[path.stem]
        results = [(row["start"], row["end"], row["speaker"]) for row in recognizer.predict(path, speakers="auto")]
        as_one = [(start, end, "one") for start, end, _ in turns.get(path.stem, [])]
        systems = {"ours": turns.get(path.stem, []), "rows": results, "one": as_one, "senko": senko(unseen.read(path))}
        for system, found in systems.items():
            seconds = errors(truth, found, collar=0.5, skip_overlap=True)
            rows.append((path.stem, system, seconds["total"], seconds["total"] * seconds["diarization error rate"]))
    table = pd.DataFrame(rows, columns=["file", "system", "total", "wrong"])
    for name, own in (("All 13", table), ("dev and tst", table[~table["file"].str.startswith("trn")])):
        sums = own.groupby("system")[["total", "wrong"]].sum()
        rates = (sums["wrong"] / sums["total"]).map("{:.1%}".format)
        measure = "Diarisation error: `--format speakers`; episodes; all as one speaker"
        yield [measure, f"AMI, {name}", "; ".join(rates[["ours", "rows", "one"]]), rates["senko"]]


def readers(count, seconds):
    """Yield the turns and samples of LibriSpeech's readers who talk in any order. Clips repeat in long recordings."""
    paths = pd.Series(sorted(unseen.large("librispeech").rglob("test-clean/**/*.flac")))
    chapters = paths.groupby([path.parent.parent.name for path in paths]).agg(list).head(count)
    random, start = np.random.default_rng(0), 0.0
    while start < seconds:
        name = random.choice(chapters.index)
        path = random.choice([path for path in chapters[name] if path.parent == chapters[name][0].parent])
        samples = np.pad(0.03 * trimmed(path), (0, round(random.uniform(0.15, 0.9) * RATE)))
        yield (start, start + len(samples) / RATE, name), samples
        start += len(samples) / RATE


def speed():
    """Both get samples and find the speech themselves. Loading is not counted."""
    inputs = {
        "The AMI excerpts": [unseen.read(path) for path in unseen.meetings()],
        "Four readers, 10 minutes": [np.concatenate([samples for _, samples in readers(4, 600)])],
    }
    for name, recordings in inputs.items():
        speeds = []
        for system in (timed_ours, timed_senko):
            system(recordings[0][: 30 * RATE])
            seconds = sum(system(samples)[1] for samples in recordings)
            speeds.append(sum(map(len, recordings)) / RATE / seconds)
        yield ["Times real time", name, f"{speeds[0]:.0f} ({speeds[0] / speeds[1]:.1f}x)", f"{speeds[1]:.0f}"]


def ranking():
    """The customer speaks second. Where only one speaker is found, that one stands for them."""
    recognizer = ememe.load()
    rows = []
    for call in calls(upset.clips(), upset.CALLS):
        peaks = []
        for condition, speakers in (("stereo", None), ("mono", 2), ("mono", "auto")):
            summary = summarise(recognizer.predict(call.heard(condition), rate=RATE, speakers=speakers))
            peaks.append(max(row["peak(anger)"] for row in summary[1:] or summary))
        rows.append((call.corpus, call.mood == "anger", *peaks))
    for corpus, own in pd.DataFrame(rows).groupby(0):
        areas = "; ".join(f"{roc_auc_score(own[1], own[column]):.3f}" for column in (2, 3, 4))
        yield ["AUC of angry customers: two channels; mono with 2; with auto", corpus, areas, ""]


def scale():
    """The whole command, emotions included."""
    for hours in (1, 10):
        audio, rttm = fresh("speakers") / "long.wav", WORK / "speakers" / "found.rttm"
        truth = []
        with soundfile.SoundFile(audio, "w", RATE, 1) as file:
            for turn, samples in readers(20, 3600 * hours):
                truth.append(turn)
                file.write(samples)
        cost = process(*EMEME, "predict", "--speakers", "auto", "--format", "speakers", "-o", rttm, audio)
        found = read_rttm(rttm)["long"]
        result = f"{len({speaker for _, _, speaker in found})} speakers, {right_share(truth, found):.1%} right"
        yield ["Cost", f"20 readers, {hours} h", f"{cost.cpu_seconds:.0f} s, {cost.gigabytes:.2f} GB; {result}", ""]
        audio.unlink()


PARTS = (two_speakers, one_speaker, groups, meetings, speed, ranking, scale)
