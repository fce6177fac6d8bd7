"""A recording's results as JSON lines, CSV, RTTM or TextGrid."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ememe.formats.textgrid import textgrid_text
from ememe.tables import csv_rows

Results = Sequence[Mapping[str, Any]]


def json_lines(results: Results) -> str:
    return "".join(json.dumps(result, ensure_ascii=False) + "\n" for result in results)


def csv_header(classes: list[str], with_text: bool) -> str:
    return csv_rows([["file", "start", "end", "label", *(f"p({name})" for name in classes), *["text"] * with_text]])


def as_text(kind: str, results: Results, recording: str, duration: float) -> str:
    """Where the recogniser abstained, CSV has an empty label, and RTTM and TextGrid have a gap."""
    if kind == "jsonl":
        return json_lines(results)
    if kind == "csv":
        return csv_rows(
            [
                r["file"],
                r["start"],
                r["end"],
                r["label"] or "",
                *r["scores"].values(),
                *([r["text"]] if "text" in r else []),
            ]
            for r in results
        )
    labelled = [result for result in results if result["label"]]
    if kind == "textgrid":
        return textgrid_text("emotion", [(r["start"], r["end"], r["label"]) for r in labelled], duration)
    return "".join(
        f"SPEAKER {recording} 1 {r['start']:.3f} {r['end'] - r['start']:.3f} <NA> <NA> {'_'.join(r['label'].split())}"
        f" {r['scores'][r['label']]:.3f} <NA>\n"
        for r in labelled
    )
