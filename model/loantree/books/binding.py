"""Matching the names in a policy to the columns of a file."""

from collections.abc import Sequence

from msgspec.structs import replace

from loantree.errors import PolicyError, did_you_mean
from loantree.policy.sections import Policy, Ratio, Terms
from loantree.reading.names import name_key
from loantree.reading.values import level_of


def bind(policy: Policy, names: Sequence[str]) -> Policy:
    """The policy with every column spelt as the file spells it. Refuses an unknown name."""
    columns = {name_key(name): name for name in names}

    def column(name: str, where: str) -> str:
        if found := columns.get(name_key(name)):
            return found
        hint = did_you_mean(name, names) or f"; it has {', '.join(names[:30])}"
        raise PolicyError(f"{where}: the file has no column {name!r}{hint}")

    target = column(policy.outcome.column, "the outcome")

    def predictor(name: str, where: str) -> str:
        if (found := column(name, where)) == target:
            raise PolicyError(f"{where}: {name!r} is the outcome, so it cannot be an input")
        return found

    def bound(name: str, ratio: Ratio) -> Ratio:
        if name_key(name) in columns:
            raise PolicyError(f"ratio {name!r} has the name of a column; give it another")
        where = f"ratio {name!r}"
        terms = {predictor(operand, where): weight for operand, weight in ratio.sum.items()}
        return replace(ratio, sum=terms, over=predictor(ratio.over, where))

    inputs = {predictor(name, "inputs"): _tidied(terms) for name, terms in policy.inputs.items()}
    if len(inputs) < len(policy.inputs):
        raise PolicyError("inputs: two tables name one column; merge them")
    drop = sorted({predictor(name, "drop") for name in policy.data.drop})
    if both := [name for name in drop if name in inputs and inputs[name].keep]:
        raise PolicyError(f"{both[0]!r} is both dropped and kept; choose one")
    date, offer = policy.data.date, policy.counteroffer
    return replace(
        policy,
        outcome=replace(policy.outcome, column=target),
        data=replace(policy.data, drop=tuple(drop), date=date and predictor(date, "date")),
        inputs=inputs,
        ratios={name: bound(name, ratio) for name, ratio in policy.ratios.items()},
        knockouts=tuple(
            rule
            if rule.input in policy.ratios
            else replace(rule, input=predictor(rule.input, f"knock-out {rule.name!r}"))
            for rule in policy.knockouts
        ),
        counteroffer=offer and replace(offer, input=predictor(offer.input, "counteroffer")),
    )


def _tidied(terms: Terms) -> Terms:
    if not terms.codes:
        return terms
    return replace(terms, codes={level_of(code): text for code, text in terms.codes.items()})
