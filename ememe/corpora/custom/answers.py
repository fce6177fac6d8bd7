"""From the cells that raters filled in to labels and ratings, and which cells are gaps: answers that nobody gave.

Every form of a corpus follows one rule. What can only be a gap is left out. What may be a gap or an answer stops the
run, until `corpus.gaps` or `corpus.not_gaps` lists it.
"""

import json
import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from ememe.corpora.custom.labelled_spans import no_speakers
from ememe.corpora.custom.layout import decoded
from ememe.errors import EmemeError, note
from ememe.formats.annotations import UNLABELLED
from ememe.formats.cells import as_number, label_key, name_key, one_spelling
from ememe.formats.gaps import DOUBTFUL_WORDS, JOINER, STRUCTURE, is_code, is_gap
from ememe.settings import Settings

_LIST_OF_ONE = re.compile(r"""\[+ *(['"])([^'"\\]*)\1 *\]+""")  # as JSON or Python writes it
_FIRST_NAMES = {"Nan", "Nat", "nat"}  # pandas writes NaN, nan and NaT
SHOWN_VALUES = 6
MOST_TYPOS = 2  # of one spelling
TYPO_RATIO = 5  # the right spelling is at least so many times as common


def read_labels(
    cells: Sequence[str], places: Sequence[str], settings: Settings, source: str, na_is_gap: bool = False
) -> list[str]:
    """Return each cell's label, in one spelling, or an empty text for a gap. `source` starts the notes."""
    distinct = list(dict.fromkeys(cells))
    labels = dict(zip(distinct, decoded([_unwrapped(cell) for cell in distinct], "label", settings)))
    named = [*settings["corpus.codes"].get("label", {}).values(), *settings["labels.classes"]]
    certain = _listed(labels.values(), [*named, *settings["corpus.not_gaps"]]) - {"", UNLABELLED}
    gaps = _listed(labels.values(), settings["corpus.gaps"])
    gaps |= _plain_gaps(set(labels.values()), na_is_gap) - certain
    given = [label for label in labels.values() if label not in gaps]
    doubts = {label: why for label, why in _doubtful_labels(given).items() if label not in certain}
    _refuse_doubts(doubts, [labels[cell] for cell in cells], places, "label", settings)
    spelled = iter(
        one_spelling([labels[cell] for cell in cells if labels[cell] not in gaps], f"{source}: label", label_key)
    )
    read = ["" if labels[cell] in gaps else next(spelled) for cell in cells]
    _refuse_typos(read, places, certain, settings)
    return read


def read_ratings(cells: Sequence[str], places: Sequence[str], settings: Settings, target: str) -> list[float | None]:
    """Return each cell's number, or None for a gap."""
    distinct = list(dict.fromkeys(cells))
    gaps = _listed(distinct, settings["corpus.gaps"])
    numbers = {}
    for cell in (cell for cell in distinct if cell not in gaps):
        if (number := as_number(cell)) is not None:
            numbers[cell] = number
        elif not is_gap(cell) and name_key(cell) not in DOUBTFUL_WORDS:
            raise EmemeError(
                f"{places[cells.index(cell)]}: the {target} {cell[:60]!r} should be a number, or be left empty."
                f" If it stands for no rating, add {_option('corpus.gaps', [cell], settings)}"
            )
    codes = _missing_codes(numbers)
    certain = _listed(codes, settings["corpus.not_gaps"])
    _refuse_doubts({cell: cell for cell in codes if cell not in certain}, cells, places, target, settings)
    return [numbers.get(cell) for cell in cells]


def read_speakers(cells: Sequence[str], places: Sequence[str], settings: Settings) -> list[str]:
    """Return each cell's speaker. A gap counts as an empty cell, which needs `corpus.unknown_speakers`."""
    gaps, doubts = speaker_gaps(cells, settings)
    if doubts:
        raise EmemeError(
            f"{places[cells.index(doubts[0])]}: the speaker {', '.join(map(repr, doubts))} may stand for someone"
            f" unknown. To count that as an empty cell, add {_option('corpus.gaps', doubts, settings)};"
            f" if it is one person's name, {_option('corpus.not_gaps', doubts, settings)}"
        )
    if not settings["corpus.unknown_speakers"] and (gap := next((cell for cell in cells if cell in gaps), "")):
        problem = f"{places[cells.index(gap)]}: the speaker {gap!r} counts as empty"
        raise EmemeError(no_speakers(problem, "Fill it in, or remove the row"))
    return ["" if cell in gaps else cell for cell in cells]


def speaker_gaps(cells: Sequence[str], settings: Settings) -> tuple[set[str], list[str]]:
    """Find the speakers that are gaps, and those that may be. No setting for labels makes the speaker 99 a gap."""
    names = set(cells) - _FIRST_NAMES
    gaps = _plain_gaps(names, na_is_gap=False)
    doubts = {name for name in names if name_key(name) in DOUBTFUL_WORDS or (as_number(name) or 0) < 0}
    certain = _listed(gaps | doubts, settings["corpus.not_gaps"])
    gaps = (gaps - certain) | _listed(doubts, settings["corpus.gaps"])
    return gaps - {""}, sorted(doubts - gaps - certain)


def labelled_rows(cells: list[str], places: list[str], settings: Settings, source: str) -> dict[int, str]:
    """Return the label of each position that has one, and tell the user of the others."""
    labels = read_labels(cells, places, settings, source)
    gaps = [row for row, label in enumerate(labels) if not label]
    say_unlabelled([places[row] for row in gaps], {cells[row] for row in gaps})
    return {row: label for row, label in enumerate(labels) if label}


def with_known_labels(settings: Settings, labels: Collection[str]) -> Settings:
    """Return the settings for reading a corpus in which these are labels, whatever they look like."""
    return settings | {"labels.classes": {label: label for label in labels} | settings["labels.classes"]}


def say_unlabelled(places: Sequence[str], cells: Collection[str]) -> None:
    """Tell the user of the rows that are left out, and of the `cells` that they have in place of a label."""
    if places:
        which = "1 row without a label is" if len(places) == 1 else f"{len(places)} rows without a label are"
        marks = "".join(f" or {mark}" for mark in sorted(set(cells) - {""})[:SHOWN_VALUES])
        note(f"{which} left out (empty{marks}), from {places[0]} on")


def _unwrapped(cell: str) -> str:
    """Take the label out of a list such as ["anger"]. An empty list is an empty cell."""
    if match := _LIST_OF_ONE.fullmatch(cell):
        return match[2].strip()
    return "" if cell == "[]" else cell


def _listed(cells: Collection[str], entries: list[str]) -> set[str]:
    """Find the cells that a setting lists, in any spelling. In its entries, `*` is any text."""
    if not entries:
        return set()
    keys = {label_key(str(entry)) for entry in entries}
    patterns = [".*".join(map(re.escape, key.split("*"))) for key in keys if "*" in key]
    return {
        cell
        for cell in cells
        if label_key(cell) in keys or any(re.fullmatch(pattern, name_key(cell)) for pattern in patterns)
    }


def _plain_gaps(labels: set[str], na_is_gap: bool) -> set[str]:
    gaps = set(filter(is_gap, labels))
    if any(set(label) == {"+"} for label in labels):  # a scale of signs
        gaps = {label for label in gaps if not label or label.strip("-–—/")}
    words = {label for label in labels - gaps if as_number(label) is None}
    nas = {label for label in words if name_key(label) == "na"}
    is_among_numbers = words == nas and labels - gaps != nas
    return gaps | nas if na_is_gap or is_among_numbers else gaps


def _doubtful_labels(labels: list[str]) -> dict[str, str]:
    """Map each label that may be no class to the entry that lists it and its kind, such as `*:*` for a tie."""
    keys = set(map(label_key, labels))
    numbers = {label: number for label in labels if (number := as_number(label)) is not None}
    codes = _missing_codes(numbers)
    if 0 < len(numbers) < len(keys) and all(map(is_code, numbers.values())):  # the other labels are words
        codes = list(numbers)
    doubts = {label: label for label in labels if name_key(label) in DOUBTFUL_WORDS or label in codes}
    doubts |= {label: label for label in labels if label not in numbers and _may_be_several(label, keys)}
    # Ties come in many pairs. One pattern lists them all, unless it would take in a class too.
    for pattern in ("*:*", "*;*", "*,*", "*|*", "*/*", "*+*", "[*", "{*"):
        fitting = _listed(labels, [pattern])
        if fitting <= doubts.keys():
            doubts |= dict.fromkeys(fitting, pattern)
    return doubts


def _may_be_several(label: str, keys: set[str]) -> bool:
    """Tell whether a label may be a list or a tie. `happy/excited` is a class, unless `happy` or `excited` is one."""
    parts = [label_key(part) for part in JOINER.split(name_key(label))]
    words = [label_key(word) for word in re.split(r"[ _-]+", label)]
    is_joined = len(parts) > 1 and all(parts) and not keys.isdisjoint(parts)
    return is_joined or (len(words) > 1 and keys.issuperset(words)) or bool(STRUCTURE.fullmatch(label))


def _missing_codes(numbers: dict[str, float]) -> list[str]:
    """Find the cells such as -99 or 9 whose numbers lie off the scale that the others are on."""
    codes = {cell: number for cell, number in numbers.items() if is_code(number)}
    scale = [number for cell, number in numbers.items() if cell not in codes]
    if not scale:
        return []
    low, high = min(scale), max(scale)
    width = max(high - low, 4)  # a few ratings may not show the whole scale, which has five steps or more
    may_start_at_minus_one = high <= 4 and len(set(scale)) <= 5 and (low < 1 or high < 3)  # as -1, 0 and 1 do

    def is_off_scale(number: float) -> bool:
        if number < 0 <= low:
            return number < -1 or not may_start_at_minus_one
        is_far_out = abs(number) > max(9, 1.75 * max(-low, high))  # as -99 is, beside -50 to 50
        return is_far_out or not low - width < number < high + width

    return [cell for cell, number in codes.items() if is_off_scale(number)]


def _refuse_doubts(
    doubts: dict[str, str], cells: Sequence[str], places: Sequence[str], name: str, settings: Settings
) -> None:
    """Stop at the first doubtful cell. The message names the others too, and gives the option for either meaning."""
    if not doubts:
        return
    rows = [row for row, cell in enumerate(cells) if cell in doubts]
    place, first = places[rows[0]], cells[rows[0]]
    entries = list(dict.fromkeys(doubts.values()))
    as_gaps = _option("corpus.gaps", entries, settings)
    if STRUCTURE.fullmatch(first):
        raise EmemeError(
            f"{place}: the {name} {first[:80]!r} holds several answers, or more than an answer; write one {name} in"
            f" each cell. If the table is Label Studio's, export it as JSON. To leave such cells out, add {as_gaps}"
        )
    shown = ", ".join(repr(cell[:60]) for cell in list(doubts)[:SHOWN_VALUES])
    if len(doubts) > SHOWN_VALUES:
        shown += f" and {len(doubts) - SHOWN_VALUES} more"
    are_marks = all(as_number(cell) is not None or name_key(cell) in DOUBTFUL_WORDS for cell in doubts)
    meaning = "a missing answer" if are_marks else "a tie or a missing answer"
    raise EmemeError(
        f"{place}: the {name} {shown} may stand for {meaning}, in {len(rows)} of {len(cells)} cells. To leave those"
        f" out, add {as_gaps}; to learn them, {_option('corpus.not_gaps', entries, settings)}"
    )


def _refuse_typos(labels: list[str], places: Sequence[str], certain: Collection[str], settings: Settings) -> None:
    """Stop at a rare word that is nearly a common label. As a class of its own, it would take that one's answers."""
    counts = Counter(label for label in labels if label.isalpha())
    for label, count in counts.items():
        if count > MOST_TYPOS or label in certain:
            continue
        common = {other.casefold(): other for other in counts if counts[other] >= TYPO_RATIO * count}
        if close := get_close_matches(label.casefold(), common, cutoff=0.8):
            meant = common[close[0]]
            raise EmemeError(
                f"{places[labels.index(label)]}: the label {label!r} may be a slip for {meant!r}, with {count} against"
                f" {counts[meant]}. Correct it; or to learn it, {_option('corpus.not_gaps', [label], settings)}"
            )


def _option(setting: str, more: list[str], settings: Settings) -> str:
    """Spell the --set that adds to a list. It has the whole list, since it would replace that of a --config."""
    entries = [*map(str, settings[setting]), *more]
    is_plain = not any(re.search(r"[\s,\[]", entry) for entry in entries)
    value = ",".join(entries) if is_plain else json.dumps(entries, ensure_ascii=False)
    return f"--set {shlex.quote(f'{setting}={value}')}"
