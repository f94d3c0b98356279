"""The data step."""

from werkzeug import Response

from loantree_service.console.workbench.steps import render, step
from loantree_service.workbench.drafts import Draft


@step("GET", "/data")
def draft_data(draft: Draft) -> Response:
    return render("frame.html")
