"""Reading the tables that `ememe predict` and `ememe label` write, as they are or after someone has corrected them."""

import re

from ememe.formats.sheet import Heading, Sheet
from ememe.formats.tables import channel_name, channel_of, corpus_speaker, from_text

_OUTPUT = re.compile(r"(p|value)\((.+)\)")


def adapt_own_table(sheet: Sheet) -> None:
    """Undo what keeps a cell from being a formula, and give a table of predictions the columns of a corpus."""
    for name in sheet.columns.keys() & {"file", "speaker", "label"}:
        sheet.columns[name] = [from_text(cell) for cell in sheet.columns[name]]
    outputs = [match for heading in sheet.others if (match := _OUTPUT.fullmatch(heading))]
    if not outputs or not {"file", "start", "end"} <= sheet.columns.keys():
        return
    for match in outputs:
        cells = sheet.others.pop(match[0])
        if match[1] == "value":
            sheet.others.setdefault(match[2], cells)  # for --target
    _name_speakers(sheet)


def _name_speakers(sheet: Sheet) -> None:
    """A prediction's speaker is one within its file, or none. That of a call also says which channel to read."""
    speakers = sheet.optional("speaker")
    channels = sheet.optional("channel")
    for row, speaker in enumerate(speakers):
        if not channels[row] and channel_of(speaker) >= 0:
            channels[row] = channel_name(channel_of(speaker))
    sheet.columns["channel"] = channels
    sheet.columns["speaker"] = list(map(corpus_speaker, sheet.columns["file"], speakers))
    for name in ("channel", "speaker"):
        sheet.headings.setdefault(name, Heading(name, name))
