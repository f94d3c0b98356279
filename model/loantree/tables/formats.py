"""The number formats that change what a workbook's cell means. calamine gives only values."""

import posixpath
import re
from collections import defaultdict
from functools import cache
from typing import TypeAlias
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

PERCENT = "%"

Formats: TypeAlias = dict[int, dict[int, str]]
"""By column and then row, from 0: `PERCENT`, or zeros to pad a number with, such as `00000`."""

_BUILT_IN = {"9": "0%", "10": "0.00%"}


def read_formats(archive: ZipFile, title: str) -> Formats:
    book = _related(archive, "", "Type")["officeDocument"]
    styles = _related(archive, book, "Type").get("styles")
    meanings = _meanings(_parsed(archive, styles)) if styles else {}
    if not meanings:
        return {}
    sheets = {sheet.get("name"): sheet for sheet in _parsed(archive, book).iterfind(".//{*}sheet")}
    link = next(value for key, value in sheets[title].items() if key.endswith("}id"))
    return _cells(archive, _related(archive, book, "Id")[link], meanings)


def _parsed(archive: ZipFile, part: str) -> ElementTree.Element:
    return ElementTree.fromstring(archive.read(part))


def _related(archive: ZipFile, part: str, by: str) -> dict[str, str]:
    """The parts that this one links to, by the last word of their `Type` or by their `Id`."""
    folder, name = posixpath.split(part)
    return {
        posixpath.basename(link.attrib[by]): posixpath.normpath(
            posixpath.join(folder, link.attrib["Target"])
        ).lstrip("/")
        for link in _parsed(archive, posixpath.join(folder, "_rels", f"{name}.rels"))
    }


def _meanings(styles: ElementTree.Element) -> dict[str, str]:
    """By style index, as a cell spells it."""
    patterns = _BUILT_IN | {
        one.attrib["numFmtId"]: one.get("formatCode", "")
        for one in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    meanings = {}
    for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        pattern = patterns.get(style.get("numFmtId", "0"), "")
        if "%" in re.sub(r'"[^"]*"|[\\_*].', "", pattern):  # else it is only printed, or padding
            meanings[str(index)] = PERCENT
        elif re.fullmatch("00+", pattern):
            meanings[str(index)] = pattern
    return meanings


def _cells(archive: ZipFile, sheet: str, meanings: dict[str, str]) -> Formats:
    """A row or cell that does not give its place follows the one before."""
    formats: Formats = defaultdict(dict)
    row, reference, after = -1, "", 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, reference, after
        name = _local(tag)
        if name == "c":
            reference, after = (attributes["r"], 0) if "r" in attributes else (reference, after + 1)
            if meaning := meanings.get(attributes.get("s", "0")):
                letters = reference.rstrip("0123456789")
                at = int(reference[len(letters) :]) - 1 if reference else row
                formats[_column_number(letters) + after - 1][at] = meaning
        elif name == "row":
            row, reference, after = int(attributes.get("r", row + 2)) - 1, "", 0

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    with archive.open(sheet) as stream:
        parser.ParseFile(stream)
    return dict(formats)


@cache
def _local(tag: str) -> str:
    return tag.rpartition(":")[2]


@cache
def _column_number(letters: str) -> int:
    """1 for A, 27 for AA."""
    return _column_number(letters[:-1]) * 26 + ord(letters[-1].upper()) - 64 if letters else 0
