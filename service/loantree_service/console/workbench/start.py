"""The list of drafts, and starting one."""

from werkzeug import Response

from loantree_service.access.keys import ANALYSTS
from loantree_service.console.pages import page
from loantree_service.console.templating import render


@page("GET", "/workbench", ANALYSTS)
def workbench() -> Response:
    return render("layout.html")
