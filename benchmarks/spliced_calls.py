"""Calls spliced from labelled clips: a neutral agent, and a customer who has a few turns in one mood.

The clips are a table like `unseen.clips()`. A corpus without neutral clips, such as AESDD, gives no calls.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import soundfile

from benchmarks import unseen
from benchmarks.common import RATE

AGENT, CUSTOMER = 0, 1  # their channels
CONDITIONS = ("stereo", "mono", "telephone")
MOODS = ("anger", "other", "other", "anger", "other", "neutral")  # of the calls, in turn
MOOD_TURNS = (2, 3, 3, 3, 4)
NEUTRAL_TURNS = (0, 2, 4, 8, 20)  # of the customer, so that calls last from 10 s to 2 minutes
PAUSE_SECONDS = (0.15, 0.9)
LEVEL = 0.03
SIDE_DECIBELS, TURN_DECIBELS = 6, 3  # by which levels differ, up and down
HISS = 1e-4


@dataclass
class Call:
    number: int
    corpus: str
    mood: str  # the customer's; neutral for none
    samples: np.ndarray  # a column for each channel
    turns: pd.DataFrame  # start, end, channel, speaker, label

    def heard(self, condition):
        """Return the two channels, their mix, or the mix through a telephone."""
        mix = self.samples.mean(axis=1)
        if condition == "telephone":
            return np.float32(unseen.through_telephone(mix, self.number))
        return {"stereo": self.samples, "mono": mix}[condition]


def calls(clips, count, seed=0, speakers=None):
    """Yield `count` calls of each corpus, between any of its speakers or only between `speakers`."""
    clips = clips[clips["label"].notna()]
    if speakers is not None:
        clips = clips[clips["speaker"].isin(speakers)]
    for corpus, own in clips.groupby("corpus"):
        people = own.loc[own["label"] == "neutral", "speaker"].unique()
        for number in range(count if len(people) > 1 else 0):
            random = np.random.default_rng([seed, number])
            agent, customer = (own[own["speaker"] == name] for name in random.choice(people, 2, replace=False))
            mood = MOODS[number % len(MOODS)]
            if mood == "other":
                mood = str(random.choice(sorted(set(customer["label"]) - {"anger", "neutral"}) or ["neutral"]))
            yield Call(number, corpus, mood, *spliced(dialogue(agent, customer, mood, random), random))


def dialogue(agent, customer, mood, random):
    """Return the clips in the order in which they are said. The agent begins."""
    said = drawn(customer, mood, random.choice(MOOD_TURNS), random)
    said += drawn(customer, "neutral", random.choice(NEUTRAL_TURNS), random)
    random.shuffle(said)
    return [clip for pair in zip(drawn(agent, "neutral", len(said), random), said) for clip in pair]


def drawn(clips, label, count, random):
    """Draw clips of a label. None comes twice before all have come."""
    pool = list(clips[clips["label"] == label].itertuples())
    return [pool[number] for number in np.resize(random.permutation(len(pool)), count)]


def spliced(clips, random):
    """Put clips on the two channels in turn, and return the samples and the turns."""
    side_decibels = random.uniform(-SIDE_DECIBELS, SIDE_DECIBELS, 2)
    parts, turns = [np.zeros((RATE // 2, 2))], []
    for number, clip in enumerate(clips):
        channel, speech = number % 2, trimmed(clip.path)
        decibels = side_decibels[channel] + random.uniform(-TURN_DECIBELS, TURN_DECIBELS)
        part = np.zeros((len(speech) + round(random.uniform(*PAUSE_SECONDS) * RATE), 2))
        part[: len(speech), channel] = speech * LEVEL * 10 ** (decibels / 20)
        start = sum(map(len, parts))
        turns.append((start / RATE, (start + len(speech)) / RATE, channel, clip.speaker, clip.label))
        parts.append(part)
    samples = np.concatenate(parts)
    samples += random.normal(0, HISS, samples.shape)
    samples /= max(1, np.abs(samples).max())
    return np.float32(samples), pd.DataFrame(turns, columns=["start", "end", "channel", "speaker", "label"])


@cache
def trimmed(path):
    """Return a clip without its silent ends, at a level of 1."""
    clip = unseen.read(path)
    loud = np.flatnonzero(np.abs(clip) > 0.03 * np.abs(clip).max())
    clip = clip[max(0, loud[0] - RATE // 20) : loud[-1] + RATE // 20]
    return clip / clip.std()


def write(calls, folder, condition="stereo"):
    """Write a WAV file for each call, and return all turns, each with its file and its call's mood."""
    folder.mkdir(parents=True, exist_ok=True)
    turns = []
    for call in calls:
        path = folder / f"{call.corpus}-{call.number:03d}.wav"
        soundfile.write(path, call.heard(condition), RATE)
        turns.append(call.turns.assign(file=str(path), mood=call.mood))
    return pd.concat(turns, ignore_index=True)
