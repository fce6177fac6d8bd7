"""Reading and writing subtitles, as SRT and WebVTT. FFmpeg finds the cues, and their text is handled here."""

import io
import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from ememe.errors import EmemeError
from ememe.formats.cues import Cue
from ememe.formats.text import read_text

DEMUXERS = {"srt": "srt", "vtt": "webvtt"}
DECIMAL_MARKS = {"srt": ",", "vtt": "."}
JOINER = "\u2060"  # it is invisible, and keeps the signs around it from being markup
LONGEST_LINE = 1000  # characters; FFmpeg breaks a line of SRT after 4 kB, even inside a letter
SCROLL_SECONDS = 0.02  # YouTube shows a line for 10 ms while it moves up

_TIMES_AND_TEXT = r"(?m)^([-\d:., ]+->.*)\n(.*\S)"
_VOICE = r"<v(?:\.[^\s<>]*)?\s+([^<>]*)>"
_TAG = r"<rt>[^<]*|</?[A-Za-z][^<>]*>|<[\d:.]+>"  # ruby text only spells the word before it
_POSITION = r"\{\\[^{}]*\}"  # such as {\an8}, which players of SRT obey
_WHISPERX_SPEAKER = r"\[([^\[\]]+)\]:\s"
_ZOOM_SPEAKER = r"\[?([^\[\]:!?\n]{1,60})\]?:\s"
_OWN_HEADING = r"(?:(.*?)\s)??\([^()]*\):(?:\s|$)"


def subtitles_text(kind: str, rows: Iterable[tuple[float, float, str, str, str]]) -> str:
    """Write rows of start, end, speaker, emotion and words, each as `speaker (emotion): words`."""
    import html  # only subtitles pay for its table of entities

    blocks = ["WEBVTT\n\n"] if kind == "vtt" else []
    for number, (start, end, speaker, emotion, words) in enumerate(rows, 1):
        line = " ".join(f"{speaker} ({emotion}): {words}".split())
        if kind == "srt":
            text = textwrap.fill(_without_srt_markup(line), LONGEST_LINE)
        else:  # players do not show a voice, but a page can style it
            voice = f"<v {html.escape(' '.join(speaker.split()), quote=False)}>" if speaker else ""
            text = voice + html.escape(line, quote=False)
        blocks.append(f"{number}\n{_clock(start, kind)} --> {_clock(end, kind)}\n{text}\n\n")
    return "".join(blocks)


def _without_srt_markup(line: str) -> str:
    """Break up what would be markup, since SRT has no escapes. Players hide anything in braces, so those widen."""
    line = re.sub(r"<(?=.*>)|&(?=#?\w+;)|\\(?=[Nnh])|--(?=>)", rf"\g<0>{JOINER}", line)
    return line.replace("{", "｛").replace("}", "｝")


def _clock(seconds: float, kind: str) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}".replace(".", DECIMAL_MARKS[kind])


def read_subtitles(path: Path) -> list[Cue]:
    """Read the cues of an SRT or WebVTT file as plain text, with the speakers that it names."""
    kind = path.suffix.lower()[1:]
    cues = [part for cue in _without_repeats(_demux(path, kind)) for part in _by_voice(cue, kind)]
    pattern, spoken = _heading_pattern(cues), []
    for cue in cues:
        if heading := re.match(pattern, cue.text):
            cue = cue._replace(speaker=cue.speaker or heading[1] or "", text=cue.text[heading.end() :])
        spoken.append(cue._replace(text="\n" + cue.text))
    return spoken


def _heading_pattern(cues: list[Cue]) -> str:
    """Choose how speakers are named. Words can look like a heading too, so most cues must have it."""
    for pattern, least in ((_OWN_HEADING, 1), (_ZOOM_SPEAKER, 2)):
        count = sum(bool(re.match(pattern, cue.text)) for cue in cues)
        if count >= least and 2 * count > len(cues):
            return pattern
    return _WHISPERX_SPEAKER


def _demux(path: Path, kind: str) -> list[Cue]:
    """Return the cues in the order of time, with their markup."""
    import av

    text = re.sub(r"\r\n?", "\n", read_text(path))
    cues = []
    with av.open(io.BytesIO(text.encode()), "r", format=DEMUXERS[kind]) as container:
        for packet in container.demux():
            if packet.pts is not None:
                start, length = max(packet.pts, 0), max(packet.duration or 0, 0)
                cues.append(Cue(start / 1000, (start + length) / 1000, bytes(packet).decode(errors="replace")))
    _check_all_read(path, kind, text, cues)
    return cues


def _check_all_read(path: Path, kind: str, text: str, cues: list[Cue]) -> None:
    """Refuse a file with a cue that FFmpeg missed. At a broken one it stops, or takes it for text, and says nothing."""
    example = f"{_clock(62.5, kind)} --> {_clock(64, kind)}"
    first_lines = Counter(cue.text.partition("\n")[0][:LONGEST_LINE].strip() for cue in cues)
    written = {match.groups(): match.start() for match in re.finditer(_TIMES_AND_TEXT, text)}  # it drops copies
    for (times, line), position in written.items():
        line = line[:LONGEST_LINE].strip()
        first_lines[line] -= 1
        if first_lines[line] < 0:
            number = text.count("\n", 0, position) + 1
            raise EmemeError(
                f"{path}:{number}: the cue {times[:80]!r} cannot be read. Its times should be like {example}, and a"
                " blank line belongs before each cue and nowhere in one"
            )
    if not cues and text.strip() and not text.startswith("WEBVTT"):
        raise EmemeError(f"{path}: holds no subtitles; a cue starts with times like {example}")


def _without_repeats(cues: list[Cue]) -> list[Cue]:
    """Keep one of each line that is shown again, as YouTube scrolls it up, or as Whisper underlines its next word."""
    kept: list[Cue] = []
    for before, cue in zip([Cue(0, 0, ""), *cues], cues):
        shown, lines = _plain(before.text).splitlines(), _plain(cue.text).splitlines()
        scrolls = min(before.end - before.start, cue.end - cue.start) <= SCROLL_SECONDS
        follows = bool(kept) and cue.start <= before.end
        if follows and lines == shown and "<u>" in before.text + cue.text:
            kept[-1] = kept[-1]._replace(end=cue.end)
        elif follows and scrolls and lines[:1] == shown[-1:]:
            kept.append(cue._replace(text=cue.text.strip().partition("\n")[2]))
        else:
            kept.append(cue)
    return kept


def _by_voice(cue: Cue, kind: str) -> Iterator[Cue]:
    """Yield what each voice in a cue says. They share its time by the length of their text."""
    parts = ["", *re.split(_VOICE, re.sub(_POSITION, "", cue.text) if kind == "srt" else cue.text)]
    said = [(_plain(name), text) for name, markup in zip(parts[::2], parts[1::2]) if (text := _plain(markup))]
    start = cue.start
    for name, text in said:
        end = round(start + (cue.end - cue.start) * len(text) / sum(len(each) for _, each in said), 7)
        yield Cue(start, end, text, " ".join(name.split()))
        start = end


def _plain(markup: str) -> str:
    import html

    text = re.sub(_TAG, "", re.sub(r"(?i)<br ?/?>", "\n", markup))
    text = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)  # else the `&not` of `&nothing` is one
    return "\n".join(filter(None, map(str.strip, text.replace(JOINER, "").splitlines())))
