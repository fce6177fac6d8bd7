"""The words of a new recording: where they come from, and whether they can be its own.

They come from the user's files, from a transcript that is aligned, or from Whisper. Units and models take them bare,
as a speaker's `words`. Users read them as they were written, which a speaker's `tokens` keep.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ememe.audio import RATE, SUFFIXES, Audio
from ememe.audio.recordings import View
from ememe.errors import EmemeError
from ememe.files import file_state, reachable
from ememe.formats.annotations import Word
from ememe.formats.cues import Cue, text_of, timed_words, written_words
from ememe.formats.transcripts import is_pause, spoken_words
from ememe.formats.word_files import WordFile, WordFolder
from ememe.recognition.attribution import MARGIN, share_out, spread, times_of
from ememe.segmenters.alignment import align
from ememe.segmenters.neural import find_speech
from ememe.segmenters.spans import Recording
from ememe.segmenters.speakers import Choice, Speaker
from ememe.segmenters.speech import Speech
from ememe.segmenters.transcription import load_transcriber, transcribe
from ememe.segmenters.units.base import Unit
from ememe.settings import Settings

LATEST_START = 1.0  # seconds after the recording's end at which a cue may start
LATEST_END = 30.0  # and at which it may end, since Whisper's last one may fill its window


class Listing(NamedTuple):
    """What is known of a recording's words before its speakers are."""

    cues: Sequence[Cue] = ()  # their names or channels may tell the speakers apart
    speech: Speech | None = None  # of the mix; an aligner's list of words is taken without it
    gaps: Sequence[Cue] = ()  # speech that has no cue, and is still to be labelled


class Words:
    """A source of words. This base gives none; a subclass adds them at these two points of the chain, in order."""

    is_for_one_recording = False
    gives_text = False  # to results of any unit
    paths: Sequence[Path] = ()  # that it may read

    def warm_up(self) -> None:
        """Load any network."""

    def given_for(self, name: str | None) -> object:
        """Describe what the user gave for one of several recordings."""
        return None

    def listed(self, audio: Audio, name: str | None, channels: Choice) -> Listing:
        """Return the cues that are known beforehand. If the user chose a channel, those of the others are left out."""
        return Listing()

    def of_speakers(self, audio: Audio, speakers: list[Speaker], listing: Listing) -> list[Speaker]:
        """Return the speakers, each with their own words."""
        return speakers


@dataclass
class GivenWords(Words):
    """The words in the user's files."""

    files: WordFile | WordFolder
    are_needed: bool  # by the unit or the model
    gives_text = True

    def __post_init__(self) -> None:
        self.is_for_one_recording = self.files.is_for_one_recording
        self.paths = self.files.paths

    def given_for(self, name: str | None) -> object:
        if self.is_for_one_recording:
            return None
        try:
            file = self.files.file_for(name)
            return file.cues(name) if file is self.files else (str(file.path), file_state(file.path))
        except EmemeError as error:  # it is reported when the recording's turn comes
            return str(error)

    def listed(self, audio: Audio, name: str | None, channels: Choice) -> Listing:
        file = self.files.file_for(name)
        cues = file.cues(name)
        _check_end(file, cues, audio)
        is_chosen = isinstance(channels, int)
        if not file.is_prose:
            return Listing([cue for cue in cues if not is_chosen or cue.channel in (-1, channels)])
        duration = len(audio) / RATE
        cues = [cue._replace(start=min(cue.start, duration), end=min(cue.end, duration)) for cue in cues]
        speech = find_speech(audio)
        if is_chosen and audio.channels > 1:
            own = find_speech(View(audio, int(channels)))
            is_others = own.seconds_in(times_of(cues)) < speech.seconds_in(times_of(cues)) / 2
            cues, speech = [cue for cue, other in zip(cues, is_others) if not other], own
        _check_speech(file.path, cues, speech, audio.name)
        return Listing(cues, speech, _gaps(cues, speech, duration))

    def of_speakers(self, audio: Audio, speakers: list[Speaker], listing: Listing) -> list[Speaker]:
        cues, speech, _ = listing
        tokens = [token for cue in cues for token in spread(cue, speech)] if speech else cues
        return [
            replace(
                speaker,
                # Episodes would move their boundaries to times that are only guessed.
                words=_bare(own) if self.are_needed or all(token.is_timed_word for token in own) else (),
                tokens=own if speech or not self.are_needed else None,
                known_speech=_known_speech(speaker, audio, speech if audio.channels == 1 else None),
            )
            for speaker, own in zip(speakers, share_out(tokens, speakers))
        ]


@dataclass
class Transcript(Words):
    """The text of one recording. It is aligned, unless a lone speaker's whole text will do."""

    text: str
    settings: Settings
    needs_times: bool
    is_for_one_recording = True

    def of_speakers(self, audio: Audio, speakers: list[Speaker], listing: Listing) -> list[Speaker]:
        if len(speakers) == 1 and speakers[0].is_throughout:
            words = _bare(self._aligned(speakers[0].audio)) if self.needs_times else []
            return [replace(speakers[0], words=words, text=self.text)]
        shares = share_out(self._aligned(audio), speakers)
        return [replace(speaker, words=_bare(own)) for speaker, own in zip(speakers, shares)]

    def _aligned(self, audio: Audio) -> list[Cue]:
        return timed_words(align(audio, 0, len(audio) / RATE, self.text, self.settings))


@dataclass
class Transcription(Words):
    """What Whisper makes of the mix, or of each side of a call. It hears each of those once, as a whole."""

    language: str  # if it is empty, Whisper finds out which is spoken
    settings: Settings
    are_needed: bool  # by the unit or the model; otherwise they move no boundary
    gives_text: bool = True

    def warm_up(self) -> None:
        load_transcriber(self.settings["words.transcriber"])

    def of_speakers(self, audio: Audio, speakers: list[Speaker], listing: Listing) -> list[Speaker]:
        if any(speaker.audio is audio for speaker in speakers):  # the mix has the words of the sides too
            return self._of_one_audio(audio, speakers)
        by_channel = {}
        for channel in dict.fromkeys(speaker.channel for speaker in speakers):
            own = [speaker for speaker in speakers if speaker.channel == channel]
            by_channel[channel] = iter(self._of_one_audio(own[0].audio, own))
        return [next(by_channel[speaker.channel]) for speaker in speakers]

    def _of_one_audio(self, audio: Audio, speakers: list[Speaker]) -> list[Speaker]:
        known = (speaker.known_speech for speaker in speakers if speaker.audio is audio)
        speech = next(known, None) or find_speech(audio)
        # What is said outside all turns is someone else's.
        heard = Speech.union(np.vstack([speech.within(*turn).stretches for own in speakers for turn in own.stretches]))
        words = transcribe(Recording(audio, known_speech=heard), self.language, self.settings)
        tokens = [Cue(start, end, text, is_timed_word=True) for start, end, text in words]
        return [
            replace(
                speaker,
                words=_bare(own) if self.are_needed else (),
                tokens=own if self.gives_text else None,
                known_speech=_known_speech(speaker, audio, speech),
            )
            for speaker, own in zip(speakers, share_out(tokens, speakers))
        ]


def _known_speech(speaker: Speaker, audio: Audio, speech: Speech | None) -> Speech | None:
    """Hand on the speech of `audio` to a speaker for whom the detector would find just that, so that no span moves."""
    return speaker.known_speech or (speech if speaker.audio is audio and speaker.is_throughout else None)


@dataclass
class WordSource:
    """What the user says of the words."""

    text: str | None = None  # the transcript
    path: Path | None = None  # a file of words, or a folder of them
    language: str | None = None  # of what is transcribed
    aligner: str | None = None  # a CTC model, in place of the recogniser's
    transcribe: bool = False  # also where neither the unit nor the model needs words

    def __post_init__(self) -> None:
        if sum([self.text is not None, self.path is not None, self.transcribe]) > 1:
            raise EmemeError("the words come from one of --text, --words and --transcribe; leave the others out")
        if self.path and not reachable(self.path).exists():
            raise EmemeError(f"{self.path}: no such file or folder of words")

    def choose(self, unit: Unit, needs_words: bool, usual_language: str, settings: Settings) -> Words:
        """Decide where words come from, and refuse the options that would then have no effect."""
        if self.aligner:
            if self.text is None or unit.is_utterance:
                raise EmemeError("--aligner has no effect, since nothing is aligned; leave it out")
            settings = settings | {"words.aligner": self.aligner}
        if self.transcribe or (needs_words and self.path is None and self.text is None):
            language = self.language or usual_language
            # What is missing or misspelt is named once, before a batch.
            load_transcriber(settings["words.transcriber"]).language_code(language)
            return Transcription(language, settings, needs_words, self.transcribe)
        if self.language:
            raise EmemeError(
                "--language has no effect, since nothing is transcribed; leave it out, or add --transcribe"
            )
        if self.path:
            files = WordFolder(self.path, SUFFIXES) if self.path.is_dir() else WordFile(self.path)
            return GivenWords(files, needs_words)
        if self.text is None:
            return Words()
        if not (needs_words or unit.gains_from_words):
            raise EmemeError(
                "--text has no effect, since neither this unit nor this model uses words; leave it out, or choose a"
                " unit such as word, chunk or episode"
            )
        return Transcript(self.text, settings, needs_times=not unit.is_utterance)


def _bare(tokens: Sequence[Cue]) -> list[Word]:
    return spoken_words([(token.start, token.end, token.text) for token in tokens])


def _gaps(cues: Sequence[Cue], speech: Speech, duration: float) -> list[Cue]:
    """Make a cue without words or speaker of each phrase that the cues leave out."""
    written = Speech.union(times_of(cues) + [-MARGIN, MARGIN]).stretches
    between = np.concatenate([[0], written.ravel(), [duration]]).clip(0, duration).reshape(-1, 2)
    phrases = np.vstack([speech.within(*times).between_pauses(MARGIN) for times in between])
    return [Cue(start, end, "") for start, end in phrases.tolist() if end - start >= MARGIN]


# Whether a file's words can be those of this recording.


def _check_end(file: WordFile, cues: Sequence[Cue], audio: Audio) -> None:
    duration = len(audio) / RATE
    if file.is_prose:
        late = [cue for cue in cues if cue.start >= duration + LATEST_START or cue.end >= duration + LATEST_END]
    else:
        late = [cue for cue in cues if cue.start >= duration]
    if late:
        may_be_milliseconds = 100 * duration < late[-1].end < 1000 * (duration + LATEST_END)
        cause = "its times seem to be milliseconds, and must be seconds"
        raise EmemeError(
            f"{file.path}: {text_of(late[:1])[:40]!r} from {late[0].start} to {late[0].end} s lies after the end of"
            f" {audio.name}, which lasts {duration:.1f} s;"
            f" {cause if may_be_milliseconds else 'it may be of another recording, or of a longer cut'}"
        )


def _check_speech(path: Path, cues: Sequence[Cue], speech: Speech, name: str) -> None:
    spoken = [cue for cue in cues if any(map(_is_spoken, written_words(cue.text)))]  # unlike [Music]
    times = times_of(spoken) + [-MARGIN, MARGIN]
    silent = np.count_nonzero(speech.seconds_in(times) == 0)
    missed = speech.seconds - speech.seconds_in(Speech.union(times).stretches).sum()
    cause = "it may be of another recording, or of another cut" if spoken else "it holds no words at all"
    if 2 * silent > len(spoken):
        raise EmemeError(f"{path}: {silent} of its {len(spoken)} cues lie where nobody speaks in {name}; {cause}")
    if missed > max(speech.seconds / 2, 2 * MARGIN):
        raise EmemeError(
            f"{path}: has no words for {missed:.0f} of the {speech.seconds:.0f} s of speech in {name}; {cause}."
            " If it is of only a part, cut the audio to that, or use --transcribe"
        )


def _is_spoken(token: str) -> bool:
    return not is_pause(token.strip()) and re.search(r"\w", token) is not None
