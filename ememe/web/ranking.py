"""What recordings are ranked by, and the index of a folder's pages. ranking.js shows it."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from ememe.errors import EmemeError
from ememe.formats.timelines import by_speaker
from ememe.recognition.classes import anger_class, neutral_class
from ememe.recognition.summary import join_episodes, summarise
from ememe.web.pages import INDEX, as_json, describe_classes, read_data

LEAST_PEAK = 0.005  # a lower one reads 0.00, and has no moment
ENTRIES_AT_ONCE = 1000

Entry = dict[str, Any]
Moments = dict[str, tuple]  # a speaker, a start and an end, by what happens there


def describe_model(classes: list[str], targets: list[str]) -> dict[str, object]:
    return {
        "classes": describe_classes(classes),
        "neutral": neutral_class(classes),
        "anger": anger_class(classes),
        "targets": targets,
    }


def ranking_entry(name: str, recording: Mapping[str, Any]) -> Entry:
    """Give a page's recording its figures: for all its speakers together, and for each if they have names."""
    results, targets = recording["results"], recording["targets"]
    rows = {row["speaker"] or "": row for row in recording["summary"]}
    speakers = by_speaker(results)
    return {
        "name": name,
        "duration": recording["duration"],
        "together": _figures(results, list(rows.values()), targets),
        "speakers": {own: _figures(speakers[own], [row], targets) for own, row in rows.items() if own},
    }


def _figures(results: list[Any], summary: list[dict[str, Any]], targets: list[str]) -> dict[str, Any]:
    """Join the rows of a summary into one, and find the moment behind each figure."""
    seconds = [row["seconds"] for row in summary]
    if not sum(seconds):
        return {"seconds": 0}
    figures: dict[str, Any] = {"seconds": round(sum(seconds), 3)}
    moments = _longest_episodes(results) | _extremes(results, targets)
    for key in summary[0]:
        if key.startswith(("share(", "mean(")):
            figures[key] = round(float(np.average([row[key] for row in summary], weights=seconds)), 6)
        elif key.startswith("peak("):
            top, name = max(summary, key=itemgetter(key)), key[len("peak(") : -1]  # a peak is one person's
            figures[key] = top[key]
            if top[key] >= LEAST_PEAK:
                moments[f"Peak of {name}"] = (top["speaker"], top[f"peak_start({name})"], top[f"peak_end({name})"])
    return figures | {"moments": moments}


def _longest_episodes(results: list[Any]) -> Moments:
    """Find the episode that adds most to each class's share."""
    speakers: dict[str, list[Any]] = by_speaker(results)
    episodes = [(speaker, episode) for speaker, own in speakers.items() for episode in join_episodes(own)]
    episodes.sort(key=lambda pair: pair[1].seconds)
    return {f"Longest {episode.label}": (speaker, episode.start, episode.end) for speaker, episode in episodes}


def _extremes(results: list[Any], targets: list[str]) -> Moments:
    """Find the units that raise and lower each number's mean the most."""
    moments: Moments = {}
    seconds = np.array([result["end"] - result["start"] for result in results])
    for target in targets:
        values = np.array([result["values"][target] for result in results])
        pulls = seconds * (values - np.average(values, weights=seconds))
        for word, unit in (("High", results[pulls.argmax()]), ("Low", results[pulls.argmin()])):
            moments[f"{word} {target}"] = (unit.get("speaker"), unit["start"], unit["end"])
    return moments


def index_page(
    index: Path, classes: list[str], targets: list[str], failures: Mapping[str, str | None]
) -> Iterator[bytes]:
    """List every page beside `index`, and the files that failed. In this run's `failures`, None is a success."""
    with _scratch_database() as entries:
        entries.execute("CREATE TABLE pages (source, time, link, classes, targets, entry)")
        entries.executemany("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?)", _page_rows(index.parent))
        for own in entries.execute("SELECT DISTINCT classes, targets FROM pages ORDER BY 1, 2"):
            classes = list(dict.fromkeys(classes + json.loads(own[0])))
            targets = list(dict.fromkeys(targets + json.loads(own[1])))
        known = {**listed_failures(index), **failures}
        failed = {key: text for text, key in sorted((text, key) for key, text in known.items() if text)}
        yield INDEX.html("Recordings", describe_model(classes, targets) | {"failed": failed})
        # A page's name depends on the other files of its run, so one source may have several. The newest counts.
        newest = entries.execute("SELECT entry, max(time) FROM pages GROUP BY source ORDER BY link")
        while rows := newest.fetchmany(ENTRIES_AT_ONCE):
            text = ",".join(entry for entry, _ in rows)
            yield f'<script type="application/json" class="entries">[{text}]</script>\n'.encode()


@contextmanager
def _scratch_database() -> Iterator[sqlite3.Connection]:
    """Yield one in a temporary file, so that memory does not grow with the pages."""
    try:
        with closing(sqlite3.connect("")) as database:
            yield database
    except sqlite3.OperationalError as error:
        raise EmemeError(f"the index cannot be sorted ({error}); set TMPDIR to a folder with room") from None


def _page_rows(folder: Path) -> Iterator[tuple]:
    with os.scandir(folder) as files:
        for file in files:
            is_page = file.name.endswith(".html") and not file.name.startswith(".") and file.is_file()
            data = read_data(Path(file)) if is_page else {}
            if recording := data.get("recording"):
                # A page that was made for no index has no entry, and an old one's summary no peaks.
                entry = data.get("entry") or ranking_entry(
                    data["name"], recording | {"summary": summarise(recording["results"])}
                )
                link = "./" + quote(os.fsencode(file.name))
                names = as_json([each["name"] for each in recording["classes"]]), as_json(recording["targets"])
                yield data.get("source") or link, file.stat().st_mtime_ns, link, *names, as_json(entry | {"link": link})


def listed_failures(index: Path) -> dict[str, str]:
    """Return the failures in an index, by `source_key`."""
    return read_data(index).get("failed", {})


def source_key(name: str) -> str:
    """Know a file again in a later run, without telling where it lies."""
    return hashlib.sha256(os.fsencode(os.path.abspath(name))).hexdigest()[:16]


def failure_text(title: str, message: str) -> str:
    """Word a failure without any path, which would tell of the sender's disk."""
    cause = message.partition(": ")[2] or message
    has_path = "/" in cause or "\\" in cause
    return f"{title}: {'the command has printed why' if has_path else cause}"
