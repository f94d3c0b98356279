"""Requests a second over HTTP: loantree beside MLflow's model server and FastAPI.

    python -m tests.benchmarks.serving [--quick] [--peers-python PYTHON]

wrk runs on the same machine, with 16 connections, cycling through 1,000 made-up applicants of 12
inputs, each time under the next reference. loantree has its default settings: it checks a key,
validates, gives reasons and commits a record. The peers get as many workers, a scikit-learn tree of
as many leaves, and record nothing.
PYTHON needs mlflow, fastapi, uvicorn[standard] and scikit-learn.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import requests

import loantree
from loantree_service.server import default_workers
from loantree_service.wiring import Services, Settings
from tests.service.harness import Server, free_port, session, wait_until

LEAVES = 32
BATCH = 1000
INPUTS = [f"input_{number}" for number in range(12)]

WRK_SCRIPT = """
local requests, turn, started = {}, 0, os.time()
function init(args)
  wrk.headers["Content-Type"] = "application/json"
  wrk.headers["Authorization"] = "Bearer " .. args[2]
  for body in io.lines(args[1]) do table.insert(requests, wrk.format("POST", nil, nil, body)) end
end
function request()
  turn = turn + 1
  local number = string.format("%010d%07d", started, turn)
  return (requests[turn % #requests + 1]:gsub("NUMBER___________", number))
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e3,
        latency:percentile(99) / 1e3, e.connect + e.read + e.write + e.status + e.timeout)
end
"""
PEER_TRAINING = f"""
import pickle, mlflow.sklearn, pandas as pd
from sklearn.tree import DecisionTreeClassifier
frame = pd.read_csv("book.csv")
inputs, outcome = frame.drop(columns="repaid"), frame["repaid"]
tree = DecisionTreeClassifier(max_leaf_nodes={LEAVES}, random_state=0).fit(inputs.values, outcome)
with open("tree.pickle", "wb") as file:
    pickle.dump(tree, file)
mlflow.sklearn.save_model(tree, "mlflow-model", pip_requirements=[], serialization_format="pickle")
"""
FASTAPI_APP = f"""
import pickle, fastapi, pydantic
with open("tree.pickle", "rb") as file:
    tree = pickle.load(file)
Applicant = pydantic.create_model("Applicant", **dict.fromkeys({INPUTS}, (float, ...)))
app = fastapi.FastAPI()

@app.post("/predict")
async def predict(applicant: Applicant):
    probability = tree.predict_proba([list(applicant.model_dump().values())])[0, 1]
    return {{"approved": bool(probability >= 0.5), "probability": float(probability)}}
"""


def made_up_book(rows=20_000):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(rows, len(INPUTS)))
    frame = pd.DataFrame((50 + 10 * scores).round(1), columns=INPUTS)
    merit = scores @ np.linspace(1, 0.4, len(INPUTS)) + rng.logistic(size=rows) + 1
    return frame.assign(repaid=(merit > 0).astype(int))


class Wrk:
    def __init__(self, folder, seconds):
        self._folder, self._seconds = folder, seconds
        (folder / "load.lua").write_text(WRK_SCRIPT)

    def report(self, name, url, bodies, key="none", connections=16, items=1):
        """Warm up, measure, print one row and return the decisions a second."""
        (self._folder / "bodies").write_text("\n".join(map(json.dumps, bodies)))
        for seconds in (1, self._seconds):
            command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"]
            command += ["-s", "load.lua", url, "--", "bodies", key]
            output = subprocess.check_output(command, cwd=self._folder, text=True)
        rate, median, p99, failed = map(float, output.splitlines()[-1].split())
        print(
            f"| {name} | {rate * items:,.0f} | {median:.1f} | {p99:.1f} | {failed:.0f} |",
            flush=True,
        )
        return rate * items


@contextmanager
def peer(python, folder, arguments, path, body):
    """Run `python -m ARGUMENTS` until the block ends, and give its URL once it answers."""
    port = free_port()
    url = f"http://127.0.0.1:{port}{path}"
    environment = os.environ | {
        "PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }
    command = [python, "-m", *arguments, "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", str(default_workers())]
    with (folder / "peer.log").open("wb") as log:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
        )

    def answers():
        assert process.poll() is None, (folder / "peer.log").read_text()
        with suppress(requests.RequestException), session() as client:
            return client.post(url, json=body, timeout=10).ok

    try:
        wait_until(answers, arguments[0], seconds=180)
        time.sleep(3)  # for its other workers
        yield url
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def measure_peers(wrk, python, folder, book, applicants):
    book.to_csv(folder / "book.csv", index=False)
    quiet = os.environ | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    subprocess.run([python, "-c", PEER_TRAINING], cwd=folder, env=quiet, check=True)
    (folder / "fastapi_app.py").write_text(FASTAPI_APP)
    mlflow = ["mlflow", "models", "serve", "-m", "mlflow-model", "--env-manager", "local"]
    rows = [{"inputs": [list(one.values())]} for one in applicants]
    uvicorn = ["uvicorn", "fastapi_app:app", "--no-access-log"]
    rates = {}
    for name, arguments, path, bodies in [
        ("MLflow model server", mlflow, "/invocations", rows),
        ("FastAPI with scikit-learn", uvicorn, "/predict", applicants),
    ]:
        with peer(python, folder, arguments, path, bodies[0]) as url:
            rates[name] = wrk.report(name, url, bodies)
    return rates


def measure_ours(wrk, settings, key, applications, name):
    with Server(settings, workers=None) as server:
        url = f"{server.url}/v1/decisions"
        rate = wrk.report(name, url, applications, key)
        batches = [{"applications": applications}]
        wrk.report(f"{name}, batches of {BATCH:,}", f"{url}/batch", batches, key, 4, BATCH)
    return rate


def fill(services, applicants, total):
    """Record decisions until `total` are stored, each under its own reference."""
    stored = sum(tally.decisions for tally in services.records.tallies())
    for start in range(stored, total, BATCH):
        applications = [
            json.dumps({"applicant": applicant, "reference": f"loan-{number}"}).encode()
            for number, applicant in enumerate(applicants, start)
        ]
        services.decider.decide_batch(applications, "benchmark")


def measure_reads(settings, services, key, total):
    with closing(services.records.scan()) as cases:
        oldest = next(cases)
    just_after = f"{oldest.id[:13]}-ffff-ffff-ffffffffffff"
    paths = {
        "One decision": f"/{oldest.id}",
        "Search by reference": f"?reference={oldest.reference}",
        "First page": "",
        "Page of declines": "?outcome=declined",
        "Page with no match": "?outcome=incomplete",
        "Oldest page of a version": f"?version={oldest.version}&cursor={just_after}",
    }
    print(f"\n| With {total:,} stored | Median ms |\n| --- | ---: |")
    with Server(settings, workers=None) as server, session(key) as client:
        for name, path in paths.items():
            url = f"{server.url}/v1/decisions{path}"
            time_calls(f"{name}, over HTTP", lambda url=url: client.get(url).raise_for_status())
    time_calls("Page of the queue", services.records.queue)
    time_calls("Size of the queue", services.records.queue_sizes)
    time_calls("Monitoring counts", services.records.tallies)


def time_calls(name, call):
    times = []
    for _ in range(15):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    print(f"| {name} | {statistics.median(times) * 1000:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="one second a run, and few records")
    parser.add_argument(
        "--peers-python",
        type=Path,
        default=os.environ.get("PEERS_PYTHON", sys.executable),
        help="an interpreter with the peers",
    )
    parser.add_argument("--no-peers", action="store_true", help="measure only loantree")
    parser.add_argument("--stored", type=int, help="records for the second run (a million)")
    options = parser.parse_args()
    total = options.stored or (5000 if options.quick else 1_000_000)
    book = made_up_book()
    model = loantree.train(
        book, target="repaid", repaid=1, method="cart", max_leaves=LEAVES, cutoff=0.5
    )
    applicants = book[INPUTS].head(BATCH).to_dict("records")
    applications = [
        {"applicant": one, "reference": f"NUMBER___________-{number}"}
        for number, one in enumerate(applicants)
    ]
    declined = statistics.mean(model.decide(one).decision == "declined" for one in applicants)
    print(f"{model.n_leaves} leaves, {declined:.0%} declined, {default_workers()} workers\n")
    print("| Server | Decisions a second | Median ms | p99 ms | Failed |\n| --- |" + " ---: |" * 4)
    with tempfile.TemporaryDirectory(prefix="loantree-bench-") as scratch:
        folder = Path(scratch)
        wrk, settings = Wrk(folder, 1 if options.quick else 10), Settings(folder / "home")
        with Services(settings) as services:
            services.registry.adopt(model, "benchmark")
            key = services.keys.create("submitter")
            python = options.peers_python.absolute()
            rates = {} if options.no_peers else measure_peers(wrk, python, folder, book, applicants)
            ours = measure_ours(wrk, settings, key, applications, "loantree")
            fill(services, applicants, total)
            later = measure_ours(
                wrk, settings, key, applications, f"loantree with {total:,} stored"
            )
            measure_reads(settings, services, key, total)
    print()
    for name, rate in rates.items():
        print(f"- loantree against {name}: {ours / rate:.2f}×")
    print(f"- With {total:,} stored, against an empty store: {later / ours:.2f}×")


if __name__ == "__main__":
    main()
