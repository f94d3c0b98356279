"""A sketch of the training rows, by which a report can tell whether a file holds some of them.

It is a Bloom filter. Every training row matches it, and so do some other rows, by design: a match
proves nothing about one applicant, while a count of matches measures an overlap. A row is known by
its inputs, and never by its outcome or an identifier.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from loantree.dataset.reading import Dataset
from loantree.dataset.row_keys import hash_rows
from loantree.model import Model
from loantree.model_file import RowSketch
from loantree.values.column import Column, Flags, Keys
from loantree.values.inputs import Input
from loantree.values.numbers import NumberFormat

MOST_BITS = 1 << 18
FALSE_MATCHES = 0.003, 0.25
"""The range of the share of other rows that are meant to match. In a large file, more do."""
DECOYS = 10
"""Whoever tries every combination of values should find this many false matches to a real row."""
FEW_TWINS = 0.02
MOST_EXTRA_COLUMNS = 8
SAMPLE = 10_000

_ODD = np.uint64(0x9E3779B97F4A7C15)


def sketch_rows(model: Model, dataset: Dataset) -> RowSketch:
    """Of the model's inputs, with further columns where those leave too many rows alike."""
    columns = dataset.all_columns
    sample = np.flatnonzero(dataset.keys <= _lowest(SAMPLE, dataset.rows))
    variety = cache(lambda name: max(_variety(columns[name].take(sample)), 1))
    tried = [_Hashed.of(dataset, [name for name in model.inputs if name in columns])]
    others = columns.keys() - model.inputs.keys()
    while others and tried[-1].twins > FEW_TWINS and len(tried) <= MOST_EXTRA_COLUMNS:
        others.remove(added := min(others, key=lambda name: (-variety(name), name)))
        tried.append(_Hashed.of(dataset, [*tried[-1].names, added]))
    # A report needs every column that is chosen, so none is added for a small gain.
    names, keys, distinct, twins = next(
        one for one in tried if one.twins <= tried[-1].twins + FEW_TWINS / 2
    )
    fewest, most = FALSE_MATCHES
    combinations = 1
    for name in names:
        if DECOYS * distinct / combinations > fewest:  # else no further column could matter
            combinations *= variety(name)
    false_matches = min(max(DECOYS * distinct / combinations, fewest), most)
    size = min(math.ceil(distinct * -math.log(false_matches) / math.log(2) ** 2), MOST_BITS)
    slots = max(size, distinct)
    probes = max(round(slots / distinct * math.log(2)), 1)
    bits = np.zeros(slots, np.bool_)
    for places in _places(keys, slots, probes):
        bits[places] = True
    extra = tuple(_input(name, dataset) for name in names if name not in model.inputs)
    return RowSketch(np.packbits(bits[:size]).tobytes(), slots, probes, round(twins, 6), extra)


class _Hashed(NamedTuple):
    """Rows hashed by the columns `names`, with about how many differ, and the share with a twin."""

    names: list[str]
    keys: Keys
    distinct: int
    twins: float

    @classmethod
    def of(cls, dataset: Dataset, names: list[str]) -> Self:
        keys = _keys({name: dataset.all_columns[name] for name in names}, dataset.rows)
        ordered = np.sort(keys)
        differs = np.concatenate([[True], ordered[1:] != ordered[:-1], [True]])
        alone = int(np.count_nonzero(differs[:-1] & differs[1:]))
        return cls(names, keys, int(np.count_nonzero(differs)) - 1, 1 - alone / dataset.rows)


def _lowest(wanted: int, rows: int) -> np.uint64:
    """The key below which about `wanted` of the rows lie."""
    return np.uint64(min(wanted * 2**64 // rows, 2**64 - 1))


def _variety(column: Column) -> int:
    numbers = np.empty(0) if column.numbers is None else column.numbers
    return len(np.unique(numbers[~np.isnan(numbers)])) + len(column.level_counts())


def matches(sketch: RowSketch, columns: Mapping[str, Column], rows: int) -> Flags:
    """False for a row that is surely not a training row."""
    bits = _all_bits(sketch)
    found = np.ones(rows, np.bool_)
    for places in _places(_keys(columns, rows), sketch.slots, sketch.probes):
        found &= bits[places]
    return found


def false_match_rate(sketch: RowSketch) -> float:
    """The chance that a row matches though it differs from every training row."""
    return float(_all_bits(sketch).mean() ** sketch.probes)


def _all_bits(sketch: RowSketch) -> Flags:
    """A very large file has more slots than are stored. Any row matches in the others."""
    bits = np.ones(sketch.slots, np.bool_)
    stored = np.unpackbits(np.frombuffer(sketch.bits, np.uint8))[: sketch.slots]
    bits[: len(stored)] = stored
    return bits


def _keys(columns: Mapping[str, Column], rows: int) -> Keys:
    return hash_rows(columns, np.zeros(rows, np.bool_))[0]


def _places(keys: Keys, slots: int, probes: int) -> Iterator[Keys]:
    for _ in range(probes):
        keys = (keys ^ keys >> np.uint64(29)) * _ODD + _ODD
        yield (keys >> np.uint64(32)) * np.uint64(slots) >> np.uint64(32)


def _input(name: str, dataset: Dataset) -> Input:
    """Enough to read the column in another file as training read it."""
    column = dataset.all_columns[name]
    if column.numbers is None:
        return Input(name, "category", levels=column.levels)
    return Input(name, "number", dataset.formats.get(name, NumberFormat()), column.levels)
