"""Making a table of `ememe predict` or `ememe label` like any other, whatever someone has edited in it.

Its cells are kept from being formulas, and speakers such as `ch0` or `SPEAKER_00` count only within their file.
"""

import re
from collections import defaultdict

from ememe.corpora.custom.answers import speaker_gaps
from ememe.errors import EmemeError, note
from ememe.formats.sheet import Heading, Sheet
from ememe.formats.tables import LABEL_COLUMNS, channel_name, channel_of, corpus_speaker, from_text, is_numbered
from ememe.settings import Settings

_OUTPUT_HEADING = re.compile(r"(p|value)\((.+)\)", re.IGNORECASE)
_COUNTED = re.compile(r"(?P<word>spk|speaker)?[ _-]?(?P<count>\d\d?|[a-z])", re.IGNORECASE)
_AS_PEOPLE = "If each is one person throughout, add --set corpus.numbered_speakers=people"


def adapt_own_table(sheet: Sheet, settings: Settings) -> list[str]:
    """Give the sheet a corpus's columns. Return the labels that it shows to be classes, whatever they look like."""
    for name in sheet.columns.keys() & {"file", "speaker", "label"}:
        sheet.columns[name] = [from_text(cell) for cell in sheet.columns[name]]
    if not {"file", "start", "end"} <= sheet.columns.keys():
        return []
    is_from_page = set(sheet.columns) == set(LABEL_COLUMNS) and not sheet.others  # which writes <none> for a gap
    classes = ["none"] if is_from_page and "none" in sheet.columns["label"] else []
    outputs = [match for heading in sheet.others if (match := _OUTPUT_HEADING.fullmatch(heading))]
    for match in outputs:
        cells = sheet.others.pop(match[0])
        if match[1].lower() == "value":
            sheet.others.setdefault(match[2], cells)  # for --target
        else:
            classes.append(match[2])
    _name_speakers(sheet, settings, has_outputs=bool(outputs))
    return classes


def _name_speakers(sheet: Sheet, settings: Settings, has_outputs: bool) -> None:
    """Replace the speakers who count only within a file by stand-ins. A call's sides also give their channel."""
    files, speakers = sheet.columns["file"], sheet.optional("speaker")
    channels = list(sheet.optional("channel"))
    sides = _sides(sheet, has_outputs)
    local = sides | _numbered_in_each_file(sheet, settings, has_outputs)
    names_channels = any(channel_of(cell.lower()) >= 0 for cell in set(channels))
    if has_outputs or local or (names_channels and ("speaker" in sheet.columns or not sheet.others)):
        local.add("")
    if not local:
        return
    gaps, _ = speaker_gaps(speakers, settings)
    speakers = ["" if speaker in gaps else speaker for speaker in speakers]
    channels_by_file = defaultdict(set)
    for row, speaker in enumerate(speakers):
        if speaker in sides and not channels[row]:
            channels[row] = channel_name(channel_of(speaker.lower()))
        channels_by_file[files[row]].add(channels[row])
    names = []
    for file, speaker, channel in zip(files, speakers, channels):
        side = channel if len(channels_by_file[file]) > 1 and channel_of(channel) >= 0 else ""
        names.append(corpus_speaker(file, speaker or side) if speaker in local else speaker)
    sheet.columns |= {"speaker": names, "channel": channels}
    for name in ("channel", "speaker"):
        sheet.headings.setdefault(name, Heading(name, name))


def _speakers_by_file(sheet: Sheet, among: set[str]) -> list[set[str]]:
    by_file = defaultdict(set)
    for file, speaker in zip(sheet.columns["file"], sheet.optional("speaker")):
        if speaker in among:
            by_file[file].add(speaker)
    return list(by_file.values())


def _sides(sheet: Sheet, has_outputs: bool) -> set[str]:
    """Find the speakers who are named after a channel. In a corpus with a file for each child, ch1 is a person."""
    speakers = sheet.optional("speaker")
    named = {speaker for speaker in set(speakers) if channel_of(speaker.lower()) >= 0}
    is_call = any({"ch0", "ch1"} <= set(map(str.lower, own)) for own in _speakers_by_file(sheet, named))
    pairs = zip(speakers, sheet.optional("channel"))
    repeats_channel = any(speaker in named and speaker.lower() == channel.lower() for speaker, channel in pairs)
    return named if has_outputs or is_call or repeats_channel else set()


def _numbered_in_each_file(sheet: Sheet, settings: Settings, has_outputs: bool) -> set[str]:
    """Find the speakers whom a diariser numbered. Its count starts again in each file, and a corpus's does not."""
    numbered = {name for name in set(sheet.optional("speaker")) if is_numbered(name) and channel_of(name.lower()) < 0}
    if settings["corpus.numbered_speakers"] != "auto" or settings["corpus.unknown_speakers"]:
        return numbered if settings["corpus.numbered_speakers"] == "per_file" else set()
    matches = [match for name in numbered if (match := _COUNTED.fullmatch(name))]
    counts = {match[0]: _count(match["count"]) for match in matches}
    spelled = {match[0] for match in matches if match["word"]}
    by_file = [{counts[name] for name in own} for own in _speakers_by_file(sheet, set(counts))]
    first = 0 if 0 in counts.values() else 1
    starts_again = 2 * sum(own == set(range(first, first + len(own))) for own in by_file) > len(by_file) > 1
    is_shared = any(len(own) > 1 for own in by_file)
    if any(counts[name] == 0 for name in spelled) and (is_shared or starts_again):
        local = spelled
    elif starts_again and (has_outputs or (is_shared and spelled == set(counts))):
        local = set(counts)
    elif (starts_again and is_shared) or (has_outputs and "channel" not in sheet.columns and len(by_file) > 1):
        raise EmemeError(
            f"{sheet.path}: the speakers {', '.join(sorted(counts)[:3])} may be a diariser's, and so other people in"
            f" each file. If they are, add --set corpus.numbered_speakers=per_file. {_AS_PEOPLE}"
        )
    else:
        return set()
    shown = ", ".join(sorted(local)[:3])
    note(f"{sheet.path}: {shown} are taken as a diariser's, and so as other people in each file. {_AS_PEOPLE}")
    return local


def _count(text: str) -> int:
    """Read a number, or a letter as its place in the alphabet."""
    return int(text) if text.isdecimal() else ord(text.lower()[0]) - ord("a") + 1
