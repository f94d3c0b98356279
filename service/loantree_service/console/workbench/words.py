"""The words step."""

from werkzeug import Response

from loantree_service.console.workbench.steps import render, step
from loantree_service.workbench.drafts import Draft


@step("GET", "/words")
def draft_words(draft: Draft) -> Response:
    return render("frame.html")
