"""From a corpus's labels to the classes that are learned: the class map, and labels that are numbers."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from ememe.corpora.corpus import Corpus
from ememe.corpora.labels.votes import has_raters
from ememe.errors import EmemeError, note
from ememe.formats.annotations import UNLABELLED
from ememe.formats.cells import as_number, label_key, one_spelling
from ememe.formats.sheet import read_sheet


@dataclass
class ClassMap:
    """A table with the columns label and class. A label may be a range of numbers, such as 1..2.5."""

    path: Path
    classes: dict[str, str]  # by `label_key`; an empty class leaves the label out
    ranges: list[tuple[float, float, str]]

    def class_of(self, label: str) -> str | None:
        """Return the label's class, or None if the map does not list it. Of several ranges the first counts."""
        if label_key(label) in self.classes:
            return self.classes[label_key(label)]
        number = as_number(label)
        if number is None:
            return None
        return next((name for low, high, name in self.ranges if low <= number <= high), None)


def read_class_map(path: Path) -> ClassMap:
    sheet = read_sheet(path, ["label", "class"])
    sheet.say_unused()
    class_map = ClassMap(path, {}, [])
    names = one_spelling(sheet.optional("class"), f"{path}: class", label_key)
    for row, (label, name) in enumerate(zip(sheet.filled("label"), names)):
        if name == UNLABELLED:
            name = ""
        low, _, high = (as_number(part) for part in label.partition(".."))
        if low is not None and high is not None:
            class_map.ranges.append((min(low, high), max(low, high), name))
        elif class_map.classes.setdefault(label_key(label), name) != name:
            raise sheet.error(row, f"the label {label!r} is mapped to two classes; keep one row")
    return class_map


def map_classes(corpus: Corpus, class_map: ClassMap) -> Corpus:
    """Replace labels by their classes. A label that the map does not list stays as it is."""
    labels = {label_key(label): label for label in corpus.votes["label"].unique()}
    classes = {}
    for label in corpus.votes["label"].unique():
        name = class_map.class_of(label)
        if name is not None:
            classes[label] = labels.get(label_key(name), name)
    if not classes:
        raise EmemeError(f"{class_map.path}: maps none of the labels {_some(labels.values())}")
    if unused := sorted(class_map.classes.keys() - labels.keys()):
        note(f"{class_map.path} maps {', '.join(map(repr, unused))}, which no corpus has")
    mapped = corpus.votes["label"].map(classes).fillna(corpus.votes["label"])
    # A vote for a label that is left out must still count, or a single rater could win against all the others.
    layers_with_raters = [layer for layer, votes in corpus.votes.groupby("layer") if has_raters(votes)]
    is_kept = (mapped != "") | corpus.votes["layer"].isin(layers_with_raters)
    return replace(corpus, votes=corpus.votes.assign(label=mapped.replace("", UNLABELLED))[is_kept])


def check_labels_are_classes(labels: Collection[str], corpus_name: str) -> None:
    """Refuse numbers that look like ratings: as classes they would lose their order, and 4.03 would miss 4.0."""
    numbers = {label: number for label in labels if (number := as_number(label)) is not None}
    if 2 * len(numbers) <= len(labels):
        return
    if not _are_codes(numbers):
        raise EmemeError(
            f"{corpus_name}: the labels {_some(numbers)} look like ratings, not classes. Learn them as numbers with"
            " --target label, or group them with --class-map FILE, a table with the columns label and class and rows"
            " such as `1..2.5,low`. If each number is a class, --set corpus.numbers_are_classes=true"
        )
    note(f"{corpus_name}: the labels {_some(numbers)} are taken as classes, which have no order")


def _are_codes(numbers: dict[str, float]) -> bool:
    """Programs count classes from 0 and file names pad them, while rating scales have five steps or more."""
    if not all(number.is_integer() for number in numbers.values()):
        return False
    if any(re.fullmatch(r"0\d+", label) for label in numbers):
        return True
    lowest = min(numbers.values())
    highest = max(numbers.values())
    return (lowest == 0 and highest <= 9) or (lowest >= -1 and highest <= 4)


def _some(labels: Collection[str]) -> str:
    ordered = sorted(labels)
    if len(ordered) <= 12:
        return ", ".join(ordered)
    return f"{', '.join(ordered[:5])} and {len(ordered) - 5} more"
