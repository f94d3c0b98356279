"""Training as `train` and `retrain` run it, and the summary that they print."""

import shlex
from collections.abc import Iterator
from pathlib import Path

import click

from loantree.books.book import Book
from loantree.column import Flags
from loantree.deciding.batch import Batch
from loantree.model import Model
from loantree.phrases import counted
from loantree.policy.sections import Policy
from loantree.reading.names import toml_key
from loantree.screening.shields import leader_of
from loantree.training import open_book
from loantree.training.citations import Citations, citations
from loantree.training.cutoffs import trades
from loantree.training.fit import fit
from loantree.training.folds import OutOfFold, judge, out_of_fold
from loantree.training.gaps import held_up_by_blanks
from loantree_service.cli._options import note

_BASES = {
    "vote": "each leaf takes its majority's vote; a tie declines",
    "probability": "as stated",
    "approval_rate": "nearest to the policy's approval rate",
    "max_bad_rate": "the lowest within the policy's bad rate",
    "cost_ratio": "from the policy's cost ratio",
    "provisional": "provisional: the file's own good rate",
}
TRADES_SHOWN = 8
REASONS_SHOWN = 8
VALUES_SHOWN = 6


def read_and_describe(file: Path, policy: Policy) -> Book:
    book = open_book(file, policy=policy)
    note("\n".join(book.summary))
    return book


def grow_and_describe(book: Book) -> tuple[Model, OutOfFold]:
    grown = fit(book, note).refuse_if_useless()
    unseen = out_of_fold(book, note)
    model = Model(grown.content, unseen.figures())
    batch = book.on(model.grid)
    figures = _figures(model, batch, book.good)
    cited = citations(model, book)
    sections = [[model.rules_text()], figures, _cutoffs(model), _reasons(model, cited)]
    sections += [_shielded(book, cited), _blanks(model, batch)]
    click.echo("\n\n".join(filter(None, map("\n".join, sections))))
    return model, unseen


def _figures(model: Model, batch: Batch, good: Flags) -> Iterator[str]:
    rows = batch.rows
    yield f"{counted(model.n_leaves, 'leaf', 'leaves')}. The counts above are of training rows."
    # Most loans repay, so approving everybody would be more accurate than any useful cutoff.
    if votes := bool(model.policy.outcome.approve):
        right = int((judge(model, batch)[1] == good).sum())
        yield f"Accuracy on training rows: {_percent(right / rows)} ({right:,} of {rows:,})"
    if held := model.held_out:
        accuracy = f"Accuracy on held-out rows: {_percent(held.accuracy)}, AUC"
        lead = accuracy if votes else "AUC on held-out rows:"
        yield f"{lead} {held.auc:.3f} ({held.method}, {held.rows:,} rows)"
    for sign, way in ((1, "Higher"), (-1, "Lower")):
        if names := [name for name, one in model.training.directions.items() if one == sign]:
            yield f"{way} never hurts: {', '.join(names)}"
    for name, order in model.training.orders.items():
        yield f"From worst to best, {name} runs: {', '.join(order)}"
    cut = {one.feature for one in model.tree.questions() if one.threshold is not None}
    if free := sorted(cut - model.training.directions.keys()):
        yield (
            f"No direction, so a reason may call it too low or too high: {', '.join(free)}. "
            "A policy can set `direction` for each."
        )
    for gate in model.regions.gates:
        rule, hits = gate.rule, int(batch.knocked_out([gate]).sum())
        yield f"The knock-out {rule.name!r} declines {hits:,} of these rows ({hits / rows:.1%})."


def _cutoffs(model: Model) -> Iterator[str]:
    yield f"Cutoff {model.cutoff:.4g} ({_BASES[model.cutoff_basis]})."
    if not model.policy.outcome.repaid:
        return
    options = trades(model.tree, model.training)
    marks = (mark / TRADES_SHOWN for mark in range(1, TRADES_SHOWN + 1))
    shown = {min(options, key=lambda one: abs(one.approval_rate - mark)) for mark in marks}
    current = [one for one in options if model.passes(one.cutoff)][-1]
    yield "On training rows:"
    yield "  cutoff  approval rate  bad rate  good loans lost"
    for one in sorted({*shown, current}, reverse=True):
        # Rounded down, so that passing it to --cutoff approves the leaf that it came from.
        cutoff = one.cutoff * 1e4 // 1 / 1e4
        yield (
            f"  {cutoff:6.4f}  {one.approval_rate:13.1%}  {one.bad_rate:8.1%}  "
            f"{one.good_lost:15.1%}{'  <- now' if one == current else ''}"
        )


def _reasons(model: Model, cited: Citations) -> Iterator[str]:
    if not cited.reasons:
        return
    yield (
        f"The commonest reasons, by share of {counted(cited.declines, 'decline')} "
        f"in {cited.rows:,} training rows:"
    )
    # A category is shown however rare, since only a person can tell that it is the wrong one.
    for at, one in enumerate(cited.reasons):
        if at < REASONS_SHOWN or one.values:
            values = list(one.values)
            listed = ", ".join(values[:VALUES_SHOWN] + ["..."] * (len(values) > VALUES_SHOWN))
            about = f"{one.feature}: {listed}" if values else one.feature
            yield f"  {one.declines / cited.declines:6.1%}  {one.text} ({about})"
    asked = {question.feature for question in model.tree.questions()}
    categories = {one.feature for one in cited.reasons if one.values}
    if free := sorted(asked & categories - model.training.orders.keys()):
        yield (
            f"No order, so any category may count against an applicant: {', '.join(free)}. "
            "A policy can set `order = [worst, ..., best]` for each."
        )


def _shielded(book: Book, cited: Citations) -> Iterator[str]:
    for one in cited.reasons:
        shielded = book.shielded.get(one.feature, ())
        for value in (value for value in one.values if value in shielded):
            leader = leader_of(book.columns[one.feature], shielded)
            yield (
                f"Warning: {one.feature} = {value} is a reason in {one.values[value]:,} of these "
                f"{counted(cited.declines, 'decline')}, though it may not be held against anyone. "
                f"It is decided like {leader}, the commonest other value, which counts against "
                f"applicants. Train with --drop {shlex.quote(one.feature)}, or list the other "
                f"values in the input's `order`, with {leader} last."
            )


def _blanks(model: Model, batch: Batch) -> Iterator[str]:
    if shares := held_up_by_blanks(model, batch):
        yield "Training rows that would be incomplete, or referred, because a blank never decides:"
    for name, share in shares.items():
        yield (
            f"  {name}: {share:.1%}. If its blank has a meaning, say so: "
            f'[inputs.{toml_key(name)}] blank = "what it means"'
        )


def _percent(share: float) -> str:
    return f"{share:.1%}".replace(".0%", "%")
