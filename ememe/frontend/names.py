"""The names of what the front end computes."""

from collections.abc import Sequence
from functools import cache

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


def statistics_of(series: Sequence[str], statistics: Sequence[str] = STATISTICS) -> list[str]:
    return [f"{name}.{statistic}" for name in series for statistic in statistics]


@cache
def emovoice_columns(part: str) -> list[str]:
    kinds = [kind for kind in EMOVOICE if part in ("emovoice", f"emovoice.{kind}")]
    return [f"{kind}.{name}" for kind in kinds for name in statistics_of(EMOVOICE[kind][0]) + EMOVOICE[kind][1]]
