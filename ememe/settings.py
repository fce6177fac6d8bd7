"""What a setting is. Units, feature sets and models declare their own, and the recipe gathers them all.

`Parser` reads the command line of every program that has options.
"""

import argparse
from collections.abc import Iterable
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
        if name.strip() in priors:
            raise ValueError(f"gives {name.strip()} twice; keep one share")
        try:
            priors[name.strip()] = float(share)
        except ValueError:
            raise ValueError("should be like neutral=0.8, or neutral=0.8,anger=0.1") from None
    return priors


class Parser(argparse.ArgumentParser):
    """A parser in which a repeated option drops no value. argparse's own keeps only the last."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # argparse colours errors whenever standard output is a terminal, also if they go to a log.
        kwargs.update(color=False, suggest_on_error=True)
        super().__init__(*args, **kwargs)
        self.register("action", None, _Once)
        self.given: dict[str, Any] = {}  # the values so far, by what they set

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        self.given = {}
        return super().parse_known_args(args, namespace)

    def once(self, name: str, value: Any) -> Any:
        """Return the value of what takes only one, or refuse it if there has been another."""
        if self.given.setdefault(name, value) != value:
            self.error(
                f"{name} is given twice, as {self.given[name]} and as {value}, and takes one value;"
                " keep one, or give each a run of its own"
            )
        return value

    def gathered(self, name: str, values: list[str]) -> list[str]:
        """Return all the values of what takes several, with these."""
        earlier = self.given.get(name, [])
        self.given[name] = earlier + [value for value in values if value not in earlier]
        return self.given[name]


class _Once(argparse.Action):
    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, option: str | None = None) -> None:
        name = self.option_strings[-1] if self.option_strings else self.dest
        setattr(namespace, self.dest, parser.once(name, value))
