"""What all pictures and pages share: the colour and the short name of each class, and the style of plots."""

import io
import logging
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Red and green differ in lightness too, as do blue and purple, for those who see few colours.
EMOTION_COLOURS = {
    "#c92a2a": ("anger", "angry", "ang", "ärger", "wut", "hot anger"),
    "#74b04a": ("disgust", "disgusted", "dis", "ekel"),
    "#5f2f9e": ("fear", "fearful", "fea", "afraid", "anxiety", "anxious", "angst"),
    "#f7c325": ("joy", "joyful", "happy", "happiness", "hap", "freude"),
    "#b4bac2": ("neutral", "neu", "idl", "idle"),
    "#3b7dd8": ("sadness", "sad", "trauer"),
    "#5fd4d0": ("surprise", "surprised", "sur"),
    "#8d6e52": ("boredom", "bored", "langeweile"),
    "#b9e2cb": ("calm", "relaxed"),
    "#e8743b": ("frustration", "frustrated", "annoyed", "irritated", "touchy"),
    "#f08fc0": ("excitement", "excited"),
    "#8f1d3f": ("negative", "neg"),
    "#fbe08a": ("positive", "pos"),
}
OTHER_COLOURS = ("#0b7285", "#d6489b", "#a3a016", "#9d8cf0", "#1d6b3a", "#f4a977", "#27407f", "#8fc4f2", "#5c636b")
_COLOUR_BY_NAME = {name: colour for colour, names in EMOTION_COLOURS.items() for name in names}


def class_colours(classes: Iterable[str]) -> dict[str, str]:
    """Give each known emotion its own colour, and every other class one that no emotion has."""
    colours: dict[str, str] = {}
    others = 0
    for name in classes:
        colour = _COLOUR_BY_NAME.get(name.casefold())
        if colour is None or colour in colours.values():
            colour = OTHER_COLOURS[others % len(OTHER_COLOURS)]
            others += 1
        colours[name] = colour
    return colours


def ink_on(colour: str) -> str:
    """Return black or white, whichever is easier to read on a colour."""
    red, green, blue = ((part / 255) ** 2.2 for part in bytes.fromhex(colour.removeprefix("#")))
    luminance = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    return "#000000" if luminance > 0.18 else "#ffffff"


def short_names(classes: Iterable[str]) -> dict[str, str]:
    """Abbreviate each class to the fewest letters, at least two, that tell it from the others."""
    names = list(classes)
    short = {}
    for name in names:
        length = 2
        while length < len(name) and any(other != name and other.startswith(name[:length]) for other in names):
            length += 1
        short[name] = name[:length]
    return short


# Plots. matplotlib is slow to import, so that happens only when a figure is made.

POINTS_PER_INCH = 72
PNG_DPI = 2 * POINTS_PER_INCH
FONT_SIZE = 12
GREY = "#888888"  # shows on a light page and on a dark one
STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.spines.bottom": False,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": FONT_SIZE,
    "axes.titleweight": "bold",
    "axes.titley": 1,  # spares the search for a free place
    "font.sans-serif": ["DejaVu Sans"],  # which comes with matplotlib, so the layout is the same everywhere
    "font.size": FONT_SIZE,
    "grid.alpha": 0.3,
    "grid.color": GREY,
    "legend.frameon": False,
    "legend.handlelength": 1,
    "svg.fonttype": "none",  # text stays text, in the viewer's fonts
    "svg.hashsalt": "ememe",  # or ids would be random
    "text.parse_math": False,  # a name may have a $
    "xtick.color": GREY,
    "xtick.labelcolor": "black",
    "ytick.left": False,
}
# Without a date, the same results give the same bytes.
_METADATA = {"svg": dict.fromkeys(("Creator", "Date", "Format", "Type")), "pdf": {"CreationDate": None}, "png": {}}


@contextmanager
def new_axes(title: str, width: float, height: float, **settings: Any) -> Iterator[Axes]:
    """Make a figure with one plot, of a size in points. In the block our style holds, not the user's matplotlibrc."""
    os.environ.update(MPLBACKEND="agg", MATPLOTLIBRC=os.devnull)  # a notebook names a backend that we may not have
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    import matplotlib
    from matplotlib.figure import Figure

    style = {**matplotlib.rcParamsDefault, **STYLE}
    with warnings.catch_warnings(), matplotlib.rc_context(style):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width / POINTS_PER_INCH, height / POINTS_PER_INCH))
        yield figure.add_axes((0, 0, 1, 1), title=printable(title), **settings)


def as_bytes(axes: Axes, kind: str, transparent: bool = False) -> bytes:
    """Return a plot as png, svg or pdf, with room for all its text. Call it within `new_axes`'s block."""
    file = io.BytesIO()
    figure = cast("Figure", axes.figure)
    figure.savefig(
        file, format=kind, dpi=PNG_DPI, bbox_inches="tight", transparent=transparent, metadata=_METADATA[kind]
    )
    return file.getvalue()


def printable(name: str, longest: int = 80) -> str:
    """Return a user's name as one line of at most `longest` letters, which any format can hold."""
    name = "".join(letter if letter.isprintable() else "?" for letter in name)
    return name if len(name) <= longest else f"{name[: longest - 1]}…"
