"""Each input by itself: its bins with their bad rates, and its information value."""

import math
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from loantree.dataset.reading import Dataset
from loantree.evaluation.sample import Sample
from loantree.evaluation.stability import MOST_LEVELS, bin_words
from loantree.training.profiles import profile_inputs
from loantree.tree.nodes import Question
from loantree.values.column import Column, Flags
from loantree.values.deciles import decile_cuts
from loantree.values.inputs import Feature
from loantree.values.weights import Weights, taken, total


class InputBin(Struct, frozen=True):
    """`rows` and `bad` are counts, and the rest are weighted. `bad_rate` is None with no rows.

    A bin of numbers has those with `low` ≤ value < `high`, where an open end is None.
    """

    label: str
    numeric: bool
    low: float | None
    high: float | None
    rows: int
    bad: int
    share: float
    bad_rate: float | None
    weight_of_evidence: float
    information_value: float


class BinnedInput(Struct, frozen=True):
    """`used` says that the tree or a knock-out draws on it."""

    feature: str
    label: str
    used: bool
    information_value: float
    bins: list[InputBin]


def binned_inputs(sample: Sample, dataset: Dataset | None) -> list[BinnedInput]:
    """Most telling first. The training file also shows the inputs that the tree passed over."""
    model = sample.model
    features = {
        name: one for name, one in model.features.items() if name not in sample.scored.lacking
    }
    if dataset:
        columns, good = dataset.all_columns | dataset.derived, dataset.good
        weights = taken(sample.weights, dataset.positions)
        others = [Question(name) for name in dataset.askable if name not in features]
        seen = {one.name: Feature(one, dataset.policy) for one in profile_inputs(dataset, others)}
        features = {name: one for name, one in (seen | features).items() if name in columns}
    else:
        columns = {name: sample.scored.columns[name].take(sample.known) for name in features}
        good, weights = sample.good[sample.known], taken(sample.weights, sample.known)
    found = []
    for name, feature in features.items():
        bins = list(_bins(feature, columns[name], good, weights))
        value = math.fsum(one.information_value for one in bins)
        found.append(BinnedInput(name, feature.label, name in model.features, value, bins))
    return sorted(found, key=lambda one: (-round(one.information_value, 12), one.feature))


def training_bins(dataset: Dataset) -> dict[str, list[InputBin]]:
    """Of each column that a tree may ask about, before there is a tree."""
    profiles = profile_inputs(dataset, [Question(name) for name in dataset.columns])
    features = {one.name: Feature(one, dataset.policy) for one in profiles}
    return {
        name: list(_bins(features[name], column, dataset.good, dataset.weights))
        for name, column in dataset.columns.items()
    }


def _bins(feature: Feature, column: Column, good: Flags, weights: Weights) -> Iterator[InputBin]:
    sides = good, ~good
    totals = [total(side, weights) for side in sides]
    half_rows = [0.5 / total(side, None) for side in sides]
    for label, span, inside in _members(feature, column):
        goods, bads = (total(inside & side, weights) for side in sides)
        shares = [goods / totals[0], bads / totals[1]]
        if not (goods or bads):
            shares = [1.0, 1.0]
        elif not (goods and bads):  # Half a row of each outcome keeps the logarithm finite.
            shares = [share + half for share, half in zip(shares, half_rows, strict=True)]
        evidence = math.log(shares[0] / shares[1])
        low, high = span or (None, None)
        yield InputBin(
            label=label,
            numeric=span is not None,
            low=low,
            high=high,
            rows=total(inside, None),
            bad=total(inside & ~good, None),
            share=(goods + bads) / sum(totals),
            bad_rate=bads / (goods + bads) if goods or bads else None,
            weight_of_evidence=evidence,
            information_value=(shares[0] - shares[1]) * evidence,
        )


def _members(
    feature: Feature, column: Column
) -> Iterator[tuple[str, tuple[float | None, float | None] | None, Flags]]:
    """Numbers by training decile, the commonest levels one by one, and the other levels as one."""
    if (numbers := column.numbers) is not None and not np.isnan(numbers).all():
        seen = feature.input.percentiles
        cuts = [cut for cut in decile_cuts(seen, len(seen)) if seen[0] < cut <= seen[-1]]
        places = np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers, "right"))
        ends, trained = [None, *cuts, None], np.searchsorted(cuts, seen, "right")
        for at, words in enumerate(bin_words(feature, cuts)):
            if (inside := places == at).any() or at in trained:
                yield words, (ends[at], ends[at + 1]), inside
    held = list(column.level_counts())
    named = [level for level in held if level is not None][:MOST_LEVELS]
    for level in [*named, *[None] * (None in held)]:
        yield feature.spell(level), None, column.holds([level])
    if others := set(held) - {*named, None}:
        yield "any other value", None, column.holds(others)
