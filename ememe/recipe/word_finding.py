"""The jobs of stage 2: aligning or transcribing a corpus's words."""

from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ememe.audio import AudioFile
from ememe.errors import EmemeError
from ememe.files import read_json, write_json
from ememe.formats.annotations import Word
from ememe.formats.transcripts import spoken_words
from ememe.recipe.jobs import Task
from ememe.segmenters.alignment import align, fetch_aligner
from ememe.segmenters.neural import find_speech
from ememe.segmenters.spans import Recording
from ememe.segmenters.speech import Speech
from ememe.segmenters.transcription import load_transcriber, transcribe
from ememe.settings import Settings, within

if TYPE_CHECKING:
    from ememe.corpora.corpus import Corpus

BATCH_SECONDS = 30  # of audio in one task, which is what a killed run loses at most
MOST_BATCHES = 2000
COST = 0.1  # seconds of work per second of audio, roughly
ALIGNER_BYTES = 1.5e9
TRANSCRIBER_BYTES = 0.6e9
PHRASE_SECONDS = 60  # a longer turn is shared out, at its pauses


class Phrase(NamedTuple):
    turn: str
    path: str
    channel: int
    start: float
    end: float
    text: str = ""  # that is aligned
    speech: str = ""  # or else the stretches that are transcribed, as `Speech.to_text` writes them


@dataclass
class WordBatch:
    phrases: list[Phrase]
    language: str
    settings: Settings
    target: Path


def word_tasks(corpus: Corpus, settings: Settings, folder: Path) -> list[Task[WordBatch]]:
    """Share out the corpus's phrases, also those of one long recording. The results go into `folder`."""
    is_aligning = settings["words.source"] == "align"
    language = corpus.info.language if corpus.info.has_one_language else ""  # Whisper finds an empty one
    # The models are fetched here, since a cluster's nodes may be offline.
    if is_aligning:
        phrases, memory = _phrases_to_align(corpus), ALIGNER_BYTES
        fetch_aligner(settings["words.aligner"])
    else:
        language = load_transcriber(settings["words.transcriber"]).language_code(language)
        phrases, memory = _spoken_phrases(corpus), TRANSCRIBER_BYTES
    size = max(BATCH_SECONDS, sum(phrase.end - phrase.start for phrase in phrases) / MOST_BATCHES)
    batches: dict[int, list[Phrase]] = {}
    seconds_before = 0.0
    for phrase in phrases:
        batches.setdefault(int(seconds_before / size) + 1, []).append(phrase)
        seconds_before += phrase.end - phrase.start
    tasks = []
    for number, batch in batches.items():
        work = WordBatch(batch, language, within(settings, "words"), folder / f"{number}.json")
        tasks.append(Task(f"words {number}", work, [work.target], size * COST, memory, takes_gpu=is_aligning))
    return tasks


def _phrases_to_align(corpus: Corpus) -> list[Phrase]:
    if (corpus.utterances["text"] == "").all():
        raise EmemeError(f"{corpus.info.name} has no transcripts to align; add them, or --set words.source=transcribe")
    spans = corpus.utterances.join(corpus.recordings.set_index("id")[["path", "channel"]], on="recording")
    columns = ["turn", "path", "channel", "start", "end", "text"]
    return [Phrase(*row) for row in spans[columns].to_numpy(object).tolist()]


def _spoken_phrases(corpus: Corpus) -> list[Phrase]:
    turns = corpus.turns.join(corpus.recordings.set_index("id")[["path", "channel"]], on="recording")
    phrases = []
    for recording, own_turns in turns.groupby("recording", sort=False):
        speech = find_speech(corpus.audio(recording))
        for turn in own_turns.itertuples():
            for part in _parts(speech.within(turn.start, turn.end)):
                start, end = float(part.stretches[0, 0]), float(part.stretches[-1, 1])
                phrases.append(Phrase(turn.Index, turn.path, int(turn.channel), start, end, speech=part.to_text()))
    return phrases


def _parts(speech: Speech) -> list[Speech]:
    """Cut speech at a pause about every `PHRASE_SECONDS`."""
    stretches = speech.stretches.tolist()
    minutes = groupby(stretches, lambda stretch: (stretch[0] - stretches[0][0]) // PHRASE_SECONDS)
    return [Speech(list(group)) for _, group in minutes]


def find_batch(batch: WordBatch) -> None:
    """Write the turn and the fields of each word in a batch."""
    rows = []
    for phrase in batch.phrases:
        audio = AudioFile(phrase.path, phrase.channel)
        if phrase.speech:
            recording = Recording(audio, known_speech=Speech.from_text(phrase.speech))
            tokens = transcribe(recording, batch.language, batch.settings)
        else:
            tokens = align(audio, phrase.start, phrase.end, phrase.text, batch.settings)
        rows += [(phrase.turn, *word) for word in spoken_words(tokens)]
    write_json(batch.target, rows, indent=None)


def with_found_words(corpus: Corpus, settings: Settings, tasks: list[Task[WordBatch]]) -> Corpus:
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
