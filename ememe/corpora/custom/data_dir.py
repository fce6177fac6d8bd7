"""A corpus as a Kaldi data directory with an utt2label."""

import os
from pathlib import Path

from ememe.audio import existing_path, run_pipe
from ememe.corpora.common import fold_names, gender_of
from ememe.corpora.corpus import safe_ids
from ememe.corpora.custom.answers import labelled_rows, read_ratings
from ememe.corpora.custom.labelled_spans import Annotation, Judgement, Span, no_speakers
from ememe.errors import EmemeError, note
from ememe.formats.cells import one_spelling
from ememe.formats.kaldi import DataDir
from ememe.settings import Settings

_USED = {"wav.scp", "segments", "reco2channel", "utt2spk", "utt2label", "text", "spk2gender", "feats.scp"}
_DERIVED = {"spk2utt", "utt2dur", "utt2num_frames", "reco2dur", "cmvn.scp", "vad.scp"}
_FOLD_TABLES = ("utt2fold", "utt2split", "spk2fold", "spk2split")


def read_data_dir(path: Path, folder: Path, settings: Settings, allow_pipes: bool) -> Annotation:
    """Read the labelled utterances. Audio that a wav.scp command decodes is written into `folder`."""
    data = DataDir.read(path)
    _check(data, settings)
    tables = data.tables
    segments = data.segments()
    keys = list(segments)
    judged = _judgements(data, keys, settings)
    keys = [key for key in keys if judged[key]]
    files = _audio_files(data, {segments[key].recording for key in keys}, folder, allow_pipes)
    speakers = one_spelling([tables["utt2spk"][key] for key in keys], f"{path / 'utt2spk'}: speaker")
    genders = {speaker: gender_of(cell) for speaker, cell in tables.get("spk2gender", {}).items()}
    spans = []
    for key, speaker, fold in zip(keys, speakers, _folds(data, keys)):
        segment = segments[key]
        span = Span(
            place=f"{path}: {key}",
            file=files[segment.recording],
            speaker=speaker,
            label="",
            start=segment.start,
            end=None if segment.end == -1 else segment.end,
            channel=data.channel_of(segment),
            text=tables.get("text", {}).get(key, ""),
            gender=genders.get(tables["utt2spk"][key], ""),
            fold=fold,
            id=key,
            recording_name=segment.recording,
            feats=tables.get("feats.scp", {}).get(key, ""),
        )
        spans += [span._replace(**each._asdict()) for each in judged[key]]
    of_targets = {f"utt2{target}" for target in settings["corpus.targets"]}
    if unused := sorted(tables.keys() - _USED - _DERIVED - set(_FOLD_TABLES) - of_targets):
        note(f"{path}: not used: {', '.join(unused)}")
    arks = {Path(entry.rpartition(":")[0]).absolute() for entry in tables.get("feats.scp", {}).values()}
    sources = [path / name for name in tables] + sorted(ark for ark in arks if ark.is_file())
    return Annotation(spans, sources)


def _check(data: DataDir, settings: Settings) -> None:
    data.check()
    for name in ("wav.scp", *(f"utt2{target}" for target in settings["corpus.targets"] or ["label"])):
        if name not in data.tables:
            raise EmemeError(f"{data.path}: has no {name}; see docs/own-data.md")
    speakers = data.tables["utt2spk"].values()
    if len(set(speakers)) == len(speakers) > 1 and not settings["corpus.unknown_speakers"]:
        problem = f"{data.path / 'utt2spk'}: makes each utterance a speaker of its own"
        raise EmemeError(no_speakers(problem, "Name the real speakers"))


def _judgements(data: DataDir, keys: list[str], settings: Settings) -> dict[str, list[Judgement]]:
    """List each utterance's label, and its number on each target."""
    targets = settings["corpus.targets"]
    judged: dict[str, list[Judgement]] = {key: [] for key in keys}
    if "utt2label" in data.tables and "label" not in targets:
        cells = [data.tables["utt2label"][key] for key in keys]
        places = [f"{data.path}: {key}" for key in keys]
        for row, label in labelled_rows(cells, places, settings, str(data.path / "utt2label")).items():
            judged[keys[row]].append(Judgement("", label))
    for target in targets:
        cells = [data.tables[f"utt2{target}"].get(key, "") for key in keys]
        places = [f"{data.path}/utt2{target}: {key}" for key in keys]
        for key, value in zip(keys, read_ratings(cells, places, settings, target)):
            if value is not None:
                judged[key].append(Judgement("", target=target, value=value))
    return judged


def _audio_files(data: DataDir, recordings: set[str], folder: Path, allow_pipes: bool) -> dict[str, str]:
    files = {}
    for recording, safe_id in safe_ids(recordings).items():
        entry = data.tables["wav.scp"][recording]
        if entry.endswith("|"):
            path = folder / "piped" / f"{safe_id}.wav"
            run_pipe(entry, path, allow_pipes)
        else:
            path = existing_path(entry)
        files[recording] = os.path.abspath(path)
    return files


def _folds(data: DataDir, utterances: list[str]) -> list[str]:
    names = [name for name in _FOLD_TABLES if name in data.tables]
    if not names:
        return [""] * len(utterances)
    if len(names) > 1:
        raise EmemeError(f"{data.path}: has both {' and '.join(names)}; keep one")
    name = names[0]
    keys = utterances if name.startswith("utt") else [data.tables["utt2spk"][key] for key in utterances]
    for key in keys:
        if not data.tables[name][key]:
            raise data.error(name, key, "has no value; fill it in")
    return fold_names([data.tables[name][key] for key in keys], f"{data.path / name}: fold")
