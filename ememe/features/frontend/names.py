"""The names of what the front end computes."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

FUNCTIONALS = (
    *("mean", "std", "skewness", "kurtosis", "min", "max", "min_position", "max_position", "range"),
    *("regression_offset", "regression_slope", "regression_error"),
)
STATISTICS = ("mean", "min", "max", "range", "std", "median", "q1", "q3", "iqr")
MFCCS = tuple(f"mfcc{number}" for number in range(1, 13))
DESCRIPTORS = ("zcr", "rms", "f0", "hnr", *MFCCS)
_DESCRIPTOR_TYPES = {
    "zcr": "zero crossings",
    "rms": "energy",
    "log_energy": "energy",
    "f0": "pitch",
    "hnr": "quality",
    "mfcc": "cepstrum",
}
ORDERS = ("", "_delta", "_delta2")
CONTOURS = {
    "mfcc": ["log_energy", *MFCCS],
    "is09": [name + order for order in ORDERS[:2] for name in DESCRIPTORS],
    "batliner": [name + order for order in ORDERS for name in DESCRIPTORS],
}


class FeatureType(NamedTuple):
    series: list[str]  # each gives the nine STATISTICS
    singles: list[str]  # values that follow them


def _suffixed(names: Sequence[str], suffixes: Sequence[str]) -> list[str]:
    return [name + suffix for name in names for suffix in suffixes]


_EXTREMA = ("", "_maxima", "_minima")
_PITCH_SERIES = (*_EXTREMA, "_delta", "_delta2", "_extrema_difference", "_extrema_slope")

EMOVOICE = {
    "pitch": FeatureType(
        series=[*_suffixed(["raw", "log", "relative"], _PITCH_SERIES), "extrema_distance"],
        singles=[
            *("mean_in_range", "median_in_range", "q1_in_range", "q3_in_range", "max_position", "min_position"),
            *("maxima_share", "minima_share", "rising_share", "falling_share"),
        ],
    ),
    "energy": FeatureType(
        series=[
            *_suffixed(["level"], _EXTREMA),
            *("extrema_difference", "extrema_slope", "extrema_distance"),
            *_suffixed(["level_delta", "level_delta2"], _EXTREMA),
        ],
        singles=["max_position", "maxima_share"],
    ),
    "duration": FeatureType(series=[], singles=["seconds", "zcr", "pause_share", "unvoiced_share"]),
    "spectrum": FeatureType(
        series=["width", "extremes_slope", "centroid", "regression_offset", "regression_slope"], singles=[]
    ),
    "cepstrum": FeatureType(series=_suffixed(_suffixed([*MFCCS, "average"], ORDERS), _EXTREMA), singles=[]),
    "voicing": FeatureType(series=["voiced_run", "unvoiced_run"], singles=["runs_share"]),
    "quality": FeatureType(series=["hnr"], singles=["jitter", "shimmer", "pulse_rate"]),
}


def descriptor_type(column: str) -> str:
    """Say what a column that pools one of the `CONTOURS` measures."""
    return next(kind for descriptor, kind in _DESCRIPTOR_TYPES.items() if column.startswith(descriptor))


def statistics_of(series: Sequence[str], statistics: Sequence[str] = STATISTICS) -> list[str]:
    return [f"{name}.{statistic}" for name in series for statistic in statistics]


@cache
def emovoice_columns(part: str) -> list[str]:
    """Name the columns of `emovoice`, or of one type such as `emovoice.pitch`."""
    columns = []
    for kind, (series, singles) in EMOVOICE.items():
        if part in ("emovoice", f"emovoice.{kind}"):
            columns += [f"{kind}.{name}" for name in statistics_of(series) + singles]
    return columns
