"""Sharing out a recording's timed words among its speakers."""

from ememe.annotation import TURN_PAUSE, Word
from ememe.audio import Audio
from ememe.speakers.choice import channel_name
from ememe.speakers.finding import Speaker, Stretch, joined
from ememe.words.owners import Turn, WordsByChannel, words_by_owner

MARGIN = 0.5  # seconds by which a word may lie outside the time that its speaker was heard


def speakers_of_words(audio: Audio, words: WordsByChannel) -> list[Speaker]:
    """Make a speaker of each channel that a CTM has, for audio in which the channels are mixed."""
    speakers = []
    for channel, own in sorted(words.items()):
        stretches = joined([(word.start, word.end) for word in own], TURN_PAUSE)
        speakers.append(Speaker(channel_name(channel), audio, stretches, channel))
    return speakers


def words_of_speakers(words: WordsByChannel, speakers: list[Speaker]) -> list[list[Word]]:
    """Return each speaker's words."""
    channels = [speaker.channel for speaker in speakers]
    if -1 not in words and -1 not in channels and len(set(channels)) == len(channels):
        return [list(words.get(channel, ())) for channel in channels]
    turns = [
        Turn(str(number), start, end, str(number), speaker.channel)
        for number, speaker in enumerate(speakers)
        for start, end in speaker.presence
    ]
    wider = [turn._replace(start=turn.start - MARGIN, end=turn.end + MARGIN) for turn in turns]
    owned = words_by_owner(words, turns, wider)
    return [owned.get(str(number), []) for number in range(len(speakers))]


def words_within(words: list[Word], stretch: Stretch) -> list[Word]:
    """Return the words whose middle lies in a stretch, with times that count from its start."""
    start, end = stretch
    return [
        word._replace(start=round(max(word.start - start, 0.0), 7), end=round(min(word.end, end) - start, 7))
        for word in words
        if start <= (word.start + word.end) / 2 < end
    ]
