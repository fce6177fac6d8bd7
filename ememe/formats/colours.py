"""The colour of each class, the same in every picture and page."""

from collections.abc import Iterable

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

_BY_NAME = {name: colour for colour, names in EMOTION_COLOURS.items() for name in names}


def class_colours(classes: Iterable[str]) -> dict[str, str]:
    """Give each known emotion its own colour, and every other class one that no emotion has."""
    colours: dict[str, str] = {}
    others = 0
    for name in classes:
        colour = _BY_NAME.get(name.casefold())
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
