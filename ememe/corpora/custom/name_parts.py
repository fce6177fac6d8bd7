"""A guess at the `--pattern` that takes the speaker and the label from the names of files."""

import re
from collections import Counter
from pathlib import PurePath
from typing import NamedTuple

from ememe.corpora.splits import is_split_name
from ememe.formats.spelling import doubtful_pair

FOLDER_LEVELS = 3
_WORD = re.compile(r"[^\W_]+")
EMOTION = re.compile(r"ang|hap|sad|neu|fea|dis|sur|joy|bor|calm|exc|fru|cont|pos|neg|enthus", re.IGNORECASE)


class Part(NamedTuple):
    """A word of the files' names, or one of their folders."""

    position: int  # of the word, from 0; or of the folder, from -1 upwards
    values: list[str]  # for each file

    def described(self) -> str:
        distinct = sorted(set(self.values) - {""})
        more = f" and {len(distinct) - 4} more" if len(distinct) > 4 else ""
        return ", ".join(distinct[:4]) + more


def names_emotions(values: list[str]) -> bool:
    """Tell whether most of the distinct values start like the English name of an emotion."""
    distinct = set(values) - {""}
    return 1 < len(distinct) < 50 and 2 * sum(bool(EMOTION.match(value)) for value in distinct) > len(distinct)


def varying_parts(paths: list[PurePath]) -> list[Part]:
    """List the folders and words that differ between files, and that each stand in several. Folders come first."""
    parts = []
    for level in range(1, FOLDER_LEVELS + 1):
        if all(len(path.parts) > level for path in paths):
            parts.append(Part(-level, [path.parts[-level - 1] for path in paths]))
    words = [_WORD.findall(path.stem) for path in paths]
    for position in range(min(map(len, words))):
        parts.append(Part(position, [own[position] for own in words]))
    return [part for part in parts if 1 < len(set(part.values)) <= len(set(paths)) / 2]


def guess_label(parts: list[Part]) -> Part | None:
    return next((part for part in parts if names_emotions(part.values)), None)


def guess_speaker(parts: list[Part], labels: list[str] | None) -> Part | None:
    """Choose among the parts that go with most labels: one that also names folders, or else the most varied."""
    possible = [part for part in parts if not all(map(is_split_name, set(part.values)))]
    possible = [part for part in possible if not names_emotions(part.values)]
    if labels:
        possible = [part for part in possible if _goes_with_most(part.values, labels)]
    folders = [part for part in parts if part.position < 0]

    def likelihood(part: Part) -> tuple[bool, int]:
        names_folders = any(all(map(str.__contains__, folder.values, part.values)) for folder in folders)
        return names_folders, len(set(part.values))

    return max(possible, key=likelihood, default=None)


def _goes_with_most(values: list[str], labels: list[str]) -> bool:
    """Tell whether nearly every value is found with several labels, and with half of all, as an actor is."""
    label_counts = Counter(value for value, _ in set(zip(values, labels)))
    enough = max(2, len(set(labels)) / 2)
    return sum(count >= enough for count in label_counts.values()) >= 0.8 * len(label_counts)


def pattern_for(fields: dict[str, Part], paths: list[PurePath]) -> str:
    """Write the pattern that gives these parts of the paths their names."""
    pieces = {}
    for name, part in fields.items():
        is_number = all(map(str.isdecimal, part.values)) and doubtful_pair(part.values)
        pieces[part.position] = f"{{{name}:d}}" if is_number else f"{{{name}}}"
    folders = [pieces.get(level, "*") for level in range(min(min(pieces), 0), 0)]
    last = max(pieces)
    if last < 0:
        return "/".join([*folders, "*"])
    # The signs before, between and after the words, as most names have them.
    signs, _ = Counter(tuple(_WORD.split(path.stem)[: last + 2]) for path in paths).most_common(1)[0]
    name = signs[0] + "".join(pieces.get(position, "*") + signs[position + 1] for position in range(last + 1))
    if signs[-1]:
        name += "*"
    return "/".join([*folders, name])
