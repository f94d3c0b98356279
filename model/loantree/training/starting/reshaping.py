"""An outline beside its policy and rows, for a person to change it or to follow a new policy."""

from contextlib import suppress

from loantree.dataset.reading import Dataset, read_declared
from loantree.errors import ModelError
from loantree.model import Model
from loantree.outline import Shaping
from loantree.policy.directions import declared_directions
from loantree.policy.sections import Policy
from loantree.training.building import declared_features
from loantree.training.fitting import Progress, fit
from loantree.training.starting import fit_from, has_outcome_of
from loantree.training.starting.draft import Book
from loantree.training.starting.editing import askable_features, barred_names
from loantree.training.starting.held_out import refit
from loantree.training.starting.screen import unusable_inputs


def shaping_of(outline: str, basis: Dataset | Policy, *, aside: bool = False) -> Shaping:
    """With a policy alone, the inputs are those that it describes."""
    if isinstance(basis, Dataset):
        return Shaping(outline, askable_features(basis), barred_names(basis), aside=aside)
    return Shaping(outline, *declared_features(read_declared(basis)))


def needs_retraining(model: Model, dataset: Dataset) -> bool:
    """Whether the dataset's policy may not allow the model's questions as they stand."""
    return (
        not has_outcome_of(model, dataset.policy)
        or _limits(model.policy, model.asked) != _limits(dataset.policy, model.asked)
        or bool(unusable_inputs(model, dataset, Book.of(dataset)))
    )


def _limits(policy: Policy, asked: frozenset[str]) -> tuple[object, ...]:
    directions = declared_directions(policy)
    specs = {name: policy.spec(name) for name in asked}
    return policy.tree, {
        name: (directions.get(name), spec.order, spec.never_against) for name, spec in specs.items()
    }


def retrained(model: Model, dataset: Dataset, progress: Progress) -> Model:
    """From `model`. For another outcome, only what a person set is kept, if it can be."""
    if has_outcome_of(model, dataset.policy):
        return fit_from(model, dataset, progress)[0]
    if model.tree.pinned and not unusable_inputs(model, dataset, Book.of(dataset)):
        with suppress(ModelError):
            return refit(model, dataset).refuse_if_useless()
    return fit(dataset, progress).refuse_if_useless()
