"""A timeline in brief: a row for each file and speaker."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ememe.recognition.classes import neutral_class
from ememe.recognition.results import Result

Row = dict[str, str | float | None]
STRONGEST = ("strongest", "strongest_start", "strongest_end", "strongest_score")
LONGEST_GAP = 0.5  # seconds between two units of one episode
PEAK_SECONDS = 4.0  # the strongest this many seconds have 63 % of a peak's weight


@dataclass
class Episode:
    label: str
    start: float
    end: float
    seconds: float = 0.0  # of its units, without the gaps
    weighted_sum: float = 0.0  # of its label's probability, by seconds

    @property
    def score(self) -> float:
        return round(self.weighted_sum / self.seconds, 6)


def summarise(
    results: Iterable[Result], files: Iterable[str] = (), classes: Sequence[str] = (), targets: Sequence[str] = ()
) -> list[Row]:
    """Give each file and speaker the seconds spoken, shares and peaks of classes, means, and the strongest episode.

    Args:
        results: As `Recognizer.predict` or a stream gave them. Provisional ones are left out.
        files: Those that get a row even if they have no results, since they hold no speech.
        classes: The recogniser's classes, and `targets` its numbers. By default, those of the results.
    """
    by_file: dict[str | None, dict[str, list[Result]]] = {file: {} for file in files}
    for result in results:
        if not result.get("provisional") and result["end"] > result["start"]:
            by_speaker = by_file.setdefault(result.get("file"), {})
            by_speaker.setdefault(result.get("speaker", ""), []).append(result)
            classes = classes or list(result["scores"])
            targets = targets or list(result.get("values", {}))
    rows = []
    for file, by_speaker in by_file.items():
        for speaker in sorted(by_speaker) or [""]:
            figures = _figures(by_speaker.get(speaker, []), classes, targets)
            rows.append({"file": file, "speaker": speaker or None, **figures})
    return rows


def _figures(results: list[Result], classes: Sequence[str], targets: Sequence[str]) -> Row:
    spoken = sum(map(_seconds, results), 0.0)

    def per_second(amount: float) -> float | None:
        return round(amount / spoken, 6) if spoken else None

    row: Row = {"seconds": round(spoken, 3)}
    for name in classes:
        row[f"share({name})"] = per_second(sum(_seconds(result) for result in results if result["label"] == name))
    for target in targets:
        row[f"mean({target})"] = per_second(sum(_seconds(result) * result["values"][target] for result in results))
    if classes:
        neutral, episodes = neutral_class(classes), join_episodes(results)
        row |= _strongest(episodes, neutral)
        evidence = {name: [_evidence(result, name, neutral) for result in results] for name in classes}
        for name in classes:
            row[f"peak({name})"] = _peak(evidence[name]) if spoken else None
        for name in classes:
            labelled = [episode for episode in episodes if episode.label == name]
            row[f"peak_start({name})"], row[f"peak_end({name})"] = _peak_times(evidence[name] + labelled)
    return row


def _evidence(result: Result, name: str, neutral: str | None) -> Episode:
    """Score a unit by a class's probability, lowered in proportion where another emotion is likelier."""
    score = result["scores"][name]
    rival = max((other for label, other in result["scores"].items() if label != neutral), default=0.0)
    if rival > score:
        score *= score / rival
    return Episode(name, result["start"], result["end"], _seconds(result), _seconds(result) * score)


def _peak(units: list[Episode]) -> float:
    """Average the scores, strongest first, with weights that fade second by second.

    The weights do not depend on how much speech there is. So more speech never lowers a peak, and the seconds that a
    short clip lacks count as 0.
    """
    peak = before = 0.0
    for unit in sorted(units, key=lambda unit: unit.score, reverse=True):
        peak += unit.score * (_weight(before + unit.seconds) - _weight(before))
        before += unit.seconds
    return round(peak, 6)


def _weight(seconds: float) -> float:
    """Return the share of a peak's weight that its strongest seconds have."""
    return 1 - math.exp(-seconds / PEAK_SECONDS)


def _peak_times(spans: list[Episode]) -> tuple[float | None, float | None]:
    """Find the span that alone would have the highest peak."""
    best = max(spans, key=lambda span: span.score * _weight(span.seconds), default=None)
    return (best.start, best.end) if best and best.score else (None, None)


def _strongest(episodes: list[Episode], neutral: str | None) -> Row:
    """Describe the episode, not neutral, whose label is the most probable. Of equals, the longest counts."""
    emotional = [episode for episode in episodes if episode.label != neutral]
    if not emotional:
        return dict.fromkeys(STRONGEST)
    best = max(emotional, key=lambda episode: (episode.score, episode.seconds))
    return dict(zip(STRONGEST, (best.label, best.start, best.end, best.score)))


def join_episodes(results: list[Result]) -> list[Episode]:
    """Join one speaker's neighbouring units that have the same label."""
    episodes: list[Episode] = []
    for result in sorted(results, key=lambda result: result["start"]):
        if (label := result["label"]) is None:
            continue
        if not episodes or episodes[-1].label != label or result["start"] - episodes[-1].end > LONGEST_GAP:
            episodes.append(Episode(label, result["start"], result["end"]))
        episode = episodes[-1]
        episode.end = max(episode.end, result["end"])
        episode.seconds += _seconds(result)
        episode.weighted_sum += _seconds(result) * result["scores"][label]
    return episodes


def _seconds(result: Result) -> float:
    return result["end"] - result["start"]
