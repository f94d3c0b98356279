"""The handover step."""

from werkzeug import Response

from loantree_service.console.workbench.steps import render, step
from loantree_service.workbench.drafts import Draft


@step("GET", "/handover")
def draft_handover(draft: Draft) -> Response:
    return render("frame.html")
