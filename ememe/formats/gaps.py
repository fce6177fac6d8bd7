"""How tables spell an answer that nobody gave, or a tie. What a cell means among others is for its reader to say."""

import re

from ememe.formats.annotations import UNLABELLED
from ememe.formats.cells import as_number, name_key

# As R, pandas, databases and spreadsheets write a gap, and as people type it.
_GAPS = {"", UNLABELLED, "nan", "nat", "<na>", "n/a", "n.a", "null", "\\n", "#nv", "#n/a"}
_GAP_SIGNS = re.compile(r"[-–—?._/ ]+|#.+[!?]")
# These are also names of classes: `none` for no emotion, or `NA` for negative affect.
DOUBTFUL_WORDS = {
    *("na", "none", "nil", "missing", "skip", "skipped", "unknown", "undefined", "unlabelled", "unlabeled"),
    *("unrated", "not rated", "no answer", "no label", "tbd", "todo", "tie", "tied", "no agreement", "xxx"),
}
_MISSING_CODE = re.compile(r"-1|-?(9+[78]?|9+\.9+|7{2,}|8{2,})")  # as in questionnaires
JOINER = re.compile(r"[:;,|/+&]| and | or ")
STRUCTURE = re.compile(r"""[\[{]+ *['"].*[\]}]""", re.DOTALL)
_TWO_WORDS = re.compile(r"[^\W\d_][ _-]+[^\W\d_]")


def is_gap(cell: str) -> bool:
    key = name_key(cell)
    return key in _GAPS or bool(_GAP_SIGNS.fullmatch(key))


def is_code(number: float) -> bool:
    return bool(_MISSING_CODE.fullmatch(f"{number:.15g}"))


def resembles_gap(label: str) -> bool:
    """Tell whether a label could be taken for a gap or a tie, in some corpus."""
    if (number := as_number(label)) is not None:
        return is_code(number)
    key = name_key(label)
    return is_gap(key) or key in DOUBTFUL_WORDS or any(each.search(key) for each in (JOINER, STRUCTURE, _TWO_WORDS))
