"""What a user asks of a recording's channels."""

from numbers import Integral

from ememe.errors import EmemeError

Choice = str | int
AUTO = "auto"  # each side of a call on its own, and any other recording as one
EACH = "each"
MIX = "mix"


def checked_choice(choice: Choice) -> Choice:
    """Return auto, each, mix or a channel's number, which may have been given as text."""
    if choice in (AUTO, EACH, MIX):
        return choice
    if isinstance(choice, str | Integral) and str(choice).isdecimal():
        return int(choice)
    raise EmemeError(f"channels is auto, each, mix, or one channel's number counted from 0, not {choice!r}")


def channel_name(channel: int) -> str:
    return f"ch{channel}"
