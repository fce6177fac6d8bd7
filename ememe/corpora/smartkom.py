"""SmartKom (Schiel et al. 2002): Wizard-of-Oz dialogues, with user states that ignore turn boundaries."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ememe.corpora.common import files_by_name, from_tex, is_synthetic, only, read_genders
from ememe.corpus import Corpus, Info, recording_row, table
from ememe.errors import EmemeError, say
from ememe.formats.partitur import Item, Partitur, read_partitur
from ememe.kaldi.datadir import MAX_OVERSHOOT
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
NAME = re.compile(r"(\w\d+_(\w)\w)_(\w+)\.par")


def read_smartkom(root: Path, settings: Settings) -> Corpus:
    files, channel = files_by_name(root), settings["corpus.channel"].lower()
    recordings, skipped = {}, Counter[str]()
    utterances, votes, words, sources = list[dict](), list[dict](), list[dict](), list[Path]()
    for name, paths in files.items():
        if not (match := NAME.fullmatch(name)) or match[3].upper() == SYSTEM:
            continue
        dialogue, speaker = match[1], match[3].upper()
        sources.append(path := only(paths))
        partitur = read_partitur(path)
        lacks = [tier for tier in ("TRN", "USH") if not partitur.tiers[tier]]
        if f"{dialogue}{channel}.wav" not in files or lacks:
            skipped[f"without {lacks[0] if lacks else f'channel {channel}'}"] += 1
            continue
        recordings[dialogue] = recording_row(dialogue, only(files[f"{dialogue}{channel}.wav"]))
        states = [(item, _state(path, item)) for item in partitur.tiers["USH"]]
        timed = _word_times(partitur)
        for number, item in enumerate(sorted(partitur.tiers["TRN"])):
            turn, duration = f"{speaker}-{dialogue}_{number:03d}", recordings[dialogue]["duration"]
            if item.start >= duration or item.end > duration + MAX_OVERSHOOT:
                raise EmemeError(f"{path}:{item.line}: the turn lies outside the audio's {duration:.2f} s; check SAM:")
            span = {"turn": turn, "start": item.start, "end": min(item.end, duration)}
            spoken = {i: from_tex(partitur.words[i]) for i in item.words if partitur.words.get(i, "<")[0] != "<"}
            utterances.append(span | {"id": turn, "recording": dialogue, "speaker": speaker})
            utterances[-1] |= {"text": " ".join(spoken.values()), "subsets": SCENARIOS.get(match[2], "")}
            votes += [part | {"label": label} for state, label in states for part in _inside(span, *state[:2])]
            words += [part | {"word": spoken[i]} for i in spoken if i in timed for part in _inside(span, *timed[i])]
    summary = ", ".join(f"{count} {reason}" for reason, count in skipped.items()) or "none"
    if not utterances:
        raise EmemeError(
            f"{root}: holds no usable dialogue such as w001_mt_AAA.par with w001_mt{channel}.wav (skipped: {summary});"
            " another microphone is chosen with --set corpus.channel=d"
        )
    names = {utterance["speaker"] for utterance in utterances}
    say(f"Found {len(recordings)} dialogues of {len(names)} speakers; skipped: {summary}")
    genders = read_genders(settings["corpus.speakers"], names)
    info = Info("smartkom", "the Bavarian Archive for Speech Signals' own", "german", is_synthetic(files))
    info.complete = not info.synthetic
    info.notes += [f"Dialogues skipped: {summary}."] if skipped else []
    return Corpus(
        info,
        table("recordings", recordings.values()),
        table("utterances", utterances),
        table("votes", votes),
        table("words", words),
        table("speakers", [{"id": name, "gender": gender} for name, gender in genders.items()]),
        sources,
    )


def _state(path: Path, item: Item) -> str:
    name = from_tex(item.label.split()[0]).casefold()  # a strength may follow
    if name not in STATES:
        raise EmemeError(f"{path}:{item.line}: unknown user state {item.label!r}; known are {', '.join(STATES)}")
    return STATES[name]


def _word_times(partitur: Partitur) -> dict[int, tuple[float, float]]:
    times: dict[int, tuple[float, float]] = {}
    for item in partitur.tiers["WOR"] or partitur.tiers["MAU"]:
        for word in item.words if item.label != "<p:>" else ():
            start, end = times.get(word, item[:2])
            times[word] = min(start, item.start), max(end, item.end)
    return times


def _inside(span: dict, start: float, end: float) -> Iterator[dict]:
    if max(start, span["start"]) < min(end, span["end"]):
        yield span | {"start": max(start, span["start"]), "end": min(end, span["end"])}
