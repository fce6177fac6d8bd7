"""What a setting is. Units, feature sets and models declare their own, and the recipe gathers them all."""

from typing import Any, NamedTuple

Settings = dict[str, Any]  # flat, as in {"hmm.states": 5}
SHARE = (0, 1)  # the limits of a setting that is a share


class Setting(NamedTuple):
    """A default and the values that may replace it. For a list, `choices` are those of its items."""

    default: Any
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] | None = None


def section_of(key: str) -> str:
    return key.partition(".")[0]


def within(settings: Settings, *sections: str) -> Settings:
    """Return the settings of some sections, sorted by key."""
    return {key: value for key, value in sorted(settings.items()) if section_of(key) in sections}


def parse_priors(text: str) -> dict[str, float]:
    """Read `neutral=0.8,anger=0.1`. A ValueError says what the text should be."""
    priors = {}
    for pair in text.split(","):
        name, _, share = pair.rpartition("=")
        try:
            priors[name.strip()] = float(share)
        except ValueError:
            raise ValueError("should be like neutral=0.8, or neutral=0.8,anger=0.1") from None
    return priors
