"""A corpus as a protocol sees it: which turns, which classes, and who is tested when."""

from dataclasses import asdict, replace
from pathlib import Path

from ememe.corpora.merging import map_classes, merge
from ememe.corpus import Corpus
from ememe.errors import EmemeError
from ememe.evaluation.folds import folds_from_file, speaker_folds, tested_folds
from ememe.evaluation.leaks import check_audio_is_apart
from ememe.files import write_json
from ememe.settings import Settings
from ememe.tables import write_csv
from ememe.units.labels import Labeller


def apply_protocol(
    corpus: Corpus, settings: Settings, folder: Path, test: Corpus | None = None, class_map: str = "", folds: str = ""
) -> tuple[Corpus, dict]:
    """The corpus with its folds, and what later stages must know of it. Spliced audio is written into `folder`."""
    corpus, names = _subset(corpus, settings["split.subset"]), {"corpus": corpus.info.name}
    names["test_corpus"] = (test or corpus).info.name
    if test:
        if folds:
            raise EmemeError(
                "--folds and --test-corpus exclude each other: all of --corpus trains, the other is tested"
            )
        sides = {"train": corpus, "test": test}
        corpus = merge([replace(each, utterances=each.utterances.assign(fold=fold)) for fold, each in sides.items()])
    if class_map:
        corpus = map_classes(corpus, Path(class_map))
    corpus.info = replace(corpus.info, notes=list(corpus.info.notes))
    if not test:
        reference = Labeller(corpus, settings).reference()
        by_speaker = folds_from_file(Path(folds), corpus) if folds else None
        by_speaker = by_speaker or speaker_folds(corpus, settings, reference, corpus.info.notes)
        corpus = replace(corpus, utterances=corpus.utterances.assign(fold=corpus.utterances["speaker"].map(by_speaker)))
    tested = tested_folds(corpus.utterances["fold"])
    check_audio_is_apart(corpus)
    if settings["split.splice"]:
        from ememe.evaluation.splicing import splice  # brings numba

        corpus = splice(corpus, folder)
    if settings["words.source"] != "corpus":
        from ememe.words.finding import with_found_words  # brings transformers

        corpus = with_found_words(corpus, settings)
    return corpus, names | {"folds": tested, "is_cross": bool(test)}


def write_protocol(corpus: Corpus, about: dict, settings: Settings, folder: Path, home: Path) -> None:
    labeller = Labeller(corpus, settings)
    reference = labeller.reference().join(corpus.turns[["recording", "speaker", "fold"]], on="turn")
    if about["is_cross"]:
        known, asked = (set(reference["label"][reference["fold"] == side]) for side in ("train", "test"))
        if asked - known:
            raise EmemeError(
                f"{about['test_corpus']} has the labels {', '.join(sorted(asked - known))}, and training has only"
                f" {', '.join(sorted(known))}. Map them, or leave them out, with --class-map (docs/own-data.md)"
            )
    corpus.write(folder, home)
    write_csv(folder / "reference.csv", reference)
    sizes = {"speakers": len(corpus.speakers), "hours": round(corpus.recordings["duration"].sum() / 3600, 3)}
    described = {"info": asdict(corpus.info), "classes": labeller.classes, "has_words": len(corpus.words) > 0}
    write_json(folder / "protocol.json", about | sizes | described)


def _subset(corpus: Corpus, subset: str) -> Corpus:
    if not subset:
        return corpus
    if not (wanted := corpus.utterances["subsets"] == subset).any():
        raise EmemeError(
            f"{corpus.info.name} has no turn of the subset {subset!r}, which this protocol takes;"
            " the recipe's README names the files that define it"
        )
    return corpus.keeping(wanted)
