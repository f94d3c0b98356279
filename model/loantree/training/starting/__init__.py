"""Training from a starting model, which is kept except where the policy or the rows say otherwise.

The start becomes a `Draft`. It is screened, its leaves are tested on the new rows, and the branches
that fail, or that a fresh tree clearly beats, are regrown. An outline becomes a `Draft` too, in
which only the leaves that say so are grown.
"""

from loantree.dataset.reading import Dataset
from loantree.errors import ModelError
from loantree.model import Model
from loantree.model_file import Start
from loantree.outline import Outline
from loantree.policy.section import Label
from loantree.policy.sections import Policy
from loantree.training.fitting import Progress, check_counteroffer, fit, quiet
from loantree.training.starting.baseline import Baseline
from loantree.training.starting.editing import Editing, first_counted
from loantree.training.starting.finishing import changes_of
from loantree.training.starting.revision import Revision
from loantree.values.names import name_key
from loantree.values.parsing import fold, level_of


def has_outcome_of(start: Model, policy: Policy) -> bool:
    """Whether both learn the same thing. A value that only one of them lists is no difference."""
    old, new = start.policy.outcome, policy.outcome

    def folded(labels: tuple[Label, ...]) -> set[str]:
        return {fold(level_of(label)) for label in labels}

    return (
        name_key(old.column) == name_key(new.column)
        and (folded(old.approve), folded(old.repaid)) == (folded(new.approve), folded(new.repaid))
        and not folded(old.bad) & folded(new.ignore)
        and not folded(old.ignore) & folded(new.bad)
    )


def has_only_new_rules(start: Model, dataset: Dataset) -> bool:
    """Whether the rules have changed since `start`, and neither its rows nor how it was grown."""
    return Baseline(start, dataset).only_new_rules


def fit_from(
    start: Model | None,
    dataset: Dataset,
    progress: Progress = quiet,
    outline: Outline | None = None,
    baseline: Baseline | None = None,
) -> tuple[Model, Start | None]:
    """The new model, and how it differs from `start`, with which `dataset` must have been read.

    With an `outline`, that is the tree, and `start` is the model of which it is an edit.
    Whoever tries many edits may keep their `baseline_of`.
    """
    if start and start.has_data and not has_outcome_of(start, dataset.policy):
        raise ModelError(
            f"the starting model learned another outcome ({start.policy.outcome.column}), so its "
            "leaves say nothing of this one; train without it"
            + ", by deleting the outline's last line"
            * bool(outline and outline.origin is start)
        )
    if not (outline or (start and (start.has_data or start.tree.pinned))):
        return fit(dataset, progress).refuse_if_useless(), None
    check_counteroffer(dataset.policy, dataset.all_columns | dataset.absent)
    if outline:
        model, draft, changes = Editing(
            outline._replace(origin=start), dataset, progress, baseline
        ).edited()
    else:
        assert start
        baseline = Baseline(start, dataset)
        model, draft, changes = (
            Revision(baseline, progress).revised()
            if start.has_data
            else first_counted(baseline, progress)
        )
    started = Start(start.version, (*changes, *changes_of(draft, start, model))) if start else None
    return model.refuse_if_useless(), started
