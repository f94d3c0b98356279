"""Timing whole processes as they run once installed."""

import os
import subprocess
import sys
import time
from pathlib import Path

LOANTREE = Path(sys.executable).with_name("loantree")


def seconds(command, folder, runs, **variables):
    """The best of `runs`. An install has bytecode and a checkout may not, so it goes in `folder`.

    The first command to run there writes it: do not count that one.
    """
    environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode")} | variables
    environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def once():
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=environment)
        return time.perf_counter() - start

    return min(once() for _ in range(runs))
