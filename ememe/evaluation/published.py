"""The papers' figures from `conf/published.toml`, matched to our results."""

import tomllib
from pathlib import Path
from typing import Any

from ememe.evaluation.results import Result
from ememe.text import read_text

_KEYS = ("protocol", "unit", "test_unit", "feats", "model", "level")


class Published:
    """Empty unless the corpus is the real and whole one, so that a paper never stands beside other data."""

    def __init__(self, path: Path, applies: bool) -> None:
        self._tables = tomllib.loads(read_text(path)) if applies and path.is_file() else {}

    def scores(self, result: Result) -> dict[str, Any]:
        """Any of uar, wa, recalls and confusion, with their `source`."""
        found: dict[str, Any] = {}
        for table in self._tables.get("scores", []) if not result.changes else []:
            for row in table["rows"]:
                entry = {"level": "unit"} | table | row
                if all(entry.get(key, entry["unit"]) == getattr(result, key) for key in _KEYS):
                    # Two tables may differ on one system, so recalls keep their own table's mean.
                    found = entry | ({"mean_recall": entry.get("uar")} if "recalls" in entry else {}) | found
        return found

    def counts(self, protocol: str, unit: str) -> dict[str, Any]:
        """Units per class, by side (train, test or all), with their `source`."""
        own = (
            table for table in self._tables.get("counts", []) if (table["protocol"], table["unit"]) == (protocol, unit)
        )
        return next(own, {})
