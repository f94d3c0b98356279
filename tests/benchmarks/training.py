"""The speed and memory of training, and of `probabilities`, beside scikit-learn and LightGBM.

    python -m tests.benchmarks.training [--quick]

Tables are made up: 20 continuous columns, and a noisy outcome that is smooth in them. Trainings
on 50 rows are whole processes: the median over five tables of 5 such columns, and the sample.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import lightgbm
import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import loantree
from tests.benchmarks.processes import LOANTREE, seconds

COLUMNS, DEPTH = 20, 6
OUTCOME = {"target": "repaid", "repaid": 1}
CART = {**OUTCOME, "method": "cart", "max_depth": DEPTH}
SAMPLE = Path(__file__).parents[2] / "data" / "applicants.csv"
SCRIPT = """
import pickle, sys
import pandas as pd
from sklearn.tree import DecisionTreeClassifier, export_text
frame = pd.read_csv(sys.argv[1])
approved = frame.pop("approved")
tree = DecisionTreeClassifier(max_depth=2).fit(frame.select_dtypes("number"), approved)
print(export_text(tree))
pickle.dump(tree, open(sys.argv[2], "wb"))
"""


def made_up(rows, width=COLUMNS, seed=0):
    random = np.random.default_rng(seed)
    columns = {f"x{at}": random.normal(size=rows) for at in range(width)}
    merit = random.logistic(size=rows) + columns["x0"] * columns["x1"] / 2
    for at, values in enumerate(columns.values()):
        merit += 0.8**at * values
    return pd.DataFrame(columns | {"repaid": (merit > -1).astype(np.int8)}, copy=False)


def best_of(runs, work):
    taken = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        taken.append(time.perf_counter() - start)
    return min(taken)


def row(job, ours, peer, theirs, target=None):
    goal = f"{target}×, {'met' if theirs / ours >= target else 'missed'}" if target else ""
    figures = f"{ours:.3f} s | {peer} | {theirs:.3f} s | {theirs / ours:.1f}×"
    print(f"| {job} | {figures} | {goal} |", flush=True)


def beside_peers(rows, runs):
    frame = made_up(rows)
    inputs, good = frame.drop(columns="repaid"), frame["repaid"]
    model, tree = loantree.train(frame, **CART), DecisionTreeClassifier(max_depth=DEPTH)
    one_tree = {"objective": "binary", "max_depth": DEPTH, "num_leaves": 2**DEPTH, "verbose": -1}
    job, ours = f"cart, {rows:,} rows", best_of(runs, lambda: loantree.train(frame, **CART))
    row(job, ours, "scikit-learn", best_of(runs // 3 or 1, lambda: tree.fit(inputs, good)))
    theirs = best_of(runs, lambda: lightgbm.train(one_tree, lightgbm.Dataset(inputs, good), 1))
    row(job, ours, "one LightGBM tree", theirs, target=2)
    ours = best_of(runs, lambda: model.probabilities(inputs))
    theirs = best_of(runs, lambda: tree.predict_proba(inputs))
    row(f"probabilities, {rows:,} rows", ours, "predict_proba", theirs, target=2)


def whole_process(folder, runs):
    """Trainings with an empty cache of machine code, and with the one that this process filled."""
    noisy = [folder / f"{seed}.csv" for seed in range(runs)]
    for seed, file in enumerate(noisy):
        made_up(50, 5, seed).round(2).rename(columns={"repaid": "approved"}).to_csv(
            file, index=False
        )
    out, outcome = folder / "model", ["--target", "approved", "--approve", "1"]
    script = [sys.executable, "-c", SCRIPT, SAMPLE, out]

    def train(file, runs, **variables):
        return seconds([LOANTREE, "train", file, *outcome, "--out", out], folder, runs, **variables)

    train(SAMPLE, 1)
    peer = "pandas and scikit-learn script", seconds(script, folder, runs + 1)
    for job, files in (("the sample", [SAMPLE] * runs), ("5 noisy columns", noisy)):
        first = median(train(one, 1, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder)) for one in files)
        row(f"first train on 50 rows, {job}", first, *peer, target=1)
        row(
            f"later train on 50 rows, {job}",
            median(train(one, 2) for one in files),
            *peer,
            target=2,
        )


def at_scale(rows, settings):
    """Seconds, the table's bytes, and the peak bytes of the whole process, table included."""
    loantree.train(made_up(2000), **settings)
    frame = made_up(rows)
    taken = best_of(1, lambda: loantree.train(frame, **settings))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return taken, frame.memory_usage().sum(), peak * (1 if sys.platform == "darwin" else 1024)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="tiny tables, to check that it runs")
    quick = parser.parse_args().quick
    # First, because a child's peak memory starts at its parent's.
    print("| Method | Rows | Time | Table | Peak memory | Peak over table |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for method, settings in (("cart", CART), ("search", OUTCOME)):
        for rows in [2000] if quick else [1_000_000, 10_000_000]:
            with multiprocessing.Pool(1) as pool:
                taken, table, peak = pool.apply(at_scale, (rows, settings))
            sizes = f"{table / 1e6:,.0f} MB | {peak / 1e6:,.0f} MB | {peak / table:.1f}×"
            print(f"| {method} | {rows:,} | {taken:.2f} s | {sizes} |", flush=True)
    print("\n| Job | loantree | Peer | Its time | Speed-up | Target |")
    print("| --- | ---: | --- | ---: | ---: | --- |")
    for rows, runs in [(2000, 1)] if quick else [(30_000, 15), (1_000_000, 4)]:
        beside_peers(rows, runs)
    loantree.train(made_up(2000), **OUTCOME)  # so that every kernel is in the cache
    with tempfile.TemporaryDirectory() as folder:
        whole_process(Path(folder), 1 if quick else 5)


if __name__ == "__main__":
    main()
