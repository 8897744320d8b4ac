"""Run every benchmark, or those named, one after the other, and print their tables."""

import subprocess
import sys
from pathlib import Path

BENCHMARKS = [
    "control_loop",
    "plugin",
    "simulation",
    "laws",
    "safety",
    "faults",
    "motions",
    "streams",
    "other_nodes",
    "dynamics",
    "generated",
    "optimisers",
    "scaling",
    "equations",
    "identification",
    "logs",
]

if __name__ == "__main__":
    failed = False
    for name in sys.argv[1:] or BENCHMARKS:
        print(f"\n## {name}\n", flush=True)
        script = Path(__file__).with_name(f"{name}.py")
        failed |= bool(subprocess.run([sys.executable, script], check=False).returncode)
    sys.exit(failed)
