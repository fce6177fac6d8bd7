"""A recording's results as JSON lines, CSV, RTTM or TextGrid."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from ememe.formats.textgrid import textgrid_text
from ememe.tables import csv_rows

Result = Mapping[str, Any]  # as a line of `ememe predict` has it
Results = Sequence[Result]
TIER = "emotion"
PICTURE_TITLE = "ememe timeline"  # in a picture's metadata, by which a later run knows it


def as_text(kind: str, results: Results, recording: str, duration: float) -> str:
    """Write results as jsonl, csv (without its header), textgrid or rttm.

    Where the recogniser abstained, CSV has an empty label, and RTTM and TextGrid have a gap.
    """
    if kind == "jsonl":
        return json_lines(results)
    if kind == "csv":
        return csv_rows(_csv_row(result) for result in results)
    labelled = [result for result in results if result["label"]]
    if kind == "textgrid":
        intervals = [(result["start"], result["end"], result["label"]) for result in labelled]
        return textgrid_text(TIER, intervals, duration)
    return "".join(_rttm_line(result, recording) for result in labelled)


def json_lines(results: Results) -> str:
    return "".join(json.dumps(result, ensure_ascii=False) + "\n" for result in results)


def csv_header(classes: list[str], with_text: bool) -> str:
    columns = ["file", "start", "end", "label", *(f"p({name})" for name in classes)]
    if with_text:
        columns.append("text")
    return csv_rows([columns])


def _csv_row(result: Result) -> list[object]:
    row = [result["file"], result["start"], result["end"], result["label"] or "", *result["scores"].values()]
    if "text" in result:
        row.append(result["text"])
    return row


def _rttm_line(result: Result, recording: str) -> str:
    """Write a result as a speaker's turn, with the label in the place of the speaker's name."""
    duration = result["end"] - result["start"]
    name = "_".join(result["label"].split())
    confidence = result["scores"][result["label"]]
    return f"SPEAKER {recording} 1 {result['start']:.3f} {duration:.3f} <NA> <NA> {name} {confidence:.3f} <NA>\n"
