"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shutil
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest

import loantree
from loantree.policy.loading import parse_policy
from tests.end_to_end.shell import ROOT, blocks, clean_environment, serving, shell
from tests.service.harness import free_port

MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *MANUAL]

PRINTS = {
    "api.md": '"decision":"declined"',
    "cases.md": "approved",
    "commands.md": "--max-depth",
    "console.md": "/console/",
    "data.md": "2 declined, 1 approved",
    "integrations.md": "CASE",
    "letters.md": "mail.pdf",
    "loans.md": "Bookings recorded: 1.",
    "models.md": "live",
    "no-data.md": "Loan amount of $25,000, open for",
    "operations.md": "estored",
    "outline.md": "training rows swap",
    "policy.md": "knock-out: Bankruptcy",
    "reasons.md": "Reason: Length of employment",
    "report.md": "AUC",
    "training.md": "Saved version",
}
"""By page, something that its commands print."""


@pytest.fixture(scope="module")
def book_model():
    return loantree.train(ROOT / "data/book.csv", policy=ROOT / "data/book.toml")


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    return tmp_path


def follow(page, folder):
    """Save the files that the page says to, type its commands, and return what they print."""
    saved = r"this\s+as\s+`([\w.]+)`:\s+```\w+\n(.*?)```"
    for name, text in re.findall(saved, (ROOT / page).read_text(), re.S):
        (folder / name).write_text(text)
    port, printed = free_port(), ""
    environment = clean_environment(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    with ExitStack() as stack:
        for block in blocks(page, "sh"):
            script = re.sub(r"(?<=[ :])8000\b", str(port), block)
            if script.startswith("loantree serve"):
                stack.enter_context(serving(script, folder, environment, port))
            else:
                printed += shell(f"exec 2>&1\n{script}", folder, environment)
    return printed


def test_the_tutorial_leads_from_a_spreadsheet_to_a_letter(checkout):
    follow("docs/tutorial.md", checkout)
    assert (checkout / "mail.pdf").read_bytes().startswith(b"%PDF")
    mailed = (checkout / "mail-list.csv").read_text().lower()
    assert (mailed.count("denial"), mailed.count("disclosure")) == (2, 1)
    assert (checkout / "new-rows.csv").read_text().count("Fully Paid") == 1


@pytest.mark.parametrize("page", PRINTS)
def test_a_pages_commands_run_after_the_tutorials_training(page, checkout, book_model):
    book_model.save(checkout / "model.json")
    assert PRINTS[page] in follow(f"docs/{page}", checkout)


def test_no_page_has_commands_that_are_not_run():
    elsewhere = {"tutorial.md", "benchmarks.md", "workbench.md"}
    assert {page.name for page in MANUAL if blocks(page, "sh")} - elsewhere == set(PRINTS)


@pytest.mark.parametrize(
    "page", [page for page in MANUAL if blocks(page, "python")], ids=lambda page: page.name
)
def test_a_pages_python_trains_the_readmes_model(page, checkout, monkeypatch):
    monkeypatch.chdir(checkout)
    exec("\n".join(blocks(page, "python")), {})
    decision = loantree.load("small.json").decide({"income": 5.1, "years": 1})
    assert decision.explanation == "income ≥ 3.6, years < 2.5 → declined"


def test_the_written_outline_trains():
    (tree,) = blocks("docs/outline.md", "text")
    model = loantree.train(ROOT / "data/book.csv", policy=ROOT / "data/book.toml", tree=tree)
    assert model.n_leaves > 3


def test_every_piece_of_a_policy_is_valid():
    pieces = [piece for page in MANUAL for piece in blocks(page, "toml")]
    assert [parse_policy(tomllib.loads(piece)) for piece in pieces]


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not heading or heading in headings(target), f"{path}#{heading}"


def test_the_manual_stays_short_enough_to_read():
    assert sum(len(page.read_text().split()) for page in MANUAL) <= 19_000
