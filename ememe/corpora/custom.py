"""The user's own corpus: a table, a Kaldi data directory, or audio with TextGrids. Each gives labelled spans."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ememe.audio import find_audio, run_pipe
from ememe.corpora.common import files_by_name, genders_of
from ememe.corpora.emodb import find_wavs, read_emodb
from ememe.corpus import Corpus, Info, recording_row, safe_ids, table, with_turns
from ememe.errors import EmemeError
from ememe.formats.ctm import read_ctm
from ememe.formats.sheet import Sheet, one_spelling, read_sheet
from ememe.formats.textgrid import Interval, read_textgrid
from ememe.kaldi.datadir import MAX_OVERSHOOT, DataDir
from ememe.settings import Settings
from ememe.words.placing import place_words

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test", "eval": "test"}
SPLITS |= dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev")
NO_SPEAKERS = (
    "A model that is tested on speakers it was trained on learns their voices, and scores far higher than it will on"
    " anyone new. {remedy} If the speakers are unknown, --set corpus.unknown_speakers=true takes each file as one"
    " speaker, and marks the results as optimistic"
)


@dataclass
class Labelled:
    """Spans with `where` (for messages), file, channel, speaker and label; perhaps start, end, text and more."""

    spans: list[dict[str, Any]]
    sources: list[Path]
    words: dict[str, list[Interval]] = field(default_factory=dict)  # by file


def read_custom(source: Path, folder: Path, settings: Settings, allow_pipes: bool = False) -> Corpus:
    """Audio that a wav.scp command decodes is written into `folder`."""
    if (source / "corpus.json").is_file():  # another recipe's data/corpus
        return replace(Corpus.read(source), sources=[source / "votes.csv", source / "words.csv"])
    if (source / "utt2spk").is_file() or (source / "wav.scp").is_file():
        labelled = _from_data_dir(source, folder, settings, allow_pipes)
    elif source.is_dir() and find_wavs(files_by_name(source)):
        return read_emodb(source)
    else:
        labelled = _from_textgrids(source, settings) if source.is_dir() else _from_table(source, settings)
    info = Info(
        source.name if source.is_dir() else source.stem, settings["corpus.licence"], settings["corpus.language"]
    )
    if settings["corpus.unknown_speakers"]:
        info.notes.append("Speakers are unknown, so test speakers may have been in training: scores are optimistic.")
    return _assemble(labelled, info, settings["corpus.ctm"])


def _from_table(path: Path, settings: Settings) -> Labelled:
    sheet = read_sheet(path, ["file", "label"], ["speaker", "start", "end", "text", "gender", "fold", "split"])
    files = [os.path.abspath(_locate(path.parent, name)) for name in sheet.filled("file")]
    if not settings["corpus.unknown_speakers"] and "speaker" not in sheet.columns:
        raise EmemeError(f"{path}: has no speaker column. " + NO_SPEAKERS.format(remedy="Add the column."))
    starts, ends = sheet.seconds("start", "end")
    columns = {
        "where": [f"{path}:{line}" for line in sheet.lines],
        "file": files,
        "speaker": files if settings["corpus.unknown_speakers"] else sheet.names("speaker"),
        "label": sheet.names("label"),
        "start": starts,
        "end": ends,
        "text": sheet.optional("text"),
        "gender": genders_of(sheet),
        "fold": _folds(sheet),
    }
    for row, (start, end) in enumerate(zip(starts, ends)):
        if (start is None) != (end is None):
            raise sheet.error(row, "has only one of start and end; give both, or neither for the whole file")
    return Labelled([dict(zip(columns, row)) for row in zip(*columns.values())], [path])


def _locate(folder: Path, name: str) -> Path:
    path = folder / os.path.expanduser(name)
    return path if "\\" not in name or os.path.exists(path) else folder / name.replace("\\", "/")


def _folds(sheet: Sheet) -> list[str]:
    if "fold" in sheet.columns and "split" in sheet.columns:
        raise EmemeError(f"{sheet.path}: has both a fold and a split column; keep one")
    if "split" not in sheet.columns:
        return sheet.names("fold") if "fold" in sheet.columns else sheet.optional("fold")
    for row, cell in enumerate(sheet.filled("split")):
        if cell.casefold() not in SPLITS:
            raise sheet.error(row, f"the split {cell!r} should be train, dev or test")
    return [SPLITS[cell.casefold()] for cell in sheet.filled("split")]


def _from_data_dir(path: Path, folder: Path, settings: Settings, allow_pipes: bool) -> Labelled:
    data = DataDir.read(path)
    data.check()
    for name in ("wav.scp", "utt2label"):
        if name not in data.tables:
            raise EmemeError(f"{path}: has no {name}; see docs/own-data.md")
    tables, segments = data.tables, data.segments()
    if len(set(tables["utt2spk"].values())) == len(segments) > 1 and not settings["corpus.unknown_speakers"]:
        problem = f"{path / 'utt2spk'}: makes each utterance a speaker of its own. "
        raise EmemeError(problem + NO_SPEAKERS.format(remedy="Name the real speakers."))
    files = {name: tables["wav.scp"][name] for name in sorted({segment.recording for segment in segments.values()})}
    for name, identifier in safe_ids(files).items():
        if files[name].endswith("|"):
            run_pipe(files[name], folder / f"{identifier}.wav", allow_pipes)
            files[name] = str(folder / f"{identifier}.wav")
    labels = one_spelling([tables["utt2label"][key] for key in segments], f"{path / 'utt2label'}: label")
    spans = [
        {"where": f"{path}: {key}", "id": key, "name": segment.recording, "label": label}
        | {"file": os.path.abspath(files[segment.recording]), "channel": segment.channel}
        | {"start": segment.start, "end": None if segment.end == -1 else segment.end}
        | {"speaker": tables["utt2spk"][key], "gender": tables.get("spk2gender", {}).get(tables["utt2spk"][key], "")}
        | {
            c: tables[n][key]
            for c, n in (("text", "text"), ("fold", "utt2fold"), ("feats", "feats.scp"))
            if n in tables
        }
        for (key, segment), label in zip(segments.items(), labels)
    ]
    arks = {Path(entry.rpartition(":")[0]).absolute() for entry in tables.get("feats.scp", {}).values()}
    return Labelled(spans, [path / name for name in tables] + sorted(ark for ark in arks if ark.is_file()))


def _from_textgrids(root: Path, settings: Settings) -> Labelled:
    grids = {path.with_suffix(""): path for path in root.rglob("*") if path.suffix.lower() == ".textgrid"}
    if not grids:
        raise EmemeError(f"{root}: holds no wav.scp and no TextGrid; give --corpus a table instead (docs/own-data.md)")
    labelled, tier = Labelled([], []), settings["corpus.label_tier"].casefold()
    for audio in find_audio(root):
        if not (path := grids.get(audio.with_suffix(""))):
            raise EmemeError(f"{audio}: has no TextGrid beside it; add one, or move the file away")
        tiers = read_textgrid(path)
        if tier not in tiers:
            raise EmemeError(f"{path}: has the tiers {list(tiers)}, but no {tier!r}; use --set corpus.label_tier=NAME")
        labelled.sources.append(path)
        labelled.words[str(audio)] = tiers.get(settings["corpus.word_tier"].casefold(), [])
        for start, end, label in tiers[tier]:
            speaking = [name for a, b, name in tiers.get("speaker", []) if a <= (start + end) / 2 < b]
            speaker = (
                speaking[0] if speaking else "" if audio.parent == root or "speaker" in tiers else audio.parent.name
            )
            if not speaker and not settings["corpus.unknown_speakers"]:
                remedy = "Add a tier named speaker, or keep each speaker's files in a folder of their own."
                raise EmemeError(f"{path}: has no speaker at {start} s. " + NO_SPEAKERS.format(remedy=remedy))
            span = {"where": f"{path}: {start} s", "file": str(audio), "start": start, "end": end}
            labelled.spans.append(span | {"speaker": speaker or str(audio), "label": label})
    if orphans := sorted(set(grids.values()) - set(labelled.sources)):
        raise EmemeError(f"{orphans[0]}: has no audio file of the same name beside it")
    for column in ("label", "speaker"):
        for span, name in zip(labelled.spans, one_spelling([s[column] for s in labelled.spans], f"{root}: {column}")):
            span[column] = name
    return labelled


def _assemble(labelled: Labelled, info: Info, ctm: str) -> Corpus:
    if not labelled.spans:
        raise EmemeError(f"{info.name}: has no labelled spans")
    spans = pd.DataFrame(labelled.spans)
    defaults = {"channel": -1, "text": "", "gender": "", "fold": "", "name": "", "id": ""}
    spans = spans.assign(**{column: value for column, value in defaults.items() if column not in spans})
    recordings = _recordings(spans)
    spans = spans.merge(recordings.rename(columns={"id": "recording"}).drop(columns="name"), on=["file", "channel"])
    spans["start"], spans["end"] = spans["start"].astype(float).fillna(0), spans["end"].astype(float)
    spans["end"] = spans["end"].fillna(spans["duration"])
    outside = (spans["start"] >= spans[["end", "duration"]].min(axis=1)) | (
        spans["end"] > spans["duration"] + MAX_OVERSHOOT
    )
    for span in spans[outside].head(1).itertuples():
        raise EmemeError(
            f"{span.where}: {span.start:g} to {span.end:g} is no span inside the {span.duration:.2f} s of {span.file};"
            " times are seconds, the start before the end"
        )
    for span in spans[spans.duplicated(["recording", "start", "end"])].head(1).itertuples():
        raise EmemeError(f"{span.where}: this audio of {span.file} is listed a second time; keep one row")
    spans["end"] = spans[["end", "duration"]].min(axis=1)
    spans["text"] = [" ".join(text.split()) for text in spans["text"]]
    is_file = spans["speaker"] == spans["file"]
    spans["speaker"] = spans["speaker"].where(~is_file, spans["recording"])
    spans["speaker"] = spans["speaker"].map(safe_ids(spans["speaker"]))
    is_timed = (spans["start"] > 0) | (spans["end"] < spans["duration"])
    if spans["recording"].duplicated().any():
        info.utterances_need, info.turns_need = "labels", "annotation"
    spans = with_turns(spans.assign(id=_utterance_ids(spans, is_timed)))
    if (mixed := spans.groupby("turn")["fold"].transform("nunique") > 1).any():
        raise EmemeError(f"{spans['where'][mixed].iloc[0]}: this speaker is in two folds; keep each speaker in one")
    genders = spans.sort_values("gender").groupby("speaker")["gender"].last().rename_axis("id").reset_index()
    corpus = Corpus(info, table("recordings", recordings), table("utterances", spans), table("votes", spans))
    words = {row.id: labelled.words.get(row.file, []) for row in recordings.itertuples()}
    if ctm:
        words = _ctm_words(Path(ctm), recordings)
    speakers = table("speakers", genders)
    return replace(corpus, words=place_words(words, corpus.turns), speakers=speakers, sources=labelled.sources)


def _recordings(spans: pd.DataFrame) -> pd.DataFrame:
    """A recording is named after its file, and after its folders too where two files have one name."""
    firsts = spans.drop_duplicates(["file", "channel"])
    names = firsts["name"].where(firsts["name"] != "", firsts["file"].map(lambda file: Path(file).stem))
    root = os.path.commonpath([os.path.dirname(file) for file in firsts["file"]])
    is_shared = firsts["file"].groupby(names).transform("nunique") > 1
    keys = names.where(~is_shared, firsts["file"].map(lambda file: os.path.relpath(file, root)))
    keys = keys + firsts["channel"].map(lambda channel: f".{channel}" * (channel >= 0))
    ids, rows = safe_ids(keys), []
    for key, name, first in zip(keys, names, firsts.itertuples()):
        try:
            rows.append(recording_row(ids[key], first.file, first.channel) | {"file": first.file, "name": name})
        except EmemeError as error:
            raise EmemeError(f"{first.where}: {error}") from None
    return pd.DataFrame(rows).drop_duplicates("id")


def _utterance_ids(spans: pd.DataFrame, is_timed: pd.Series) -> pd.Series:
    prefix = spans["speaker"] + "-"
    if (spans["id"] != "").all():
        kept = [own if own.startswith(start) else start + own for own, start in zip(spans["id"], prefix)]
        return pd.Series(kept if len(set(kept)) == len(kept) else prefix + spans["id"], spans.index)
    numbers = spans.sort_values(["start", "end"]).groupby("recording").cumcount().astype(str).str.zfill(6)
    return prefix + spans["recording"] + ("-" + numbers).where(is_timed, "")


def _ctm_words(path: Path, recordings: pd.DataFrame) -> dict[str, list[Interval]]:
    words = read_ctm(path)
    if len(twins := recordings["name"][recordings["file"].groupby(recordings["name"]).transform("nunique") > 1]):
        raise EmemeError(f"{path}: cannot tell the files named {twins.iloc[0]} apart; rename one")
    found = {row.id: words.get(row.name) or words.get(Path(row.file).name, []) for row in recordings.itertuples()}
    if not any(found.values()):
        raise EmemeError(f"{path}: names none of the corpus's files; its first column is a file's name without suffix")
    return found
