"""Runs a benchmark's `measure` on this checkout and on the one that the command line names."""

import json
import os
import subprocess
import sys
from pathlib import Path


def compare(measure, unit, rounds):
    """Print the best of each cost. The checkouts take turns, each in a process of its own."""
    if sys.argv[1:] == ["-"]:
        print(json.dumps(measure()))
        return
    folders = [Path(__file__).parents[1], *sys.argv[1:2]]
    results = [[_measured_in(folder) for folder in folders] for _ in range(rounds)]
    for name in results[0][0]:
        ours, *other = (min(x[name] for x in column) for column in zip(*results, strict=True))
        ratio = f", {other[0] / ours:.1f} times as fast as {other[0]:.0f}" if other else ""
        print(f"{name}: {ours:.0f} {unit}{ratio}")


def _measured_in(folder):
    environment = {**os.environ, "PYTHONPATH": str(folder)}
    return json.loads(subprocess.check_output([sys.executable, sys.argv[0], "-"], env=environment))
