"""How often blanks would hold up a decision."""

from collections import Counter

import numpy as np

from loantree.deciding.batch import Batch
from loantree.model import Model


def held_up_by_blanks(model: Model, batch: Batch) -> dict[str, float]:
    """For each input, the share of the rows that wait on it, largest first."""
    if not any(axis.unknown & axis.routed for axis in model.grid.axes.values()):
        return {}
    applicants, which = batch.distinct()
    waiting: Counter[str] = Counter()
    for applicant, count in zip(applicants, np.bincount(which).tolist(), strict=True):
        if applicant & model.grid.unknown:
            waiting.update(dict.fromkeys(model.walker.ending(applicant).missing, count))
    return {name: count / batch.rows for name, count in waiting.most_common()}
