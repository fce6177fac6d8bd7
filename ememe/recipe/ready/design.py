"""The settings of egs/ready. Its conf/ready.toml holds their values, and explains them."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ememe.errors import EmemeError, unknown

_LIMITS = {
    "steps": (2, 1e8),
    "batch": (2, 4096),
    "learning_rate": (1e-7, 0.1),
    "seed": (0, 2**31),
    "teacher_share": (0, 1),
    "rehearsal": (0.1, 1),
    "pretrained_share": (0, 1),
    "distant_weight": (1e-6, 1e6),
    "alpha": (1e-6, 1e6),
    "neutral_prior": (0.01, 0.99),
    "neutral_lean": (-10, 10),
    "weights": (0, 1e6),
}


@dataclass(frozen=True)
class Design:
    teacher: str
    student: str
    steps: int
    batch: int
    learning_rate: float
    seed: int
    teacher_share: float
    left_out: list[str]
    rehearsal: float
    pretrained_share: float
    alpha: float
    distant_weight: float
    neutral_lean: float
    neutral_prior: float
    weights: dict[str, float]

    @property
    def corpora(self) -> list[str]:
        return [name for name, weight in self.weights.items() if weight]


def read_design(path: Path, changes: list[str]) -> Design:
    """Read the file, and apply `changes` such as steps=100."""
    values = _parsed(path.read_text("utf-8"), str(path))
    weights = {f"weights.{name}": weight for name, weight in values.pop("weights").items()}
    values |= weights
    for change in changes:
        key, _, text = change.partition("=")
        if key not in values:
            raise unknown("setting", key, values)
        values[key] = _like(values[key], text, f"--set {change}")
    for key, value in values.items():
        limits = _LIMITS.get(key.partition(".")[0])
        if limits and not limits[0] <= value <= limits[1]:
            raise EmemeError(f"{key} = {value} should lie between {limits[0]:g} and {limits[1]:g}")
    by_corpus = {key.removeprefix("weights."): values.pop(key) for key in weights}
    design = Design(**values, weights=by_corpus)
    if not set() < set(design.left_out) < set(design.corpora):
        raise EmemeError(f"left_out = {design.left_out} should name some of {', '.join(design.corpora)}, but not all")
    return design


def _like(default: Any, text: str, origin: str) -> Any:
    if isinstance(default, list):
        return text.replace(",", " ").split()
    try:
        return type(default)(text)
    except ValueError:
        raise EmemeError(f"{origin}: the value should be like its default, {default!r}") from None


def _parsed(text: str, origin: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise EmemeError(f"{origin}: {error}") from None
