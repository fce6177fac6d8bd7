"""The jobs of stage 2: aligning or transcribing a corpus's words."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ememe.audio import AudioFile
from ememe.errors import EmemeError
from ememe.files import read_json, write_json
from ememe.formats.annotations import ASSUMED_LANGUAGE, Word
from ememe.formats.transcripts import spoken_words
from ememe.recipe.jobs import Task
from ememe.segmenters.transcription import fetch_models, find_phrases, words_in
from ememe.settings import Settings, within

if TYPE_CHECKING:
    from ememe.corpora.corpus import Corpus

BATCH_SECONDS = 30  # of audio in one task, which is what a killed run loses at most
MOST_BATCHES = 2000
ALIGNING_COST = 0.1  # seconds of work per second of audio, roughly
TRANSCRIBING_COST = 0.5
MODEL_BYTES = 1.5e9


class Phrase(NamedTuple):
    turn: str
    path: str
    channel: int
    start: float
    end: float
    text: str | None  # None if it is to be transcribed


@dataclass
class WordBatch:
    phrases: list[Phrase]
    language: str
    settings: Settings
    target: Path


def word_tasks(corpus: "Corpus", settings: Settings, folder: Path) -> list[Task[WordBatch]]:
    """Share out the corpus's phrases, also those of one long recording. The results go into `folder`."""
    is_aligning = settings["words.source"] == "align"
    phrases = _transcribed_phrases(corpus) if is_aligning else _spoken_phrases(corpus)
    fetch_models(settings, with_transcriber=not is_aligning)  # here, since a cluster's nodes may be offline
    size = max(BATCH_SECONDS, sum(phrase.end - phrase.start for phrase in phrases) / MOST_BATCHES)
    batches: dict[int, list[Phrase]] = {}
    seconds_before = 0.0
    for phrase in phrases:
        batches.setdefault(int(seconds_before / size) + 1, []).append(phrase)
        seconds_before += phrase.end - phrase.start
    seconds = size * (ALIGNING_COST if is_aligning else TRANSCRIBING_COST)
    tasks = []
    for number, batch in batches.items():
        work = WordBatch(
            batch, corpus.info.language or ASSUMED_LANGUAGE, within(settings, "words"), folder / f"{number}.json"
        )
        tasks.append(Task(f"words {number}", work, [work.target], seconds, MODEL_BYTES, takes_gpu=True))
    return tasks


def _transcribed_phrases(corpus: "Corpus") -> list[Phrase]:
    if (corpus.utterances["text"] == "").all():
        raise EmemeError(f"{corpus.info.name} has no transcripts to align; add them, or --set words.source=transcribe")
    spans = corpus.utterances.join(corpus.recordings.set_index("id")[["path", "channel"]], on="recording")
    return [Phrase(*row) for row in spans[list(Phrase._fields)].to_numpy(object).tolist()]


def _spoken_phrases(corpus: "Corpus") -> list[Phrase]:
    turns = corpus.turns.join(corpus.recordings.set_index("id")[["path", "channel"]], on="recording")
    return [
        Phrase(turn.Index, turn.path, int(turn.channel), start, end, None)
        for turn in turns.itertuples()
        for start, end in find_phrases(corpus.audio(turn.recording), turn.start, turn.end)
    ]


def find_batch(batch: WordBatch) -> None:
    """Write the turn and the fields of each word in a batch."""
    rows = []
    for phrase in batch.phrases:
        audio = AudioFile(phrase.path, phrase.channel)
        tokens = words_in(audio, phrase.start, phrase.end, phrase.text, batch.language, batch.settings)
        rows += [(phrase.turn, *word) for word in spoken_words(tokens)]
    write_json(batch.target, rows, indent=None)


def with_found_words(corpus: "Corpus", settings: Settings, tasks: list[Task[WordBatch]]) -> "Corpus":
    """Return the corpus with the finished tasks' words in place of its own."""
    from ememe.corpora.corpus import table

    columns = ("turn", *Word._fields)
    words = table("words", [dict(zip(columns, row)) for task in tasks for row in read_json(task.work.target)])
    if settings["words.source"] == "align":
        need, utterances = "annotation", corpus.utterances
    else:
        need, utterances = "audio", corpus.utterances.assign(text="")
    info = replace(corpus.info, words_need=need, utterances_are_chunks=False)
    return replace(corpus, info=info, words=words, utterances=utterances)
