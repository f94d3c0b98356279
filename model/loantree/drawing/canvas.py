"""An SVG under construction. Looks are presentation attributes, which a strict CSP allows."""

import re
import unicodedata
from itertools import accumulate
from xml.etree.ElementTree import Element, SubElement, tostring

INK, MUTED, RULE, LIT = "#1b2430", "#535e6b", "#b4bcc6", "#1d4ed8"
COLOURS = {
    "approved": ("#14663d", "#e3f4ea"),
    "declined": ("#a8261c", "#fcebe8"),
    "referred": ("#7a5200", "#fdf2d3"),
    "incomplete": (MUTED, "#eceff2"),
}
"""For each verdict, its ink and its tint."""

SIZE = 13
NOT_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


class Canvas:
    """A screen reader says the title and the description in place of the picture."""

    def __init__(self, title: str) -> None:
        self._root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
        self.add("title", title)
        self._description = self.add("desc")
        self.add("rect", width="100%", height="100%", fill="#fff")

    def add(self, tag: str, text: str = "", /, **attributes: float | str) -> Element:
        return child(self._root, tag, text, **attributes)

    def text(self, x: float, y: float, text: str, **attributes: float | str) -> Element:
        return self.add("text", text, x=x, y=y, **attributes)

    def line(self, *points: tuple[float, float], **attributes: float | str) -> Element:
        spelt = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
        return self.add("polyline", points=spelt, fill="none", **attributes)

    def hatching(self, ink: str, angle: int) -> str:
        """A fill of faint lines. Its id follows from its look, so pictures can share a page."""
        name = f"hatching-{ink[1:]}-{angle}"
        if self._root.find(f"pattern[@id='{name}']") is None:
            tile = self.add("pattern", id=name, width=8, height=8, patternUnits="userSpaceOnUse")
            tile.set("patternTransform", f"rotate({angle})")
            child(tile, "rect", width=1, height=8, fill=ink, opacity=0.2)
        return f"url(#{name})"

    def finish(self, width: float, height: float, description: str) -> str:
        self._description.text = NOT_XML.sub(" ", description)
        self._root.attrib |= _spelt(
            width=width,
            height=height,
            viewBox=f"0 0 {width:g} {height:g}",
            font_family="Arial, Helvetica, 'Liberation Sans', sans-serif",
            font_size=SIZE,
            fill=INK,
        )
        return tostring(self._root, encoding="unicode")


def child(parent: Element, tag: str, text: str = "", /, **attributes: float | str) -> Element:
    element = SubElement(parent, tag, _spelt(**attributes))
    element.text = NOT_XML.sub(" ", text)
    return element


def text_width(text: str, size: float = SIZE) -> float:
    """A generous guess, since the viewer's font cannot be measured from here."""
    return size * sum(map(_ems, text))


def wrap(text: str, width: float, size: float = SIZE) -> list[str]:
    """Lines that join to give `text`. A word is broken only when it is wider than a line."""
    lines = []
    while text:
        widths = accumulate(size * _ems(letter) for letter in text)
        end = next((at for at, used in enumerate(widths) if at and used > width), len(text))
        if end < len(text):
            end = text.rfind(" ", 0, end + 1) + 1 or end
        lines.append(text[:end])
        text = text[end:]
    return lines


def _ems(letter: str) -> float:
    if letter in " .,:;'|ijlftrI()":
        return 0.36
    if letter in "mwMW@%" or unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    return 0.6 if letter.isascii() and not letter.isupper() else 0.76


def _spelt(**attributes: float | str) -> dict[str, str]:
    return {
        name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 1):g}"
        for name, value in attributes.items()
    }
