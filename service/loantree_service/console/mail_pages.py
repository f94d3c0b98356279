"""A day's mail: issuing all that is owed, and fetching each run's file and list."""

from itertools import chain, islice
from typing import Any

from flask import g, request
from marshmallow import Schema
from werkzeug import Response

from loantree_service.access.keys import ANY_KEY
from loantree_service.access.unsent import UnsentForm
from loantree_service.console.forms import Attempt, Form, submit
from loantree_service.console.pages import page, redirect_to, services
from loantree_service.console.templating import render
from loantree_service.errors import ConflictError
from loantree_service.letters.print_file import as_csv, letters_of, print_file, refusals_of
from loantree_service.web import LETTER_HEADERS

RUN_SECONDS = 40  # a proxy commonly gives up on an answer after 60
RUNS_SHOWN = 20
ROWS_SHOWN = 100


class RunForm(Form):
    schema = Schema()


@page("GET", "/mail", ANY_KEY)
def mail() -> Response:
    before = min(max(request.args.get("before", 0, type=int), 0), 2**62)
    runs, sizes = services.mail.latest(RUNS_SHOWN + 1, before), services.records.queue_sizes()
    owed = {verdict: size for verdict, size in sizes.items() if verdict != "referred"}
    return render("mail.html", owed=owed, runs=runs[:RUNS_SHOWN], more=len(runs) > RUNS_SHOWN)


@page("POST", "/mail", ANY_KEY, back=".mail")
def start_mail_run() -> Response | UnsentForm:
    def record(_: dict[str, Any], attempt: Attempt) -> Response:
        run = services.mail.issue_owed(g.holder.actor, attempt.token, RUN_SECONDS)
        return redirect_to(".mail_run", number=run.number)

    return submit(RunForm(request.form), record)


@page("GET", "/mail/<int:number>", ANY_KEY)
def mail_run(number: int) -> Response:
    run = services.mail.get(number)
    letters = (entry for entry, _ in letters_of(run, services.records))
    return render(
        "mail_run.html",
        run=run,
        letters=list(islice(letters, ROWS_SHOWN)),
        refusals=list(islice(refusals_of(run, services.records), ROWS_SHOWN)),
    )


@page("GET", "/mail/<int:number>/letters.pdf", ANY_KEY)
def mail_file(number: int) -> Response:
    run = services.mail.close(number, g.holder.actor)
    joined, _ = print_file(run, services.records)
    if request.method == "GET":
        services.mail.note_fetched(run, g.holder.actor)
    if joined is None:
        raise ConflictError("this run has no letter that still stands, so there is none to print")
    return _download(joined, f"mail-{number}.pdf", "application/pdf")


@page("GET", "/mail/<int:number>/list.csv", ANY_KEY)
def mail_list(number: int) -> Response:
    run = services.mail.get(number)
    letters = (entry for entry, _ in letters_of(run, services.records))
    listed = as_csv(chain(letters, refusals_of(run, services.records)))
    return _download(listed, f"mail-{number}-list.csv", "text/csv")


def _download(content: bytes, name: str, media_type: str) -> Response:
    headers = LETTER_HEADERS | {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, mimetype=media_type)
