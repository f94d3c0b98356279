"""From a spreadsheet, or from rules alone, to a live model and a letter, in Chromium."""

import os
import re
import signal
import sys
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.end_to_end.console.sites import MARKUP, follow, press
from tests.end_to_end.shell import ROOT, clean_environment, serving
from tests.service.harness import free_port, wait_until

INCOME, HOUSING, RENTS = f"income {MARKUP}", f"housing {MARKUP}", f"rents {MARKUP}"
JOB_MS = 180_000  # the first job of a draft starts a process, and may compile the grower


def loans(rows=3000):
    """Made up, with markup in its names and values."""
    rng = np.random.default_rng(5)
    income, years = rng.integers(15, 90, rows) * 100, rng.integers(0, 20, rows)
    housing = rng.choice([RENTS, "owns"], rows)
    odds = income / 1500 + years / 6 - 1.2 * (housing == RENTS) - 2.5
    status = np.where(rng.logistic(size=rows) < odds, f"Paid {MARKUP}", "Charged off")
    return pd.DataFrame({INCOME: income, "years": years, HOUSING: housing, "status": status})


def as_upload(frame, name):
    return {"name": name, "mimeType": "text/csv", "buffer": frame.to_csv(index=False).encode()}


def do(page, button):
    """Press it, and wait for the job that it starts."""
    press(page, button)
    return settle(page)


def settle(page):
    expect(page.locator("#main:not(:has([aria-busy]))")).to_be_visible(timeout=JOB_MS)
    page.wait_for_load_state()
    return page


def go(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name).first.click()
    return settle(page)


def step(page, name):
    with page.expect_navigation():
        page.get_by_role("navigation", name="Steps").get_by_role("link", name=name).click()
    return settle(page)


def saved(page):
    return page.locator(".saved")


def start_from_loans(page, product):
    page.goto("console/workbench")
    page.get_by_label("File of past loans").set_input_files(as_upload(loans(), "<i>loans.csv"))
    do(page, "Upload and start")
    go(page, "Choose status")
    page.get_by_role("radiogroup", name="Paid").get_by_label("Good").check()
    page.get_by_role("radiogroup", name="Charged off").get_by_label("Bad").check()
    page.get_by_label("Repayment").check()
    page.get_by_label("Product").fill(product)
    do(page, "Use this outcome")


def grow(page, leaves):
    step(page, "Tree").get_by_label("Most leaves").fill(str(leaves))
    do(page, "Grow the tree")


def word_and_go_live(page):
    step(page, "Words")
    if unworded := page.get_by_role("listitem").filter(has_text="Needs wording").all():
        for reason in unworded:
            reason.get_by_label("Standard reason").select_option(index=1)
        do(page, "Save the reasons")
    go(page, "Inputs and sources").get_by_label("Source of all the rest").select_option("applicant")
    do(page, "Save the inputs")
    go(page, "Your details").get_by_label("Your institution’s name").fill(f"Valley {MARKUP}")
    page.get_by_label("Address", exact=True).fill("1 Main Street\nExample, OH 44000")
    page.get_by_label("NCUA").check()
    do(page, "Save your details")
    expect(go(page, "Preview a letter").locator(".letter")).to_contain_text(f"Valley {MARKUP}")
    expect(step(page, "Handover").get_by_role("heading", name="Checks")).to_contain_text("Passed")
    do(page, "Submit for approval")
    do(page, "Approve and go live")


def letter_for(page, product, applicant):
    """Score and record a file of one, and issue that applicant's notice."""
    page.goto("console/files")
    page.get_by_label("Product").select_option(product)
    one = pd.DataFrame([{"reference": f"{product}-1"} | applicant])
    page.get_by_label("File of applicants").set_input_files(as_upload(one, "today.csv"))
    do(page, "Score and record")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").first.click()
    (row,) = pd.read_csv(BytesIO(download.value.path().read_bytes())).to_dict("records")
    assert row["decision"] == "declined"
    page.goto(f"console/decisions/{row['decision_id']}")
    follow(page, "Prepare the letter")
    page.get_by_label("Name", exact=True).first.fill("Ann Lee")
    page.get_by_label("Address", exact=True).first.fill("12 Elm Street\nExample, OH 44000")
    press(page, "Issue the notice")
    expect(page.get_by_role("status")).to_contain_text("The notice is issued")
    return page.locator(".letter")


class TestAfterMakeRun:
    @pytest.fixture(scope="class")
    @classmethod
    def first_run(cls, browser, tmp_path_factory):
        """The page that `make run` links to. It keeps the tests' own environment as it is."""
        folder, port = tmp_path_factory.mktemp("first-run"), free_port()
        environment = clean_environment(PORT=port, LOANTREE_HOME=folder / "home")
        command = f"make -C '{ROOT}' run VENV='{sys.prefix}' --assume-old='{sys.prefix}/.runtime'"
        with (
            serving(command, folder, environment, port) as output,
            browser.new_context(base_url=f"http://127.0.0.1:{port}/") as context,
        ):
            page = context.new_page()
            page.goto(re.search(r"http\S+/console/link/\S+", output())[0])
            press(page, "Sign in")
            yield page

    def test_a_file_becomes_a_live_model_and_a_letter(self, first_run):
        page = first_run
        expect(page.get_by_role("link", name="Open the workbench")).to_be_visible()
        start_from_loans(page, "personal")
        expect(page.get_by_role("main")).to_contain_text(HOUSING)
        grow(page, 6)
        expect(page.locator("[data-leaf]")).to_have_count(6)
        step(page, "Policy").get_by_role("radio").nth(2).check()
        do(page, "Use this cutoff")
        go(page, "Add a knock-out").get_by_label("Reason for declining").fill("Too new in the job")
        page.get_by_label("Input 1", exact=True).select_option("years")
        page.get_by_label("Value 1", exact=True).fill("1")
        do(page, "Save")
        expect(page.get_by_role("row").filter(has_text="Too new in the job")).to_contain_text("%")
        follow(step(page, "Handover"), "View the report")
        expect(page.get_by_role("heading", name="Fair lending")).to_be_visible(timeout=JOB_MS)
        expect(page.get_by_text(HOUSING).first).to_be_attached()
        expect(page.locator(".injected")).to_have_count(0)
        page.go_back()
        word_and_go_live(settle(page))
        letter = letter_for(page, "personal", {INCOME: 1600, "years": 3, HOUSING: RENTS})
        expect(letter).to_contain_text(re.compile("income", re.I))
        expect(letter).to_contain_text("National Credit Union Administration")
        expect(page.locator(".injected")).to_have_count(0)

    def test_rules_alone_become_a_live_model_and_a_letter(self, first_run):
        page = first_run
        page.goto("console/workbench")
        page.get_by_label("Product").fill("share-secured")
        do(page, "Start with rules")
        go(page, "Describe an input").get_by_label("Name", exact=True).fill("savings")
        page.get_by_label("A number").check()
        do(page, "Save")
        go(page, "Add a knock-out").get_by_label("Reason for declining").fill("Savings are too low")
        page.get_by_label("Input 1", exact=True).select_option("savings")
        page.get_by_label("Value 1", exact=True).fill("500")
        do(page, "Save")
        word_and_go_live(page)
        letter = letter_for(page, "share-secured", {"savings": 120})
        expect(letter).to_contain_text("Savings are too low")


@pytest.fixture
def draft(admin):
    """The tree step of a draft that has been grown."""
    start_from_loans(admin, "personal")
    grow(admin, 4)
    return admin


def tab_to(page, target):
    for _ in range(80):
        page.keyboard.press("Tab")
        if target.evaluate("one => one === document.activeElement"):
            return
    raise AssertionError("Tab does not reach it")


def enter(page):
    with page.expect_navigation():
        page.keyboard.press("Enter")
    settle(page)


def test_two_people_edit_one_tree_and_one_of_them_by_keyboard(draft, browser, site):
    ada, leaves = draft, "[data-leaf]"
    with browser.new_context(base_url=f"{site.url}/") as context:
        bo = site.sign_in(context.new_page(), "Bo")
        bo.goto(ada.url)
        cut = settle(bo).get_by_label("Cut on")
        cut.fill(mine := str(int(cut.input_value().replace(",", "")) + 100))

        tab_to(ada, ada.locator("#node-L a"))
        enter(ada)
        tab_to(ada, ada.get_by_role("button", name="Prune to one leaf"))
        enter(ada)
        assert ada.locator(leaves).count() < 4
        expect(ada.locator(".watched")).to_contain_text(re.compile("Down"))

        do(bo, "Apply")
        expect(bo.get_by_role("alert")).to_contain_text(f"Ada {MARKUP} changed this draft")
        expect(bo.locator(leaves)).to_have_count(ada.locator(leaves).count())
        expect(bo.get_by_label("Cut on")).to_have_value(mine)
        expect(saved(do(bo, "Apply"))).to_contain_text("Bo")
        do(do(bo, "Undo"), "Undo")
        expect(bo.locator(leaves)).to_have_count(4)


def children(site):
    """The processes that run the site's jobs."""
    workers = {str(pid) for server in site.servers for pid in server.workers}
    tasks = (path for pid in workers for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [int(pid) for path in tasks for pid in path.read_text().split()]


def test_a_job_survives_a_reload_and_can_be_killed_cancelled_and_tried_again(draft, site):
    def hold_up(button):
        for pid in children(site):
            os.kill(pid, signal.SIGSTOP)
        press(page, button)
        page.reload()
        expect(page.get_by_role("progressbar")).to_be_visible()

    page, before = draft, saved(draft).inner_text()
    with page.expect_navigation():
        page.locator("#node-L a").click()
    settle(page)
    hold_up("Prune to one leaf")
    for pid in children(site):
        os.kill(pid, signal.SIGKILL)
    expect(settle(page).get_by_role("alert")).to_contain_text(
        "its process was stopped", ignore_case=True
    )
    assert saved(page).inner_text() == before
    expect(do(page, "Try again").get_by_role("alert")).to_have_count(0)
    assert (pruned := saved(page).inner_text()) != before

    hold_up("Grow below")
    page.get_by_role("button", name="Cancel").click()
    expect(settle(page).get_by_role("group", name="The tree")).to_be_visible(timeout=JOB_MS)
    assert saved(page).inner_text() == pruned

    go(page, "History and files").get_by_label("I no longer need it").check()
    press(page, "Delete the draft")
    wait_until(lambda: not children(site), "the draft's process to end")
