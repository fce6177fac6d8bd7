"""SmartKom (Schiel et al. 2002): Wizard-of-Oz dialogues, with user states that ignore turn boundaries."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ememe.corpora.common import GERMAN_ENCODING, files_by_name, from_tex, is_synthetic, read_genders, single_copy
from ememe.corpora.corpus import Corpus, Info, recording_row, table
from ememe.errors import EmemeError, say
from ememe.formats.kaldi import MAX_OVERSHOOT
from ememe.formats.partitur import Item, Partitur, read_partitur
from ememe.formats.text import legacy_encoding
from ememe.formats.textgrid import Interval
from ememe.settings import Settings

STATES = {
    "neutral": "neutral",
    "freude/erfolg": "joy",
    "ärger/misserfolg": "anger",
    "ratlosigkeit": "helplessness",
    "überlegen/nachdenken": "pondering",
    "überraschung/verwunderung": "surprise",
    "restklasse": "rest",
}
SCENARIOS = {"p": "public", "h": "home", "m": "mobile"}
SYSTEM = "SMA"
NAME = re.compile(r"(?P<dialogue>\w\d+_(?P<scenario>\w)\w)_(?P<speaker>\w+)\.par")


class _Dialogue(NamedTuple):
    """One speaker's side of a dialogue."""

    name: str
    speaker: str
    scenario: str
    duration: float
    path: Path
    partitur: Partitur


@dataclass
class _Rows:
    """The rows of the corpus's tables."""

    utterances: list[dict[str, Any]] = field(default_factory=list)
    votes: list[dict[str, Any]] = field(default_factory=list)
    words: list[dict[str, Any]] = field(default_factory=list)


def read_smartkom(root: Path, settings: Settings) -> Corpus:
    """Read the users' sides of a copy of the corpus, through the microphone that `corpus.channel` names."""
    with legacy_encoding(settings["corpus.encoding"] or GERMAN_ENCODING):
        return _read(root, settings)


def _read(root: Path, settings: Settings) -> Corpus:
    files = files_by_name(root)
    channel = settings["corpus.channel"].lower()
    rows = _Rows()
    recordings = {}
    sources = []
    skipped: Counter[str] = Counter()
    for file_name, paths in files.items():
        match = NAME.fullmatch(file_name)
        if not match or match["speaker"].upper() == SYSTEM:
            continue
        name = match["dialogue"]
        path = single_copy(paths)
        sources.append(path)
        partitur = read_partitur(path)
        missing = [tier for tier in ("TRN", "USH") if not partitur.tiers[tier]]
        if f"{name}{channel}.wav" not in files:
            missing.append(f"channel {channel}")
        if missing:
            skipped[missing[0]] += 1
            continue
        recordings[name] = recording_row(name, single_copy(files[f"{name}{channel}.wav"]))
        scenario = SCENARIOS.get(match["scenario"], "")
        duration = recordings[name]["duration"]
        _add_turns(_Dialogue(name, match["speaker"].upper(), scenario, duration, path, partitur), rows)
    summary = ", ".join(f"{count} without {part}" for part, count in skipped.items()) or "none"
    if not rows.utterances:
        raise EmemeError(
            f"{root}: holds no usable dialogue such as w001_mt_AAA.par with w001_mt{channel}.wav (skipped: {summary});"
            " another microphone is chosen with --set corpus.channel=d"
        )
    names = {utterance["speaker"] for utterance in rows.utterances}
    say(f"Found {len(recordings)} dialogues of {len(names)} speakers; skipped: {summary}")
    genders = read_genders(settings["corpus.speakers"], names)
    info = Info("smartkom", "the Bavarian Archive for Speech Signals' own", "german", is_synthetic(files))
    info.speaker_namespace = "smartkom"
    info.complete = not info.synthetic
    if skipped:
        info.notes.append(f"Dialogues skipped: {summary}.")
    return Corpus(
        info,
        table("recordings", recordings.values()),
        table("utterances", rows.utterances),
        table("votes", rows.votes),
        table("words", rows.words),
        table("speakers", [{"id": name, "gender": gender} for name, gender in genders.items()]),
        sources,
    )


def _add_turns(dialogue: _Dialogue, rows: _Rows) -> None:
    partitur = dialogue.partitur
    states = [(item.start, item.end, _state(dialogue.path, item)) for item in partitur.tiers["USH"]]
    word_times = _word_times(partitur)
    for number, item in enumerate(sorted(partitur.tiers["TRN"])):
        if item.start >= dialogue.duration or item.end > dialogue.duration + MAX_OVERSHOOT:
            raise EmemeError(
                f"{dialogue.path}:{item.line}: the turn lies outside the audio's {dialogue.duration:.2f} s; check SAM:"
            )
        turn = f"{dialogue.speaker}-{dialogue.name}_{number:03d}"
        turn_end = min(item.end, dialogue.duration)
        spoken = _spoken_words(partitur, item)
        rows.utterances.append(
            {
                "id": turn,
                "turn": turn,
                "recording": dialogue.name,
                "speaker": dialogue.speaker,
                "start": item.start,
                "end": turn_end,
                "text": " ".join(spoken.values()),
                "subsets": dialogue.scenario,
            }
        )
        for start, end, label in _clipped(states, item.start, turn_end):
            rows.votes.append({"turn": turn, "start": start, "end": end, "label": label})
        timed = [(*word_times[index], word) for index, word in spoken.items() if index in word_times]
        for start, end, word in _clipped(timed, item.start, turn_end):
            rows.words.append({"turn": turn, "start": start, "end": end, "word": word})


def _spoken_words(partitur: Partitur, turn: Item) -> dict[int, str]:
    """Return a turn's words by their numbers, without noises and hesitations such as <"ah>."""
    words = {index: partitur.words[index] for index in turn.words if index in partitur.words}
    return {index: from_tex(word) for index, word in words.items() if not word.startswith("<")}


def _state(path: Path, item: Item) -> str:
    name = from_tex(item.label.split()[0]).casefold()  # a strength may follow
    if name not in STATES:
        raise EmemeError(f"{path}:{item.line}: unknown user state {item.label!r}; known are {', '.join(STATES)}")
    return STATES[name]


def _word_times(partitur: Partitur) -> dict[int, tuple[float, float]]:
    """Find each word's start and end, from the tier of words or else from that of phones."""
    times: dict[int, tuple[float, float]] = {}
    for item in partitur.tiers["WOR"] or partitur.tiers["MAU"]:
        if item.label == "<p:>":
            continue
        for word in item.words:
            start, end = times.get(word, (item.start, item.end))
            times[word] = (min(start, item.start), max(end, item.end))
    return times


def _clipped(intervals: list[Interval], first: float, last: float) -> list[Interval]:
    """Return the parts of the intervals that lie between two times."""
    clipped = [(max(start, first), min(end, last), text) for start, end, text in intervals]
    return [(start, end, text) for start, end, text in clipped if start < end]
