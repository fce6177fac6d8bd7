"""Two-channel calls and stereo scenes, made from RAVDESS: is each told from the other, and each side labelled alone?"""

import io
import time
import timeit
from dataclasses import dataclass
from functools import cache

import numpy as np
import soundfile
import soxr

import ememe
from benchmarks.common import EMEME, RATE, RAVDESS, fresh, process
from ememe.audio import AudioArray, AudioFile
from ememe.audio.recordings import open_audio
from ememe.segmenters.calls import Channels

TIMED = False
HEADER = ["Recording", "Taken for a call", "Time labelled as if alone", "In a stream"]
TRIALS = 20
COMPARED = 4  # of those
FAULTS = {"Dual mono with dropouts": "Dual mono", "A hum on the unused channel": "One silent"}  # and without them
SOUNDS = RAVDESS.parent / "sounds"
NOISE = 1e-4  # of each line, 54 dB below the speech
LEVEL = 0.05
STEP = 0.01  # seconds at which timelines are compared


@dataclass
class Line:
    """What happens to a call's two sides on their way."""

    crosstalk: float = -20  # dB
    delay: float = 0.005  # seconds
    gain: float = 0  # dB, of the second channel
    overlap: float = 0.3  # the share of turns that start before the last has ended
    second_turns: int = 6
    is_telephone: bool = False
    has_room: bool = False  # the crosstalk comes through a room
    has_codec: bool = False  # or through a mobile network's codec
    is_one_sided: bool = False  # only the first channel has any
    comes_and_goes: bool = False  # every few seconds it stops, or starts again at another strength
    delay_changes: bool = False  # and with another delay
    only_interrupts: bool = False  # the second person speaks only while the first does
    has_announcement: bool = False  # a third voice, on both channels


LINES = {
    "Crosstalk at -40 dB": Line(-40),
    "At -20 dB": Line(),
    "At -10 dB": Line(-10),
    "At -15 dB, 200 ms late": Line(-15, 0.2),
    "At -15 dB, through a room": Line(-15, has_room=True),
    "One side 18 dB quieter": Line(gain=-18),
    "Every turn overlaps the last": Line(overlap=1),
    "One side speaks once": Line(second_turns=1),
    "Telephone band, at -15 dB": Line(-15, is_telephone=True),
    "Echo at -20 dB, 0.7 s late": Line(-20, 0.7),
    "Echo at -10 dB, 1 s late": Line(-10, 1.0),
    "Echo that comes and goes": Line(-15, 0.3, comes_and_goes=True),
    "Echo whose delay changes too": Line(-15, 0.6, comes_and_goes=True, delay_changes=True),
    "Echo on one side": Line(-15, 0.5, is_one_sided=True),
    "Echo through a codec": Line(-15, 0.4, has_codec=True),
    "One side only interrupts": Line(-20, 0.2, gain=-10, only_interrupts=True),
    "An announcement on both channels": Line(-40, has_announcement=True),
}


@cache
def sentences(actor):
    """Return an actor's sentences without their silent ends, at one level."""
    clips = []
    for path in sorted((RAVDESS / f"Actor_{actor:02d}").glob("*.flac")):
        clip = AudioFile(str(path)).read()
        loud = np.flatnonzero(np.abs(clip) > 0.03 * np.abs(clip).max())
        clip = clip[max(0, loud[0] - 800) : loud[-1] + 800]
        clips.append(LEVEL * clip / clip.std())
    return clips


def dialogue(seed, overlap=0.3, second_turns=6):
    """Return two people's speech, a column each."""
    random = np.random.default_rng(seed)
    actors = random.choice(np.arange(1, 25), 2, replace=False)
    sides = np.zeros((60 * RATE, 2), np.float32)
    now = RATE
    for turn in range(12):
        side = turn % 2
        if side == 0 or turn // 2 < second_turns:
            clips = sentences(actors[side])
            clip = clips[random.integers(len(clips))] * 10 ** (random.uniform(-4, 4) / 20)
            sides[now : now + len(clip), side] += clip
            gap = -random.uniform(0.2, 0.6) if random.random() < overlap else random.uniform(0.1, 0.8)
            now += len(clip) + round(gap * RATE)
    return sides[: now + RATE]


def interruptions(seed):
    """Return one person's unbroken speech, and three sentences that another says over it."""
    random = np.random.default_rng(seed)
    first, second = (sentences(actor) for actor in random.choice(np.arange(1, 25), 2, replace=False))
    monologue = np.concatenate([first[number] for number in random.permutation(len(first))[:16]])
    sides = np.column_stack([monologue, np.zeros_like(monologue)])
    for share in (0.15, 0.45, 0.75):
        clip = second[random.integers(len(second))]
        start = round(share * len(sides))
        sides[start : start + len(clip), 1] = clip
    return np.pad(sides, [(RATE, RATE), (0, 0)])


def later(samples, seconds):
    return np.pad(samples, (round(seconds * RATE), 0))[: len(samples)]


def in_room(samples, name="DomesticLivingRoom"):
    response = AudioFile(str(SOUNDS / "rooms" / f"{name}.flac")).read()
    size = len(samples) + len(response)
    heard = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size), size)[: len(samples)]
    return heard * samples.std() / heard.std()


def through_telephone(channels):
    spectra = np.fft.rfft(channels, axis=0)
    frequencies = np.fft.rfftfreq(len(channels), 1 / RATE)
    spectra[(frequencies < 300) | (frequencies > 3400)] = 0
    return np.fft.irfft(spectra, len(channels), axis=0)


def through_codec(samples):
    """Pass samples through GSM's full-rate codec."""
    file = io.BytesIO()
    soundfile.write(file, soxr.resample(samples, RATE, 8000), 8000, "GSM610", format="WAV")
    return np.resize(open_audio(file).read(), len(samples))


def crosstalk(side, line, random):
    """Return what one side leaves in the other's channel."""
    side = in_room(side) if line.has_room else side
    side = 10 ** (line.crosstalk / 20) * (through_codec(side) if line.has_codec else side)
    if not line.comes_and_goes:
        return later(side, line.delay)
    edges = np.cumsum(random.integers(2 * RATE, 7 * RATE, len(side) // RATE))
    echo = np.zeros_like(side)
    for start, stop in edges[: len(edges) // 2 * 2].reshape(-1, 2):
        delay = line.delay + line.delay_changes * random.uniform(-0.4, 0.4)
        echo[start:stop] = later(side, delay)[start:stop] * 10 ** (random.uniform(-6, 6) / 20)
    return echo


def call(line, seed):
    """Return a call, and the same two channels with nothing but their own speakers."""
    random = np.random.default_rng(seed)
    sides = interruptions(seed) if line.only_interrupts else dialogue(seed, line.overlap, line.second_turns)
    others = np.column_stack([crosstalk(side, line, random) for side in sides.T[::-1]]) * [1, not line.is_one_sided]
    if line.has_announcement:
        announcement = np.concatenate(sentences(seed % 24 + 1)[:4])
        middle = len(sides) // 2 + np.abs(sides[len(sides) // 2 :]).sum(axis=1).argmin()
        sides = np.insert(sides, middle, np.zeros((len(announcement), 2)), axis=0)
        others = np.insert(others, middle, announcement[:, None], axis=0)
    alone = sides + np.random.default_rng(seed).normal(0, NOISE, sides.shape)
    together = alone + others
    if line.is_telephone:
        together, alone = through_telephone(together), through_telephone(alone)
    gains = [1, 10 ** (line.gain / 20)]
    return np.float32(together * gains), np.float32(alone * gains)


def bed(kind, seed, length):
    """Return two unrelated channels of music or noise, 10 dB below the speech."""
    random = np.random.default_rng(seed)
    paths = sorted(path for path in (SOUNDS / kind).iterdir() if path.suffix != ".txt")
    sounds = [np.resize(AudioFile(str(path)).read(0, length), length) for path in random.choice(paths, 2)]
    return np.column_stack([0.3 * LEVEL * sound / sound.std() for sound in sounds])


def with_dropouts(channels, seed):
    """Silence one channel or the other four times, for up to two seconds."""
    random = np.random.default_rng(seed)
    dropped = channels.copy()
    for start in np.linspace(0.1, 0.8, 4) * len(channels):
        dropped[round(start) : round(start + random.uniform(0.3, 2) * RATE), random.integers(2)] = 0
    return dropped


def hum(seed, length):
    """Return the mains' buzz or a telephone's tone, as loud as the speech."""
    hertz = [np.arange(50, 1000, 50), np.arange(60, 1000, 120), [425], [350, 440]][seed % 4]
    sound = sum(np.sin(2 * np.pi * each * np.arange(length) / RATE) / each for each in hertz)
    return LEVEL * sound / sound.std()


def scenes(seed):
    """Return one conversation in many kinds of stereo, by their names."""
    sides = dialogue(seed)
    both = sides.sum(axis=1)
    centred = np.column_stack([both, both])
    stereo = {
        "Dual mono": centred,
        "Dual mono with dropouts": with_dropouts(centred, seed),
        "A hum on the unused channel": np.column_stack([hum(seed, len(both)), both]),
        "One channel inverted": centred * [1, -1],
        "One 25 dB quieter": centred * [1, 0.056],
        "One silent": centred * [0, 1],
        "One 2 ms late": np.column_stack([both, later(both, 0.002)]),
        "One 150 ms late": np.column_stack([later(both, 0.15), both]),
        "People 4 dB to each side": sides @ [[1, 0.63], [0.63, 1]],
        "Two places in rooms": np.column_stack([in_room(both), in_room(both, "EmptyApartmentBedroom")]),
        "Over stereo music": centred + bed("music", seed, len(both)),
        "Over stereo noise": centred + bed("noise", seed, len(both)),
    }
    noise = np.random.default_rng(seed).normal(0, NOISE, centred.shape)
    return {name: np.float32(channels + noise) for name, channels in stereo.items()}


def labels_over_time(results, seconds):
    labels = np.full(round(seconds / STEP), "", object)
    for result in results:
        labels[round(result["start"] / STEP) : round(result["end"] / STEP)] = result["label"]
    return labels


def agreement(pairs):
    """Return the share of time in which two timelines have one label, of the time in which either has any."""
    got, wanted = (np.concatenate([labels_over_time(results, 70) for results in side]) for side in zip(*pairs))
    return np.mean((got == wanted)[(got != "") | (wanted != "")])


def streamed(recognizer):
    """Return a function like `predict` that takes the samples as a stream."""

    def predict(samples, rate):
        stream = recognizer.stream(rate)
        return stream.feed(samples) + stream.close()

    return predict


def side_agreement(predict, lines=None, count=2):
    """Compare each side of some calls with that side alone."""
    pairs = []
    for number, line in enumerate(lines or LINES.values()):
        for seed in range(count):
            together, alone = call(line, 100 * number + seed)
            results = predict(together, rate=RATE)
            for channel in range(2):
                own = [result for result in results if result.get("speaker") == f"ch{channel}"]
                pairs.append((own, predict(alone[:, channel], rate=RATE)))
    return agreement(pairs)


def scene_agreement(predict, name):
    """Compare a scene that has a fault with the same scene without it."""
    pairs = []
    for seed in range(COMPARED):
        stereo = scenes(seed)
        pairs.append((predict(stereo[name], rate=RATE), predict(stereo[FAULTS[name]], rate=RATE)))
    return agreement(pairs)


def is_call(channels):
    return len(Channels(AudioArray(channels, RATE)).sides()) > 1


def calls():
    recognizer = ememe.load()
    for name, line in LINES.items():
        found = sum(is_call(call(line, seed)[0]) for seed in range(TRIALS))
        shares = [side_agreement(predict, [line], COMPARED) for predict in (recognizer.predict, streamed(recognizer))]
        yield [name, f"{found} of {TRIALS}", *(f"{share:.0%}" for share in shares)]


def stereo():
    recognizer = ememe.load()
    verdicts = [{name: is_call(channels) for name, channels in scenes(seed).items()} for seed in range(TRIALS)]
    for name in verdicts[0]:
        ways = (recognizer.predict, streamed(recognizer)) if name in FAULTS else ()
        shares = [f"{scene_agreement(predict, name):.0%}" for predict in ways] or ["", ""]
        yield [name, f"{sum(verdict[name] for verdict in verdicts)} of {TRIALS}", *shares]


def cost():
    """Time some stereo, and calls with ever more channels that all leak into each other."""
    recognizer = ememe.load()
    stereo = scenes(0)
    talk = np.tile(stereo["Dual mono"][:, 0], 2)
    recordings = {name: np.tile(stereo[name], (2, 1)) for name in ("Dual mono", "People 4 dB to each side")}
    for count in (2, 4, 8, 16):
        turns = np.arange(len(talk)) // (3 * RATE) % count
        own = talk[:, None] * (turns[:, None] == np.arange(count))
        leaks = np.roll(talk[:, None] - own, 80, axis=0)
        recordings[f"{count} channels"] = own + 0.05 * leaks + np.random.default_rng(0).normal(0, NOISE, own.shape)

    def seconds(predict, samples):
        return min(timeit.repeat(lambda: predict(samples, rate=RATE), timer=time.process_time, number=1, repeat=2))

    for name, samples in recordings.items():
        ratios = [seconds(way, samples) / seconds(way, talk) for way in (recognizer.predict, streamed(recognizer))]
        yield [f"{name}: time, against the same talk in mono", "", *(f"{ratio:.1f}x" for ratio in ratios)]


def cost_of_sides():
    """Time calls against their two channels as mono files, which one process labels. Crosstalk gets rows in those."""
    predict, work = ememe.load().predict, fresh("sides")
    ways = {
        "in Python": lambda paths: timeit.timeit(lambda: predict(paths), timer=time.process_time, number=1),
        "as a whole process": lambda paths: process(*EMEME, "predict", "--nj", 1, *paths).cpu_seconds,
    }
    for name, line in {"A clean call": Line(-np.inf), "A call with crosstalk": Line()}.items():
        for count in (1, 20):
            together, alone = map(np.vstack, zip(*(call(line, seed) for seed in range(count))))
            inputs = {"call": [together], "its two channels": together.T}
            if not np.array_equal(together, alone):
                inputs["its two sides without crosstalk"] = alone.T
            paths = {kind: [work / f"{kind} {number}.wav" for number in range(len(inputs[kind]))] for kind in inputs}
            for kind, sounds in inputs.items():
                for path, samples in zip(paths[kind], sounds):
                    soundfile.write(path, samples, RATE)
            for way, seconds in ways.items():
                ours, *others = np.min([list(map(seconds, paths.values())) for _ in range(3)], axis=0)
                for kind, theirs in zip(list(inputs)[1:], others):
                    title = f"{name} of {len(together) / RATE:.0f} s: time {way}, against {kind}"
                    yield [title, "", f"{ours / theirs:.2f}x", ""]


PARTS = (calls, stereo, cost, cost_of_sides)
