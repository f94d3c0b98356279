"""Running commands as a user would type them."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from tests.service.harness import session, wait_until

ROOT = Path(__file__).parents[2]


def clean_environment(**extra):
    """Without this test run's own loantree settings, or its make's."""
    own = ("LOANTREE_", "MAKE", "MFLAGS", "ARGS", "VIRTUAL_ENV", "PROMETHEUS_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    return kept | {"no_proxy": "127.0.0.1"} | {name: str(value) for name, value in extra.items()}


def shell(script, folder, environment):
    command = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{script}\n{done.stdout}\n{done.stderr}"
    return done.stdout


@contextmanager
def serving(script, folder, environment, port):
    """Start `script`, wait until the service is ready, and yield a reader of its output."""
    log = Path(folder) / f"serving-{port}.log"

    def ready():
        assert process.poll() is None, log.read_text()
        with suppress(requests.RequestException), session() as client:
            return client.get(f"http://127.0.0.1:{port}/readyz", timeout=5).ok

    with log.open("w") as stream:
        process = subprocess.Popen(
            ["bash", "-c", script],
            cwd=folder,
            env=environment,
            stdout=stream,
            stderr=stream,
            start_new_session=True,
        )
    try:
        wait_until(ready, script, seconds=1200)
        yield log.read_text
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def blocks(page, language):
    """The fenced blocks of one language in a Markdown page."""
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
