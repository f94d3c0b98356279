"""Using a model file: `rules`, `decide`, `export`, `score` and `report`.

What needs pandas or the store is slow to import, so a command imports it as it runs.
"""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

import loantree
from loantree import Data
from loantree.drawing import tree_svg
from loantree.exporting import DIALECTS, OUTPUTS, to_pmml, to_sql
from loantree.files import replacing
from loantree.outline import to_outline
from loantree.values import Mark
from loantree_service.cli.common import (
    FILE,
    NEW_FILE,
    date_order_option,
    file_options,
    note,
    note_letter_gaps,
    open_services,
    operator,
    refuse_overwriting,
    scores_option,
    scores_writer,
    typed_applicant,
    writing_to,
)
from loantree_service.cli.remedies import with_remedy

if TYPE_CHECKING:
    from loantree.scoring import RecordSink

FORMATS = {"sql": to_sql, "pmml": to_pmml, "svg": tree_svg, "outline": to_outline}


@click.command()
@click.argument("model", type=FILE)
@click.option(
    "--check", is_flag=True, help="Print only idle rules, and reasons that may not be given."
)
def rules(model: Path, check: bool) -> None:
    """Print the tree as rule text, one line for each knock-out and leaf.

    \b
    loantree rules model.json
    """
    loaded = loantree.load(model)
    if check:
        click.echo("\n".join(map(str, loaded.warnings())) or "Found no rule that does nothing.")
    else:
        click.echo(loaded.rules_text())


@click.command()
@click.argument("model", type=FILE)
@click.argument("answers", nargs=-1, metavar="INPUT=VALUE...")
@click.option("--json", "as_json", is_flag=True, help="Print the whole answer as JSON.")
def decide(model: Path, answers: tuple[str, ...], as_json: bool) -> None:
    """Decide one applicant. Nothing is recorded. `INPUT=` is a blank.

    \b
    loantree decide model.json income=5.1 years=1
    """
    loaded = loantree.load(model)
    applicant = typed_applicant(loaded, answers)
    try:
        decision = loaded.decide(applicant)
    except loantree.InvalidApplicantError as error:
        raise click.ClickException("\n".join(_problems(loaded, applicant, error))) from error
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(decision)))
    else:
        click.echo("\n".join(_lines(loaded, decision)))


def _problems(
    model: loantree.Model, applicant: dict[str, str], error: loantree.FieldsError
) -> Iterator[str]:
    """A line for each, in the terms of a command line, which has no null."""
    absent = [
        name
        for name, one in model.inputs.items()
        if one.must_be_sent and applicant.keys().isdisjoint([name, *one.columns])
    ]
    for name, problem in error.problems.items():
        if name not in absent:
            yield f"{name}: {with_remedy(problem)}"
    if absent:
        yield f"Required, but not given: {', '.join(absent)}"
        blank = shlex.quote(f"{absent[0]}=")
        yield f"To say that an input is not known, write it with no value: {blank}"


def _lines(model: loantree.Model, decision: loantree.Decision) -> Iterator[str]:
    account = model.account(decision)
    yield account.explanation
    if account.probability:
        yield f"Probability: {account.probability}"
    if account.conclusion and decision.decision != "approved":
        yield account.conclusion
    yield from (f"Reason: {sentence}" for sentence in account.reasons)
    yield from (f"Would approve with: {change}" for change in account.suggestions)
    if account.counteroffer:
        yield f"Counteroffer: {account.counteroffer}"
    if account.terms:
        yield f"Terms: {account.terms}"
    yield from (f"Better terms with: {change}" for change in account.better_terms)


@click.command()
@click.argument("model", type=FILE)
@click.option(
    "--format",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    required=True,
    help="sql: one CASE expression that gives the decision. pmml: the probability and the "
    "decision, for a decision engine. svg: a picture of the tree. outline: the tree as text, "
    "to edit for `train --tree`.",
)
@click.option(
    "--dialect",
    type=click.Choice(list(DIALECTS), case_sensitive=False),
    help="The database that will run the SQL. Default: either SQLite or PostgreSQL.",
)
@click.option(
    "--output",
    type=click.Choice(OUTPUTS, case_sensitive=False),
    help="What the SQL gives: the decision (default), or an approval's tier or rate.",
)
@click.option("--fold", is_flag=True, help="Draw a branch that has one decision as one row.")
@click.option("--out", type=NEW_FILE, help="Write here instead of to standard output.")
def export(
    model: Path, format: str, dialect: str | None, output: str | None, fold: bool, out: Path | None
) -> None:
    """Write the model as SQL, PMML, a picture or an outline.

    \b
    loantree export model.json --format sql --dialect postgresql --out decision.sql
    """
    refuse_overwriting(out, model, kind="")
    if (dialect or output) and format != "sql":
        raise click.UsageError("--dialect and --output are only for --format sql")
    if fold and format != "svg":
        raise click.UsageError("--fold is only for --format svg")
    loaded = loantree.load(model)
    if fold:
        text = tree_svg(loaded, fold=True)
    elif format == "sql":
        text = to_sql(loaded, dialect, output or "decision")
    else:
        text = FORMATS[format](loaded)
    with writing_to(out) as stream:
        stream.write(f"{text}\n".encode())


@click.command()
@click.argument("model_file", metavar="MODEL.json", type=FILE)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="Write here, as .csv, .tsv, .parquet or .xlsx. Default: CSV on standard output.",
)
@click.option("--record", is_flag=True, help="Store each decision, and add its decision_id.")
@click.option(
    "--as", "holder", metavar="NAME", help="With --record: the key holder whose cases these are."
)
@click.option("--scheduler", metavar="ADDRESS", help="Score a folder's parts on this Dask cluster.")
@file_options
def score(
    model_file: Path,
    file: Path,
    out: Path | None,
    record: bool,
    holder: str | None,
    scheduler: str | None,
    **data: Any,
) -> None:
    """Decide every row of FILE, with reasons.

    Each row is written back with its answer. A row that cannot be read gets a message in the
    error column, and the exit status is 1. FILE may be a folder of parts; --out is then a new
    folder. With --record, a row that is on record already keeps its decision and its id.

    \b
    loantree score model.json data/applicants.csv --out scored.csv
    """
    from loantree.cluster import score_folder
    from loantree.scoring import score_file

    refuse_overwriting(out, model_file, file)
    if holder is not None and not record:
        raise click.UsageError("--as needs --record")
    model = loantree.load(model_file)
    if file.is_dir():
        if record or not out:
            raise click.UsageError("a folder needs --out FOLDER, and cannot be recorded")
        summary = score_folder(model, file, Data(**data), out, scheduler, note)
    elif scheduler:
        raise click.UsageError("--scheduler scores a folder of parts, not one file")
    else:
        recording = _recording(model, holder) if record else nullcontext()
        with recording as sink, writing_to(out) as stream:
            summary = score_file(model, file, Data(**data), stream, out.name if out else "", sink)
            stream.flush()
    for line in summary.notes:
        note(line)
    counts = [f"{count:,} {decision}" for decision, count in summary.decisions.most_common()]
    note(f"Scored with version {model.version}: {', '.join(counts) or 'no rows'}.")
    if summary.bad_rows:
        total = summary.bad_rows + summary.decisions.total()
        problem = (
            f"{summary.bad_rows:,} of {total:,} rows could not be scored; see the error column"
        )
        raise click.ClickException("\n  ".join([problem, *summary.first_errors]))


@contextmanager
def _recording(model: loantree.Model, holder: str | None) -> Iterator["RecordSink"]:
    """However the run ends, it says what it has recorded."""
    from loantree_service.access.keys import ROLES, holder_name
    from loantree_service.cases.holders import holder_of
    from loantree_service.decisions.scored_rows import FileRecorder

    if holder is not None and (holder := holder_name(holder)) in ROLES:
        raise click.BadParameter("give a key's --name, not a role", param_hint="--as")
    note_letter_gaps(model)
    services = open_services(create=True)
    if holder and all(holder_of(key.actor) != holder for key in services.keys.list()):
        note(f"No key has the name {holder!r} yet.")
    run = FileRecorder(services.database, services.registry, model, operator(), holder)
    sink, finished = run.sink(), False
    try:
        yield sink
        finished = True
    finally:
        known = f" On record already: {run.known:,}." * bool(run.known)
        note(f"Decisions recorded: {run.new:,}.{known}")
        if not finished and run.new + run.known:
            note("They stay on record. Run this again to finish: no row is recorded twice.")
    if run.unreferenced:
        note(
            f"Rows with no reference: {run.unreferenced:,}. In an edited file they count as new, "
            "so put any that you correct or add in a file of their own."
        )


def _references(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, str]:
    chosen = dict(pair.partition("=")[::2] for pair in pairs)
    if not all(chosen.values()) or len(chosen) < len(pairs):
        raise click.BadParameter("name one group for a column, as in --reference race=White")
    return chosen


@click.command()
@click.argument("model_file", metavar="MODEL.json", type=FILE)
@click.argument("file", type=FILE)
@click.option("--out", type=NEW_FILE, default="report.html", show_default=True, help="The page.")
@click.option("--json", type=NEW_FILE, help="The same figures. Default: the page's name, as .json.")
@scores_option
@file_options
@date_order_option
@click.option(
    "--protected",
    multiple=True,
    metavar="COLUMN",
    help="Compare groups by this column. May be repeated. Default: all that look protected.",
)
@click.option(
    "--reference",
    multiple=True,
    metavar="COLUMN=GROUP",
    callback=_references,
    help="Compare a column's other groups with this one. May be repeated. "
    "Default: the group approved most often.",
)
@click.option(
    "--search",
    is_flag=True,
    help="Also look for trees of about the same accuracy with smaller gaps between protected "
    "groups, and save them beside the page. FILE must be the training file.",
)
@click.option(
    "--weight", metavar="COLUMN", help="The rows' sampling weights. Default: the policy's."
)
@click.option("--amount", metavar="COLUMN", help="The amount of each loan, for profit by cutoff.")
@click.option("--gain", type=float, metavar="SHARE", help="What a repaid loan earns, as 0.12.")
@click.option("--loss", type=float, metavar="SHARE", help="What a bad loan loses, as 0.6.")
def report(
    model_file: Path,
    file: Path,
    out: Path,
    json: Path | None,
    scores: Path | None,
    decimal: Mark | None,
    protected: tuple[str, ...],
    reference: dict[str, str],
    search: bool,
    weight: str | None,
    amount: str | None,
    gain: float | None,
    loss: float | None,
    **given: Any,
) -> None:
    """Write a validation report on FILE, which needs outcomes.

    The model's own training file is recognised, and is measured by cross-validation, or from 20,000
    rows on one fifth held out. Training rows in any other file are counted and set aside.

    \b
    loantree report book.json data/book.csv --out report.html
    loantree report book.json data/book.csv --out report.html --search
    """
    from loantree.evaluation.validation import validate
    from loantree.tables import read_table
    from loantree_service.reports.page import findings, headline, overlap_words, render

    refuse_overwriting(out, model_file, file, kind=".html")
    chosen, json = json is not None, json or out.with_suffix(".json")
    refuse_overwriting(
        json,
        model_file,
        file,
        out,
        kind=".json",
        force=chosen or _is_report(json),  # a name that nobody chose may be another model's
        remedy="it is not a report, so choose another --out, or name the figures' file with --json",
        option="--json",
    )
    write_scores = scores_writer(scores, model_file, file, out, json)
    model = loantree.load(model_file)
    stated = model.policy.data
    given["encoding"] = given["encoding"] or stated.encoding
    wanted = [*model.input_columns, model.policy.outcome.column]
    table = read_table(file, Data(decimal=decimal or stated.decimal, **given), wanted, stated.sheet)
    validated = validate(
        model,
        table,
        protected=protected,
        reference=reference,
        search=search,
        weight=weight,
        amount=amount,
        gain=gain,
        loss=loss,
        decimal=decimal,
        progress=note,
        wording=with_remedy,
    )
    figures = validated.figures

    saved = {}
    for candidate in validated.candidates:
        candidate.save(path := out.with_name(f"candidate-{candidate.version}.json"))
        saved[candidate.version] = path.name
        note(f"Saved a candidate to {path}.")
    page = render(model, validated, click.format_filename(file.name), saved)
    with replacing(out) as html, replacing(json) as stream:
        html.write(page.encode())
        stream.write(msgspec.json.format(msgspec.json.encode(figures), indent=1) + b"\n")

    first, found = headline(figures), findings(figures)
    if (overlap := overlap_words(figures)) not in found:
        note(overlap)
    click.echo(
        f"AUC {first.auc.value:.3f} ({first.auc.low:.3f} to {first.auc.high:.3f}), "
        f"Gini {first.gini.value:.3f}, KS {first.ks.value:.3f} "
        f"on {first.rows:,} rows ({first.method})"
    )
    decided = figures.data.rows - figures.data.unreadable
    click.echo(f"Approval rate {figures.data.approval_rate:.1%} on {decided:,} rows of this file")
    for finding in found:
        click.echo(finding)
    note(f"Wrote {out} and {json}.")
    if write_scores:
        if validated.scores is None:
            raise click.ClickException(f"no row is held out, so {scores} was not written")
        write_scores(validated.scores)


def _is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return b'"loantree_report"' in stream.read(100)
