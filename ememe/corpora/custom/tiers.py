"""A corpus as audio files, each with a file of tiers of the same name: a TextGrid, or ELAN's or Audacity's labels."""

import os
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

from ememe.audio import find_audio
from ememe.corpora.common import Files, fold_names
from ememe.corpora.custom.answers import labelled_rows, read_ratings
from ememe.corpora.custom.labelled_spans import Annotation, Span, no_speakers
from ememe.corpora.custom.layout import AudioFinder, match_name, match_path
from ememe.errors import EmemeError, note
from ememe.formats.annotations import is_label_track, read_label_track
from ememe.formats.cells import one_spelling
from ememe.formats.elan import SignedTier, read_eaf
from ememe.formats.textgrid import Interval, intervals_by_tier, read_tiers
from ememe.settings import Settings


def find_tier_files(files: Files) -> list[Path]:
    """List a folder's TextGrids, or else its ELAN files, or else its text files if they are Audacity's labels."""

    def ending_in(suffix: str) -> list[Path]:
        return sorted(path for name, paths in files.items() if name.endswith(suffix) for path in paths)

    if found := ending_in(".textgrid") or ending_in(".eaf"):
        return found
    tracks = [path for path in ending_in(".txt") if is_label_track(path)]
    if not tracks:
        return []
    return sorted(tracks + [path for path in ending_in(".txt") if path.stat().st_size == 0])


def read_tier_files(root: Path, paths: list[Path], settings: Settings) -> Annotation:
    label_tier = settings["corpus.label_tier"].casefold()
    word_tier = settings["corpus.word_tier"].casefold()
    spans: list[Span] = []
    words = {}
    unused = set()
    without_labels = []
    unaligned = []
    for audio, path in _pairs(root, paths, settings["corpus.audio"]):
        file = _TierFile(path, audio, root, settings)
        own = list(file.spans())
        if not own:
            without_labels.append(path)
        spans += own
        unaligned += [path] * sum(each.unaligned for each in file.tiers if each.tier.name in file.used)
        words[audio] = file.intervals.get(word_tier, [])
        unused |= file.unused_tiers(also_used=(label_tier, word_tier, "speaker"))
    if unused:
        note(f"{root}: not used: {', '.join(sorted(unused))}")
    if unaligned:
        note(f"{len(unaligned)} unaligned labels share their parent's time evenly, from {unaligned[0]} on")
    if without_labels:
        note(f"files without a label are left out: {len(without_labels)}, from {without_labels[0]} on")
    return Annotation(_tidied(spans, root, settings), paths, words)


def _pairs(root: Path, paths: list[Path], audio_folder: str) -> list[tuple[str, Path]]:
    """Pair audio files with files of tiers. Where both lie in one folder, neither may be left over."""
    if audio_folder:
        finder = AudioFinder.below(Path(audio_folder))
        return [(finder.locate(str(path.relative_to(root).with_suffix("")), str(path)), path) for path in paths]

    def key(path: Path) -> str:
        return unicodedata.normalize("NFC", str(path.with_suffix("")))

    audio_files = {key(audio): audio for audio in find_audio(root)}
    if orphans := [path for path in paths if key(path) not in audio_files]:
        raise EmemeError(f"{orphans[0]}: has no audio file of the same name beside it; name its folder with --audio")
    if unlabelled := sorted(audio_files.keys() - set(map(key, paths))):
        kind = "TextGrid" if paths[0].suffix.lower() == ".textgrid" else f"{paths[0].suffix} file"
        raise EmemeError(f"{audio_files[unlabelled[0]]}: has no {kind} beside it; add one, or move the file away")
    return [(os.path.abspath(audio_files[key(path)]), path) for path in paths]


class _TierFile:
    """One file's tiers, and what its name says of the speaker, the rater and the fold."""

    def __init__(self, path: Path, audio: str, root: Path, settings: Settings) -> None:
        self.path = path
        self.audio = audio
        self.settings = settings
        self.label_tier = settings["corpus.label_tier"].casefold()
        self.tiers = self._read()
        self.intervals = intervals_by_tier([each.tier for each in self.tiers])
        self.speaker_turns = sorted(self.intervals.get("speaker", []))
        self.used: set[str] = set()
        pattern = settings["corpus.pattern"]
        fields = match_path(pattern, os.path.abspath(path)) if pattern else {}
        if fields is None:
            raise EmemeError(f"{path}: does not fit --pattern {pattern!r}")
        self.fields = fields
        # With several folders of labels for one folder of audio, a folder is more likely a rater's than a speaker's.
        is_speakers_folder = path.parent != root and not (pattern or settings["corpus.audio"])
        self.folder_speaker = path.parent.name if is_speakers_folder and "speaker" not in self.intervals else ""

    def _read(self) -> list[SignedTier]:
        suffix = self.path.suffix.lower()
        if suffix == ".eaf":
            return read_eaf(self.path, Path(self.audio))
        tiers = read_tiers(self.path) if suffix == ".textgrid" else read_label_track(self.path, self.label_tier)
        return [SignedTier(tier) for tier in tiers]

    def spans(self) -> Iterator[Span]:
        """Yield a span for each label, and for each text in a tier that is named after a target."""
        targets = self.settings["corpus.targets"]
        yield from self._spans_in(self.label_tier, is_needed=not targets)
        for target in targets:
            for span in self._spans_in(target.casefold(), is_needed=True):
                yield span._replace(target=target)

    def _spans_in(self, pattern: str, is_needed: bool) -> Iterator[Span]:
        """Yield the intervals of the tiers whose names fit a pattern."""
        matches = [(each, match_name(pattern, each.tier.name)) for each in self.tiers]
        fitting = [(each, fields) for each, fields in matches if fields is not None]
        if is_needed and not fitting:
            names = [each.tier.name for each in self.tiers]
            raise EmemeError(
                f"{self.path}: has the tiers {names}, but no {pattern!r}; use --set corpus.label_tier=NAME,"
                " where NAME may be a pattern such as 'emotion_{rater}' or 'emotion@{speaker}'"
            )
        if fitting and all(each.tier.has_points for each, _ in fitting):
            raise EmemeError(
                f"{self.path}: {pattern!r} is a point tier, and a label needs a start and an end; make it intervals"
            )
        for each, tier_fields in fitting:
            self.used.add(each.tier.name)
            if each.untimed:
                raise EmemeError(
                    f"{self.path}: {each.untimed} annotations of the tier {each.tier.name!r} have no times;"
                    " align them in ELAN"
                )
            if not each.tier.has_points:
                given = {"speaker": each.speaker, "rater": each.rater} | self.fields | tier_fields
                yield from (self._span(interval, given) for interval in each.tier.intervals)

    def _span(self, interval: Interval, given: dict[str, str]) -> Span:
        start, end, label = interval
        speaker = _text_at(self.speaker_turns, (start + end) / 2) or given["speaker"] or self.folder_speaker
        if not speaker and not self.settings["corpus.unknown_speakers"]:
            remedy = (
                "Add a tier named speaker, keep each speaker's files in a folder of their own, or take the speaker"
                " from the file's name, as in --pattern '{speaker}_*'"
            )
            raise EmemeError(no_speakers(f"{self.path}: has no speaker at {start} s", remedy))
        fold = given.get("fold") or given.get("split", "")
        return Span(f"{self.path}: {start} s", self.audio, speaker, label, start, end, fold=fold, rater=given["rater"])

    def unused_tiers(self, also_used: tuple[str, ...]) -> set[str]:
        unused = set()
        for tier in (each.tier for each in self.tiers):
            if tier.intervals and tier.has_points:
                unused.add(f"point tier {tier.name!r}")
            elif tier.intervals and tier.name not in (*self.used, *also_used):
                unused.add(f"tier {tier.name!r}")
        return unused


def _text_at(intervals: list[Interval], time: float) -> str:
    """Return the text of the one of the sorted intervals that holds a time, or an empty text."""
    position = bisect_right(intervals, time, key=lambda interval: interval[0])
    if position == 0:
        return ""
    _, end, text = intervals[position - 1]
    return text if time < end else ""


def _tidied(found: list[Span], root: Path, settings: Settings) -> list[Span]:
    """Keep the spans that have a label or a rating, and spell each label, speaker and fold in one way."""
    votes = [span for span in found if not span.target]
    labels = labelled_rows([span.label for span in votes], [span.place for span in votes], settings, str(root))
    spans = [votes[row]._replace(label=label) for row, label in labels.items()]
    for target in settings["corpus.targets"]:
        rated = [span for span in found if span.target == target]
        values = read_ratings([span.label for span in rated], [span.place for span in rated], settings, target)
        spans += [span._replace(label="", value=value) for span, value in zip(rated, values) if value is not None]
    speakers = one_spelling([span.speaker for span in spans], f"{root}: speaker")
    folds = fold_names([span.fold for span in spans], f"{root}: fold")
    return [span._replace(speaker=speaker, fold=fold) for span, speaker, fold in zip(spans, speakers, folds)]
