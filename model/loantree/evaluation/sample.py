"""A file of applicants with their outcomes, and the rows of it that a model is measured on.

The model's own training file is recognised, and is then scored by trees refitted without each row.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from msgspec.structs import replace

from loantree.batch import ScoredTable, TableReader
from loantree.dataset.declared import describe_absent
from loantree.dataset.folds import assign_folds
from loantree.dataset.reading import Dataset, ScreenedColumns, read_dataset
from loantree.dataset.target import read_outcomes
from loantree.dataset.weighting import describe_weights, read_weights
from loantree.errors import DataError, LoantreeError, Message, ModelError
from loantree.model import Model
from loantree.phrases import counted, did_you_mean
from loantree.tables.table import Table
from loantree.training.cross_validation import FEWEST_OF_EACH_OUTCOME, out_of_fold
from loantree.training.fitting import Fitter, Progress
from loantree.training.starting.held_out import held_out_like, refit
from loantree.values.column import Flags, Floats, Integers
from loantree.values.dates import DAYS, MONTHS, best_readings, either_order, possible_days
from loantree.values.names import match_names, tidy_names
from loantree.values.numbers import Mark
from loantree.values.series import distinct, text_of
from loantree.values.weights import Weights, taken, whole_weights

LATEST = 0.2
PERIODS = 4


@dataclass(frozen=True)
class Sample:
    """Arrays cover every row of `table`. `known` rows are readable and have an outcome.

    `weight` names the column that gave the `weights`. A row that weighs nothing is not `known`.
    `screened` keeps the columns that have been read for training.
    """

    model: Model
    table: Table
    reader: TableReader
    scored: ScoredTable
    known: Flags
    good: Flags
    notes: list[Message]
    first_error: str | None
    decimal: Mark | None = None
    weight: str | None = None
    weights: Weights = None
    screened: ScreenedColumns = dataclasses.field(default_factory=dict)


@dataclass(frozen=True)
class EvaluationSet:
    """Scores for some `rows` of the sample.

    `refits` has, for each tree that was grown to score them, the dataset's rows that it learned
    from and those that it scored.
    """

    method: str
    rows: Integers
    good: Flags
    scores: Floats
    weights: Weights = None
    refits: Sequence[tuple[Flags, Flags]] = ()

    @cached_property
    def ranks(self) -> Integers:
        """0 for the rows with the highest score, 1 for those with the next, and so on."""
        return np.unique(-self.scores, return_inverse=True)[1]


def read_sample(
    model: Model,
    table: Table | pd.DataFrame,
    decimal: Mark | None = None,
    weight: str | None = None,
) -> Sample:
    """Columns take the model's spelling of their names. `weight` is in place of the policy's."""
    if not model.has_data:
        raise ModelError(
            "a report measures what a model learned, and this one was built with no data. Score "
            "the file to see its decisions, or train on it under the same policy and report on that"
        )
    table = Table(table) if isinstance(table, pd.DataFrame) else table
    names = tidy_names(table.frame.columns)
    for name, place in match_names(model.columns, names).items():
        names[place] = name
    table = dataclasses.replace(table, frame=table.frame.set_axis(names, axis=1))
    frame, outcome = table.frame, model.policy.outcome
    if frame.empty:
        raise DataError("the table has no rows below its header")
    if outcome.column not in names:
        raise DataError(
            f"a report needs outcomes, but the column {outcome.column!r} is missing"
            f"{did_you_mean(outcome.column, names)}"
        )
    decimal = decimal or model.policy.data.decimal
    reader = TableReader(table, decimal, may_lack=model.training.absent)
    scored = model.score(reader)
    _, good, known, outcome_notes = read_outcomes(table, frame[outcome.column], outcome)
    notes = [f"Read {counted(len(frame), 'row')}.", *table.notes, *outcome_notes]
    notes += (
        describe_absent(name, model.policy) for name in sorted(scored.lacking & model.inputs.keys())
    )
    first_error = None
    if errors := scored.errors:
        first_error = f"{table.where(min(errors))}: {errors[min(errors)]}"
        dropped = f"Dropped {counted(len(errors), 'row')} that the model cannot read."
        notes.append(f"{dropped} The first is {first_error}.")
    stated = model.policy.data.weight
    weight = column_named(table, weight, "the weight") if weight else stated
    if weight and weight not in names:
        notes.append(f"This file has no column {weight!r}, so its rows count alike.")
        weight = None
    policy = replace(model.policy, data=replace(model.policy.data, weight=weight, decimal=decimal))
    given, known, weight_notes = read_weights(table, frame, good, known, policy, strict=False)
    known, weights = known & scored.readable, None
    if len(np.unique(good[known])) < 2:
        raise DataError(*notes, "A report needs both good and bad outcomes.")
    if given is not None:
        weights = (given > 0).astype(np.int64)
        if (whole := whole_weights(given[given > 0])) is not None:
            weights[given > 0] = whole
    notes += [*weight_notes, *describe_weights(weight, good[known], taken(weights, known))]
    return Sample(
        model, table, reader, scored, known, good, notes, first_error, decimal, weight, weights
    )


def column_named(table: Table, name: str, role: str) -> str:
    """The name as the table spells it."""
    names = list(map(str, table.frame))
    if (place := match_names([name], names).get(name)) is None:
        raise DataError(f"the column {name!r}, for {role}, is missing{did_you_mean(name, names)}")
    return names[place]


def training_dataset(sample: Sample) -> Dataset | None:
    """The sample as training read it, or None when its rows are not the training rows.

    A changed or missing column changes the fingerprint, so the rows are also recognised by
    filling every leaf exactly as training did.
    """
    same_leaves = _fills_leaves_alike(sample)
    try:
        table, model = training_columns(sample), sample.model
        dataset = read_dataset(
            table, model.policy, check_leaks=False, remembered=sample.screened, start=model.content
        )
    except LoantreeError as error:
        if not same_leaves:
            return None
        raise DataError(
            "these are the model's training rows, but trees cannot be grown on them as they "
            f"stand ({error}); give the file that it was trained on, or one of other loans"
        ) from error
    same_rows = same_leaves or dataset.fingerprint == sample.model.training.fingerprint
    if not same_rows:
        return None
    # The report may be given other weights than training had.
    weights = taken(sample.weights, dataset.positions)
    return dataset if weights is None or weights.all() else dataset.take(weights > 0)


def training_columns(sample: Sample) -> Table:
    """Without columns added since, such as protected ones joined on for a fair-lending check."""
    frame = sample.table.frame
    names = [name for name in frame if name in sample.model.columns]
    return dataclasses.replace(sample.table, frame=frame[names])


def new_row_sets(sample: Sample, new: Flags) -> tuple[list[EvaluationSet], list[str]]:
    """The `new` rows as a whole and then by period, and notes on any test that could not be run."""
    rows = np.flatnonzero(sample.known & new)
    whole = len(rows) == np.count_nonzero(sample.known)
    if not whole and np.bincount(sample.good[rows], minlength=2).min() < FEWEST_OF_EACH_OUTCOME:
        return [], []
    dates, notes = _dates(sample)
    method = "all rows of this file" if whole else "the rows that are surely not training rows"
    return [own_scores(sample, method, rows), *_periods(sample, rows, dates)], notes


def refitted_sets(
    sample: Sample, dataset: Dataset, fit: Fitter, progress: Progress
) -> tuple[list[EvaluationSet], list[str]]:
    """For the training file: the most telling set first, and notes on any that could not be run."""
    dates, notes = _dates(sample)
    folds = assign_folds(dataset)
    if sample.model.tree.pinned:
        unseen = held_out_like(sample.model, dataset, progress, folds)
    else:
        unseen = out_of_fold(dataset, progress, folds, fit)
    rows = dataset.positions[unseen.rows]
    refits = [(folds != fold, folds == fold) for fold in np.unique(folds[unseen.rows])]
    weights = taken(sample.weights, rows)
    found = [EvaluationSet(unseen.method, rows, unseen.good, unseen.scores, weights, refits)]
    if dates is not None:
        progress("Checking on the latest rows.")
        if latest := _out_of_time(sample, dataset, dates[dataset.positions]):
            return [latest, *found], notes
        notes.append(
            "No test by date: the earlier and the latest rows do not each hold both outcomes."
        )
    return found, notes


def own_scores(sample: Sample, method: str, rows: Integers) -> EvaluationSet:
    """Scored by the model itself, and not by a refitted tree."""
    return EvaluationSet(
        method, rows, sample.good[rows], sample.scored.scores[rows], taken(sample.weights, rows)
    )


def _fills_leaves_alike(sample: Sample) -> bool:
    model = sample.model
    leaves, good = sample.scored.leaves[sample.known], sample.good[sample.known]
    filled = [good, *(good[leaves == number] for number in range(model.n_leaves))]
    trained = [(model.training.rows, model.training.good)]
    trained += [(leaf.rows, leaf.good) for leaf in model.tree.leaves()]
    return [(len(rows), int(rows.sum())) for rows in filled] == trained


def _dates(sample: Sample) -> tuple[Floats | None, list[str]]:
    """Each row's day, counted from 1970, or NaN."""
    if not (name := sample.model.policy.data.date):
        return None, []
    if name not in sample.table.frame:
        return None, [f"No test by date: this file has no column {name!r}."]
    which, spellings = distinct(text_of(sample.table.frame[name]))
    order = sample.table.date_order or sample.model.policy.data.date_order
    best, *others = best_readings(spellings, order, ("ISO8601", *DAYS, *MONTHS))
    if others:
        meanings = possible_days(spellings, order)
        for place, text in enumerate(spellings):
            if len(meanings[text]) > 1:
                row = int(np.argmax(which == place))
                raise sample.table.error(row, name, either_order(text, meanings[text]))
    since = best - pd.Timestamp(0, tz="UTC").as_unit("s")
    days = np.asarray(since.dt.days, np.float64)[which]
    undated = int(np.count_nonzero(np.isnan(days[sample.known])))
    if undated * 2 > np.count_nonzero(sample.known):
        return None, [f"No test by date: write the dates in {name!r} as 2024-01-31."]
    note = f"Tests by date leave out {counted(undated, 'row')} with no date."
    return days, [note] if undated else []


def _out_of_time(sample: Sample, dataset: Dataset, days: Floats) -> EvaluationSet | None:
    """No day is on both sides."""
    start = np.nanquantile(days, 1 - LATEST, method="higher")
    early, late = dataset.take(days < start), dataset.take(days >= start)
    if not (_mixed(early.good) and _mixed(late.good)):
        return None
    method = f"out of time: trained before {_day(start)}, tested from then on"
    scores, weights = (
        refit(sample.model, early).score(late).scores,
        taken(sample.weights, late.positions),
    )
    refits = [(days < start, days >= start)]
    return EvaluationSet(method, late.positions, late.good, scores, weights, refits)


def _periods(sample: Sample, rows: Integers, days: Floats | None) -> list[EvaluationSet]:
    if days is None or not len(rows := rows[~np.isnan(days[rows])]):
        return []
    starts = np.quantile(days[rows], np.arange(PERIODS) / PERIODS, method="higher")
    period = np.searchsorted(starts, days[rows], side="right")
    return [
        own_scores(sample, f"{_day(days[some].min())} to {_day(days[some].max())}", some)
        for some in (rows[period == one] for one in np.unique(period))
        if _mixed(sample.good[some]) and len(some) < len(rows)
    ]


def _mixed(good: Flags) -> bool:
    return bool(good.any() and not good.all())


def _day(day: float) -> str:
    return str(np.datetime64(int(day), "D"))
