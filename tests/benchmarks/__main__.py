"""Run the named benchmarks, or all of them, one after another and each in its own process."""

import subprocess
import sys

ALL = """accuracy stability training scoring reasons rules serving console mail loans records
report cluster workbench sweep"""

failed = []
for name in sys.argv[1:] or ALL.split():
    print(f"\n## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"tests.benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
