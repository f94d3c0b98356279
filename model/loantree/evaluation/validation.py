"""Every figure of the validation report, as data."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd
from msgspec import Struct

from loantree.books.book import Book
from loantree.deciding.rules import Rule
from loantree.errors import DataError
from loantree.evaluation import holdout
from loantree.evaluation.directions import DirectionCheck, check_directions
from loantree.evaluation.fairness import alternatives
from loantree.evaluation.fairness.audit import Audit, audit
from loantree.evaluation.fairness.groups import groupings, with_references
from loantree.evaluation.performance import (
    AtCutoff,
    Calibration,
    Performance,
    by_band,
    by_cutoff,
    by_leaf,
    performance,
)
from loantree.evaluation.reason_methods import agreement
from loantree.evaluation.sample import Sample, read_sample
from loantree.evaluation.stability import Stability
from loantree.model import Model
from loantree.policy.sections import Outcome
from loantree.reading.numbers import Mark
from loantree.screening.left_out import LeftOut
from loantree.tables.table import Table
from loantree.training.fit import Progress, quiet

FORMAT = 1


class About(Struct, frozen=True):
    """`objections` say why the model should not go live."""

    version: str
    leaves: int
    cutoff: float
    cutoff_basis: str
    training_rows: int
    training_good: int
    objections: list[str]


class Data(Struct, frozen=True):
    """`training_file` says that these are the training rows, and `altered` that columns differ.

    `kept` gives the policy's reason for each column that it brought back.
    """

    rows: int
    training_file: bool
    altered: bool
    outcome: Outcome
    notes: list[str]
    decisions: dict[str, int]
    left_out: dict[str, LeftOut]
    kept: dict[str, str]


class Validation(Struct, frozen=True):
    """`held_out` has the headline first, and `cutoffs` and `bands` are from its rows.

    On the training file `leaves` are of training rows, and there is no `stability`. On any other
    they are held out, and there is no `on_training` and no `bands`.
    """

    loantree_report: int
    model: About
    data: Data
    held_out: list[Performance]
    on_training: Performance | None
    leaves: list[Calibration]
    bands: list[Calibration]
    cutoffs: list[AtCutoff]
    stability: Stability | None
    rules: list[Rule]
    monotonicity: list[DirectionCheck]
    reason_methods: list[dict[str, object]]
    fair_lending: list[Audit]
    fair_lending_notes: list[str]
    alternatives: alternatives.Search | None


class Validated(NamedTuple):
    figures: Validation
    sample: Sample
    candidates: list[Model]


def validate(
    model: Model,
    table: Table | pd.DataFrame,
    *,
    protected: Sequence[str] = (),
    reference: Mapping[str, str] | None = None,
    search: bool = False,
    decimal: Mark | None = None,
    progress: Progress = quiet,
) -> Validated:
    """Measure a model on a table with outcomes.

    `protected` names the columns to compare groups by, in place of all that look protected.
    `reference` gives, by column, the group that the others are compared with.
    `search` also looks for trees with smaller gaps between those groups.
    """
    sample = read_sample(model, table, decimal)
    groups, group_notes = groupings(sample, protected)
    groups = with_references(groups, reference or {})
    book = holdout.training_book(sample)
    if search and book is None:
        raise DataError("the search grows trees, so it needs the file that the model trained on")
    trials, notes = holdout.trials(sample, book, progress)
    held_out = [performance(trial) for trial in trials]
    own = holdout.as_it_stands(sample, "training rows", book.positions) if book else None
    audits = audit(sample, groups)
    searched, candidates = None, list[Model]()
    if search and book:
        auc = held_out[-1].auc.value
        searched, candidates = alternatives.search(sample, book, auc, groups, audits, progress)
    figures = Validation(
        loantree_report=FORMAT,
        model=_about(model),
        data=_data(sample, book, notes),
        held_out=held_out,
        on_training=performance(own) if own else None,
        leaves=by_leaf(sample, own or trials[0]),
        bands=by_band(sample, trials[0]) if own else [],
        cutoffs=by_cutoff(sample, trials[0]),
        stability=None if own else sample.stability(),
        rules=model.rules(),
        monotonicity=check_directions(model),
        reason_methods=[one._asdict() for one in agreement(sample)],
        fair_lending=audits,
        fair_lending_notes=group_notes,
        alternatives=searched,
    )
    return Validated(figures, sample, candidates)


def _about(model: Model) -> About:
    return About(
        model.version,
        model.n_leaves,
        model.cutoff,
        model.cutoff_basis,
        model.training.rows,
        model.training.good,
        model.objections(),
    )


def _data(sample: Sample, book: Book | None, notes: list[str]) -> Data:
    model = sample.model
    said = tuple(f"{name}: left out" for name in model.training.left_out)
    read = [line for line in (book.summary if book else sample.notes) if not line.startswith(said)]
    return Data(
        rows=len(sample.which),
        training_file=book is not None,
        altered=book is not None and book.fingerprint != model.training.fingerprint,
        outcome=model.policy.outcome,
        notes=[*read, *notes],
        decisions=sample.decisions(),
        left_out=model.training.left_out,
        kept={name: terms.keep for name, terms in model.policy.inputs.items() if terms.keep},
    )
