"""The names of a split's three parts, however people spell them."""

import re
from collections.abc import Sequence

from ememe.errors import EmemeError
from ememe.formats.cells import as_number, label_key, name_key, one_spelling

PARTS = ("train", "dev", "test")
_SPELLINGS = {
    "train": ("train", "training", "trn", "tr", "learn", "learning"),
    "dev": ("dev", "devel", "develop", "development", "dv", "val", "valid", "validate", "validation", "va"),
    "test": ("test", "testing", "tst", "te", "tt"),
    "eval": ("eval", "evaluation", "holdout", "heldout"),
}
_PART_OF = {spelling: part for part, spellings in _SPELLINGS.items() for spelling in spellings}
_MISSING = re.compile(r"nan|n/?a|<na>|null|#n/a|#.+[!?]")


def _part_of(name: str) -> str | None:
    letters = re.sub(r"[\W_]", "", name_key(name))
    return _PART_OF.get(re.sub(r"(set|split|data|fold|partition)$", "", letters))


def is_split_name(name: str) -> bool:
    return _part_of(name) is not None


def fold_names(names: Sequence[str], what: str) -> list[str]:
    """Spell the parts of a split as train, dev and test, and each other fold in one way."""
    parts = {name: _part_of(name) for name in set(names)}
    # Beside a test set, an evaluation set is the one to tune on.
    evaluation = "dev" if "test" in parts.values() else "test"
    renamed = {}
    for name, part in parts.items():
        number = as_number(name)
        if part:
            renamed[name] = evaluation if part == "eval" else part
        elif _MISSING.fullmatch(name_key(name)):
            raise EmemeError(f"{what} {name!r} stands for a missing value; give every speaker a fold")
        elif number is not None and not name.isdigit():  # 1.0, as pandas writes it
            renamed[name] = f"{number:.15g}"
        else:
            renamed[name] = name
    return one_spelling([renamed[name] for name in names], what, label_key)
