"""ELAN's annotation files, through pympi."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from ememe.errors import EmemeError
from ememe.formats.textgrid import Tier


class SignedTier(NamedTuple):
    """A tier, with whose speech it describes and who wrote it, where the file says so."""

    tier: Tier
    speaker: str = ""
    rater: str = ""


def read_eaf(path: Path, audio: Path) -> list[SignedTier]:
    """Read every tier, with times that count from the start of `audio`. A dependent annotation has its parent's."""
    from pympi import Eaf

    try:
        document = Eaf(path, suppress_version_warning=True)
        annotations = {name: document.get_annotation_data_for_tier(name) for name in document.get_tier_names()}
        origin = _time_origin(document.media_descriptors, audio)
    except Exception as error:  # pympi raises a bare Exception for broken XML
        raise EmemeError(f"{path}: is no readable ELAN file ({error}); save it again from ELAN") from None
    tiers = []
    for name, own in annotations.items():
        # The parts of a subdivided annotation have no times until they are aligned.
        tier = Tier(name.casefold(), [], has_points=False)
        for start, end, text, *_ in own:
            if None not in (start, end) and text.strip():
                tier.intervals.append(((origin + start) / 1000, (origin + end) / 1000, text.strip()))
        attributes = document.get_parameters_for_tier(name)
        tiers.append(SignedTier(tier, attributes.get("PARTICIPANT", ""), attributes.get("ANNOTATOR", "")))
    return tiers


def _time_origin(media: list[dict[str, str]], audio: Path) -> int:
    """Return the milliseconds of the audio that lie before the annotations' start, where media were synchronised."""

    def fit(medium: dict[str, str]) -> tuple[bool, bool]:
        linked = Path(unquote(medium.get("MEDIA_URL", "")))
        return linked.stem == audio.stem, linked.suffix == audio.suffix

    return int(max(media, key=fit).get("TIME_ORIGIN", 0)) if media else 0
