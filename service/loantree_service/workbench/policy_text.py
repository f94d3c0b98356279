"""Changing a policy's text, with its comments and its layout kept.

It is handled as whole lines, which tomllib reads. tomlkit 0.15 would not do. Where a policy has
dotted keys, it can put a new table's header above other keys, which silently changes their
meaning. It also gives the comments above a table to the table before it, which may be removed.
"""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

from loantree.policy import Policy, toml_key

Path: TypeAlias = tuple[str | int, ...]

_TOKENS = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\])*"|#[^\n]*|[\[\]{}=,\n]|'''
    r"""'''.*?'{3,5}|'[^']*'""",
    re.DOTALL,
)
_ORDER = Policy.__struct_fields__
_WIDTH = 80  # of a list, beyond which it gets a line for each item


def with_values(text: str, values: Mapping[Any, Any]) -> str:
    """Each value is set in turn at its path, such as ("inputs", "income", "label").

    None removes what is there. A number in a path is a place in a list, as in ("tiers", 0, "rate"),
    and the place after the last adds an entry. A mapping replaces a whole table.
    """
    document = _Document(text)
    for path, value in values.items():
        document.set(path, _plain(value))
    return document.text()


def with_entry_moved(text: str, table: str, place: int, to: int) -> str:
    """One of a list such as the tiers, with its comments."""
    document = _Document(text)
    document.move(table, place, to)
    return document.text()


class _Line(NamedTuple):
    """A header, a key with all of its value, a comment or a blank. `rest` ends the line."""

    start: str
    value: str = ""
    rest: str = ""
    keys: tuple[str, ...] = ()

    @property
    def is_header(self) -> bool:
        return bool(self.keys) and not self.value

    @property
    def is_comment(self) -> bool:
        return not self.keys and "#" in self.rest


_BLANK = _Line("", rest="\n")


class _Document:
    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._original, self._data = text, tomllib.loads(text)
        text = text.replace("\r\n", "\n")
        self._lines = list(_lines_of(text if text.endswith("\n") or not text else text + "\n"))
        self._as_read = list(self._lines)
        self._splice(0, 0)

    def text(self) -> str:
        if self._lines == self._as_read:
            return self._original
        text = "".join(line.start + line.value + line.rest for line in self._lines).strip("\n")
        return (text and text + "\n").replace("\n", self._newline)

    def set(self, path: Path, value: Any) -> None:
        if _same(old := value_at(self._data, path), value):
            return
        for at, (line, own) in enumerate(zip(self._lines, self._paths, strict=True)):
            if line.value and _under(path, own) and (own != path or value is not None):
                whole = _with(value_at(self._data, own), path[len(own) :], value)
                self._splice(at, at + 1, line._replace(value=_rewritten(line.value, whole)))
                break
        else:
            if isinstance(old, dict) and isinstance(value, dict):
                for key in [*value, *(key for key in old if key not in value)]:
                    self.set((*path, key), value.get(key))
            elif _are_tables(old) and _are_tables(value):
                for place in [*range(len(old) - 1, len(value) - 1, -1), *range(len(value))]:
                    self.set((*path, place), value_at(value, (place,)))
            else:
                self._remove(path)
                if value is not None:
                    self._add(path, value)
        self._data = _with(self._data, path, value)

    def move(self, table: str, place: int, to: int) -> None:
        if not self._headers((table,)):
            entries = list(self._data[table])
            entries.insert(to, entries.pop(place))
            self.set((table,), entries)
        elif place != to:
            spans = [self._span(at) for at in self._headers((table, place))]
            moved = [line for start, end in spans for line in self._lines[start:end]]
            self._remove((table, place))
            if following := self._headers((table, to)):
                self._insert_table(self._span(following[0])[0], moved)
            else:
                self._insert_table(self._after(self._headers((table,))[-1]), moved)

    def _splice(self, start: int, end: int, *lines: _Line) -> None:
        """`_paths` has the whole path of each header and key, and `_tables` the table of each."""
        self._lines[start:end] = lines
        self._paths: list[Path] = []
        self._tables: list[Path] = []
        table: Path = ()
        last: dict[Path, int] = {}
        for line in self._lines:
            if line.is_header:
                table = ()
                for depth, key in enumerate(line.keys, 1):
                    table += (key,)
                    if depth == len(line.keys) and line.start.lstrip().startswith("[["):
                        last[table] = last.get(table, -1) + 1
                    table += (last[table],) if table in last else ()
            self._tables.append(table)
            self._paths.append(table if line.is_header else line.keys and table + line.keys)

    def _headers(self, path: Path) -> list[int]:
        """Of that table and those within it."""
        lines = enumerate(self._lines)
        return [at for at, line in lines if line.is_header and _under(self._paths[at], path)]

    def _after(self, header: int) -> int:
        """Where the next table starts, with the comments just above it."""
        lines = self._lines
        found = next((at for at in range(header + 1, len(lines)) if lines[at].is_header), None)
        return len(lines) if found is None else self._with_comments_above(found)

    def _with_comments_above(self, at: int) -> int:
        while at and self._lines[at - 1].is_comment:
            at -= 1
        return at

    def _span(self, header: int) -> tuple[int, int]:
        """A table's own lines: its keys, and the comments that no blank line sets apart."""
        limit = self._after(header)
        end = 1 + max(at for at in range(header, limit) if self._lines[at].keys)
        while end < limit and self._lines[end].is_comment:
            end += 1
        return self._with_comments_above(header), end

    def _remove(self, path: Path) -> None:
        gone = {at for at, own in enumerate(self._paths) if own and _under(own, path)}
        for start, end in map(self._span, self._headers(path)):
            gap = self._lines[end : end + 1] == self._lines[start - 1 : start] == [_BLANK]
            gone.update(range(start, end + gap))
        kept = (line for at, line in enumerate(self._lines) if at not in gone)
        self._splice(0, len(self._lines), *kept)

    def _add(self, path: Path, value: Any) -> None:
        above = path[:-1]
        dotted = [
            at
            for depth in range(1, len(above) + 1)
            for at, line in enumerate(self._lines)
            if line.value and len(self._tables[at]) < depth
            if _under(self._paths[at], above[:depth])
        ]
        headers = self._headers(above)
        own = [at for at in headers if self._paths[at] == above]
        has_header = len(path) == 1 or (len(path) == 2 and not own)
        if not headers and path[-1] == 0:
            self._add(above, [value])
        elif dotted and not own and isinstance(path[-1], str):
            key = path[len(self._tables[dotted[-1]]) :]
            self._splice(dotted[-1] + 1, dotted[-1] + 1, _key_line(key, value))
        elif len(path) == 1 and _are_tables(value):
            for place, entry in enumerate(value):
                self._add_table((*path, place), entry)
        elif isinstance(path[-1], int) or (isinstance(value, dict) and has_header):
            self._add_table(path, value)
        elif own or not above:
            at = self._place_for(str(path[-1]), own[0] if own else -1)
            gap = [_BLANK] * (not own and at == self._after(-1) < len(self._lines))
            self._splice(at, at, _key_line(path[-1:], value), *gap)
        elif headers:
            self._add_table(above, {path[-1]: value})
        else:
            self._add(above, {path[-1]: value})

    def _place_for(self, key: str, header: int) -> int:
        """Under the comment that suggests the key, or else under the table's last key."""
        own = range(header + 1, self._after(header))
        for at in own:
            if re.match(r"#\s*\[", self._lines[at].rest):
                break
            if self._lines[at].is_comment and self._lines[at].rest.startswith(f"# {key} ="):
                return at + 1
        first = own.stop if header < 0 else own.start  # after the file's opening comments
        return max((at + 1 for at in own if self._lines[at].keys), default=first)

    def _add_table(self, path: Path, table: dict[Any, Any]) -> None:
        if len(path) == 1 and table and all(isinstance(one, dict) for one in table.values()):
            for name, inner in table.items():
                self._add_table((*path, name), inner)
            return
        keys = tuple(key for key in path if isinstance(key, str))
        header = ("[[{}]]" if isinstance(path[-1], int) else "[{}]").format(_dotted(keys))
        lines = [_Line(header, rest="\n", keys=keys)]
        lines += [_key_line((key,), value) for key, value in table.items()]
        kin = next(filter(None, (self._headers(path[:n]) for n in range(len(path), 0, -1))), None)
        earlier = kin or [at for at in self._headers(()) if _rank(self._paths[at]) <= _rank(path)]
        self._insert_table(self._after(earlier[-1] if earlier else -1), lines)

    def _insert_table(self, at: int, lines: list[_Line]) -> None:
        before = [_BLANK] * (self._lines[at - 1 : at] != [_BLANK])
        self._splice(at, at, *before, *lines, _BLANK)


def _lines_of(text: str) -> Iterator[_Line]:
    """Of valid TOML."""
    start = depth = equals = 0
    comment = None
    for token in _TOKENS.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if not depth and token[0] == "=":
            equals = token.end()
        elif not depth and token[0].startswith("#"):
            comment = token.start()
        elif not depth and token[0] == "\n":
            code = text[start : token.start() if comment is None else comment].rstrip()
            value = code[equals - start :].lstrip() if equals else ""
            opening, rest = code.removesuffix(value), text[start + len(code) : token.end()]
            yield _Line(opening, value, rest, _keys_in(opening + "0" * bool(value)))
            start, equals, comment = token.end(), 0, None


def _keys_in(statement: str) -> tuple[str, ...]:
    keys, inner = [], tomllib.loads(statement)
    while isinstance(inner, dict) and inner:
        ((key, inner),) = inner.items()
        keys.append(key)
    return tuple(keys)


def _key_line(path: Path, value: Any) -> _Line:
    keys = tuple(map(str, path))
    return _Line(f"{_dotted(keys)} = ", _rewritten("", value), "\n", keys)


def _dotted(keys: tuple[str, ...]) -> str:
    return ".".join(map(toml_key, keys)).replace("\x7f", r"\u007f")


def _written(value: Any) -> str:
    """On one line. JSON's strings are TOML's too, but for one character."""
    if isinstance(value, dict):
        pairs = ", ".join(f"{_dotted((key,))} = {_written(one)}" for key, one in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def _rewritten(old: str, value: Any) -> str:
    """A list keeps its comments, but for those of the items that go."""
    if not isinstance(value, list):
        return _written(value)
    above, beside = _comments_in(old)
    if not (above or beside) and len(line := _written(value)) <= _WIDTH:
        return line
    before = tomllib.loads(f"list = {old}")["list"] if above or beside else []
    lines = ["[" + beside[-1]]
    for place, item in enumerate(value):
        altered = place if len(before) == len(value) and before[place] not in value else -2
        own = before.index(item) if item in before else altered
        lines += [*above[own], f"    {_written(item)},{beside[own]}"]
    return "\n".join([*lines, *above[len(before)], "]"])


def _comments_in(items: str) -> tuple[defaultdict[int, list[str]], defaultdict[int, str]]:
    """The lines above each item of a list, and what is beside each. -1 is its opening bracket."""
    above, beside = defaultdict[int, list[str]](list), defaultdict[int, str](str)
    depth = commas = 0
    code, end = "", 1
    for token in _TOKENS.finditer(items if items.startswith("[") else ""):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if token[0] == "," and depth == 1:
            commas, code, end = commas + 1, "", token.end()
        elif token[0].startswith("#"):
            code, end = code + items[end : token.start()].strip(), token.end()
            if items[: token.start()].rstrip(" \t").endswith("\n"):
                above[commas + bool(code)].append(f"    {token[0]}")
            else:
                beside[commas + bool(code) - 1] += f"  {token[0]}"
    return above, beside


def _rank(path: Path) -> int:
    return _ORDER.index(path[0]) if path[0] in _ORDER else len(_ORDER)


def _under(path: Path, table: Path) -> bool:
    return path[: len(table)] == table


def _are_tables(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(one, dict) for one in value)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(one) for key, one in value.items() if one is not None}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


def _same(one: Any, other: Any) -> bool:
    """40_000 is 40000.0, but true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def value_at(data: Any, path: Path) -> Any:
    """In parsed tables. None if there is none."""
    for key in path:
        try:
            data = data[key]
        except (LookupError, TypeError):
            return None
    return data


def _with(data: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    key, inner = path[0], _with(value_at(data, path[:1]), path[1:], value)
    if isinstance(key, int):
        return [*(data or [])[:key], *([] if inner is None else [inner]), *(data or [])[key + 1 :]]
    return {name: one for name, one in {**(data or {}), key: inner}.items() if one is not None}
