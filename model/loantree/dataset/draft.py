"""Drafting a policy from a file. The draft trains as written; what needs a person is commented."""

import json
from collections.abc import Iterator, Mapping
from typing import get_args

import msgspec
import numpy as np
from msgspec.structs import replace

from loantree.compliance.income import is_pay, is_protected_income
from loantree.compliance.lexicon import Phrases, words_of
from loantree.dataset.leaks import find_leaks
from loantree.dataset.reading import Dataset, read_dataset
from loantree.dataset.special_codes import is_score
from loantree.dataset.timing import LATER, PRICING
from loantree.dataset.trends import trend_of
from loantree.dataset.weighting import unstated_weights
from loantree.phrases import counted, label_of
from loantree.policy.input_specs import Guess, Source
from loantree.policy.section import toml_key
from loantree.policy.sections import Policy
from loantree.tables.table import Table
from loantree.values.column import Column
from loantree.values.inputs import usual_reason
from loantree.values.names import name_key
from loantree.values.numbers import spell

_SOURCES: dict[Source, Phrases] = {
    "credit_report": Phrases(
        "bureau cb delinq delinquency delinquencies delinquent delq derog derogatory inq inqs "
        "inquiry inquiries enquiries trade trades tradelines revolving revol utilization util "
        "utilisation bankruptcy bankruptcies collections pub_rec public_records past_due late "
        "credit_history cred_hist credit_lines credit_used"
    ),
    "applicant": Phrases(
        "income inc salary employment employed emp job occupation purpose intent term duration "
        "loan_amount loan_amnt housing home_ownership homeowner residence savings assets"
    ),
}

_OPENING = """\
# A loantree policy, drafted from a file. It trains as it stands, and states what
# training would guess without it: correct any guess that is wrong.
# Lines that start with # are yours to decide: check each, then remove the #.
"""
_CUTOFF = """
[cutoff]  # {advice}
# probability = 0.8     # approve from this chance of a good outcome up
# approval_rate = 0.7   # or: approve about this share of applicants
# max_bad_rate = 0.05   # or: keep the bad rate of approved loans within this
# cost_ratio = 4        # or: one bad loan costs what this many good ones earn
# grey_band = [0.75, 0.85]  # with any of them: refer these probabilities to a person

[tree]
# max_leaves = 32

# Under each input:
#   label      its name in letters
#   source     applicant, own_records, credit_report, credit_score or third_party.
#              A letter's disclosures depend on it, so it has no default.
#   direction  the side that is better: higher, lower or none
#   order      for categories: from the worst to the best
#   min, max   values outside are refused; such rows are dropped in training
#   trust_from, trust_to
#              a number riskier than any in this file is referred, not approved,
#              unless it lies within these
#   reason     the words of a denial; reason_low and reason_high word each side
#   reason_for the words for a code; reason_blank, for a blank that has a meaning
#   fixed      the applicant cannot change it, so no change is suggested"""
_CLOSING = """
# A ratio is a weighted sum of inputs over one input, which needs min = 0.
# [ratios.debt_to_income]
# label = "Debt-to-income ratio"
# sum = { monthly_debt = 1 }
# over = "monthly_income"

# A knock-out declines before the tree is asked.
# [[knockouts]]
# name = "Too young to enter a binding contract"
# input = "age"
# below = 18

[lender]  # letters need the name, address and agency
# name = "Your institution"
# address = ["Street", "City, ST 00000"]
# phone = "Your telephone number"
# agency = "ftc"  # or cfpb, occ, federal_reserve, fdic, ncua, fca
"""


def draft_policy(table: Table, policy: Policy) -> str:
    """TOML text. `policy` gives the outcome, how to read the file, and any drops and keeps."""
    dataset = read_dataset(table, policy, check_leaks=False)
    if weight := _plain_weight(table, dataset):
        weighted = replace(policy, data=replace(policy.data, weight=weight))
        dataset = read_dataset(table, weighted, check_leaks=False)
    proposed = _proposed_drops(dataset)
    advice = (
        "choose one; until then the model cannot go live"
        if policy.outcome.repaid
        else "optional: without one, each leaf follows its majority"
    )
    lines = [_OPENING, *_outcome(dataset), *_data(dataset, proposed), _CUTOFF.format(advice=advice)]
    for name in map(str, dataset.frame):
        if name in dataset.columns and name not in proposed:
            lines += _input(name, dataset)
    lines += _total(dataset)
    return "\n".join([*lines, _CLOSING])


def _plain_weight(table: Table, dataset: Dataset) -> str | None:
    if dataset.policy.data.weight:
        return None
    found, _ = unstated_weights(
        table, dataset.frame, dataset.positions, dataset.good, dataset.policy
    )
    return next(iter(found), None)


def _proposed_drops(dataset: Dataset) -> dict[str, str]:
    leaks = find_leaks(dataset.columns, dataset.good, dataset.keys, dataset.policy)
    proposed = {leak.fields["column"]: "gives the outcome away" for leak in leaks}
    unknown = {name: why for name, why in dataset.left_out.items() if why in (LATER, PRICING)}
    proposed |= {name: cause.why for name, cause in unknown.items()}
    return {name: why for name, why in proposed.items() if name not in dataset.policy.data.drop}


def _outcome(dataset: Dataset) -> Iterator[str]:
    outcome = dataset.policy.outcome
    yield "[outcome]"
    yield f"column = {_toml(outcome.column)}"
    for key in outcome.given("approve", "repaid", "bad", "ignore", "window_months"):
        yield f"{key} = {_toml(getattr(outcome, key))}"
    if outcome.repaid and not outcome.window_months:
        yield "# window_months = 18    # a loan is bad if it went bad within this; for monitoring"


def _data(dataset: Dataset, proposed: Mapping[str, str]) -> Iterator[str]:
    data = dataset.policy.data
    yield "\n[data]"
    yield "drop = ["
    yield from (f"    {_toml(name)}," for name in data.drop)
    yield from (f"    {_toml(name)},  # {why}" for name, why in proposed.items())
    yield "]"
    for key in data.given("decimal", "sheet", "encoding", "weight"):
        yield f"{key} = {_toml(getattr(data, key))}"
    if not data.decimal and any(guess.decimal for guess in dataset.policy.guessed.values()):
        yield '# decimal = ","  # as read here; stated, it holds for every file that is scored'
    dates = [name for name, why in dataset.left_out.items() if why.kind == "date"]
    if dates:
        yield f"# date = {_toml(dates[0])}  # lets a report test the model on the latest rows"
    listed = {*data.drop, *proposed}
    automatic = {name: why for name, why in dataset.left_out.items() if name not in listed}
    if automatic:
        yield '\n# Left out already. Where lawful, [inputs.NAME] keep = "WHY" brings one back.'
        yield from (f"#   {name}: {cause.why}" for name, cause in automatic.items())


def _input(name: str, dataset: Dataset) -> Iterator[str]:
    column, label = dataset.columns[name], label_of(name)
    counts = column.level_counts()
    blanks = counts.pop(None, 0)
    yield f"\n[inputs.{toml_key(name)}]"
    yield f"label = {_toml(label)}"
    if why := dataset.policy.spec(name).keep:
        yield f"keep = {_toml(why)}"
    yield from _guesses(name, dataset)
    yield _source(name)
    unsided = f"# reason = {_toml(f'{label} does not meet our requirements')}"
    if column.numbers is None:
        yield f"# Categories: {', '.join(map(str, list(counts)[:12]))}{' ...' * (len(counts) > 12)}"
        yield from _order(name, dataset)
        yield unsided
    else:
        unit, spec = dataset.formats[name].unit, dataset.policy.spec(name)
        if not (flag := spec.type == "flag"):
            yield f"unit = {_toml(unit)}" if unit else '# unit = "its unit"'
        if direction := dataset.trend(name):
            yield f'# direction = "{"higher" if direction > 0 else "lower"}"  # a clear trend'
        yield from () if flag or spec.bands else _bounds(column)
        for side in {1: ["low"], -1: ["high"], 0: ["low", "high"]}[direction]:
            yield f"# reason_{side} = {_toml(usual_reason(label, side, flag=flag))}"
        # A number can be declined where only a code is approved.
        if counts.keys() - spec.bands.keys():
            yield unsided
    if blanks:
        yield f'# blank = "what a blank means"  # {counted(blanks, "row")}; else it never decides'
    if not dataset.policy.guessed.get(name, Guess()).fixed:
        yield "# fixed = true"


def _total(dataset: Dataset) -> Iterator[str]:
    """Commented, since only a person knows whether the pay already includes the rest."""
    if not (protected := list(dataset.uncounted)):
        return
    names, numbers = list(map(str, dataset.frame)), dataset.formats.keys() & dataset.columns.keys()
    pay = [
        name
        for name in names
        if name in numbers and dataset.columns[name].numbers is not None and is_pay(name)
        if not is_protected_income(name)
    ]
    taken = set(map(name_key, names))
    free = (one for one in ("income", "total_income") if name_key(one) not in taken)
    protected.sort(key=names.index)
    yield f"\n# The law wants this income counted in full: {', '.join(protected)}."
    yield "# The model cannot go live until each is in a total, or is in `drop` because another"
    yield "# column already includes it. Check that all the parts are for the same period."
    yield f"# [totals.{next(free, 'income_from_all_sources')}]"
    yield f"# sum = {_toml([*(pay[:1] or ['the column of pay']), *protected])}"
    yield f"# optional = {_toml(protected)}  # a blank here is zero"
    yield '# label = "Income"'
    yield '# source = "applicant"'
    yield "# min = 0"
    yield '# reason_low = "Income is too low"'
    if pay[1:]:
        yield f"# Add to the sum any of these that is further income: {', '.join(pay[1:])}"


def _guesses(name: str, dataset: Dataset) -> Iterator[str]:
    """What training would guess, stated so that a person can correct it."""
    for key, value in dataset.policy.guessed.get(name, Guess()).stated().items():
        if key == "codes":
            listed = ", ".join(f'{_toml(code)} = ""' for code in value)
            yield f"codes = {{ {listed} }}  # say what each means, or move it to not_codes = [...]"
        elif key == "never_against":
            yield f"{key} = {_toml(value)}  # only a protected group holds it"
        elif key == "bands":
            for band, limits in msgspec.to_builtins(value).items():
                ends = ", ".join(f"{end} = {spell(limit)}" for end, limit in limits.items())
                yield f"bands.{_toml(band)} = {{ {ends} }}"
        elif key == "dummies":
            yield from (f"dummies.{toml_key(one)} = {_toml(value[one])}" for one in value)
        else:
            yield f"{key} = {_toml(value)}"


def likely_source(name: str) -> Source | None:
    """A guess from its name, for a person to confirm."""
    named = (source for source, words in _SOURCES.items() if words.found(words_of(name)))
    return "credit_score" if is_score(name) else next(named, None)


def _source(name: str) -> str:
    if source := likely_source(name):
        return f'# source = "{source}"  # a guess from its name'
    return f"# Add its source: {', '.join(get_args(Source))}"


def _order(name: str, dataset: Dataset) -> Iterator[str]:
    """For two categories with a clear trend."""
    column = dataset.columns[name]
    held = sorted(filter(None, column.level_counts()))
    free = name not in dataset.protected_categories and not dataset.policy.spec(name).order
    if len(held) == 2 and free and column.codes is not None:
        ranks = np.array([held.index(one) if one in held else np.nan for one in column.levels])
        if direction := trend_of(ranks[column.codes], dataset.good, dataset.weights):
            yield f"# order = {_toml(held[::direction])}  # worst first: a clear trend"


def _bounds(column: Column) -> Iterator[str]:
    assert column.numbers is not None
    least, greatest = (float(end.reduce(column.numbers)) for end in (np.fmin, np.fmax))
    if least < greatest:
        yield f"# min = {spell(least)}  # the file's range: widen it to what is possible"
        yield f"# max = {spell(greatest)}"


def _toml(value: object) -> str:
    """JSON's strings and arrays are TOML's too."""
    return json.dumps(value, ensure_ascii=False)
