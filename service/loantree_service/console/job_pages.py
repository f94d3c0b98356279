"""Waiting for a job in a page: its progress, cancelling it, and trying it again."""

from typing import TypeVar, cast

from flask import abort, current_app, request
from werkzeug import Response
from werkzeug.local import LocalProxy

from loantree_service.jobs.queue import Job
from loantree_service.jobs.runners import Runners
from loantree_service.jobs.task import Task

WAIT_SECONDS = 1.5  # a job that takes longer gets a page of progress
R = TypeVar("R")

runners = cast(Runners, LocalProxy(lambda: current_app.extensions["runners"]))


class NoResultError(Exception):
    """The `job` is unfinished, or has a fault."""

    def __init__(self, job: Job) -> None:
        super().__init__(job.state)
        self.job = job


def result_of(owner: str, task: Task[R]) -> R:
    job = runners.run(owner, task, WAIT_SECONDS)
    if job.state != "done":
        raise NoResultError(job)
    return task.read_result(job.result)


def refreshing(response: Response) -> Response:
    """The browser asks for the page again, and the server then waits a little for the job."""
    response.status_code, response.headers["Refresh"] = 202, "1"
    return response


def cancel_or_retry(owner: str) -> None:
    """Do what a button of `job.html` asks."""
    job = runners.queue.get(request.form.get("job", ""))
    if not job or job.owner != owner:
        abort(404, "There is no such job.")
    (runners.queue.retry if "retry" in request.form else runners.queue.cancel)(job.id)
