"""Writing a recording's results as JSON lines, CSV, RTTM, TextGrid or subtitles."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ememe.formats.annotations import join_turns
from ememe.formats.subtitles import subtitles_text
from ememe.formats.tables import LABEL_COLUMNS, channel_of, csv_rows
from ememe.formats.textgrid import Interval, tiers_text

Result = Mapping[str, Any]  # as a line of `ememe predict` has it
Results = Sequence[Result]
TIER = "emotion"
ONLY_SPEAKER = "spk0"
UNNAMED_SPEAKER = "unknown"  # beside others who have names


def by_speaker(results: Results) -> dict[str, list[Result]]:
    """Group results by speaker, in the order of their names. Those without a speaker are under the empty name."""
    groups: dict[str, list[Result]] = {}
    for result in results:
        groups.setdefault(result.get("speaker", ""), []).append(result)
    return dict(sorted(groups.items()))


def as_text(kind: str, results: Results, recording: str, duration: float) -> str:
    """Write results in any format but CSV. Where the recogniser abstained, rttm and textgrid have a gap."""
    if kind == "jsonl":
        return json_lines(results)
    if kind == "textgrid":
        return tiers_text(_tiers(results), duration)
    if kind in ("srt", "vtt"):
        return subtitles_text(kind, map(_subtitle_row, results))
    if kind == "speakers":
        return _speaker_turns(results, recording)
    return "".join(_rttm_line(result, recording) for result in results if result["label"] or not result["scores"])


def json_lines(results: Results) -> str:
    return "".join(json.dumps(result, ensure_ascii=False) + "\n" for result in results)


@dataclass
class CsvTimeline:
    """One table for many recordings. It has `speaker` and `channel` if any result does, so rows wait for those."""

    classes: list[str]
    targets: list[str]
    with_text: bool
    _missing: set[str] = field(default_factory=lambda: {"speaker", "channel"})
    _waiting: list[list[object]] = field(default_factory=list)

    def add(self, results: Results) -> str:
        """Take a recording's results, and return the text that can be written now."""
        rows = [_csv_row(result) for result in results]
        if not self._missing:
            return csv_rows(rows)
        self._waiting += rows
        self._missing -= {name for row in rows for name, cell in zip(LABEL_COLUMNS, row) if cell}
        return "" if self._missing else csv_rows([self._header(), *self._waiting])

    def finish(self) -> str:
        """Return the text that still waits."""
        if not self._missing:
            return ""
        header = self._header()
        kept = [position for position, name in enumerate(header) if name not in self._missing]
        return csv_rows([row[position] for position in kept] for row in [header, *self._waiting])

    def _header(self) -> list[object]:
        columns: list[object] = [*LABEL_COLUMNS]
        columns += [f"p({name})" for name in self.classes]
        columns += [f"value({target})" for target in self.targets]
        if self.with_text:
            columns.append("text")
        return columns


def _csv_row(result: Result) -> list[object]:
    speaker = result.get("speaker", "")
    # A CTM names sides also in mixed audio, and an empty cell beside `ch1` would be taken for that channel.
    channel = result.get("channel", "mix" if channel_of(speaker) >= 0 else "")
    row = [result["file"], speaker, channel, result["start"], result["end"], result["label"] or ""]
    row += result["scores"].values()
    row += result.get("values", {}).values()
    if "text" in result:
        row.append(result["text"])
    return row


def _tiers(results: Results) -> list[tuple[str, list[Interval]]]:
    """Make a tier of labels for each speaker, and one for each of their numbers."""
    tiers: list[tuple[str, list[Interval]]] = []
    for speaker, own in by_speaker(results).items():
        if own[0]["scores"]:
            labels = [(result["start"], result["end"], result["label"]) for result in own if result["label"]]
            tiers.append((speaker or TIER, labels))
        for target in own[0].get("values", {}):
            numbers = [(result["start"], result["end"], f"{result['values'][target]:.3f}") for result in own]
            tiers.append((f"{speaker} {target}".strip(), numbers))
    return tiers or [(TIER, [])]


def _subtitle_row(result: Result) -> tuple[float, float, str, str, str]:
    if result["scores"]:
        emotion = result["label"] or "no label"
    else:
        emotion = ", ".join(f"{target} {value:.2f}" for target, value in result["values"].items())
    return result["start"], result["end"], result.get("speaker", ""), emotion, result.get("text", "")


def _speaker_turns(results: Results, recording: str) -> str:
    """Write who speaks when, as a diariser's RTTM does."""
    unnamed = UNNAMED_SPEAKER if any("speaker" in result for result in results) else ONLY_SPEAKER
    turns = join_turns((round(row["start"], 3), round(row["end"], 3), row.get("speaker", unnamed)) for row in results)
    return "".join(
        f"SPEAKER {recording} 1 {start:.3f} {end - start:.3f} <NA> <NA> {_one_word(name)} <NA> <NA>\n"
        for start, end, name in turns
    )


def _rttm_line(result: Result, recording: str) -> str:
    """Write a result as a turn. The label, or else the numbers, stand as its name, and the speaker as its subtype."""
    if result["label"]:
        name = result["label"]
        confidence = f"{result['scores'][name]:.3f}"
    else:
        name = ",".join(f"{target}={value:.3f}" for target, value in result["values"].items())
        confidence = "<NA>"
    times = f"{result['start']:.3f} {result['end'] - result['start']:.3f}"
    speaker = _one_word(result.get("speaker", "<NA>"))
    return f"SPEAKER {recording} 1 {times} <NA> {speaker} {_one_word(name)} {confidence} <NA>\n"


def _one_word(name: str) -> str:
    return "_".join(name.split())
