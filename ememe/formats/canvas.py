"""Surfaces to draw a picture on. Positions are pixels from the top left, and colours are like #rrggbb."""

from html import escape
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from ememe.formats.timelines import PICTURE_TITLE

Anchor = Literal["start", "middle", "end"]
FONT_SIZE = 13
LETTER_WIDTH = 8  # a generous average
FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "Arial.ttf")  # Pillow's own has few letters beyond ASCII


class Canvas(Protocol):
    def rectangle(self, left: float, top: float, right: float, bottom: float, colour: str) -> None: ...

    def polygon(self, points: np.ndarray, colour: str) -> None: ...

    def text(self, x: float, y: float, text: str, colour: str, anchor: Anchor) -> None:
        """Write one line, centred on `y`."""

    def save(self, path: Path) -> None: ...


class SvgCanvas:
    def __init__(self, width: int, height: int) -> None:
        self._elements = [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}"'
            f' font-family="sans-serif" font-size="{FONT_SIZE}">',
            f"<title>{PICTURE_TITLE}</title>",
        ]

    def rectangle(self, left: float, top: float, right: float, bottom: float, colour: str) -> None:
        size = f'width="{right - left:.2f}" height="{bottom - top:.2f}"'
        self._elements.append(f'<rect x="{left:.2f}" y="{top:.2f}" {size} fill="{colour}"/>')

    def polygon(self, points: np.ndarray, colour: str) -> None:
        corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())
        self._elements.append(f'<polygon points="{corners}" fill="{colour}"/>')

    def text(self, x: float, y: float, text: str, colour: str, anchor: Anchor) -> None:
        place = f'x="{x:.1f}" y="{y:.1f}" dy=".35em" text-anchor="{anchor}"'
        self._elements.append(f'<text {place} fill="{colour}">{escape(_printable(text))}</text>')

    def save(self, path: Path) -> None:
        path.write_text("\n".join([*self._elements, "</svg>\n"]), encoding="utf-8")


class PixelCanvas:
    """For PNG and PDF."""

    SCALE = 2

    def __init__(self, width: int, height: int, kind: str) -> None:
        self._kind = kind
        self._image = Image.new("RGB", (width * self.SCALE, height * self.SCALE))
        self._draw = ImageDraw.Draw(self._image)
        self._font = _font(FONT_SIZE * self.SCALE)

    def rectangle(self, left: float, top: float, right: float, bottom: float, colour: str) -> None:
        self._draw.rectangle([edge * self.SCALE for edge in (left, top, right, bottom)], colour)

    def polygon(self, points: np.ndarray, colour: str) -> None:
        self._draw.polygon((points * self.SCALE).ravel().tolist(), colour)

    def text(self, x: float, y: float, text: str, colour: str, anchor: Anchor) -> None:
        code = {"start": "lm", "middle": "mm", "end": "rm"}[anchor]
        self._draw.text((x * self.SCALE, y * self.SCALE), _printable(text), colour, self._font, code)

    def save(self, path: Path) -> None:
        if self._kind == "pdf":
            self._image.save(path, "PDF", resolution=100 * self.SCALE, quality=95, title=PICTURE_TITLE)
        else:
            info = PngInfo()
            info.add_text("Title", PICTURE_TITLE)
            self._image.save(path, "PNG", pnginfo=info)


def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in FONTS:
        try:
            return ImageFont.truetype(name, size)
        except OSError:
            continue
    return ImageFont.load_default(size)


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)
