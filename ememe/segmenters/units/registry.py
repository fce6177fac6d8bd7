"""The units by name."""

import re

from ememe.audio import MAX_UNIT_SECONDS
from ememe.errors import unknown
from ememe.segmenters.units.base import Unit
from ememe.segmenters.units.signal import Episode, Fixed, Turn, Utterance, VoiceActivity
from ememe.segmenters.units.words import Chunk, Ememe, Pause, Word, Word3
from ememe.settings import Setting

UNITS: dict[str, Unit] = {
    "utterance": Utterance(),
    "turn": Turn(),
    "word": Word(),
    "word3": Word3(),
    "pause": Pause(),
    "chunk": Chunk(),
    "ememe": Ememe(),
    "vad": VoiceActivity(),
    "episode": Episode(),
    "fixed0.5": Fixed(0.5),
    "fixed1": Fixed(1.0),
    "fixed2": Fixed(2.0),
}
LIVE_DEFAULT = "vad"  # what a stream cuts if its model's unit cannot be cut live


def unit_named(name: str) -> Unit:
    """Look a unit up. `fixed` may be followed by any number of seconds."""
    if name in UNITS:
        return UNITS[name]
    fixed = re.fullmatch(r"fixed(\d{1,4}(?:\.\d{1,2})?)", name)
    if fixed and 0 < float(fixed[1]) <= MAX_UNIT_SECONDS:
        return Fixed(float(fixed[1]))
    raise unknown("unit", name, (*UNITS, "fixed<seconds>"))


def unit_name(typed: str) -> str:
    """Check a unit's name, and return it as results spell it: `fixed1.0` is `fixed1`."""
    unit = unit_named(typed)
    return typed if typed in UNITS else f"fixed{unit.length:g}"


def unit_settings() -> dict[str, Setting]:
    return {key: setting for unit in UNITS.values() for key, setting in unit.settings.items()}
