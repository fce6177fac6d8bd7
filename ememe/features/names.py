"""The names of feature sets and of their columns. Light to import, so that plans are checked at once."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote

from ememe.errors import EmemeError, unknown

FUNCTIONALS = (
    *("mean", "std", "skewness", "kurtosis", "min", "max", "min_position", "max_position", "range"),
    *("regression_offset", "regression_slope", "regression_error"),
)
STATISTICS = ("mean", "min", "max", "range", "std", "median", "q1", "q3", "iqr")
MFCCS = tuple(f"mfcc{number}" for number in range(1, 13))
ORDERS = ("", "_delta", "_delta2")
CONTOURS = {
    "mfcc": ["log_energy", *MFCCS],
    "is09": [name + order for order in ORDERS[:2] for name in ("zcr", "rms", "f0", "hnr", *MFCCS)],
    "batliner": [name + order for order in ORDERS for name in ("zcr", "rms", "f0", "hnr", *MFCCS)],
}


def _with_extrema(*series: str) -> list[str]:
    return [name + part for name in series for part in ("", "_maxima", "_minima")]


_PITCH_SERIES = [
    scale + part
    for scale in ("raw", "log", "relative")
    for part in ("", "_maxima", "_minima", "_delta", "_delta2", "_extrema_difference", "_extrema_slope")
]
# Per type: the series that take the nine statistics, then the single values.
EMOVOICE: dict[str, tuple[list[str], list[str]]] = {
    "pitch": (
        [*_PITCH_SERIES, "extrema_distance"],
        [
            *("mean_in_range", "median_in_range", "q1_in_range", "q3_in_range", "max_position", "min_position"),
            *("maxima_share", "minima_share", "rising_share", "falling_share"),
        ],
    ),
    "energy": (
        [
            *_with_extrema("level"),
            *("extrema_difference", "extrema_slope", "extrema_distance"),
            *_with_extrema("level_delta", "level_delta2"),
        ],
        ["max_position", "maxima_share"],
    ),
    "duration": ([], ["seconds", "zcr", "pause_share", "unvoiced_share"]),
    "spectrum": (["width", "extremes_slope", "centroid", "regression_offset", "regression_slope"], []),
    "cepstrum": (_with_extrema(*(name + order for name in (*MFCCS, "average") for order in ORDERS)), []),
    "voicing": (["voiced_run", "unvoiced_run"], ["runs_share"]),
    "quality": (["hnr"], ["jitter", "shimmer", "pulse_rate"]),
}
EMOVOICE_TYPES = tuple(f"emovoice.{kind}" for kind in EMOVOICE)

# A name's model, and how many of its layers run (None: all).
ENCODERS: dict[str, tuple[str, int | None]] = {
    "whisper-tiny": ("openai/whisper-tiny", 2),  # half the work for the same score on EmoDB
    "whisper-base": ("openai/whisper-base", None),
    "whisper-small": ("openai/whisper-small", None),
}
_NAMED = (*CONTOURS, "emovoice", *EMOVOICE_TYPES, "bow", *ENCODERS, "given")  # given: a Kaldi feats.scp


def parts(feats: str) -> list[str]:
    """The sets that `a+b` fuses, checked."""
    found = feats.split("+")
    for part in found:
        if part not in _NAMED and not (part.startswith("hf:") and len(part) > 3):
            raise unknown("feature set", part, (*_NAMED, "hf:<model id or folder>"))
    if len(set(found)) < len(found):
        raise EmemeError(f"{feats!r} names a feature set twice")
    return found


def audio_parts(feats: str) -> list[str]:
    return [part for part in parts(feats) if part != "bow"]


def has_frames(feats: str) -> bool:
    return feats in CONTOURS or feats == "given"


def is_encoder(part: str) -> bool:
    return part in ENCODERS or part.startswith("hf:")


def encoder_source(part: str) -> tuple[str, int | None]:
    """`hf:model@3` is the model's first three layers."""
    if part in ENCODERS:
        return ENCODERS[part]
    cut = re.fullmatch(r"hf:(.+)@(\d+)", part)
    return (unquote(cut[1]), int(cut[2])) if cut else (unquote(part.removeprefix("hf:")), None)


def escaped(folder: Path) -> str:
    """A folder as it stands after `hf:`, where + would mean fusion and a space another set."""
    return re.sub(r"[%+@\s]", lambda match: quote(match[0]), str(folder))


def anchored(feats: str) -> str:
    """With the folders of encoders made absolute."""

    def anchor(part: str) -> str:
        source, depth = encoder_source(part)
        if not part.startswith("hf:") or not Path(source).expanduser().is_dir():
            return part
        return f"hf:{escaped(Path(source).expanduser().resolve())}" + f"@{depth}" * (depth is not None)

    is_one_folder = feats.startswith("hf:") and Path(feats[3:]).is_dir()  # its name may hold a +
    return f"hf:{escaped(Path(feats[3:]).resolve())}" if is_one_folder else "+".join(map(anchor, parts(feats)))


def stored_set(part: str) -> str:
    """The set that is computed and stored to serve `part`: a type is some columns of `emovoice`."""
    return "emovoice" if part in EMOVOICE_TYPES else part


def statistics_of(series: Sequence[str], statistics: Sequence[str] = STATISTICS) -> list[str]:
    return [f"{name}.{statistic}" for name in series for statistic in statistics]


@cache
def emovoice_columns(part: str) -> list[str]:
    kinds = [kind for kind in EMOVOICE if part in ("emovoice", f"emovoice.{kind}")]
    return [f"{kind}.{name}" for kind in kinds for name in statistics_of(EMOVOICE[kind][0]) + EMOVOICE[kind][1]]


@cache
def stored_columns(part: str) -> slice:
    """Where `part` lies in its stored set."""
    if part not in EMOVOICE_TYPES:
        return slice(None)
    own = emovoice_columns(part)
    start = emovoice_columns("emovoice").index(own[0])
    return slice(start, start + len(own))


def width_within(part: str, stored_width: int) -> int:
    """How many of its stored set's columns `part` takes."""
    return len(range(stored_width)[stored_columns(part)])


def columns(part: str, width: int = 0) -> list[str]:
    """Column names of one set. Where only its model knows them, `width` columns are numbered."""
    if part in CONTOURS:
        return statistics_of(CONTOURS[part], FUNCTIONALS)
    return emovoice_columns(part) or [f"{part}.{number}" for number in range(width)]
