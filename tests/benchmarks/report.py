"""`loantree report` as a whole process, beside a script that computes only some of its figures.

    python -m tests.benchmarks.report [--quick]

The script refits a scikit-learn tree on four fifths of the rows, then takes one AUC and fairlearn's
approval rates by age, with no intervals and no page. The file is Kaggle's Give Me Some Credit when
LOANTREE_PUBLIC_DATA names its folder, and otherwise made-up loans of the same length.

`--search` is timed on a made-up book, under a policy with ratios, rules and tiers.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

import pandas as pd

import loantree
from data.make_book import book
from tests.benchmarks.processes import LOANTREE, seconds
from tests.loantree.evaluation.loans import loans
from tests.public import FILES

GMSC = "gmsc.csv.zip"
POLICY = Path(__file__).parents[2] / "data" / "book.toml"
SEARCH_TARGET = 10
PEER = """
import sys
import pandas as pd
from fairlearn.metrics import MetricFrame, selection_rate
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier
frame = pd.read_csv(sys.argv[1]).select_dtypes("number")
y, older = frame.pop(sys.argv[2]), frame.pop("age") >= 62
x, x_held, y_seen, y_held = train_test_split(frame, y, test_size=0.2, random_state=0)
tree = DecisionTreeClassifier(max_leaf_nodes=32).fit(x, y_seen)
roc_auc_score(y_held, tree.predict_proba(x_held)[:, 1])
MetricFrame(metrics=selection_rate, y_true=y, y_pred=tree.predict(frame), sensitive_features=older)
"""


def training_file(folder, quick):
    if (public := os.environ.get("LOANTREE_PUBLIC_DATA")) and not quick:
        return Path(public) / GMSC, FILES[GMSC]
    loans(2000 if quick else 150_000).to_csv(path := folder / "made-up.csv", index=False)
    return path, {"target": "paid", "repaid": 1}


def report(folder, runs, *arguments):
    return seconds([LOANTREE, "report", "--out", folder / "r.html", *arguments], folder, runs)


def row(job, taken, target=None):
    goal = f"{target:.2f}, {'met' if taken <= target else 'missed'}" if target else ""
    print(f"| {job} | {taken:.2f} | {goal} |", flush=True)


def beside_the_script(folder, quick):
    runs = 1 if quick else 3
    file, outcome = training_file(folder, quick)
    loantree.train(file, **outcome).save(model := folder / "model.json")
    pd.read_csv(file)[1:].to_csv(other := folder / "other.csv", index=False)
    theirs = seconds([sys.executable, "-c", PEER, file, outcome["target"]], folder, runs + 1)
    row(f"scikit-learn and fairlearn script, {file.name}", theirs)
    row("loantree report, on the training file", report(folder, runs + 1, model, file), theirs)
    row("loantree report, on another file as long", report(folder, runs, model, other), theirs)


def with_search(folder, quick):
    rows = 300 if quick else 200_000
    (file := folder / "book.csv").write_text(book(rows, rows))
    loantree.train(file, policy=POLICY).save(model := folder / "book.json")
    row(f"loantree report, {rows:,} made-up loans", report(folder, 1, model, file))
    taken = report(folder, 1 if quick else 2, model, file, "--search")
    tried = json.loads((folder / "r.json").read_text())["alternatives"]["tried"]
    row(f"the same with --search, which tried {len(tried)} changes", taken, SEARCH_TARGET)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    print("| Best of several runs | Seconds | Target |\n| --- | ---: | --- |")
    with tempfile.TemporaryDirectory() as name:
        beside_the_script(Path(name), quick)
        with_search(Path(name), quick)


if __name__ == "__main__":
    main()
