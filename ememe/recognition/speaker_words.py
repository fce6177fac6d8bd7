"""Sharing out a recording's timed words among its speakers."""

from ememe.annotation import TURN_PAUSE, Word
from ememe.audio import Audio
from ememe.speakers.choice import channel_name
from ememe.speakers.finding import Speaker, Stretch, joined
from ememe.words.owners import Turn, WordsByChannel, words_of_turns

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
    shared: list[list[Word]] = [[] for _ in speakers]
    for margin in (0.0, MARGIN):
        turns = [
            Turn(start - margin, end + margin, str(number), speaker.channel)
            for number, speaker in enumerate(speakers)
            for start, end in speaker.presence
        ]
        placed = words_of_turns(words, turns)
        for turn, own in zip(turns, placed):
            shared[int(turn.speaker)] += own
        taken = {word for own in placed for word in own}
        words = {channel: [word for word in own if word not in taken] for channel, own in words.items()}
    return [sorted(own) for own in shared]


def words_within(words: list[Word], stretch: Stretch) -> list[Word]:
    """Return the words whose middle lies in a stretch, with times that count from its start."""
    start, end = stretch
    return [
        word._replace(start=round(max(word.start - start, 0.0), 7), end=round(min(word.end, end) - start, 7))
        for word in words
        if start <= (word.start + word.end) / 2 < end
    ]
