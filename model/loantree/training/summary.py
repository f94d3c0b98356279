"""What a finished model keeps about its training rows, beside what decides."""

from loantree.dataset.reading import Dataset
from loantree.model import Model
from loantree.model_file import HeldOut, Start, TrainingSummary
from loantree.training.cutoffs import approval_rate, approved_rows
from loantree.training.sketch import sketch_rows
from loantree.values.deciles import decile_cuts
from loantree.values.weights import total


def with_summary(
    model: Model, dataset: Dataset, held_out: HeldOut | None = None, start: Start | None = None
) -> Model:
    summary = TrainingSummary(
        approval_rate(approved_rows(model, dataset), dataset.weights),
        _rows_below(model, dataset),
        sketch_rows(model, dataset),
        start,
    )
    return model.with_figures(held_out, summary)


def _rows_below(model: Model, dataset: Dataset) -> dict[str, tuple[tuple[float, int], ...]]:
    """For numbers with ties or weights, whose percentiles give a bin only to a hundredth."""
    columns, found = dataset.all_columns | dataset.derived, {}
    for name, feature in model.features.items():
        seen = feature.input.percentiles
        numbers = columns[name].numbers if name in columns else None
        if numbers is not None and (len(set(seen)) < len(seen) or dataset.weights is not None):
            cuts = decile_cuts(seen, dataset.rows)
            found[name] = tuple((cut, total(numbers < cut, dataset.weights)) for cut in cuts)
    return found
