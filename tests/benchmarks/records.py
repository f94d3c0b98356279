"""Recording a scored file, auditing and exporting the records, and importing their outcomes.

    python -m tests.benchmarks.records [--quick]

The applicants are made up, under data/book.toml with a second ratio and two more rules. Each time
is that of the whole command, and the CPU time includes that of any other process that it starts.
The last three commands use a store of twice as many rows, all approved.
"""

import argparse
import io
import os
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd

import loantree
from data.make_book import book
from loantree_service.wiring import Settings
from tests.service.harness import LOANTREE, environment

MORE_RULES = """
[ratios.loan_to_income]
label = "Loan amount over monthly income"
sum = { loan_amount = 1 }
over = "monthly_income"
reason_high = "Amount is too high for your income"

[[knockouts]]
name = "Amount is too high for your income and your time at your job"
all = [{ input = "loan_to_income", above = 8 }, { input = "time_at_job", below = 2 }]

[[referrals]]
name = "Large loans are reviewed"
input = "loan_amount"
above = 30_000
"""


def write_policy(path):
    path.write_text(Path("data/book.toml").read_text() + MORE_RULES)
    return path


def prepare(folder, rows):
    """A model, `rows` new applicants, and twice as many that it approves, with their outcomes."""
    (folder / "book.csv").write_text(book(rows // 4 + 2000, seed=11))
    model = loantree.train(folder / "book.csv", policy=write_policy(folder / "policy.toml"))
    model.save(folder / "model.json")
    new = pd.read_csv(io.StringIO(book(rows, seed=12)), dtype=str, keep_default_na=False)
    new.assign(reference="new-" + new.index.astype(str)).to_csv(folder / "new.csv", index=False)
    lent = new[model.score(new).approved].sample(2 * rows, replace=True, random_state=0)
    lent["reference"] = [f"loan-{number}" for number in range(len(lent))]
    lent.to_csv(folder / "lent.csv", index=False)
    outcomes = {"reference": lent.reference, "repaid": (lent.status != "Charged Off").astype(int)}
    pd.DataFrame(outcomes).to_csv(folder / "outcomes.csv", index=False)


def run(folder, store, words):
    """Its seconds by the clock, and of CPU."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    variables = os.environ | environment(Settings(folder / store))
    command = [*LOANTREE, *words.split()]
    subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)
    seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def show(job, rows, times, figure="", target="", met=None):
    verdict = "" if met is None else "met" if met else "missed"
    cells = f"`{job}`", f"{rows:,}", *(f"{one:.1f} s" for one in times), figure, target, verdict
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="few rows, to check that it runs")
    rows = 1000 if parser.parse_args().quick else 100_000
    with tempfile.TemporaryDirectory(prefix="loantree-bench-") as scratch:
        prepare(folder := Path(scratch), rows)
        print("| Command | Rows | Time | CPU | Over `score` | Target | |")
        print("| --- | ---: | ---: | ---: | ---: | --- | --- |")
        score = "score model.json new.csv --out scored.csv"
        show("score", rows, plain := min(run(folder, "new", score) for _ in range(3)))
        relative = ("score --record", f"{score} --record", 4), ("audit verify", "audit verify", 2)
        for job, words, most in relative:
            over = (times := run(folder, "new", words))[0] / plain[0]
            show(job, rows, times, f"{over:.1f}×", f"{most}×", over <= most)
        run(folder, "lent", "score model.json lent.csv --out scored.parquet --record")
        for job in (
            "records export --out records.jsonl",
            "records export --out records.csv",
            "outcomes import outcomes.csv",
        ):
            show(job, 2 * rows, times := run(folder, "lent", job), "", "3 s", times[0] <= 3)


if __name__ == "__main__":
    main()
