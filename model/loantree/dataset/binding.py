"""Matching the names in a policy to the columns of a file."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from loantree.dataset.screening import rule_inputs
from loantree.errors import PolicyError
from loantree.phrases import did_you_mean
from loantree.policy.derived_checks import check_derived
from loantree.policy.input_specs import InputSpec, Ratio, Total
from loantree.policy.loading import NO_OUTCOME
from loantree.policy.rules import Condition, PolicyRule
from loantree.policy.section import toml_key
from loantree.policy.sections import Outcome, Policy
from loantree.values.names import name_key
from loantree.values.parsing import level_of


def bind(policy: Policy, names: Sequence[str]) -> Policy:
    """The policy with every column spelt as the file spells it. Refuses an unknown name.

    Guesses about an earlier file are forgotten.
    """
    columns = {name_key(name): name for name in names}

    def column(name: str, where: str) -> str:
        if found := columns.get(name_key(name)):
            return found
        raise _no_column(policy, name, where, names)

    target = column(policy.outcome.column, "the outcome")

    weight = policy.data.weight and column(policy.data.weight, "weight")
    if weight == target:
        raise PolicyError(f"weight: {weight!r} is the outcome, so it cannot be the weight")

    def predictor(name: str, where: str) -> str:
        if (found := column(name, where)) in (target, weight):
            role = "outcome" if found == target else "weight"
            raise PolicyError(f"{where}: {name!r} is the {role}, so it cannot be an input")
        return found

    def operand(name: str, where: str) -> str:
        return name if name in policy.derived else predictor(name, where)

    _check_derived_names(policy, columns)
    inputs = {predictor(name, "inputs"): _tidied(spec) for name, spec in policy.inputs.items()}
    if len(inputs) < len(policy.inputs):
        raise PolicyError("inputs: two tables name one column; merge them")
    dropped = (name for name in policy.data.drop if column(name, "drop") != weight)
    drop = sorted({predictor(name, "drop") for name in dropped})
    if both := [name for name in drop if name in inputs and inputs[name].keep]:
        raise PolicyError(f"{both[0]!r} is both dropped and kept; choose one")
    date, term, offer = policy.data.date, policy.data.term, policy.counteroffer
    bound = replace(
        policy.with_conditions(partial(_tested, operand)),
        outcome=replace(policy.outcome, column=target),
        data=replace(
            policy.data,
            drop=tuple(drop),
            date=date and predictor(date, "date"),
            term=term and predictor(term, "term"),
            weight=weight,
            amount=policy.data.amount and predictor(policy.data.amount, "amount"),
        ),
        inputs=inputs,
        guessed={},
        totals={
            name: _bound_total(name, total, predictor) for name, total in policy.totals.items()
        },
        ratios={name: _bound_ratio(name, ratio, operand) for name, ratio in policy.ratios.items()},
        counteroffer=offer and replace(offer, input=predictor(offer.input, "counteroffer")),
    )
    check_derived(bound)  # again, now that each column has one spelling
    return bound


def _no_column(policy: Policy, name: str, where: str, names: Sequence[str]) -> PolicyError:
    hint = did_you_mean(name, names)
    unstated = replace(policy.outcome, window_months=None) == Outcome.as_exported()
    if unstated and name == policy.outcome.column and not hint:
        return PolicyError(NO_OUTCOME)
    hint = hint or f"; it has {', '.join(names[:30])}."
    if name in rule_inputs(policy):
        hint += f" If only applicants give it, state its type under [inputs.{toml_key(name)}]"
    elif where == "inputs" and policy.spec(name).type:
        hint += " If only applicants give it, add a rule that uses it"
    return PolicyError(f"{where}: the file has no column {name!r}{hint.removesuffix('.')}")


def _check_derived_names(policy: Policy, columns: Mapping[str, str]) -> None:
    for name, derived in policy.derived.items():
        if name_key(name) in columns and not derived.repayment:
            raise PolicyError(f"{derived.kind} {name!r} has the name of a column; give it another")
        if name_key(name) in columns.keys() - set(map(name_key, policy.data.drop)):
            raise PolicyError(
                "payment is worked out at pricing.qualifying_rate, but the file has a column of "
                "that name: list the column in `drop` under [data], or remove the rate to use it"
            )


def _bound_total(name: str, total: Total, column: Callable[[str, str], str]) -> Total:
    parts = {one: column(one, f"total {name!r}") for one in total.sum}
    if len(set(parts.values())) < len(parts):
        raise PolicyError(f"total {name!r} lists one column twice")
    optional = tuple(parts[one] for one in total.optional)
    return replace(total, sum=tuple(parts.values()), optional=optional)


def _bound_ratio(name: str, ratio: Ratio, operand: Callable[[str, str], str]) -> Ratio:
    where = f"ratio {name!r}"
    weights = {operand(one, where): weight for one, weight in ratio.sum.items()}
    return replace(ratio, sum=weights, over=operand(ratio.over, where))


def _tested(operand: Callable[[str, str], str], rule: PolicyRule, one: Condition) -> Condition:
    return replace(one, input=operand(one.input, rule.title))


def _tidied(spec: InputSpec) -> InputSpec:
    spec = replace(spec, bands={level_of(name): band for name, band in spec.bands.items()})
    spec = replace(
        spec, reason_for={level_of(code): text for code, text in spec.reason_for.items()}
    )
    if not spec.codes:
        return spec
    return replace(spec, codes={level_of(code): text for code, text in spec.codes.items()})
