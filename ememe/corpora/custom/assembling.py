"""From labelled spans to a corpus: recordings, ids, turns and words."""

import os
import unicodedata
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ememe.corpora.corpus import Corpus, Info, place_words, recording_row, safe_ids, table, with_turns
from ememe.corpora.custom.checks import check_overlaps, check_repeats, check_times, check_turns_have_one_fold
from ememe.corpora.custom.spans import Annotation
from ememe.corpora.custom.utterances import distinct_spans, without_rival_spans
from ememe.errors import EmemeError, say
from ememe.formats.annotations import key_for, read_ctm
from ememe.formats.cells import tidy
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


def assemble(annotation: Annotation, info: Info, folder: Path, settings: Settings) -> Corpus:
    """Build the corpus. Compressed recordings are decoded into `folder`."""
    if not annotation.spans:
        raise EmemeError(f"{info.name}: has no labelled spans")
    judged = pd.DataFrame(annotation.spans)
    recordings = _recordings(judged, folder, info, settings["corpus.skip_unreadable"])
    judged = _checked_spans(judged, recordings)
    _describe(judged.drop_duplicates("span"), info)
    speakers = judged["speaker"].where(judged["speaker"] != "", judged["recording"])
    judged["speaker"] = speakers.map(safe_ids(speakers))
    check_overlaps(judged)

    spans = distinct_spans(judged)
    spans["text"] = [tidy(text) for text in spans["text"]]
    spans = with_turns(spans.assign(id=_utterance_ids(spans)))
    check_turns_have_one_fold(spans)
    judged["turn"] = judged["span"].map(spans["turn"])
    judged["weight"] = judged["votes"].clip(lower=1)
    judged = judged.sort_values(["recording", "speaker", "start", "end"], kind="stable")
    is_vote = judged["target"] == ""
    utterances = table("utterances", without_rival_spans(spans, judged))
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


def _checked_spans(judged: pd.DataFrame, recordings: pd.DataFrame) -> pd.DataFrame:
    """Give each span its recording and its end, and in the column `span` a number that its judgements share."""
    durations = recordings[["id", "file", "channel", "duration"]].rename(columns={"id": "recording"})
    judged = judged.merge(durations, on=["file", "channel"])
    judged["end"] = judged["end"].astype(float).fillna(judged["duration"])
    check_times(judged)
    judged["end"] = judged[["end", "duration"]].min(axis=1)
    judged["span"] = judged.groupby(["recording", "start", "end"], sort=False).ngroup()
    check_repeats(judged)
    return judged


def _describe(spans: pd.DataFrame, info: Info) -> None:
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
        say(f"note: the first file that is left out: {failures[0]}")
        info.notes.append(f"Left out as missing or unreadable: {len(failures)} of {len(firsts)} files.")
    return pd.DataFrame(rows).drop_duplicates("id")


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
        say(f"note: {path} has no words for {len(missing)} of {len(found)} recordings, such as {missing[0]}")
    return found
