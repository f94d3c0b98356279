"""Every command, library call, route and page, on a small and a large made-up loan book.

    python -m tests.benchmarks.sweep [--quick] [--only commands|library|routes|pages]

The loans are new draws from data/make_book.py, so they have currency signs, blanks and codes, under
two ratios, rules and tiers. The model is trained on the book, and is then given as many other loans
to score, report on and record. Commands are whole processes, run once. Calls and routes are
medians, with a new applicant each time. Each part ends by naming whatever it did not time.
"""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from itertools import cycle
from pathlib import Path

import click
import pandas as pd

import loantree
from data.make_book import book
from loantree.drawing import tree_svg
from loantree.estimator import LoanTreeClassifier
from loantree.evaluation.stability import stability
from loantree.evaluation.validation import validate
from loantree.exporting import to_pmml, to_sql
from loantree.scoring import score_frame
from loantree_service.app import create_app
from loantree_service.cases.search import Search
from loantree_service.cli import main as main_command
from loantree_service.letters.details import to_form
from loantree_service.store import clock
from loantree_service.wiring import Services, Settings
from tests.benchmarks.records import write_policy
from tests.benchmarks.sweep_pages import Tour
from tests.service.harness import Server, environment, session

RULES = Path("data/auto.toml").absolute()
SHEET_SHARE = 4
"""The workbook holds one in this many of the loans."""

RECIPIENT = {"name": "Ann Lee", "address": ["12 Sample Lane", "Anytown, OH 00000"]}
REPORT = {
    "agency": {"name": "Sample Bureau", "address": ["P.O. Box 1"], "phone": "555-0199"},
    "score_range": [300, 850],
    "score_percentile": 40,
    "key_factors": ["Balances are high"],
}
COMMANDS = """
--help
init book.csv --target status --repaid "Fully Paid" --ignore Current
train book.csv --policy policy.toml --out other.json
train book.xlsx --policy policy.toml --out other.json
train new.csv --policy policy.toml --start model.json --out other.json
build --policy auto.toml --out auto.json
rules model.json
decide model.json {applicant}
score model.json new.csv --out scored.csv
score model.json new.csv --out scored.parquet
score model.json book.xlsx --out scored.xlsx
score model.json new.csv --out recorded.csv --record
report model.json book.csv
report model.json new.csv
report model.json book.csv --search
export model.json --format sql
export model.json --format pmml
export model.json --format svg
export model.json --format outline --out outline.txt
train book.csv --policy policy.toml --tree outline.txt --out other.json
models promote {version}
welcome book.csv policy.toml
console
models add other.json
models compare {version}
models list
models history
models who {version}
models save {version} --out saved.json
keys create --role admin
keys list
keys revoke {key}
records search --reference loan-7
records show {declined}
records hold {declined} --note complaint
records file {declined} --out case.zip
records export --out records.jsonl
records export --out records.csv
review {referred} declined --reason "Unable to verify income"
amend {declined} monthly_debt=123
withdraw {approved}
book {approved} --date {today} --amount 9000
outcomes record {approved} repaid
outcomes import outcomes.csv
outcomes as-of {today}
outcomes export --out rows.csv
letters addresses.csv --out letters.pdf
records purge
audit verify --no-replay
audit verify
backup backup.db
restore backup.db
models reword reworded.toml
models reprice repriced.toml
retrain new.csv --policy policy.toml --cutoff 0.81
models rollback
models add auto.json
models promote {auto}
models rename auto used-auto
models retire {auto}
models second-person on
models second-person off
"""
LETTERS = 20


class Dataset:
    """A folder with loans to train on, as many new ones, and the model."""

    def __init__(self, folder, size):
        self.folder, self.settings = folder, Settings(folder / "home")
        self.policy = write_policy(folder / "policy.toml")
        for seed, name in enumerate(("book.csv", "new.csv"), size):
            (folder / name).write_text(book(size, seed))
        self.frame, self.new = (pd.read_csv(folder / name) for name in ("book.csv", "new.csv"))
        self.new.assign(reference=[f"loan-{n}" for n in range(size)]).to_csv(
            folder / "new.csv", index=False
        )
        self.model = loantree.train(folder / "book.csv", policy=self.policy)
        self.model.save(folder / "model.json")
        inputs = self.new[list(self.model.inputs)].head(20_000)
        self.applicants = json.loads(inputs.to_json(orient="records"))


def write_files(loans):
    """What the commands read. The first few approvals are left for those that act on one."""
    folder, policy = loans.folder, loans.policy.read_text()
    loans.frame.head(len(loans.frame) // SHEET_SHARE).to_excel(folder / "book.xlsx", index=False)
    (folder / "auto.toml").write_text(RULES.read_text())
    (folder / "reworded.toml").write_text(policy.replace("Existing obligations", "Obligations"))
    (folder / "repriced.toml").write_text(policy.replace("7.49", "7.25"))
    scored = score_frame(loans.model, loans.new)
    lent = scored.index[scored.decision == "approved"][:-10]
    outcomes = {"reference": [f"loan-{n}" for n in lent], "repaid": (lent % 9 > 0).astype(int)}
    pd.DataFrame(outcomes).to_csv(folder / "outcomes.csv", index=False)
    denied = scored[scored.decision == "declined"].dropna(subset="credit_score").head(LETTERS)
    rows = [{"reference": f"loan-{at}", **to_form([details(row)])} for at, row in denied.iterrows()]
    pd.DataFrame(rows).to_csv(folder / "addresses.csv", index=False)


class Blanks(dict):
    """What goes in a command's braces, found when it is due."""

    def __init__(self, loans):
        given = shlex.join(f"{name}={value}" for name, value in loans.model.example().items())
        super().__init__(version=loans.model.version, applicant=given, today=clock.today())
        self._loans = loans

    def __missing__(self, name):
        if name == "auto":
            return loantree.load(self._loans.folder / "auto.json").version
        with Services(self._loans.settings) as services:
            if name == "key":
                return services.keys.list()[-1].id
            latest = services.records.search(Search(outcome=name), 5).cases
            return next(case.id for case in latest if not case.withdrawn)


def commands(loans):
    write_files(loans)
    blanks = Blanks(loans)
    for line in COMMANDS.strip().splitlines():
        words = shlex.split(line.format_map(blanks))
        store = Settings(loans.folder / "restored") if words[0] == "restore" else loans.settings
        started = time.perf_counter()
        done = subprocess.run(
            [Path(sys.executable).with_name("loantree"), *words],
            cwd=loans.folder,
            env=os.environ | environment(store),
            capture_output=True,
            text=True,
        )
        assert done.returncode in (0, 3), (line, done.stderr)  # 3 is a model that is held
        yield re.sub(r"\{(\w+)}", lambda one: one[1].upper(), line), time.perf_counter() - started
    started = time.perf_counter()
    with Server(loans.settings, workers=1):
        seconds = time.perf_counter() - started
    yield "serve", seconds


def every_command(command=main_command, path=""):
    if not isinstance(command, click.Group):
        return [path.strip()]
    inner = ((command.get_command(None, name), name) for name in command.list_commands(None))
    return [found for one, name in inner for found in every_command(one, f"{path} {name}")]


def library(loans):
    model, frame, new = loans.model, loans.frame, loans.new
    ended = frame[frame.status != "Current"]
    by_verdict = defaultdict(list)
    for applicant in loans.applicants:
        by_verdict[model.verdict(applicant)].append(applicant)
    approved, declined = (cycle(by_verdict[verdict]) for verdict in ("approved", "declined"))
    read = [model.read(applicant) for applicant in loans.applicants[:1000]]
    estimator = LoanTreeClassifier(repaid="Fully Paid")
    calls = {
        "train": lambda: loantree.train(frame, policy=loans.policy),
        "held_out": lambda: loantree.held_out(frame, policy=loans.policy),
        "load": lambda: loantree.load(loans.folder / "model.json"),
        "save": lambda: model.save(loans.folder / "saved.json"),
        "decide, approved": lambda: model.decide(next(approved)),
        "decide, declined": lambda: model.decide(next(declined)),
        "verdict": lambda: model.verdict(next(declined)),
        "rules_text": model.rules_text,
        "probabilities": lambda: model.probabilities(new),
        "score_frame": lambda: score_frame(model, new),
        "validate, new rows": lambda: validate(model, new),
        "stability, 1,000 applicants": lambda: stability(model, read),
        "tree_svg": lambda: tree_svg(model),
        "to_sql": lambda: to_sql(model),
        "to_pmml": lambda: to_pmml(model),
        "estimator fit": lambda: estimator.fit(ended.drop(columns="status"), ended.status),
        "estimator predict": lambda: estimator.predict(new.drop(columns="status")),
    }
    return ((name, median_seconds(call)) for name, call in calls.items())


def details(applicant):
    score = applicant["credit_score"]
    report = REPORT | {"score": score and int(score), "score_date": str(clock.today())}
    return {"recipient": RECIPIENT, "credit_report": report}


def serving(loans, services, count):
    """Make the model live. Gives the ids of some new decisions, with addresses, by outcome."""
    services.registry.adopt(loans.model, "benchmark")
    services.registry.promote(loans.model.version, "benchmark")
    sent = [json.dumps({"applicant": one, **details(one)}) for one in loans.applicants[:count]]
    ids = defaultdict(list)
    for one in services.decider.decide_batch([one.encode() for one in sent], "benchmark").items:
        ids[one.outcome].append(one.id)
    return ids


def routes(loans):
    with Services(loans.settings) as services:
        ids, key = serving(loans, services, 900), services.keys.create("admin")
    applications = cycle({"applicant": applicant} for applicant in loans.applicants)
    declined, approved = cycle(ids["declined"]).__next__, ids["approved"].pop
    with Server(loans.settings, workers=1) as server, session(key) as client:

        def call(route, body=None, subject=declined):
            method, path = route.split()
            url = server.url + path.replace("<id>", subject())
            response = client.request(method, url, json=body and body())
            assert response.ok, (route, response.text)

        one, booking = "/v1/decisions/<id>", {"date": str(clock.today()), "amount": 9000}
        calls = {
            "POST /v1/decisions": (applications.__next__,),
            "POST /v1/decisions/batch": (
                lambda: {"applications": [next(applications) for _ in range(1000)]},
            ),
            "POST /v1/what-if": (applications.__next__,),
            **{f"GET {one}{part}": () for part in ("", "/rule", "/history", "/letters")},
            **{f"GET {one}/letter?format={form}": () for form in ("text", "html", "pdf")},
            f"POST {one}/letters": (),
            f"POST {one}/reviews": (lambda: {"decision": "declined", "reasons": ["Unverified"]},),
            f"POST {one}/amendments": (lambda: {"applicant": {"monthly_debt": 123}}, approved),
            f"POST {one}/withdrawals": (dict, approved),
            f"POST {one}/bookings": (booking.copy, approved),
            f"POST {one}/outcomes": (lambda: {"repaid": True}, approved),
            f"POST {one}/holds": (lambda: {"held": True},),
            **{f"GET /v1/decisions{query}": () for query in ("", "?limit=1000", "?name=Ann+Lee")},
            **{f"GET /v1/{path}": () for path in ("events", "rules", "model")},
            **{f"GET /{path}": () for path in ("metrics", "readyz", "healthz", "openapi.json")},
            "GET /docs": (),
        }
        for route, more in calls.items():
            yield route, median_seconds(lambda route=route, more=more: call(route, *more))


def pages(loans):
    with Services(loans.settings) as services:
        ids = serving(loans, services, 100)
        services.notices.issue(ids["declined"][0], {}, "benchmark")
        link = services.sessions.link("http://localhost", "admin", "Ada", "benchmark")
        cases = [ids["referred"][0], ids["declined"][0], *ids["approved"][:3]]
        starts = [f"/console/decisions/{one}" for one in cases]
        stricter = loantree.train(loans.frame.head(2000), policy=loans.policy, cutoff=0.9)
        services.registry.register(stricter, "benchmark")
        starts.append(f"/console/models/{stricter.version}")
        key = services.keys.create("admin")
        tour = Tour(create_app(services), loans.folder, key, median_seconds)
        yield from tour.times(link, *starts, "/console/sign-in")


def every_rule(loans, console):
    """Static files and redirects aside."""
    with Services(loans.settings) as services:
        rules = list(create_app(services).url_map.iter_rules())
    return [
        f"{method} {one.rule}"
        for one in rules
        for method in one.methods & {"GET", "POST"}
        if one.rule.startswith("/console") == console
        and not re.search("<path:|^/docs/|^/(console/)?$", one.rule)
    ]


def median_seconds(call):
    """Of as many calls as fit in half a second, up to 100."""
    times = []
    while sum(times) < 0.5 and len(times) < 100:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def shown(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.2g} ms"


def main():
    parts = {part.__name__: part for part in (commands, library, routes, pages)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="only the small book")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    sizes = [2000] if options.quick else [2000, 100_000]
    with tempfile.TemporaryDirectory(prefix="loantree-bench-") as scratch:
        books = [Dataset(Path(tempfile.mkdtemp(dir=scratch)), size) for size in sizes]
        for name in [options.only] if options.only else parts:
            print(f"\n| {name.title()} | {' | '.join(f'{size:,} loans' for size in sizes)} |")
            print("| --- |" + " ---: |" * len(sizes))
            found = [dict(parts[name](loans)) for loans in books]
            for job in (jobs := {job: None for times in found for job in times}):
                cells = (shown(times[job]) if job in times else "" for times in found)
                print(f"| `{job}` | {' | '.join(cells)} |", flush=True)
            if name != "library":
                console = name == "pages"
                due = every_command() if name == "commands" else every_rule(books[0], console)
                timed = [f"{job.partition('?')[0]} " for job in jobs]
                left = [one for one in due if not any(job.startswith(f"{one} ") for job in timed)]
                print(f"\nNot timed: {', '.join(f'`{one}`' for one in left) or 'nothing'}.")


if __name__ == "__main__":
    main()
