"""Every figure of the validation report, as data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from msgspec import Struct

from loantree.compliance.columns import LeftOut
from loantree.dataset.reading import Dataset
from loantree.drawing.plane import Point, plane_inputs, thinning
from loantree.errors import DataError, Finding, Wording
from loantree.evaluation.alternatives import Alternatives, AlternativeSearch
from loantree.evaluation.boosting import Boosting, boosting
from loantree.evaluation.contrary_reasons import ContraryReason, contrary_reasons
from loantree.evaluation.fair_lending import Audit, audit
from loantree.evaluation.groups import groupings, with_references
from loantree.evaluation.input_bins import BinnedInput, binned_inputs
from loantree.evaluation.intervals import Estimate
from loantree.evaluation.overlap import Overlap, find_overlap
from loantree.evaluation.performance import (
    AtCutoff,
    Calibration,
    Performance,
    by_band,
    by_cutoff,
    by_leaf,
    performance,
)
from loantree.evaluation.prices import TierFigures, by_tier
from loantree.evaluation.profit import Profit, asked_margins, profit
from loantree.evaluation.reason_methods import agreement
from loantree.evaluation.sample import (
    EvaluationSet,
    Sample,
    new_row_sets,
    own_scores,
    read_sample,
    refitted_sets,
    training_dataset,
)
from loantree.evaluation.stability import Stability, stability_of
from loantree.evaluation.worst_approved import WorstApproved, worst_approved
from loantree.explaining.paths import Rule
from loantree.model import Model
from loantree.policy.sections import Outcome
from loantree.tables.table import Table
from loantree.training.cross_validation import with_scores
from loantree.training.cutoffs import approval_rate
from loantree.training.fitting import Fitter, Progress, quiet
from loantree.tree.monotone import contrary_decisions, ordered_pairs
from loantree.values.column import Column
from loantree.values.numbers import Mark
from loantree.values.weights import effective_rows, taken

__all__ = ["BinnedInput", "Estimate", "Performance", "Validated", "Validation", "validate"]

FORMAT = 1


class About(Struct, frozen=True):
    """`objections` say why the model should not go live. 0.2.0 stored no approval rate."""

    version: str
    leaves: int
    cutoff: float
    cutoff_basis: str
    training_rows: int
    training_good: int
    training_approval_rate: float | None
    objections: list[str]


class Data(Struct, frozen=True):
    """`training_file` says that these are the training rows, and `altered` that columns differ.

    Any other file has an `overlap` with them. `decisions` and `approval_rate` are of all `rows` but
    the `unreadable`. `kept` gives the policy's reason for each column that it brought back.
    Every rate is weighted by the column `weight`, if there is one. `possible_weights` are columns
    that look like one, and were not used as one.
    """

    rows: int
    unreadable: int
    first_error: str | None
    training_file: bool
    altered: bool
    overlap: Overlap | None
    outcome: Outcome
    notes: list[str]
    decisions: dict[str, int]
    approval_rate: float
    left_out: dict[str, LeftOut]
    kept: dict[str, str]
    weight: str | None
    effective_rows: int | None
    possible_weights: list[str]


class DirectionCheck(Struct, frozen=True):
    """`direction` is 1 where higher never hurts, -1 where lower never does, and 0 for no promise.

    Of the `pairs` of leaves that improving the input moves between, `broken` lose probability.
    For categories, higher is later in `order`.
    """

    feature: str
    label: str
    direction: int
    pairs: int
    broken: list[tuple[int, int]]
    order: tuple[str, ...] = ()


class Validation(Struct, frozen=True):
    """`held_out` has the headline first, and `cutoffs` and `bands` are from its rows.

    On the training file `leaves` are of training rows, and there is no `stability`. On any other
    they are held out, and there is no `on_training` and no `bands`. But where a file
    holds training rows and its new ones cannot be measured, `held_out` is empty, and `on_training`,
    `leaves` and `cutoffs` are of all its rows. `profit` is of the same rows as `cutoffs`.
    `boosting` needs the training file. The bad rates of `tiers` are of the same rows as `leaves`.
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
    alternatives: Alternatives | None
    inputs: list[BinnedInput]
    contrary_reasons: list[ContraryReason]
    worst_approved: WorstApproved | None
    boosting: Boosting | None
    profit: Profit | None
    tiers: list[TierFigures]


@dataclass(frozen=True)
class Validated:
    """`points` are rows to draw with `regions_svg`, for a model that it can draw.

    `scores` are the rows behind the headline figures, as `loantree.held_out_scores` gives them.
    It unpacks as its first three parts.
    """

    figures: Validation
    points: list[Point]
    candidates: list[Model]
    scores: pd.DataFrame | None

    def __iter__(self) -> Iterator[Any]:
        return iter((self.figures, self.points, self.candidates))


def validate(
    model: Model,
    table: Table | pd.DataFrame,
    *,
    protected: Sequence[str] = (),
    reference: Mapping[str, str] | None = None,
    search: bool = False,
    decimal: Mark | None = None,
    weight: str | None = None,
    amount: str | None = None,
    gain: float | None = None,
    loss: float | None = None,
    progress: Progress = quiet,
    wording: Wording = str,
) -> Validated:
    """Measure a model on a table with outcomes.

    `protected` names the columns to compare groups by, in place of all that look protected.
    `reference` gives, by column, the group that the others are compared with.
    `search` also looks for trees with smaller gaps between those groups.
    `weight`, `amount`, `gain` and `loss` are in place of the policy's.
    `wording` turns each finding into the text that the report holds.
    """
    sample = read_sample(model, table, decimal, weight)
    margins, profit_notes = asked_margins(sample, amount, gain, loss)
    groups, group_notes = groupings(sample, protected)
    groups = with_references(groups, reference or {})
    dataset = training_dataset(sample)
    if search and dataset is None:
        raise DataError("the search grows trees, so it needs the file that the model trained on")
    overlap = stability = own = None
    fit = Fitter()
    if dataset:
        sets, notes = refitted_sets(sample, dataset, fit, progress)
        own = own_scores(sample, "training rows", dataset.positions)
    else:
        overlap, new = find_overlap(sample)
        sets, notes = new_row_sets(sample, new)
        fair_draw = sets and overlap.keeps_the_mix
        stability = stability_of(model, sample.scored, new if fair_draw else None, sample.weights)
    if not sets:
        method = "all rows of this file, training rows among them"
        tested = own = own_scores(sample, method, np.flatnonzero(sample.known))
    else:
        tested = sets[0]
    held_out = [performance(one) for one in sets]
    audits = audit(sample, groups)
    searched, candidates = None, list[Model]()
    if search and dataset:
        auc = held_out[-1].auc.value
        searcher = AlternativeSearch(sample, dataset, groups, audits, auc, fit, progress)
        searched, candidates = searcher.run()
    cutoffs, earned, boosted = by_cutoff(sample, tested), None, None
    if margins:
        earned, profit_notes = profit(sample, tested, cutoffs, *margins)
    if dataset:
        progress("Comparing with boosting.")
        boosted = boosting(sample, dataset, tested)
    figures = Validation(
        loantree_report=FORMAT,
        model=_about(model, wording),
        data=_data(sample, dataset, overlap, notes + profit_notes, wording),
        held_out=held_out,
        on_training=performance(own) if own else None,
        leaves=by_leaf(sample, own or tested),
        bands=by_band(sample, tested) if dataset else [],
        cutoffs=cutoffs,
        stability=stability,
        rules=model.rules(),
        monotonicity=check_directions(model),
        reason_methods=[one._asdict() for one in agreement(sample)],
        fair_lending=audits,
        fair_lending_notes=group_notes,
        alternatives=searched,
        inputs=binned_inputs(sample, dataset),
        contrary_reasons=contrary_reasons(sample),
        worst_approved=worst_approved(sample),
        boosting=boosted,
        profit=earned,
        tiers=by_tier(sample, own or tested),
    )
    scores = _scores(sample, tested) if sets else None
    return Validated(figures, _points(sample), candidates, scores)


def _scores(sample: Sample, tested: EvaluationSet) -> pd.DataFrame:
    return with_scores(sample.table.frame, tested.rows, tested.good, tested.scores)


def _about(model: Model, wording: Wording) -> About:
    return About(
        model.version,
        model.n_leaves,
        model.cutoff,
        model.cutoff_basis,
        model.training.rows,
        model.training.good,
        model.training_summary.approval_rate if model.training_summary else None,
        list(map(wording, model.findings())),
    )


def _data(
    sample: Sample,
    dataset: Dataset | None,
    overlap: Overlap | None,
    notes: list[str],
    wording: Wording,
) -> Data:
    model, readable = sample.model, sample.scored.readable
    weights = taken(sample.weights, sample.known)
    doubts = [
        one for one in sample.notes if isinstance(one, Finding) and one.code == "possible_weight"
    ]
    read = [  # the columns that were left out have a table of their own
        wording(line)
        for line in (dataset.summary if dataset else sample.notes)
        if not (isinstance(line, Finding) and line.fields.get("column") in model.training.left_out)
    ]
    return Data(
        rows=sample.scored.rows,
        unreadable=len(sample.scored.errors),
        first_error=sample.first_error,
        training_file=dataset is not None,
        altered=dataset is not None and dataset.fingerprint != model.training.fingerprint,
        overlap=overlap,
        outcome=model.policy.outcome,
        notes=[*read, *notes],
        decisions=dict(sorted(sample.scored.decisions().items())),
        approval_rate=approval_rate(
            sample.scored.approved[readable], taken(sample.weights, readable)
        ),
        left_out=model.training.left_out,
        kept={name: spec.keep for name, spec in model.policy.inputs.items() if spec.keep},
        weight=sample.weight,
        effective_rows=None if weights is None else round(effective_rows(weights)),
        possible_weights=[str(one.fields["weight"]) for one in doubts],
    )


def _points(sample: Sample) -> list[Point]:
    if not plane_inputs(sample.model):
        return []
    columns = [sample.scored.columns[name] for name in sample.model.inputs]
    numbers = [one.numbers for one in columns if one.numbers is not None]
    rows = np.flatnonzero(sample.known & ~np.isnan(numbers).any(axis=0))
    rows = rows[thinning(len(rows))]
    return list(map(Point, sample.scored.values(rows), sample.good[rows].tolist()))


def check_directions(model: Model) -> list[DirectionCheck]:
    """Check again each number, and each ordered category, that the saved tree asks about."""
    columns = {
        name: Column(np.empty(0) if one.input.kind == "number" else None, None, one.input.levels)
        for name, one in model.features.items()
    }
    chances = [leaf.probability for leaf in model.tree.leaves()]
    fixed = [leaf.decision for leaf in model.tree.leaves()]
    verdicts = [region.verdict for region in model.compiled.regions]
    checks = []
    orders = model.training.orders
    asked = {q.feature for q in model.tree.questions() if q.threshold is not None}
    for name in sorted(asked | (model.asked & orders.keys())):
        direction, order = model.training.directions.get(name, 0), orders.get(name, ())
        pairs = ordered_pairs(model.tree, columns, {name: direction}, {name: order})
        higher = [(worse, better) for worse, better in pairs if chances[worse] > chances[better]]
        broken = sorted({*higher, *contrary_decisions(pairs, fixed, verdicts)})
        label = model.features[name].label
        checks.append(
            DirectionCheck(name, label, 1 if order else direction, len(pairs), broken, order)
        )
    return checks
