import os
import subprocess
import sys

from tests.service.harness import Server
from tests.service.lending import DECLINED, decide

# No schema can say that `supersedes` must name a real decision, or that a string must spell a
# number, so some requests that fit it are rightly refused.
CONFIG = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "404", "409", "422"]
[generation]
database = "none"
[parameters]
"path.id" = "{id}"
"""


def test_schemathesis_finds_no_500_and_no_mismatch(services, settings, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG.format(id=decide(services, DECLINED)))
    key = services.keys.create("admin")
    examples = os.environ.get("LOANTREE_FUZZ_EXAMPLES", "10")
    with Server(settings, workers=1) as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        command += ["--header", f"Authorization: Bearer {key}", "--checks", "all", "--seed", "1"]
        command += ["--phases", "examples,coverage,fuzzing", "--max-examples", examples]
        environment = {**os.environ, "NO_PROXY": "127.0.0.1"}
        run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Tested: " in run.stdout
