"""The console: pages for analysts, reviewers and compliance officers."""

from loantree_service.console import (
    case_pages,
    decision_pages,
    letter_pages,
    loan_pages,
    mail_pages,
    model_pages,
    people_pages,
    servicing_pages,
    sign_in,
    tree_pages,
    upload_pages,
    workbench,
)
from loantree_service.console.pages import blueprint

# Each of these modules adds its pages to the blueprint.
__all__ = [
    "blueprint",
    "case_pages",
    "decision_pages",
    "letter_pages",
    "loan_pages",
    "mail_pages",
    "model_pages",
    "people_pages",
    "servicing_pages",
    "sign_in",
    "tree_pages",
    "upload_pages",
    "workbench",
]
