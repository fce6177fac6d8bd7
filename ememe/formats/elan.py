"""ELAN's annotation files, through pympi."""

from pathlib import Path
from typing import NamedTuple

from ememe.errors import EmemeError
from ememe.formats.textgrid import Tier


class SignedTier(NamedTuple):
    """A tier, with whose speech it describes and who wrote it, where the file says so."""

    tier: Tier
    speaker: str = ""
    rater: str = ""


def read_eaf(path: Path) -> list[SignedTier]:
    """Read every tier. An annotation that refers to another has that one's times."""
    from pympi import Eaf

    try:
        document = Eaf(path, suppress_version_warning=True)
        annotations = {name: document.get_annotation_data_for_tier(name) for name in document.get_tier_names()}
    except Exception as error:  # pympi raises a bare Exception for broken XML
        raise EmemeError(f"{path}: is no readable ELAN file ({error}); save it again from ELAN") from None
    tiers = []
    for name, own in annotations.items():
        # The parts of a subdivided annotation have no times until they are aligned.
        timed = [(start / 1000, end / 1000, text.strip()) for start, end, text, *_ in own if None not in (start, end)]
        tier = Tier(name.casefold(), [interval for interval in timed if interval[2]], has_points=False)
        attributes = document.get_parameters_for_tier(name)
        tiers.append(SignedTier(tier, attributes.get("PARTICIPANT", ""), attributes.get("ANNOTATOR", "")))
    return tiers
