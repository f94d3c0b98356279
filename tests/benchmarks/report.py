"""`loantree report` as a whole process, beside a script that computes only some of its figures.

    python -m tests.benchmarks.report [--quick]

The script refits a scikit-learn tree on four fifths of the rows, then takes one AUC and fairlearn's
approval rates by age, with no intervals and no page. The file is Kaggle's Give Me Some Credit when
LOANTREE_PUBLIC_DATA names its folder, and otherwise made-up loans of the same length.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import loantree
from tests.loantree.evaluation.loans import loans
from tests.public import FILES

GMSC = "gmsc.csv.zip"
LIMIT = 10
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


def seconds(command, runs):
    def once():
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start

    return min(once() for _ in range(runs))


def training_file(folder, quick):
    if (public := os.environ.get("LOANTREE_PUBLIC_DATA")) and not quick:
        return Path(public) / GMSC, FILES[GMSC]
    loans(2000 if quick else 150_000).to_csv(path := folder / "made-up.csv", index=False)
    return path, {"target": "paid", "repaid": 1}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    quick = parser.parse_args().quick
    runs = 1 if quick else 3
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        file, outcome = training_file(folder, quick)
        loantree.train(file, **outcome).save(model := folder / "model.json")
        pd.read_csv(file)[1:].to_csv(other := folder / "other.csv", index=False)
        report = [Path(sys.executable).with_name("loantree"), "report", "--out", folder / "r.html"]
        own = seconds([*report, model, file], runs)
        times = {
            "loantree report, on the training file": own,
            "loantree report, on another file as long": seconds([*report, model, other], runs),
            "scikit-learn and fairlearn script": seconds(
                [sys.executable, "-c", PEER, file, outcome["target"]], runs
            ),
        }
    print(f"| {file.name}, best of {runs} | Seconds |\n| --- | ---: |")
    for label, taken in times.items():
        print(f"| {label} | {taken:.2f} |")
    print(f"\nThe limit of {LIMIT} s is {'met' if own < LIMIT else 'missed'}.")


if __name__ == "__main__":
    main()
