"""A recogniser's decisions on the units of a data directory, as a table."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ememe.annotation import UNLABELLED
from ememe.audio import AudioFile
from ememe.corpus import NUMBERS
from ememe.recipe.store import observations, stored_units
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.storage import load
from ememe.tables import read_csv, write_csv


def decisions(units: pd.DataFrame, classes: list[str], log_probabilities: np.ndarray) -> pd.DataFrame:
    """A row per unit: who and when, the reference, the decision, and each class's probability."""
    table = units.reset_index()[["id", "speaker", "fold", "label"]].rename(columns={"label": "ref"})
    table["hyp"] = np.array(classes, object)[log_probabilities.argmax(1)]
    for name, source in {"file": "recording", "turn": "turn", "start": "core_start", "end": "core_end"}.items():
        table[name] = units[source].to_numpy()
    table["words"] = units["words"].to_numpy(int)
    return table.join(pd.DataFrame(np.exp(log_probabilities).round(4), columns=[f"p({name})" for name in classes]))


def decode_task(task: dict[str, Any]) -> None:
    """Besides `Plan.task`: the `fold`, its `recognizer`, all `classes`, the protocol's `corpus` and the `target`."""
    recognizer, units = load(task["recognizer"]), stored_units(task["units"])
    recognizer.settings = task["settings"]
    units = units[(units["fold"] == task["fold"]) & (units["role"] != "whole")]
    scores = np.zeros((0, len(recognizer.classes)))
    if len(units):
        scores = recognizer.log_probabilities(observations(task, units), as_test_set=True)
    if (units["role"] == "window").any():
        units, scores = _episodes(recognizer, units, scores, Path(task["corpus"]))
    classes = sorted({*task["classes"], *recognizer.classes})
    widened = np.full((len(units), len(classes)), -np.inf)  # a fold's training may lack a class
    widened[:, np.searchsorted(classes, recognizer.classes)] = scores
    write_csv(Path(task["target"]), decisions(units, classes, widened))


def _episodes(recognizer: Recognizer, windows: pd.DataFrame, scores: np.ndarray, corpus: Path) -> tuple[Any, Any]:
    from ememe.recognition.episodes import audio_of, find_episodes, stretch_of  # brings torch
    from ememe.recognition.judge import Judge

    words = read_csv(corpus / "words.csv", NUMBERS)
    edges = words[["start", "end"]].to_numpy(float)
    words_of = words.groupby("turn").indices if recognizer.settings["episode.snap"] else {}
    judge, found, firsts = Judge(recognizer), [], []
    for turn, rows in windows.groupby("turn").indices.items():
        own = windows.iloc[rows]
        found.append(find_episodes(judge, audio_of(own), stretch_of(own, scores[rows]), edges[words_of.get(turn, [])]))
        firsts += [rows[0]] * len(found[-1][0])
    spans, episode_scores = map(np.vstack, zip(*found))
    episodes = windows.iloc[firsts].assign(core_start=spans[:, 0], core_end=spans[:, 1], label=UNLABELLED, words=0)
    numbers = episodes.groupby("turn").cumcount().astype(str).str.zfill(4)
    return episodes.set_index((episodes["turn"] + "-" + numbers).rename("id")), episode_scores


def decode_audio(recognizer: Recognizer, units: pd.DataFrame) -> pd.DataFrame:
    """For a data directory that has no stored features."""
    from tqdm import tqdm

    from ememe.recognition.judge import Judge

    judge, scores = Judge(recognizer), np.zeros((len(units), len(recognizer.classes)))
    for (path, channel), rows in tqdm(units.groupby(["path", "channel"]).indices.items(), leave=False, disable=None):
        own = units.iloc[rows]
        spans, texts = own[["start", "end"]].to_numpy(), own["text"].tolist()
        scores[rows] = judge.log_probabilities(AudioFile(path, int(channel)), spans, texts, own["offset"].to_numpy())
    return decisions(units, recognizer.classes, scores)
