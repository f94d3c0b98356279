"""`loantree score` beside a pandas and scikit-learn script, as whole processes.

    python -m tests.benchmarks.scoring [--quick]

The script reads, predicts and writes, with no reasons. Peak memory at two sizes shows whether it
grows with the file.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DEPTH = 6
PEER = """
import pickle, sys
import pandas as pd
tree = pickle.load(open(sys.argv[1], "rb"))
frame = pd.read_csv(sys.argv[2])
frame["probability"] = tree.predict_proba(frame[tree.feature_names_in_])[:, 1]
frame["decision"] = (frame["probability"] >= 0.5).map({True: "approved", False: "declined"})
frame.to_csv(sys.argv[3], index=False)
"""


def prepare(folder, rows, columns):
    """Write a made-up file, and both trees, trained on its first rows."""
    import pickle

    import numpy as np
    import pandas as pd
    import pyarrow.csv
    from sklearn.tree import DecisionTreeClassifier

    import loantree

    rng = np.random.default_rng(0)
    names = [f"x{n}" for n in range(columns)]
    frame = pd.DataFrame(rng.normal(50, 10, (rows, columns)).round(3), columns=names)
    merit = (frame.to_numpy() - 50) @ (0.7 ** np.arange(columns)) + rng.normal(0, 8, rows)
    pyarrow.csv.write_csv(pyarrow.Table.from_pandas(frame), folder / "in.csv")
    known, approved = frame[:100_000], (merit[:100_000] > 0).astype(int)
    table = known.assign(approved=approved)
    model = loantree.train(table, target="approved", approve=1, method="cart", max_depth=DEPTH)
    model.save(folder / "model.json")
    tree = DecisionTreeClassifier(max_depth=DEPTH, random_state=0).fit(known, approved)
    (folder / "tree.pickle").write_bytes(pickle.dumps(tree))


def measure(command, runs):
    """The best seconds of several runs, and the peak megabytes."""
    seconds, peak = [], 0
    for _ in range(runs):
        start = time.perf_counter()
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds.append(time.perf_counter() - start)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        peak = max(peak, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
    return min(seconds), peak


def compare(rows, columns, runs):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # In a process of its own, because a child's peak memory starts at its parent's.
        with multiprocessing.Pool(1) as pool:
            pool.apply(prepare, (folder, rows, columns))
        source, out = folder / "in.csv", folder / "out.csv"
        loantree = Path(sys.executable).with_name("loantree")
        ours = measure([loantree, "score", folder / "model.json", source, "--out", out], runs)
        peer = measure([sys.executable, "-c", PEER, folder / "tree.pickle", source, out], runs)
    return (
        f"| {rows:,} × {columns} | {ours[0]:.2f} s | {peer[0]:.2f} s | {peer[0] / ours[0]:.1f}× "
        f"| {ours[1]:,.0f} MB | {peer[1]:,.0f} MB |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tiny file, to check that it runs")
    quick = parser.parse_args().quick
    sizes = [(2000, 20)] if quick else [(1_000_000, 5), (1_000_000, 20), (2_000_000, 20)]
    print("| File | loantree score | pandas script | Speed-up | Our memory | Its memory |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for rows, columns in sizes:
        print(compare(rows, columns, runs=1 if quick else 2), flush=True)
    print("\nThe target is a speed-up of 2×.")


if __name__ == "__main__":
    main()
