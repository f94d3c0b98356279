"""The docs say what the product does."""

import os
import re
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import loantree
from tests.end_to_end.shell import ROOT, blocks, clean_environment, serving, shell
from tests.service.harness import free_port

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_tutorial_leads_from_a_spreadsheet_to_a_letter(tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    port = free_port()
    environment = clean_environment(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    with ExitStack() as stack:
        for block in blocks("docs/tutorial.md", "sh"):
            script = block.replace("8000", str(port))
            if script.startswith("loantree serve"):
                stack.enter_context(serving(script, tmp_path, environment, port))
            else:
                shell(script, tmp_path, environment)
    assert (tmp_path / "letter.pdf").read_bytes().startswith(b"%PDF")
    assert "Obligations are too high for your income" in (tmp_path / "letter.txt").read_text()
    assert "PREVIEW" not in (tmp_path / "letter.txt").read_text().upper()
    assert len(list((tmp_path / "letters").glob("*.pdf"))) == 3
    assert (tmp_path / "new-rows.csv").read_text().count("Fully Paid") == 1


def test_the_page_on_starting_without_data_runs(tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    environment = clean_environment(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    (script,), (tree,) = (blocks("docs/no-data.md", kind) for kind in ("sh", "text"))
    assert "Loan amount of $25,000, open for" in shell(script, tmp_path, environment)
    assert loantree.build(ROOT / "data/auto.toml", tree).n_leaves == 3


def test_the_page_on_editing_the_tree_runs(tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    environment = clean_environment(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    (script,), (tree,) = (blocks("docs/outline.md", kind) for kind in ("sh", "text"))
    printed = shell(script, tmp_path, environment)
    assert "asks `months_since_late < 24`" in printed
    assert "training rows swap:\n" in printed
    model = loantree.train(ROOT / "data/book.csv", policy=ROOT / "data/book.toml", tree=tree)
    assert model.n_leaves > 3


def test_the_library_page_runs(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("docs/library.md", "python")), names)
    assert names["decision"].explanation == "income ≥ 3.6, years < 2.5 → declined"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
