"""The papers' figures from `conf/published.toml`, matched to our counts and results."""

import tomllib
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ememe.evaluation.scores import Result
from ememe.formats.text import read_text

SYSTEM_KEYS = ("protocol", "unit", "test_unit", "feats", "model", "level")  # by which a published row is matched


@dataclass
class PublishedScores:
    """What the papers give for one system, in percent. A source names the paper and its table."""

    uar: float | None = None
    wa: float | None = None
    source: str = ""
    recalls: dict[str, float] = field(default_factory=dict)
    mean_recall: float | None = None  # the UAR beside the recalls, since two tables may differ on one system
    recalls_source: str = ""
    confusion: dict[str, dict[str, float]] = field(default_factory=dict)
    confusion_source: str = ""


class Published:
    """The papers' figures, from a recipe's `conf/published.toml`.

    `applies` says that the corpus is the real and whole one. If not, there are none, so that a paper never stands
    beside other data.
    """

    def __init__(self, path: Path, applies: bool) -> None:
        self._tables: dict[str, list[dict[str, Any]]] = {}
        if applies and path.is_file():
            self._tables = tomllib.loads(read_text(path))

    def scores(self, result: Result) -> PublishedScores:
        """Return the figures for a result's system. Where two tables give the same figure, the first counts."""
        if result.changes:
            return PublishedScores()
        figures: dict[str, Any] = {}
        for row in self._rows_about(result):
            if "recalls" in row:
                row["mean_recall"] = row.get("uar")
            figures = row | figures
        names = [each.name for each in fields(PublishedScores)]
        return PublishedScores(**{name: figures[name] for name in names if name in figures})

    def _rows_about(self, result: Result) -> list[dict[str, Any]]:
        """Return the rows that describe a result's system, each completed by the keys of its table."""
        rows = []
        for table in self._tables.get("scores", []):
            for own_keys in table["rows"]:
                row = {"level": "unit"} | table | own_keys
                row.setdefault("test_unit", row["unit"])
                if all(row.get(key) == getattr(result, key) for key in SYSTEM_KEYS):
                    rows.append(row)
        return rows

    def counts(self, protocol: str, unit: str) -> dict[str, Any]:
        """Return the units per class under `train`, `test` or `all`, with their `source`; or nothing."""
        for table in self._tables.get("counts", []):
            if table["protocol"] == protocol and table["unit"] == unit:
                return table
        return {}
