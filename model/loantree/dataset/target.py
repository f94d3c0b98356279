"""Reading the outcome column: which rows are good, bad or left out."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from msgspec.structs import replace

from loantree.dataset.column_types import commonest_spellings
from loantree.errors import DataError, Finding, PolicyError
from loantree.phrases import counted, did_you_mean
from loantree.policy.section import Label
from loantree.policy.sections import Outcome
from loantree.tables.table import Table
from loantree.values.column import Flags, Integers
from loantree.values.parsing import BITS, BLANKS, NEVER_CALCULATED, UNCALCULATED, fold, level_of
from loantree.values.series import Series, distinct, holds_numbers, text_of

_MOST_VALUES = 100
_LISTED = 12
_SAME = BITS | {bit: word for word, bit in BITS.items()}


class Outcomes(NamedTuple):
    """`good` and `known` cover every row. `outcome` has every label, as the file spells it."""

    outcome: Outcome
    good: Flags
    known: Flags
    notes: list[str]


def outcome_values(series: Series) -> dict[str, int]:
    """The rows of each value but a blank, commonest first. Empty if there are too many values."""
    if len(_spelt(series.iloc[: 10 * _MOST_VALUES])[1]) > _MOST_VALUES:
        return {}
    which, spellings = _spelt(series)
    if len(spellings) > _MOST_VALUES:
        return {}
    chosen, rows = _counted(which, spellings)
    return {chosen[key]: count for key, count in rows.most_common() if key not in BLANKS}


def _spelt(series: Series) -> tuple[Integers, list[str]]:
    """Each row's place among the different spellings, and enough of those to count them."""
    if not holds_numbers(series):
        return distinct(text_of(series))
    which, values = pd.factorize(series, use_na_sentinel=False)
    return which, [str(value) for value in values[: _MOST_VALUES + 1]]


def _counted(which: Integers, spellings: list[str]) -> tuple[dict[str, str], Counter[str]]:
    """The usual spelling and the rows of each folded value."""
    counts = list(zip(spellings, np.bincount(which).tolist(), strict=True))
    rows: Counter[str] = Counter()
    for spelling, count in counts:
        rows[fold(spelling)] += count
    return commonest_spellings(counts), rows


def read_outcomes(table: Table, series: Series, outcome: Outcome) -> Outcomes:
    which, spellings = _spelt(series)
    if len(spellings) > _MOST_VALUES:
        raise DataError(
            f"column {outcome.column!r} has over {_MOST_VALUES} different values; "
            "the outcome must be a column of labels, such as 1 and 0"
        )
    if UNCALCULATED in spellings:
        place = table.where(int(np.argmax(which == spellings.index(UNCALCULATED))))
        raise DataError(f"{place}, column {outcome.column!r} {NEVER_CALCULATED}")
    chosen, rows = _counted(which, spellings)

    outcome = _respelt(outcome, chosen)
    good, bad, ignored = ({fold(str(label)) for label in group} for group in _groups(outcome))
    blank = (rows.keys() & BLANKS) - good - bad - ignored
    others = rows.keys() - good - bad - ignored - blank
    listing = {chosen[key]: count for key, count in rows.most_common() if key not in blank}
    if not good & rows.keys():
        label = str(outcome.good[0])
        text = (
            f"no row has {label!r} in column {outcome.column!r}, which holds "
            f"{_listed(listing) or 'only blanks'}{did_you_mean(label, listing)}"
        )
        fields = {"column": outcome.column, "good": label, "values": listing}
        raise DataError(Finding("no_good_outcome", text, fields))
    keys = [fold(spelling) for spelling in spellings]
    if len(others) > (0 if bad else 1):
        rarest = max(others, key=lambda key: (-rows[key], key))
        place = table.where(int(np.argmax(which == keys.index(rarest))))
        raise DataError(_unsorted(outcome, listing, chosen[rarest], place))
    if others:
        bad, outcome = others, replace(outcome, bad=tuple(chosen[key] for key in others))
    if not bad & rows.keys():
        raise DataError(
            f"column {outcome.column!r} has no bad outcome to learn from: "
            f"it holds {_listed(listing)}"
        )

    def total(group: set[str]) -> int:
        return sum(rows[key] for key in group)

    notes = [f"Outcome {outcome.column}: {total(good):,} good and {total(bad):,} bad."]
    dropped = {"with no outcome": total(blank), "whose outcome is to be ignored": total(ignored)}
    notes += [f"Dropped {counted(count, 'row')} {why}." for why, count in dropped.items() if count]
    is_good, is_known = (np.array([key in group for key in keys]) for group in (good, good | bad))
    known = np.ones(len(which), bool) if is_known.all() else is_known[which]
    return Outcomes(outcome, is_good[which], known, notes)


def _groups(outcome: Outcome) -> tuple[tuple[Label, ...], ...]:
    return outcome.good, outcome.bad, outcome.ignore


def _respelt(outcome: Outcome, chosen: Mapping[str, str]) -> Outcome:
    def spelt(label: Label) -> str:
        key = fold(level_of(label))
        return chosen.get(key) or chosen.get(_SAME.get(key, key)) or level_of(label)

    good, bad, ignore = (tuple(sorted(set(map(spelt, group)))) for group in _groups(outcome))
    if twice := [label for label, count in Counter(good + bad + ignore).items() if count > 1]:
        raise PolicyError(f"outcome {twice[0]!r} can be only one of good, bad and ignored")
    return replace(outcome, bad=bad, ignore=ignore, **{_way(outcome): good})


def _way(outcome: Outcome) -> str:
    return "approve" if outcome.approve else "repaid"


def _listed(counts: Mapping[str, int]) -> str:
    shown = [f"{label[:60]!r} ({counted(count, 'row')})" for label, count in counts.items()]
    more = len(shown) - _LISTED
    return ", ".join(shown[:_LISTED]) + (f" and {more} more" if more > 0 else "")


def _unsorted(outcome: Outcome, listing: Mapping[str, int], rarest: str, place: str) -> Finding:
    column, key, good = outcome.column, _way(outcome), outcome.good[0]
    return Finding(
        "unsorted_outcomes",
        f"column {column!r} holds more than two outcomes: {_listed(listing)}. "
        f"{rarest!r} is first on {place}.\n"
        "Say of each whether it is good, bad or left out. In the policy, under [outcome]:\n"
        f'  {key} = ["{good}"]\n  bad = ["VALUE"]\n  ignore = ["VALUE"]',
        {"column": column, "key": key, "good": good, "values": listing},
    )
