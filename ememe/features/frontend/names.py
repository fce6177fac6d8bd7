"""The names of the columns that the front end computes."""

from collections.abc import Sequence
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


def contour_names(orders: int) -> list[str]:
    """Name the descriptors, and `orders - 1` orders of their deltas."""
    return [name + order for order in ORDERS[:orders] for name in DESCRIPTORS]


def statistics_of(series: Sequence[str], statistics: Sequence[str] = STATISTICS) -> list[str]:
    return [f"{name}.{statistic}" for name in series for statistic in statistics]


def descriptor_type(column: str) -> str:
    """Say what a column that pools a contour measures."""
    return next(kind for descriptor, kind in _DESCRIPTOR_TYPES.items() if column.startswith(descriptor))


# EmoVoice's features, by their type.


class _FeatureType(NamedTuple):
    series: list[str]  # each gives the nine STATISTICS
    singles: list[str]  # values that follow them


def _suffixed(names: Sequence[str], suffixes: Sequence[str]) -> list[str]:
    return [name + suffix for name in names for suffix in suffixes]


_EXTREMA = ("", "_maxima", "_minima")
_PITCH_SERIES = (*_EXTREMA, "_delta", "_delta2", "_extrema_difference", "_extrema_slope")

EMOVOICE = {
    "pitch": _FeatureType(
        series=[*_suffixed(["raw", "log", "relative"], _PITCH_SERIES), "extrema_distance"],
        singles=[
            *("mean_in_range", "median_in_range", "q1_in_range", "q3_in_range", "max_position", "min_position"),
            *("maxima_share", "minima_share", "rising_share", "falling_share"),
        ],
    ),
    "energy": _FeatureType(
        series=[
            *_suffixed(["level"], _EXTREMA),
            *("extrema_difference", "extrema_slope", "extrema_distance"),
            *_suffixed(["level_delta", "level_delta2"], _EXTREMA),
        ],
        singles=["max_position", "maxima_share"],
    ),
    "duration": _FeatureType(series=[], singles=["seconds", "zcr", "pause_share", "unvoiced_share"]),
    "spectrum": _FeatureType(
        series=["width", "extremes_slope", "centroid", "regression_offset", "regression_slope"], singles=[]
    ),
    "cepstrum": _FeatureType(series=_suffixed(_suffixed([*MFCCS, "average"], ORDERS), _EXTREMA), singles=[]),
    "voicing": _FeatureType(series=["voiced_run", "unvoiced_run"], singles=["runs_share"]),
    "quality": _FeatureType(series=["hnr"], singles=["jitter", "shimmer", "pulse_rate"]),
}
EMOVOICE_COLUMNS = {
    kind: [f"{kind}.{name}" for name in statistics_of(series) + singles] for kind, (series, singles) in EMOVOICE.items()
}
