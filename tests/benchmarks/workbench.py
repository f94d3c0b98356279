"""How soon an edit in the workbench shows its figures, and how decisions fare while it trains.

    python -m tests.benchmarks.workbench [--quick]

The rows are made up, under a policy with two ratios, two knock-outs and three tiers, and the
figures include who swaps against a live model. An edit's time runs from sending its form to having
the whole page, over HTTP. The nodes are drawn at random, and no edit is made twice.

Then wrk sends decisions on 16 connections: alone, while a million rows are uploaded and read, and
while a tree is grown on them. Its 99th percentile is of each two seconds.
"""

import argparse
import random
import re
import statistics
import tempfile
import tomllib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import loantree
from tests.benchmarks.serving import INPUTS, RATIOS, Wrk, made_up_book, start_ours
from tests.service.console.browsing import Remote, visit

POLICY = f"""
tiers = [
  {{ name = "A", min_probability = 0.95, rate = 6 }},
  {{ name = "B", min_probability = 0.88, rate = 7 }},
  {{ name = "C", rate = 9 }},
]
outcome = {{ column = "repaid", repaid = [1] }}
cutoff = {{ probability = 0.8 }}
{RATIOS}"""


def uploaded(client, csv):
    files = {"file": ("loans.csv", csv), "policy": ("policy.toml", POLICY.encode())}
    return visit(client, "/console/workbench").submit(files, form="/from-file")


def grown(page):
    return page.beside("tree").submit(form="/grow")


def edits_of(page):
    """Each edit that the chosen node offers, as the form to send and what to change in it."""
    questions = [at for at, (action, _) in enumerate(page.forms) if "/tree/question" in action]
    if "Prune to one leaf" in page.text:
        if limit := questions and page.forms[questions[0]][1].get("limit", "").replace(",", ""):
            yield "Move a cut", questions[0], {"limit": f"{float(limit) * 1.03:.4g}"}
        yield "Prune", "/tree/leaf", {}
    else:
        yield "Fix a decision", "/tree/leaf", {"decision": "referred"}
    if questions[1:]:
        yield "Use another question", questions[1], {}


def time_edits(client, page, nodes):
    def timed(name, act):
        began = client.seconds
        shown = act()
        if shown.status == 200:  # an edit that breaks a direction is refused
            assert re.search("Against the live model|present choice", shown.text)
            seconds[name].append(client.seconds - began)
        return shown

    seconds, places = defaultdict(list), re.findall(r'id="node-([LR]+)"', page.response.text)
    for place in random.Random(0).sample(places, min(nodes, len(places))):
        address = f"{page.path}?at={place}"
        node = timed("Choose a node", lambda address=address: visit(client, address))
        for name, form, changes in list(edits_of(node)):
            before = visit(client, address)
            edited = timed(name, lambda sent=(changes, form), on=before: on.submit(*sent))
            if edited.forms[1][1]["seen"] != before.forms[1][1]["seen"]:
                timed("Undo", lambda on=edited: on.submit(form="/undo"))
    for point in range(70, 70 + nodes):
        chart, chosen = page.beside("policy"), {"point": str(point / 100)}
        timed("Choose a cutoff", lambda on=chart, sent=chosen: on.submit(sent, "/cutoff"))
    print(f"\n| {len(places) // 2 + 1} leaves; target 300 ms | Times | Median ms | Slowest ms |")
    print("| --- |" + " ---: |" * 3)
    for name, each in seconds.items():
        figures = f"{statistics.median(each) * 1e3:.0f} | {max(each) * 1e3:.0f}"
        print(f"| {name} | {len(each)} | {figures} |", flush=True)


def time_decisions(wrk, target, name, work=None):
    """Gives what `work` does."""
    with ThreadPoolExecutor(1) as pool:
        working, runs = work and pool.submit(work), []
        while not (runs and working.done() if working else len(runs) == 3):
            runs.append(wrk.run(2, target, "keep-alive"))
    _, rates, _, tails, failed = zip(*runs, strict=True)
    figures = f"{statistics.median(tails):.1f} | {max(tails):.1f} | {sum(failed):.0f}"
    print(f"| {name} | {2 * len(runs)} | {statistics.mean(rates):,.0f} | {figures} |", flush=True)
    return working and working.result()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--quick", action="store_true")
    rows, nodes = (10_000, 3) if parser.parse_args().quick else (100_000, 20)
    book = made_up_book()
    live = loantree.train(book, policy=tomllib.loads(POLICY), max_leaves=32)
    small, large = (
        made_up_book(size, 1).to_csv(index=False).encode() for size in (rows, 10 * rows)
    )
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        services, target = start_ours(stack, folder / "home", live, book[INPUTS].to_dict("records"))
        origin, key = target.url.removesuffix("/v1/decisions"), services.keys.create("analyst")
        client = stack.enter_context(closing(Remote(origin, key)))
        print(f"Edits on {rows:,} rows, then training on {10 * rows:,}.")
        time_edits(client, grown(uploaded(client, small)), nodes)

        print("\n| Target 50 ms | Seconds | Decisions a second | Median p99 | Worst p99 | Failed |")
        print("| --- |" + " ---: |" * 5)
        wrk = Wrk(folder, 2, 1)
        wrk.run(2, target, "keep-alive")
        time_decisions(wrk, target, "Alone")
        page = time_decisions(wrk, target, "Uploading and reading", lambda: uploaded(client, large))
        assert "Approval rate" in time_decisions(wrk, target, "Training", lambda: grown(page)).text


if __name__ == "__main__":
    main()
