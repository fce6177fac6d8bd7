"""From labelled spans to a corpus: its recordings, ids, turns, utterances and words, and the checks on the way.

The spans are worked on as a table with the fields of `Span`, to which each step adds columns.
"""

import os
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ememe.corpora.corpus import Corpus, Info, place_words, recording_row, safe_ids, table, with_turns
from ememe.corpora.custom.labelled_spans import Annotation
from ememe.errors import EmemeError, note
from ememe.formats.annotations import key_for, read_ctm
from ememe.formats.cells import tidy
from ememe.formats.kaldi import MAX_OVERSHOOT
from ememe.formats.tables import STAND_IN
from ememe.formats.transcripts import WordsByChannel, spoken_words
from ememe.settings import Settings

SKIP_UNREADABLE = "--set corpus.skip_unreadable=true"
UNKNOWN_SPEAKERS = "Speakers are unknown, so test speakers may have been in training: scores are optimistic."
STAND_IN_SPEAKERS = (
    "Each file, or each voice in a file, stands in for a speaker. If one person is in several files, test speakers were"
    " in training: scores are optimistic."
)
SPEAKER_PER_FILE = (
    "The ids give about every file or span a speaker of its own. If one person is in several, test speakers were in"
    " training: scores are optimistic."
)
MIN_TYPICAL_LENGTH = 0.02  # seconds; if most spans are shorter, their times are in another unit


def assemble(annotation: Annotation, info: Info, folder: Path, settings: Settings) -> Corpus:
    """Build the corpus. Compressed recordings are decoded into `folder`."""
    if not annotation.spans:
        raise EmemeError(f"{info.name}: has no labelled spans")
    judged = pd.DataFrame(annotation.spans)
    recordings = _recordings(judged, folder, info, settings["corpus.skip_unreadable"])
    judged = _checked_spans(judged, recordings)
    _note_limits(judged.drop_duplicates("span"), info)
    speakers = judged["speaker"].where(judged["speaker"] != "", judged["recording"])
    judged["speaker"] = speakers.map(safe_ids(speakers))
    _check_overlaps(judged)

    spans = _distinct_spans(judged)
    spans["text"] = [tidy(text) for text in spans["text"]]
    spans = with_turns(spans.assign(id=_utterance_ids(spans)))
    _check_turns_have_one_fold(spans)
    judged["turn"] = judged["span"].map(spans["turn"])
    judged["weight"] = judged["votes"].clip(lower=1)
    judged = judged.sort_values(["recording", "speaker", "start", "end"], kind="stable")
    is_vote = judged["target"] == ""
    utterances = table("utterances", _without_rival_spans(spans, judged))
    corpus = Corpus(info, table("recordings", recordings), utterances, table("votes", judged[is_vote]))

    if ctm := settings["corpus.ctm"]:
        files = recordings["name"]
        words = _ctm_words(Path(ctm), recordings)
    else:
        files = recordings["file"]
        words = {file: {-1: spoken_words(tokens)} for file, tokens in annotation.words.items()}
    genders = spans.sort_values("gender").groupby("speaker")["gender"].last().rename_axis("id").reset_index()
    return replace(
        corpus,
        ratings=table("ratings", judged[~is_vote]),
        words=place_words(words, corpus, dict(zip(recordings["id"], files))),
        speakers=table("speakers", genders),
        sources=annotation.sources,
    )


def _recordings(spans: pd.DataFrame, folder: Path, info: Info, skip_unreadable: bool) -> pd.DataFrame:
    """Open each recording. It is named after its file, and after its folders too where two files have one name."""
    firsts = spans.drop_duplicates(["file", "channel"])
    stems = firsts["file"].map(lambda file: unicodedata.normalize("NFC", Path(file).stem))
    names = firsts["recording_name"].where(firsts["recording_name"] != "", stems)
    root = os.path.commonpath([os.path.dirname(file) for file in firsts["file"]])
    is_shared = firsts["file"].groupby(names).transform("nunique") > 1
    keys = names.where(~is_shared, firsts["file"].map(lambda file: os.path.relpath(file, root)))
    keys = keys.where(firsts["channel"] < 0, keys + "." + firsts["channel"].astype(str))
    ids = safe_ids(keys)
    rows = []
    failures = []
    for key, name, first in zip(keys, names, firsts.itertuples()):
        try:
            row = recording_row(ids[key], first.file, first.channel, decode_into=folder)
        except EmemeError as error:
            failures.append(str(error) if first.place == first.file else f"{first.place}: {error}")
            if not skip_unreadable:
                raise EmemeError(f"{failures[0]}. To go on without such files, {SKIP_UNREADABLE}") from None
        else:
            rows.append(row | {"file": first.file, "name": name})
    if not rows:
        raise EmemeError(failures[0])
    if failures:
        note(f"the first file that is left out: {failures[0]}")
        info.notes.append(f"Left out as missing or unreadable: {len(failures)} of {len(firsts)} files.")
    return pd.DataFrame(rows).drop_duplicates("id")


def _checked_spans(judged: pd.DataFrame, recordings: pd.DataFrame) -> pd.DataFrame:
    """Give each span its recording and its end, and in the column `span` a number that its judgements share."""
    durations = recordings[["id", "file", "channel", "duration"]].rename(columns={"id": "recording"})
    judged = judged.merge(durations, on=["file", "channel"])
    judged["end"] = judged["end"].astype(float).fillna(judged["duration"])
    _check_times(judged)
    judged["end"] = judged[["end", "duration"]].min(axis=1)
    judged["span"] = judged.groupby(["recording", "start", "end"], sort=False).ngroup()
    _check_repeats(judged)
    return judged


def _check_times(spans: pd.DataFrame) -> None:
    """Refuse spans that are empty, lie outside their file, or are in another unit than seconds."""
    is_empty = spans["start"] >= spans[["end", "duration"]].min(axis=1)
    is_outside = is_empty | (spans["end"] > spans["duration"] + MAX_OVERSHOOT)
    if is_outside.any():
        span = spans[is_outside].iloc[0]
        raise EmemeError(
            f"{span.place}: {span.start:g} to {span.end:g} is no span inside the {span.duration:.2f} s of {span.file};"
            " times are seconds, the start before the end (name the columns start_ms and end_ms for milliseconds)."
            ' If each file is already cut to its span, --columns "start= end=" leaves the times unused'
        )
    is_tiny = (spans["end"] - spans["start"] < MIN_TYPICAL_LENGTH) & (spans["end"] < spans["duration"])
    if is_tiny.mean() > 0.5:  # pandas writes its times to a workbook as days
        span = spans[is_tiny].iloc[0]
        raise EmemeError(
            f"{span.place}: {span.start:g} to {span.end:g} is too short for speech, as are most spans;"
            " write times in seconds, not in days or hours"
        )


def _check_repeats(spans: pd.DataFrame) -> None:
    """Refuse audio that one rater judged twice, or that is given to two speakers or two folds."""
    spans = spans[~((spans["votes"] > 0) & spans.duplicated(["place", "target"]))]  # a row of counts is one judgement
    columns = ["span", "rater", "target"]
    if (is_repeat := spans.duplicated(columns)).any():
        second = spans[is_repeat].iloc[0]
        first = spans[(spans[columns] == second[columns]).all(axis=1)].iloc[0]
        remedy = "keep one row"
        if not second.rater:
            remedy += ", name the column of raters with --columns rater=HEADING, or choose rows with corpus.rows"
        raise EmemeError(
            f"{second.place}: this audio of {second.file} is listed a second time, after {first.place}; {remedy}"
        )
    for column in ("speaker", "fold"):
        firsts = spans.groupby("span")[["place", column]].transform("first")
        if (differs := spans[column] != firsts[column]).any():
            raise EmemeError(
                f"{spans['place'][differs].iloc[0]}: this audio has another {column} at"
                f" {firsts['place'][differs].iloc[0]}; give it the same in every row"
            )


def _note_limits(spans: pd.DataFrame, info: Info) -> None:
    """Record in `info` what limits the corpus's scores."""
    if spans["recording"].duplicated().any():
        info.utterances_need = "labels"
        info.turns_need = "annotation"
    is_unknown = spans["speaker"] == ""
    if is_unknown.any():
        info.speakers_are_known = False
        info.speakers_are_unrelated = bool(is_unknown.all())  # the ids are only the names of files
        info.notes.append(UNKNOWN_SPEAKERS)
    elif spans["speaker"].str.startswith(STAND_IN).any():
        info.speakers_are_known = False
        info.notes.append(STAND_IN_SPEAKERS)
    elif _has_speaker_per_file(spans):
        info.speakers_are_known = False
        info.notes.append(SPEAKER_PER_FILE)


def _has_speaker_per_file(spans: pd.DataFrame) -> bool:
    """Tell whether the ids look like the numbers of rows or files. A few repeats make no difference."""
    speakers = spans["speaker"].nunique()
    if speakers < 2:
        return False
    files = spans["file"].nunique()
    return speakers >= 0.9 * len(spans) or 0.9 * files <= speakers <= files


def _check_overlaps(spans: pd.DataFrame) -> None:
    """Refuse a span of which half or more has another label by the same rater, since that label could outvote it."""
    votes = spans[(spans["target"] == "") & (spans["votes"] == 0)]
    ordered = votes.sort_values(["recording", "speaker", "start"])
    owners = ordered.groupby(["recording", "speaker", "rater"], sort=False).ngroup()
    earlier_end = ordered["end"].groupby(owners).cummax().groupby(owners).shift()
    has_overlap = owners.isin(owners[ordered["start"] < earlier_end])
    for _, own in ordered[has_overlap].groupby(owners):
        latest: dict[str, Any] = {}  # for each label, the span that ends last so far
        for span in own.itertuples():
            for other in latest.values():
                shared = min(span.end, other.end) - span.start
                shorter = min(span.end - span.start, other.end - other.start)
                if other.label != span.label and shared >= shorter / 2 - 1e-9:
                    raise EmemeError(
                        f"{span.place}: {span.label!r} from {span.start:g} to {span.end:g} s overlaps {other.label!r}"
                        f" from {other.start:g} to {other.end:g} s at {other.place}; a speaker has one label at a time,"
                        " so shorten or split one of them"
                    )
            if span.label not in latest or span.end > latest[span.label].end:
                latest[span.label] = span


def _distinct_spans(judged: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each value of the column `span`, with the first text, gender and fold that anyone gave it."""
    spans = judged.drop_duplicates("span").set_index("span")
    for column in ("text", "gender", "fold"):
        given = judged[judged[column] != ""].drop_duplicates("span").set_index("span")[column]
        spans[column] = given.reindex(spans.index, fill_value="")
    return spans


def _utterance_ids(spans: pd.DataFrame) -> pd.Series:
    """Make ids that start with the speaker, as Kaldi needs. Ids that the user gave are kept where they do."""
    prefixes = spans["speaker"] + "-"
    if (spans["id"] != "").all():
        kept = [own if own.startswith(prefix) else prefix + own for own, prefix in zip(spans["id"], prefixes)]
        if len(set(kept)) == len(kept):
            return pd.Series(kept, spans.index)
        return prefixes + spans["id"]
    is_whole_file = (spans["start"] == 0) & (spans["end"] == spans["duration"])
    numbers = spans.sort_values(["start", "end"]).groupby("recording").cumcount().astype(str).str.zfill(6)
    return prefixes + spans["recording"] + ("-" + numbers).where(~is_whole_file, "")


def _check_turns_have_one_fold(spans: pd.DataFrame) -> None:
    is_mixed = spans.groupby("turn")["fold"].transform("nunique") > 1
    if is_mixed.any():
        raise EmemeError(f"{spans['place'][is_mixed].iloc[0]}: this speaker is in two folds; keep each speaker in one")


def _without_rival_spans(spans: pd.DataFrame, judged: pd.DataFrame) -> pd.DataFrame:
    """Where raters drew different edges around the same speech, keep one rater's, so that it is tested once.

    Spans that more raters gave come first, and then those of the rater who marked most.
    """
    judges = judged.groupby(["rater", "target"]).ngroup()  # the tiers of two targets may differ as two raters do
    if judges.max() == 0:
        return spans
    ordered = spans.sort_values(["turn", "start"])
    earlier_end = ordered["end"].groupby(ordered["turn"]).cummax().groupby(ordered["turn"]).shift()
    clusters = (~(ordered["start"] < earlier_end)).cumsum()
    overlapping = ordered[clusters.duplicated(keep=False)]
    if overlapping.empty:
        return spans
    marked = (judged["end"] - judged["start"]).groupby(judges).transform("sum")
    overlapping = overlapping.assign(
        judges=judges.groupby(judged["span"]).agg(frozenset),
        count=judges.groupby(judged["span"]).nunique(),
        marked=marked.groupby(judged["span"]).max(),
    )
    rivals = []
    for _, cluster in overlapping.groupby(clusters):
        rivals += _rivals(cluster)
    return spans.drop(rivals)


def _rivals(cluster: pd.DataFrame) -> list[int]:
    """List the spans of which a quarter or more lies in kept spans of other raters. They come in the order of time."""
    starts = cluster["start"].tolist()
    ends = cluster["end"].tolist()
    judges = cluster["judges"].tolist()
    first_neighbours = np.searchsorted(np.maximum.accumulate(ends), starts, side="right")
    last_neighbours = np.searchsorted(starts, ends)
    is_kept = np.zeros(len(cluster), bool)
    for row in np.lexsort([-cluster["marked"], -cluster["count"]]):
        taken = 0.0
        for other in range(first_neighbours[row], last_neighbours[row]):
            if is_kept[other] and not judges[other] & judges[row]:
                taken += max(min(ends[row], ends[other]) - max(starts[row], starts[other]), 0)
        is_kept[row] = taken < (ends[row] - starts[row]) / 4
    return cluster.index[~is_kept].tolist()


def _ctm_words(path: Path, recordings: pd.DataFrame) -> dict[str, WordsByChannel]:
    """Read the words of each recording's name."""
    tokens = read_ctm(path)
    is_shared = recordings["file"].groupby(recordings["name"]).transform("nunique") > 1
    if is_shared.any():
        name = recordings["name"][is_shared].iloc[0]
        raise EmemeError(f"{path}: cannot tell the files named {name} apart; rename one")
    found: dict[str, WordsByChannel] = {}
    for row in recordings.itertuples():
        key = row.name if row.name in tokens else key_for(row.file, tokens)
        found[row.name] = {channel: spoken_words(own) for channel, own in tokens[key].items()} if key else {}
    if not any(found.values()):
        raise EmemeError(f"{path}: names none of the corpus's files; its first column is a file's name without suffix")
    if missing := [name for name, own in found.items() if not own]:
        note(f"{path} has no words for {len(missing)} of {len(found)} recordings, such as {missing[0]}")
    return found
