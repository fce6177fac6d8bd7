"""A corpus as a folder of audio files, each with a TextGrid of the same name."""

import os
import unicodedata
from bisect import bisect_right
from pathlib import Path

from ememe.audio import find_audio
from ememe.corpora.custom.spans import Annotation, Span, labelled_rows, no_speakers
from ememe.errors import EmemeError, say
from ememe.formats.spelling import label_key, one_spelling
from ememe.formats.textgrid import Interval, Tier, intervals_by_tier, read_tiers
from ememe.settings import Settings


def read_textgrids(root: Path, grids: list[Path], settings: Settings) -> Annotation:
    if not grids:
        raise EmemeError(f"{root}: holds no wav.scp and no TextGrid; give --corpus a table instead (docs/own-data.md)")
    label_tier = settings["corpus.label_tier"].casefold()
    word_tier = settings["corpus.word_tier"].casefold()
    spans: list[Span] = []
    words = {}
    unused = set()
    without_labels = []
    for audio, grid in _pairs(root, grids):
        tiers = read_tiers(grid)
        _check_label_tier(grid, tiers, label_tier)
        unused |= _unused_tiers(tiers, used=(label_tier, word_tier, "speaker"))
        intervals = intervals_by_tier(tiers)
        if not intervals[label_tier]:
            without_labels.append(grid)
        file = os.path.abspath(audio)
        words[file] = intervals.get(word_tier, [])
        speaker_turns = sorted(intervals.get("speaker", []))
        folder_name = "" if audio.parent == root or "speaker" in intervals else audio.parent.name
        for start, end, label in intervals[label_tier]:
            speaker = _text_at(speaker_turns, (start + end) / 2) or folder_name
            if not speaker and not settings["corpus.unknown_speakers"]:
                remedy = "Add a tier named speaker, or keep each speaker's files in a folder of their own"
                raise no_speakers(f"{grid}: has no speaker at {start} s", remedy)
            spans.append(Span(f"{grid}: {start} s", file, speaker, label, start, end))
    if unused:
        say(f"note: {root}: not used: {', '.join(sorted(unused))}")
    if without_labels:
        say(f"note: TextGrids without a label are left out: {len(without_labels)}, from {without_labels[0]} on")
    return Annotation(_tidied(spans, root), grids, words)


def _pairs(root: Path, grids: list[Path]) -> list[tuple[Path, Path]]:
    """Pair each audio file with its TextGrid. Neither may be left over."""

    def key(path: Path) -> str:
        return unicodedata.normalize("NFC", str(path.with_suffix("")))

    grid_of = {key(grid): grid for grid in grids}
    pairs = []
    for audio in find_audio(root):
        if key(audio) not in grid_of:
            raise EmemeError(f"{audio}: has no TextGrid beside it; add one, or move the file away")
        pairs.append((audio, grid_of[key(audio)]))
    if orphans := sorted(set(grids) - {grid for _, grid in pairs}):
        raise EmemeError(f"{orphans[0]}: has no audio file of the same name beside it")
    return pairs


def _check_label_tier(grid: Path, tiers: list[Tier], name: str) -> None:
    named = [tier for tier in tiers if tier.name == name]
    if not named:
        names = [tier.name for tier in tiers]
        raise EmemeError(f"{grid}: has the tiers {names}, but no {name!r}; use --set corpus.label_tier=NAME")
    if all(tier.has_points for tier in named):
        raise EmemeError(f"{grid}: {name!r} is a point tier, and a label needs a start and an end; make it intervals")


def _unused_tiers(tiers: list[Tier], used: tuple[str, ...]) -> set[str]:
    unused = set()
    for tier in tiers:
        if tier.intervals and tier.has_points:
            unused.add(f"point tier {tier.name!r}")
        elif tier.intervals and tier.name not in used:
            unused.add(f"tier {tier.name!r}")
    return unused


def _text_at(intervals: list[Interval], time: float) -> str:
    """Return the text of the one of the sorted intervals that holds a time, or an empty text."""
    position = bisect_right(intervals, time, key=lambda interval: interval[0])
    if position == 0:
        return ""
    _, end, text = intervals[position - 1]
    return text if time < end else ""


def _tidied(spans: list[Span], root: Path) -> list[Span]:
    """Keep the spans that have a label, and spell each label and speaker in one way."""
    rows = labelled_rows([span.label for span in spans], [span.place for span in spans])
    spans = [spans[row] for row in rows]
    labels = one_spelling([span.label for span in spans], f"{root}: label", label_key)
    speakers = one_spelling([span.speaker for span in spans], f"{root}: speaker")
    return [span._replace(label=label, speaker=speaker) for span, label, speaker in zip(spans, labels, speakers)]
