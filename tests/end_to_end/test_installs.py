"""Each way to get loantree, from nothing. These install the last commit, and take minutes."""

import json
import os
import re
import shlex
import stat
import sys
from contextlib import closing

import pytest

from tests.end_to_end.shell import ROOT, blocks, clean_environment, serving, shell
from tests.service.console.browsing import Remote, visit
from tests.service.harness import free_port, session

pytestmark = pytest.mark.skipif(
    not os.environ.get("LOANTREE_TEST_INSTALLS"), reason="set LOANTREE_TEST_INSTALLS=1 to install"
)
DECLINED = "income ≥ 3.6, years < 2.5 → declined"


@pytest.fixture
def clone(tmp_path):
    shell(f"git clone --quiet '{ROOT}' clone", tmp_path, clean_environment())
    return tmp_path / "clone"


def explanation(port, key):
    with session(key.strip()) as client:
        applicant = {"applicant": {"income": 5.1, "years": 1}}
        return client.post(f"http://127.0.0.1:{port}/v1/decisions", json=applicant).json()[
            "explanation"
        ]


def test_the_readme_works_on_a_fresh_clone(clone):
    port = free_port()
    environment = clean_environment(PORT=port, PYTHON=sys.executable)
    start, request, *_ = blocks("README.md", "sh")
    assert start.startswith("make run")
    with serving("make run", clone, environment, port) as output:
        (printed,) = re.findall(r"^curl .*", output(), re.M)
        answer = json.loads(shell(request.replace("8000", str(port)), clone, environment))
        shown = json.loads(blocks("README.md", "json")[0])
        assert {key: answer[key] for key in shown} == shown

        (clone / "mine.toml").write_text(
            (clone / "data/policy.toml").read_text().replace("max_depth = 2", "max_depth = 1")
        )
        shell("make train POLICY=mine.toml", clone, environment)
        assert json.loads(shell(printed, clone, environment))["model"] != answer["model"]
    with serving("make run", clone, environment, port):
        assert json.loads(shell(printed, clone, environment))["decision"] == "approved"
    state = [clone / ".loantree", *(clone / ".loantree").iterdir()]
    assert [path for path in state if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
    with serving("make demo", clone, environment, port) as output:
        (printed,) = re.findall(r"^curl .*", output(), re.M)
        assert "debt_to_income" in json.loads(shell(printed, clone, environment))["explanation"]
        (body,) = re.findall(r"^-d .*", output(), re.M)
        of_rules = json.loads(shell(f"{printed.partition('-d ')[0]}{body}", clone, environment))
        assert (of_rules["decision"], of_rules["probability"]) == ("approved", None)


@pytest.mark.parametrize(
    "install",
    [
        "pip wheel --no-deps --wheel-dir dist ./clone && pip install dist/*.whl && rm -rf clone",
        'pip install "git+file://$PWD/clone" && rm -rf clone',
    ],
    ids=["wheel", "git"],
)
def test_an_installed_copy_trains_serves_and_runs_the_workbench_in_an_empty_folder(
    clone, tmp_path, install
):
    port, folder = free_port(), tmp_path / "empty"
    folder.mkdir()
    environment = clean_environment(PATH=f"{tmp_path}/venv/bin:{os.environ['PATH']}")
    shell(f"'{sys.executable}' -m venv venv && {install}", tmp_path, environment)
    shell(
        f"loantree train '{ROOT}'/data/applicants.csv --policy '{ROOT}'/data/policy.toml",
        folder,
        environment,
    )
    key = shell("loantree keys create --role admin", folder, environment)
    with serving(f"loantree serve model.json --port {port}", folder, environment, port):
        assert explanation(port, key) == DECLINED
        with session(key.strip()) as client:
            url = f"http://127.0.0.1:{port}"
            decision = client.get(f"{url}/v1/decisions").json()["decisions"][0]["id"]
            pages = ["/docs", "/console", f"/v1/decisions/{decision}/letter?format=pdf"]
            assert [client.get(url + page).status_code for page in pages] == [200, 200, 200]
        with closing(Remote(url, key.strip())) as browser:
            files = {
                field: (name, (ROOT / "data" / name).read_bytes())
                for field, name in {"file": "book.csv", "policy": "book.toml"}.items()
            }
            draft = visit(browser, "/console/workbench").submit(files, form="/from-file")
            grown = draft.beside("tree").submit(form="/grow").beside("handover")
            assert "Approve and go live" in grown.submit(form="/handover").text


def test_the_dockerfiles_install_start_and_health_commands_work(clone, tmp_path):
    """With no Docker engine, the build stage runs as plain commands, under a scratch root."""
    text = (clone / "Dockerfile").read_text().replace("\\\n", "")
    text = re.sub(r"(?<=[ =])(?=/(opt|var|src)\b)", str(tmp_path), text)
    build, final = re.sub(r"(?m)^#.*\n", "", text).split("\nFROM ")
    script = [f'python() {{ "{sys.executable}" "$@"; }}']
    for verb, rest in (line.split(" ", 1) for line in build.splitlines()[1:] if line):
        *sources, target = rest.split()
        copy = f"cp -r {' '.join(f'{clone}/{source}' for source in sources)} {target}"
        script.append({"WORKDIR": f"mkdir {rest} && cd {rest}", "COPY": copy, "RUN": rest}[verb])
    shell("\n".join(script), tmp_path, clean_environment())

    said = dict(line.split(" ", 1) for line in final.splitlines()[1:])
    assert said["USER"] not in ("0", "root")
    port = free_port()
    environment = clean_environment(
        **dict(pair.split("=") for pair in os.path.expandvars(said["ENV"]).split())
        | {"LOANTREE_PORT": port, "LOANTREE_HOST": "127.0.0.1"}
    )
    assert environment["LOANTREE_HOME"] == said["VOLUME"]
    data = tmp_path / "opt/loantree/data"
    shell(
        f"loantree retrain {data}/applicants.csv --policy {data}/policy.toml", tmp_path, environment
    )
    key = shell("loantree keys create --role submitter", tmp_path, environment)
    start = " ".join(json.loads(said["ENTRYPOINT"]) + json.loads(said["CMD"]))
    with serving(start, tmp_path, environment, port):
        shell(
            shlex.join(json.loads(said["HEALTHCHECK"].partition("CMD ")[2])), tmp_path, environment
        )
        assert explanation(port, key) == DECLINED
