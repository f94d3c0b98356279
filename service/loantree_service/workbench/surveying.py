"""Working out a file's contents and its survey. Only a child process imports this."""

import math
import re
from collections.abc import Iterator

import numpy as np

from loantree import DataError, Finding, LoantreeError
from loantree.compliance import may_be_kept
from loantree.dataset import Dataset, outcome_values
from loantree.evaluation.input_bins import InputBin, training_bins
from loantree.policy import Policy, policy_in
from loantree.tables import Table, either_order, possible_days, read_table, sheet_titles
from loantree.values import match_names, name_key, tidy_names
from loantree_service.errors import NotFoundError
from loantree_service.jobs.queue import Fault
from loantree_service.jobs.task import Work
from loantree_service.workbench import fitting
from loantree_service.workbench.data_edits import has_outcome
from loantree_service.workbench.drafts import Source
from loantree_service.workbench.policy_refusals import in_words
from loantree_service.workbench.survey import Bin, ColumnFacts, Contents, Survey, as_stated

MOST_ORDERED = 40
_EITHER_WAY = re.compile(r"\s*\d\d?[/-]\d\d?[/-]\d+")


def contents(work: Work, file: str, text: str) -> Contents:
    try:
        path = work.path(file)
    except NotFoundError as error:
        return Contents([], fault=Fault.of(error))
    sheets, policy = sheet_titles(path), policy_in(text)
    try:
        table = _table(work, file, text)
        names = tidy_names(table.frame.columns)
        if table.frame.empty:
            raise DataError("the file has no rows below its header")
    except DataError as error:
        damaged = "it is damaged, or is not the kind of file that its name says: "
        cause = str(error).removeprefix(f"{path}: ").replace(f"{path} cannot be read: ", damaged)
        findings = [Finding(one.code, cause) for one in error.findings]
        return Contents(sheets, fault=Fault(cause, findings))
    chosen = (one for one in table.notes if isinstance(one, Finding) and one.code == "sheet_chosen")
    sheet = next((one.fields["sheet"] for one in chosen), policy.data.sheet)
    counts = (list(outcome_values(cells).items()) for _, cells in table.frame.items())
    return Contents(sheets, sheet, len(table.frame), list(zip(names, counts, strict=True)))


def _table(work: Work, file: str, text: str) -> Table:
    """As training reads it, unless no sheet has the outcome, which is then to be chosen again."""
    policy = policy_in(text)
    if has_outcome(text):
        try:
            return fitting.table(work, file, policy)
        except DataError as error:
            if error.findings[0].code != "bad_file" or not sheet_titles(work.path(file)):
                raise
    work.progress("Reading the file.")
    return read_table(work.path(file), policy.data)


def survey(work: Work, source: Source) -> Survey:
    policy = policy_in(source.policy)
    try:
        whole = fitting.dataset(work, source)
        rows = fitting.working_rows(work, source)
    except LoantreeError as error:
        names = tidy_names(_table(work, source.file, source.policy).frame.columns)
        inputs = [name for name in names if name_key(name) != name_key(policy.outcome.column)]
        columns = [as_stated(name, policy) for name in inputs]
        fault = Fault(in_words(str(error)), error.findings)
        return Survey(columns, fault, _missing(policy, names))
    work.progress("Counting each column's bad rate.")
    bins, notes = training_bins(rows), list(map(str, whole.summary))
    names = [name for name in map(str, whole.frame) if name in bins or name in whole.left_out]
    columns = [_facts(name, whole, rows, bins.get(name, []), notes) for name in names]
    doubts = [one for one in whole.summary if getattr(one, "code", "") == "possible_weight"]
    doubts += [Finding("uncounted_income", "", {"column": name}) for name in whole.uncounted]
    doubts += _unclear_dates(whole)
    good = int(np.count_nonzero(whole.good))
    notes = [note for note in notes if note not in map(str, doubts)]
    found = [one for one in doubts if isinstance(one, Finding)]
    return Survey(columns, None, [], found, notes, good, whole.rows - good, rows.rows)


def _facts(
    name: str, whole: Dataset, rows: Dataset, bins: list[InputBin], notes: list[str]
) -> ColumnFacts:
    policy = whole.policy
    own = [one.removeprefix(f"{name}: ") for one in notes if one.startswith(f"{name}: ")]
    beyond = [one for one in notes if re.search(f" with {re.escape(name)} (below|above) ", one)]
    note = " ".join([*own, *beyond])
    if cause := whole.left_out.get(name):
        keepable = may_be_kept(name, cause, policy)
        return ColumnFacts(name, policy.spec(name), note, cause.why, cause.kind, keepable)
    column, spec = whole.columns[name], policy.spec(name)
    counts, numbers = column.level_counts(), column.numbers
    span = None
    if numbers is not None and not (spec.bands or np.isnan(numbers).all()):
        span = float(np.nanmin(numbers)), float(np.nanmax(numbers))
    spared = (*whole.protected_categories.get(name, ()), *(spec.never_against or ()))
    categories = [one for one in counts if one and one not in spared] if numbers is None else []
    return ColumnFacts(
        name,
        spec,
        note,
        bins=[Bin(one.label, one.numeric, one.rows, one.share, one.bad_rate) for one in bins],
        information_value=math.fsum(one.information_value for one in bins),
        trend=0 if numbers is None else rows.trend(name),
        span=span,
        categories=categories if len(categories) <= MOST_ORDERED else [],
        blanks=counts.get(None, 0),
    )


def _missing(policy: Policy, names: list[str]) -> list[str]:
    """Not an input that applicants may send for a rule, nor one that is joined from columns."""
    data, ruled = policy.data, policy.with_operands({*policy.ruled, *policy.derived})
    roles = filter(None, [data.date, data.weight, data.amount, data.term])
    ruled |= {data.amount or "", data.term or ""}
    named = [
        name
        for name in dict.fromkeys([*policy.inputs, *data.drop, *roles])
        if not (policy.spec(name).dummies or (name in ruled and policy.spec(name).type))
    ]
    found = match_names(named, names)
    return [name for name in named if name not in found]


def _unclear_dates(whole: Dataset) -> Iterator[Finding]:
    """Training reads no date, but the validator's report does."""
    data = whole.policy.data
    if data.date and data.date in whole.frame:
        starts = (_EITHER_WAY.match(str(one)) for one in whole.frame[data.date].dropna().unique())
        spellings = sorted({one[0].strip() for one in starts if one})
        days = possible_days(spellings, data.date_order)
        yield from [either_order(one, days[one]) for one in spellings if len(days[one]) > 1][:1]
