"""Writing a recording's results as JSON lines, CSV, Parquet, RTTM, TextGrid or subtitles."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched, chain
from typing import Any, BinaryIO

from ememe.files import write_to_spool
from ememe.formats.annotations import join_turns
from ememe.formats.subtitles import subtitles_text
from ememe.formats.tables import LABEL_COLUMNS, channel_of
from ememe.formats.textgrid import Interval, tiers_text

Result = Mapping[str, Any]  # as a line of `ememe predict` has it
Results = Sequence[Result]
Row = list[Any]
TEXT_COLUMNS = ("file", "speaker", "channel", "label", "text")
WAITING_BYTES = 1 << 20  # of rows in memory; more wait in a temporary file
PARQUET_ROWS = 10_000  # of a group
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
    """Write results in any format but a table. Where the recogniser abstained, rttm and textgrid have a gap."""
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
class TimelineTable:
    """One table for many recordings. It has `speaker` and `channel` if any result does, so rows wait for those."""

    classes: list[str]
    targets: list[str]
    with_text: bool

    def rows(self, timelines: Iterable[Results]) -> Iterator[list[Row]]:
        """Yield the header, and then each recording's rows as soon as they can be written."""
        timelines = iter(timelines)
        missing = {"speaker", "channel"}
        with tempfile.SpooledTemporaryFile(WAITING_BYTES) as waiting:
            while missing and (results := next(timelines, None)) is not None:
                rows = [_table_row(result) for result in results]
                missing -= {name for row in rows for name, cell in zip(LABEL_COLUMNS, row) if cell}
                write_to_spool(waiting, json.dumps(rows).encode() + b"\n", "the table")
            waiting.seek(0)
            header = self._header()
            kept = [position for position, name in enumerate(header) if name not in missing]
            for rows in chain([[header]], map(json.loads, waiting)):
                yield [[row[position] for position in kept] for row in rows]
        for results in timelines:
            yield [_table_row(result) for result in results]

    def write_parquet(self, timelines: Iterable[Results], file: BinaryIO) -> None:
        """Write a group of rows at a time, which pandas leaves to its engine. An empty label or speaker is null."""
        import pandas as pd
        import pyarrow
        from pyarrow.parquet import ParquetWriter

        rows = chain.from_iterable(self.rows(timelines))
        header = next(rows)
        schema = pyarrow.schema((name, "string" if name in TEXT_COLUMNS else "float64") for name in header)
        with ParquetWriter(file, schema) as writer:
            for group in batched(rows, PARQUET_ROWS):
                for row in group:  # a file's name need not be UTF-8, as Parquet's text must
                    row[0] = row[0].encode(errors="surrogateescape").decode(errors="backslashreplace")
                writer.write_table(pyarrow.Table.from_pandas(pd.DataFrame(group, columns=header), schema, nthreads=1))

    def _header(self) -> Row:
        columns: Row = [*LABEL_COLUMNS]
        columns += [f"p({name})" for name in self.classes]
        columns += [f"value({target})" for target in self.targets]
        if self.with_text:
            columns.append("text")
        return columns


def _table_row(result: Result) -> Row:
    speaker = result.get("speaker", "")
    # A CTM names sides also in mixed audio, and an empty cell beside `ch1` would be taken for that channel.
    channel = result.get("channel", "mix" if channel_of(speaker) >= 0 else None)
    row = [result["file"], speaker or None, channel, result["start"], result["end"], result["label"]]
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
