"""Reading ELAN's files, by the schema of EAF 2.7 to 3.0."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ememe.errors import EmemeError
from ememe.formats.textgrid import Tier

Times = tuple[float, float]  # in milliseconds


class SignedTier(NamedTuple):
    """A tier, with whose speech it describes and who wrote it, where the file says so."""

    tier: Tier
    speaker: str = ""
    rater: str = ""
    unaligned: int = 0  # of its intervals, whose times are an even share of their parent's
    untimed: int = 0  # annotations that are not among its intervals, since nothing tells where they lie


def read_eaf(path: Path, audio: Path) -> list[SignedTier]:
    """Read every tier, with times that count from the start of `audio`."""
    try:
        document = ElementTree.parse(path).getroot()
        if document.tag != "ANNOTATION_DOCUMENT":
            raise ValueError("it holds no ANNOTATION_DOCUMENT")
        tiers = {tier.attrib["TIER_ID"]: tier for tier in document.iterfind("TIER")}
        timing = _Timing(document, tiers)
        origin = _time_origin(document, audio)
        return [_signed_tier(tier, _participant(tier, tiers), timing, origin) for tier in document.iterfind("TIER")]
    except (ElementTree.ParseError, ValueError, LookupError, RecursionError) as error:
        raise EmemeError(f"{path}: is no readable ELAN file ({error}); save it again from ELAN") from None


def _participant(tier: Element, tiers: dict[str, Element]) -> str:
    """Return whose speech a tier describes. One that names nobody describes its parent's."""
    parent = tiers.get(tier.get("PARENT_REF", ""))
    return tier.get("PARTICIPANT") or ("" if parent is None else _participant(parent, tiers))


def _signed_tier(element: Element, speaker: str, timing: _Timing, origin: int) -> SignedTier:
    tier = Tier(element.attrib["TIER_ID"].casefold(), [], has_points=False)
    unaligned = untimed = 0
    for annotation in element.iterfind("ANNOTATION/*"):
        if not (text := annotation.findtext("ANNOTATION_VALUE", "").strip()):
            continue
        times, is_aligned = timing.of(annotation)
        if times is None:
            untimed += 1
            continue
        unaligned += not is_aligned
        tier.intervals.append((round(origin + times[0]) / 1000, round(origin + times[1]) / 1000, text))
    return SignedTier(tier, speaker, element.get("ANNOTATOR", ""), unaligned, untimed)


class _Timing:
    """Finds when annotations are. Parts that nobody aligned share their parent's time evenly, as ELAN shows them."""

    def __init__(self, document: Element, tiers: dict[str, Element]) -> None:
        slots = document.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
        self._aligned = {slot.attrib["TIME_SLOT_ID"]: float(int(slot.attrib["TIME_VALUE"])) for slot in slots}
        self._slots = dict(self._aligned)
        self._annotations = {each.attrib["ANNOTATION_ID"]: each for each in document.iterfind("TIER/ANNOTATION/*")}
        self._shares: dict[Element, tuple[int, int]] = {}  # each symbolic annotation's position, and of how many

        def depth(tier: Element) -> int:
            parent = tiers.get(tier.get("PARENT_REF", ""))
            return 0 if parent is None else 1 + depth(parent)

        for tier in sorted(tiers.values(), key=depth):  # a child uses its parent's slots
            self._spread_slots(tier)
            self._share_out(tier)

    def of(self, annotation: Element) -> tuple[Times | None, bool]:
        """Return an annotation's times, if anything tells them, and whether someone set them."""
        if annotation.tag == "ALIGNABLE_ANNOTATION":
            start, end = annotation.attrib["TIME_SLOT_REF1"], annotation.attrib["TIME_SLOT_REF2"]
            if start not in self._slots or end not in self._slots:
                return None, False
            return (self._slots[start], self._slots[end]), start in self._aligned and end in self._aligned
        parent = self._annotations.get(annotation.attrib["ANNOTATION_REF"])
        times, is_aligned = (None, False) if parent is None else self.of(parent)
        if times is None:
            return None, False
        position, count = self._shares[annotation]
        step = (times[1] - times[0]) / count
        return (times[0] + position * step, times[0] + (position + 1) * step), is_aligned and count == 1

    def _spread_slots(self, tier: Element) -> None:
        """Give a time to each slot that lies in a chain of the tier's annotations between two slots that have one."""
        annotations = tier.iterfind("ANNOTATION/ALIGNABLE_ANNOTATION")
        following = {each.attrib["TIME_SLOT_REF1"]: each.attrib["TIME_SLOT_REF2"] for each in annotations}
        for first in [slot for slot in following if slot in self._slots]:
            chain = [first, following.pop(first)]
            while chain[-1] not in self._slots and chain[-1] in following:
                chain.append(following.pop(chain[-1]))
            if chain[-1] in self._slots:
                step = (self._slots[chain[-1]] - self._slots[first]) / (len(chain) - 1)
                for position, slot in enumerate(chain[1:-1], 1):
                    self._slots[slot] = self._slots[first] + position * step

    def _share_out(self, tier: Element) -> None:
        """Number the symbolic parts of each parent. A part names the one before it."""
        by_parent = defaultdict(list)
        for annotation in tier.iterfind("ANNOTATION/REF_ANNOTATION"):
            by_parent[annotation.attrib["ANNOTATION_REF"]].append(annotation)
        for parts in by_parent.values():
            following = {part.get("PREVIOUS_ANNOTATION", ""): part for part in parts}
            ordered = []
            previous = ""
            while (part := following.pop(previous, None)) is not None:
                ordered.append(part)
                previous = part.attrib["ANNOTATION_ID"]
            if len(ordered) < len(parts):  # other programs leave the links out
                ordered = parts
            self._shares |= {part: (position, len(parts)) for position, part in enumerate(ordered)}


def _time_origin(document: Element, audio: Path) -> int:
    """Return the milliseconds of the audio that lie before the annotations' start, where media were synchronised."""

    def fit(medium: Element) -> tuple[bool, bool]:
        linked = PureWindowsPath(unquote(medium.get("MEDIA_URL", "")))  # which takes either slash
        return linked.stem == audio.stem, linked.suffix == audio.suffix

    media = document.findall("HEADER/MEDIA_DESCRIPTOR")
    return int(max(media, key=fit).get("TIME_ORIGIN", 0)) if media else 0
