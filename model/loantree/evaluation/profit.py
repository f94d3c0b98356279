"""What each cutoff would have earned, given the gain on a good loan and the loss on a bad one."""

import numpy as np
from msgspec import Struct

from loantree.dataset.weighting import numbers_in
from loantree.errors import DataError, PolicyError
from loantree.evaluation.performance import AtCutoff, approvals
from loantree.evaluation.sample import EvaluationSet, Sample, column_named
from loantree.phrases import counted
from loantree.policy.sections import Margins
from loantree.training.cutoffs import highest_cutoffs
from loantree.values.column import Flags, Floats
from loantree.values.weights import Weights


class ProfitAt(Struct, frozen=True):
    """`lent` and `profit` are sums over the rows that were tested, whose weights average 1.

    `current` marks the model's cutoff, and `best` the one that earns most.
    """

    cutoff: float
    approval_rate: float
    lent: float
    profit: float
    per_applicant: float
    current: bool
    best: bool


class Profit(Struct, frozen=True):
    """Of the `rows` that were tested and have an `amount`. A loan pays from `break_even` up."""

    amount: str
    gain: float
    loss: float
    break_even: float
    rows: int
    cutoffs: list[ProfitAt]


def asked_margins(
    sample: Sample, amount: str | None, gain: float | None, loss: float | None
) -> tuple[tuple[str, Margins] | None, list[str]]:
    """The column of amounts and the margins, as given or else as in the policy, or why not."""
    policy, given = sample.model.policy, (amount, gain, loss) != (None, None, None)
    if not (given or policy.profit):
        return None, []
    amount = amount or policy.data.amount
    if policy.profit:
        gain = policy.profit.gain if gain is None else gain
        loss = policy.profit.loss if loss is None else loss
    try:
        if not amount or gain is None or loss is None:
            raise PolicyError(
                "profit needs all three of the amount's column, the gain and the loss"
            )
        if not (0 < gain <= 1 and 0 < loss <= 1):
            raise PolicyError(
                "the gain and the loss are shares of the amount, such as 0.12 and 0.6"
            )
        if not policy.outcome.repaid:
            raise PolicyError("profit needs repayment, and this model learned past decisions")
        return (column_named(sample.table, amount, "the amount"), Margins(gain, loss)), []
    except (DataError, PolicyError) as error:
        if given:
            raise
        return None, [f"No profit by cutoff: {error}."]


def earnings(
    amounts: Floats, good: Flags, weights: Floats | Weights, margins: Margins
) -> tuple[int, Floats, Floats]:
    """How many rows have an amount, and what each row lends and earns. Their weights average 1."""
    given = np.isfinite(amounts) & (amounts >= 0)
    shares = given * (1.0 if weights is None else weights)
    rows = int(np.count_nonzero(given))
    lent = np.where(given, amounts, 0) * shares * (rows / shares.sum() if rows else 0)
    return rows, lent, lent * np.where(good, margins.gain, -margins.loss)


def profit(
    sample: Sample, tested: EvaluationSet, cutoffs: list[AtCutoff], amount: str, margins: Margins
) -> tuple[Profit, list[str]]:
    """At the cutoffs of `by_cutoff`, with the same rows approved. A note counts any left out."""
    model, table = sample.model, sample.table
    read = sample.scored.columns.get(amount)
    if read is None or (amounts := read.numbers) is None:
        amounts = numbers_in(table, table.frame, amount, sample.decimal)
    rows, lent, earned = earnings(amounts[tested.rows], tested.good, tested.weights, margins)
    if not rows:
        raise DataError(f"the column {amount!r} holds no amount of a loan")
    highest = highest_cutoffs(model.content, sample.reader)
    sums = []
    for one in cutoffs:
        approved = sample.scored.approved if one.current else highest >= one.cutoff
        parts = approvals(sample, tested, approved)
        sums.append((float(parts @ lent), float(parts @ earned)))
    best = max(range(len(sums)), key=lambda at: sums[at][1])
    found = [
        ProfitAt(one.cutoff, one.approval_rate, *both, both[1] / rows, one.current, at == best)
        for at, (one, both) in enumerate(zip(cutoffs, sums, strict=True))
    ]
    break_even = margins.loss / (margins.gain + margins.loss)
    note = f"Profit leaves out {counted(len(lent) - rows, 'row')} with no {amount}."
    figures = Profit(amount, margins.gain, margins.loss, break_even, rows, found)
    return figures, [] if rows == len(lent) else [note]
