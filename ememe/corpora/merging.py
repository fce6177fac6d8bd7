"""Several corpora as one, for training on some and testing on another."""

import re
from dataclasses import replace

import pandas as pd

from ememe.corpora.corpus import COLUMNS, Corpus, Info, safe_ids, user_files
from ememe.errors import EmemeError
from ememe.formats.annotations import greatest_need
from ememe.formats.cells import doubtful_pair, first_spellings, label_key
from ememe.formats.tables import STAND_IN

UNRELATED = "If equal ids in different corpora are different people, --set corpus.unrelated_speakers=true"
NAMESPACED = "/"  # starts the name of a person whom a reader knows, and no id
_OF_ONE_FILE = re.compile(rf"{safe_ids([STAND_IN])[STAND_IN]}.+")


def merge(corpora: list[Corpus]) -> Corpus:
    """Join corpora. The same speaker id is the same person, unless a corpus's `Info` says that its ids are its own."""
    if len(corpora) == 1:
        return corpora[0]
    info = _merged_info([corpus.info for corpus in corpora])
    keys = _corpus_keys(corpora)
    speakers = merged_speakers(corpora)
    renamed = [_renamed_tables(*each) for each in zip(corpora, keys, speakers)]
    tables = {name: pd.concat([own[name] for own in renamed], ignore_index=True) for name in COLUMNS}
    tables["speakers"] = tables["speakers"].groupby("id", as_index=False).max()  # what is given wins over ""
    for name, column in (("votes", "label"), ("utterances", "fold")):
        names = tables[name][column]
        tables[name][column] = names.map(first_spellings(names.unique(), f"{info.name}: {column}", label_key))
    if not all(len(corpus.words) for corpus in corpora):
        tables["words"] = tables["words"].head(0)
    merged = Corpus(info, **tables, sources=[source for corpus in corpora for source in corpus.sources])
    _check_no_span_is_repeated(merged)
    return merged


def merged_speakers(corpora: list[Corpus]) -> list[dict[str, str]]:
    """For each corpus, map its speakers to the ids that they have when the corpora are merged."""
    prefixed = []
    for corpus, key in zip(corpora, _corpus_keys(corpora)):
        prefix = _speaker_prefix(corpus.info, key)
        prefixed.append({speaker: prefix + speaker for speaker in corpus.speakers["id"]})
    everyone = [speaker for own in prefixed for speaker in own.values()]
    name = "+".join(corpus.info.name for corpus in corpora)
    if pair := doubtful_pair(everyone):
        raise EmemeError(
            f"{name}: the speaker {pair[0]!r} may or may not be {pair[1]!r}; write each speaker one way. {UNRELATED}"
        )
    spellings = first_spellings(everyone, f"{name}: speaker")
    return [{old: spellings[new] for old, new in own.items()} for own in prefixed]


def people(corpus: Corpus) -> pd.Series:
    """Name each row of `corpus.speakers` so that one person has one name in any corpus, alone or merged.

    An id that was made from a file's name or channel means something only with that recording, which its length tells.
    """
    info = corpus.info
    ids_are_files = info.speakers_are_unrelated and not info.speakers_are_known
    durations = corpus.utterances["recording"].map(corpus.recordings.set_index("id")["duration"])
    longest = durations.groupby(corpus.utterances["speaker"]).max()

    def person(speaker: str) -> str:
        if info.speaker_namespace:
            return NAMESPACED + label_key(_speaker_prefix(info, "") + speaker)
        if ids_are_files or _OF_ONE_FILE.fullmatch(speaker):
            return f"{speaker} {longest[speaker]:.3f}"
        return label_key(speaker)  # a spreadsheet turns 03 into 3

    known = corpus.speakers["person"]
    return known.where(known != "", corpus.speakers["id"].map(person))


def _check_no_span_is_repeated(corpus: Corpus) -> None:
    recordings = corpus.utterances["recording"]
    spans = corpus.utterances[["start", "end"]].assign(
        file=recordings.map(user_files(corpus)), channel=recordings.map(corpus.recordings.set_index("id")["channel"])
    )
    if len(repeats := spans[spans.duplicated()]):
        span = repeats.iloc[0]
        raise EmemeError(
            f"{corpus.info.name}: two of the corpora list the same audio, {span.start:g} to {span.end:g} s of"
            f" {span.file}; keep it in one"
        )


def _speaker_prefix(info: Info, key: str) -> str:
    if info.speaker_namespace:
        return f"synthetic_{info.speaker_namespace}." if info.synthetic else f"{info.speaker_namespace}."
    return f"{key}." if info.speakers_are_unrelated else ""


def _corpus_keys(corpora: list[Corpus]) -> list[str]:
    """Give each corpus a distinct name that is fit for ids."""
    names = [corpus.info.name for corpus in corpora]
    keys = [name if names.count(name) == 1 else f"{name}{number}" for number, name in enumerate(names, 1)]
    ids = safe_ids(keys)
    return [ids[key] for key in keys]


def _renamed_tables(corpus: Corpus, key: str, speakers: dict[str, str]) -> dict[str, pd.DataFrame]:
    """Put the corpus's key into its ids. An utterance's id still starts with its speaker, as Kaldi needs."""
    utterances = corpus.utterances

    def new_ids(column: str) -> dict[str, str]:
        owners = zip(utterances[column], utterances["speaker"])
        return {old: f"{speakers[speaker]}-{key}.{old.removeprefix(speaker + '-')}" for old, speaker in owners}

    turns = new_ids("turn")
    return {
        "recordings": corpus.recordings.assign(id=f"{key}." + corpus.recordings["id"]),
        "utterances": utterances.assign(
            id=utterances["id"].map(new_ids("id")),
            recording=f"{key}." + utterances["recording"],
            speaker=utterances["speaker"].map(speakers),
            turn=utterances["turn"].map(turns),
        ),
        "words": corpus.words.assign(turn=corpus.words["turn"].map(turns).astype(str)),
        "votes": corpus.votes.assign(turn=corpus.votes["turn"].map(turns).astype(str)),
        "ratings": corpus.ratings.assign(turn=corpus.ratings["turn"].map(turns).astype(str)),
        "speakers": corpus.speakers.assign(id=corpus.speakers["id"].map(speakers), person=people(corpus)),
    }


def _merged_info(infos: list[Info]) -> Info:
    return replace(
        infos[0],
        name="+".join(info.name for info in infos),
        licence="; ".join(f"{info.name}: {info.licence}" for info in infos),
        synthetic=any(info.synthetic for info in infos),
        complete=False,
        has_one_language=all(info.has_one_language and info.language == infos[0].language for info in infos),
        utterances_need=greatest_need(info.utterances_need for info in infos),
        turns_need=greatest_need(info.turns_need for info in infos),
        words_need=greatest_need(info.words_need for info in infos),
        utterances_are_chunks=all(info.utterances_are_chunks for info in infos),
        notes=list(dict.fromkeys(note for info in infos for note in info.notes)),
        speaker_namespace="",  # it is in the ids now
        speakers_are_unrelated=all(info.speakers_are_unrelated for info in infos),
        speakers_are_known=all(info.speakers_are_known for info in infos),
        unreadable={part: error for info in infos for part, error in info.unreadable.items()},
    )
