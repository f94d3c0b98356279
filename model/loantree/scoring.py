"""Scoring a frame, or a file of any length, with reasons."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from itertools import count, islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from loantree.batch import ScoredTable, TableReader
from loantree.decision import Decision
from loantree.errors import LoantreeError, Message
from loantree.explaining.explainer import Explanation
from loantree.explaining.reasons import USUAL_MOST
from loantree.model import Model
from loantree.policy.sections import Data
from loantree.tables.opening import read_batches
from loantree.tables.table import Table
from loantree.tables.writing import Dialect, Rows, content_of, writer_for
from loantree.tree.nodes import Node
from loantree.values.column import Integers, Value
from loantree.values.names import match_names, name_key
from loantree.values.numbers import Mark
from loantree.values.series import text_of

ERRORS_SHOWN = 5


class RowsToRecord(NamedTuple):
    """Readable rows. `decide` gives the decisions on those that it is asked for, by position.

    A row's place is a digest of the file's cells, and the row's number.
    """

    places: list[str]
    columns: dict[str, list[Value]]
    decide: Callable[[list[int]], Iterator[Decision]]


class RecordSink(NamedTuple):
    """`record` gives each row's id, or why it was refused. It takes them in parts of `at_once`.

    They have the model's columns, and any of `columns` that the file has.
    """

    record: Callable[[Iterator[RowsToRecord]], list[str | LoantreeError]]
    columns: Iterable[str]
    at_once: int


@dataclass
class ScoreSummary:
    """Rows by decision, the number that got an error instead, and the first of those errors."""

    decisions: Counter[str] = field(default_factory=Counter)
    bad_rows: int = 0
    first_errors: list[str] = field(default_factory=list)
    notes: list[Message] = field(default_factory=list)


def score_frame(model: Model, frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with the answer columns added. Which they are depends on the model alone."""
    answers, which = _answer(model, scores := model.score(frame), scores.errors)
    added = answers.take(which).to_pandas().set_axis(frame.index)
    kept = frame.set_axis(_clear_of(frame, answers.column_names), axis=1)
    return pd.concat([kept, added], axis=1)


def score_file(
    model: Model,
    path: str | os.PathLike[str],
    data: Data,
    out: BinaryIO,
    name: str = "",
    sink: RecordSink | None = None,
) -> ScoreSummary:
    """Write every row of the file to `out`, in the format that the extension of `name` asks for.

    With `sink`, each row is recorded before it is written, and gains a `decision_id`. The file is
    then read through first, so that one which cannot be read to its end leaves no record.
    """
    write = writer_for(name)
    summary = ScoreSummary()
    read = partial(read_batches, path, data, model.input_columns, model.policy.data.sheet)
    tables: Iterable[Table] = read()
    digest = ""
    if sink:
        held = None if Path(path).is_file() else list(tables)  # a pipe can be read only once
        digest = _checked(model, held or tables, data)
        tables = held or read()
    batches = _scored_batches(model, tables, data, summary, sink, digest)
    # What has no name goes to a program, which wants plain CSV whatever came in.
    write(batches if name else (rows._replace(dialect=Dialect()) for rows in batches), out)
    return summary


def _checked(model: Model, tables: Iterable[Table], data: Data) -> str:
    """Raise whatever would stop the scoring of these batches, or give a digest of their cells."""
    settled: dict[str, Mark] = {}
    digest = sha256()
    for batch in tables:
        model.score(TableReader(batch, data.decimal, settled))
        columns = [text_of(cells).cast(pa.string()) for _, cells in batch.frame.items()]
        for rows in pc.binary_join_element_wise(*columns, "\x1e", "\x1f").chunks:
            digest.update(content_of(rows))
    return digest.hexdigest()


def _scored_batches(
    model: Model,
    tables: Iterable[Table],
    data: Data,
    summary: ScoreSummary,
    sink: RecordSink | None,
    digest: str,
) -> Iterator[Rows]:
    settled: dict[str, Mark] = {}
    places = (f"{digest}:{number}" for number in count(1))
    for batch in tables:
        scores = model.score(TableReader(batch, data.decimal, settled))
        errors = scores.errors | {row: f"the row {fault}" for row, fault in batch.ragged.items()}
        last = pa.table({})
        if sink:
            recorded = _record(model, batch, scores, sink, places, errors)
            errors |= {row: str(one) for row, one in recorded.items() if not isinstance(one, str)}
            ids = [None if row in errors else recorded[row] for row in range(scores.rows)]
            last = pa.table({"decision_id": pa.array(ids, pa.string())})
        answers, which = _answer(model, scores, errors)
        counts = np.bincount(which, minlength=len(answers)).tolist()
        for decision, rows in zip(answers["decision"].to_pylist(), counts, strict=True):
            if decision and rows:
                summary.decisions[decision] += rows
        summary.bad_rows += len(errors)
        summary.notes += batch.notes
        for row in islice(sorted(errors), ERRORS_SHOWN - len(summary.first_errors)):
            summary.first_errors.append(f"{batch.where(row)}: {errors[row]}")
        cells = [pa.array(series) for _, series in batch.frame.items()]
        names = _clear_of(batch.frame, answers.column_names + last.column_names)
        dialect = _dialect(batch, data.decimal, settled)
        yield Rows(pa.table(cells, names=names), answers, which, dialect, last)


def _dialect(table: Table, stated: Mark | None, settled: dict[str, Mark]) -> Dialect:
    """A file from a spreadsheet that uses semicolons or decimal commas goes back as it came."""
    marks = set(settled.values()) or {"," if table.separator == ";" else "."}
    decimal: Mark = stated or ("," if marks == {","} else ".")
    own = table.separator == ";" or decimal == ","
    return Dialect(table.separator if own else None, decimal, table.bom, table.texts)


def _record(
    model: Model,
    table: Table,
    scores: ScoredTable,
    sink: RecordSink,
    places: Iterator[str],
    errors: dict[int, str],
) -> dict[int, str | LoantreeError]:
    """By row. Inputs are recorded as the model read them, and other columns as text."""
    others = match_names({*model.columns, *sink.columns} - model.inputs.keys(), table.frame)
    texts = {name: text_of(table.frame.iloc[:, at]) for name, at in others.items()}
    row_places = list(islice(places, scores.rows))

    def part(rows: Integers) -> RowsToRecord:
        # To take rows, Arrow first joins all the pieces of a column.
        span, within = slice(rows[0], rows[-1] + 1), rows - rows[0]
        cells = {name: column[span].take(within).to_pylist() for name, column in texts.items()}
        cells |= {name: scores.columns[name].take(rows).values() for name in model.inputs}
        for name in others.keys() & model.all_inputs.keys():
            # As text, a number with another decimal mark would be read otherwise on replay.
            read = zip(scores.columns[name].take(rows).values(), cells[name], strict=True)
            cells[name] = [text if one is None else one for one, text in read]
        return RowsToRecord(
            [row_places[row] for row in rows.tolist()],
            dict(sorted(cells.items())),
            lambda some: model.explain_rows(scores, rows[some]),
        )

    readable = np.delete(np.arange(scores.rows), list(errors))
    parts = (readable[at : at + sink.at_once] for at in range(0, len(readable), sink.at_once))
    return dict(zip(readable.tolist(), sink.record(map(part, parts)), strict=True))


def _answer(model: Model, scores: ScoredTable, errors: dict[int, str]) -> tuple[pa.Table, Integers]:
    """The distinct answers, `errors` among them, and which of them each row has."""
    prices = scores.prices if model.policy.tiers else [None] * len(scores.answers)
    # Applicants with the same answer share one object, which is quicker to tell than its fields.
    pairs = list(zip(map(id, scores.answers), prices, strict=True))
    different = dict(zip(pairs, scores.answers, strict=True))
    places = {pair: at for at, pair in enumerate(different)}
    which = np.array([*map(places.__getitem__, pairs), -1])[scores.which]
    messages = {one: at for at, one in enumerate(dict.fromkeys(errors.values()), len(places))}
    which[list(errors)] = [messages[error] for error in errors.values()]
    reasons = [f"reason_{n + 1}" for n in range(_most_reasons(model))]
    schema = pa.schema(
        (name, pa.float64() if name in ("probability", "rate") else pa.string())
        for name in (
            *("decision", "probability", "explanation", "model_version"),
            *(("tier", "rate") if model.policy.tiers else ()),
            *(*reasons, "missing", "error"),
        )
    )
    rows = [_columns(answer, price, reasons) for (_, price), answer in different.items()]
    rows += [{"error": error} for error in messages]
    stamp = {"model_version": model.version}
    return pa.Table.from_pylist([row | stamp for row in rows], schema), which


def _columns(
    answer: Explanation, price: tuple[str, float] | None, reasons: list[str]
) -> dict[str, object]:
    return {
        **dict(zip(("tier", "rate"), price or (), strict=False)),
        "decision": answer.decision,
        "probability": answer.probability,
        "explanation": answer.explanation,
        "missing": "; ".join(answer.missing) or None,
        **{reasons[rank]: reason.text for rank, reason in enumerate(answer.reasons)},
    }


def _most_reasons(model: Model) -> int:
    """A decline lists more than four only to name every knock-out, and all that one leaf needs."""

    def most_inputs(node: Node, asked: frozenset[str]) -> int:
        if not node.split:
            return len(asked)
        asked |= {node.split.question.feature}
        return max(most_inputs(node.split.left, asked), most_inputs(node.split.right, asked))

    policy = model.policy
    tiers = [frozenset(one.input for one in tier.conditions) for tier in policy.limited_tiers]
    needed = max(most_inputs(model.tree, asked) for asked in tiers or [frozenset[str]()])
    return max(USUAL_MOST, len(policy.knockouts) + needed)


def _clear_of(frame: pd.DataFrame, added: list[str]) -> list[str]:
    """An input column named like an answer column is kept, as `input_decision`."""
    names = [str(name) for name in frame]
    taken = {name_key(name) for name in (*names, *added)}
    cleared = []
    for name in names:
        if name_key(name) in added:
            while name_key(name) in taken:
                name = f"input_{name.strip()}"
        cleared.append(name)
    return cleared
