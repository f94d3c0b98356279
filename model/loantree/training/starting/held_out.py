"""Held-out figures for a tree that a person had a hand in."""

import dataclasses
from functools import partial

from loantree.dataset.aside import kept_aside
from loantree.dataset.reading import Dataset
from loantree.model import Model
from loantree.training.cross_validation import OutOfFold, held_out_on, out_of_fold
from loantree.training.fitting import Progress, fit, quiet
from loantree.training.never_against import favored_values
from loantree.training.starting.draft import Draft
from loantree.training.starting.editing import recounted
from loantree.training.starting.screen import Constraints, draft_of
from loantree.values.column import Integers


def held_out_like(
    model: Model,
    dataset: Dataset,
    progress: Progress = quiet,
    folds: Integers | None = None,
    *,
    aside: bool = False,
) -> OutOfFold:
    """Each fold keeps the parts that were set by hand, and grows the rest again.

    That may mend what an edit spoilt. So the folds are also tried with every question kept, which
    errs the other way since those were chosen on all the rows, and the lower AUC is taken.

    Where rows were kept `aside` from the person, only those can judge what they set.
    """
    if not model.tree.pinned:
        return out_of_fold(dataset, progress, folds)
    measure = partial(out_of_fold, dataset, folds=folds)
    if aside and (held := kept_aside(dataset)).any():
        measure = partial(held_out_on, dataset, held)
    tried = [measure(progress=progress, make=partial(refit, model, regrow=False))]
    if any(node.split and not node.pinned for node in model.tree.nodes()):
        tried.append(measure(make=partial(refit, model)))
    lower = min(tried, key=lambda one: one.figures().auc)
    return dataclasses.replace(lower, method=f"{lower.method}, keeping what was set by hand")


def refit(model: Model, dataset: Dataset, *, regrow: bool = True) -> Model:
    """A model made as this one was, from other rows."""
    if not model.tree.pinned:
        return fit(dataset)

    def kept(draft: Draft) -> Draft:
        decision = draft.decision if draft.by_hand else None
        draft = dataclasses.replace(draft, inherited=0, decision=decision)
        if regrow and draft.sides and not draft.pinned:
            return dataclasses.replace(draft, question=None, sides=(), regrow=True)
        return draft.with_sides(map(kept, draft.sides))

    training = model.training
    directions = {name: sign for name, sign in training.directions.items() if name in model.asked}
    orders = {name: order for name, order in training.orders.items() if name in model.asked}
    constraints = Constraints(directions, orders, favored_values(dataset))
    return recounted(kept(draft_of(model.compiled.root)), dataset, constraints, model.n_leaves)[0]
