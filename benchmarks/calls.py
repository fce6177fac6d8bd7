"""Two-channel calls and stereo scenes, made from RAVDESS: is each told from the other, and each side labelled alone?"""

from dataclasses import dataclass
from functools import cache

import numpy as np

import ememe
from benchmarks.common import RATE, RAVDESS
from ememe.audio import AudioArray, AudioFile
from ememe.segmenters.calls import Channels

TIMED = False
HEADER = ["Recording", "Taken for a call", "Time labelled as if alone"]
TRIALS = 20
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


def call(line, seed):
    """Return a call, and the same two channels without crosstalk."""
    sides = dialogue(seed, line.overlap, line.second_turns)
    leaks = [later(in_room(side) if line.has_room else side, line.delay) for side in sides.T[::-1]]
    alone = sides + np.random.default_rng(seed).normal(0, NOISE, sides.shape)
    together = alone + 10 ** (line.crosstalk / 20) * np.column_stack(leaks)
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


def scenes(seed):
    """Return one conversation in many kinds of stereo, by their names."""
    sides = dialogue(seed)
    both = sides.sum(axis=1)
    centred = np.column_stack([both, both])
    stereo = {
        "Dual mono": centred,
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


def side_agreement(recognizer, lines=None, count=2):
    """Return the share of time in which a side has the label that it has alone, of the time in which either has one."""
    same = labelled = 0
    for number, line in enumerate(lines or LINES.values()):
        for seed in range(count):
            together, alone = call(line, 100 * number + seed)
            seconds = len(together) / RATE
            results = recognizer.predict(together, rate=RATE)
            for channel in range(2):
                own = [result for result in results if result.get("speaker") == f"ch{channel}"]
                got = labels_over_time(own, seconds)
                wanted = labels_over_time(recognizer.predict(alone[:, channel], rate=RATE), seconds)
                has_label = (got != "") | (wanted != "")
                same += np.count_nonzero((got == wanted) & has_label)
                labelled += np.count_nonzero(has_label)
    return same / labelled


def is_call(channels):
    return len(Channels(AudioArray(channels, RATE)).sides()) > 1


def calls():
    recognizer = ememe.load()
    for name, line in LINES.items():
        found = sum(is_call(call(line, seed)[0]) for seed in range(TRIALS))
        yield [name, f"{found} of {TRIALS}", f"{side_agreement(recognizer, [line], count=4):.0%}"]


def stereo():
    verdicts = [{name: is_call(channels) for name, channels in scenes(seed).items()} for seed in range(TRIALS)]
    for name in verdicts[0]:
        yield [name, f"{sum(verdict[name] for verdict in verdicts)} of {TRIALS}", ""]


PARTS = (calls, stereo)
