"""Saving, loading and plotting ten minutes of a 7-joint arm at 1 kHz, beside NumPy's own CSV."""

import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

import lagrange_control as lc

ROWS, JOINTS = 600_000, 7


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def row(measure, ours, peer, unit, name):
    print(f"| {measure} | {ours:.3g} {unit} | {peer:.3g} {unit} ({name}) | {ours / peer:.2f} |")


def main(folder):
    q, v, tau = np.random.default_rng(0).normal(size=(3, ROWS, JOINTS))
    log = lc.Log([f"joint{i}" for i in range(JOINTS)], np.arange(ROWS) / 1e3, q, v, effort=tau)
    table = np.column_stack([log.time, q, v, tau])
    path = folder / "run.csv"

    def load():
        lc.load_log(path)

    def load_with_numpy():
        np.loadtxt(path, delimiter=",", skiprows=1)

    print("| Measure | Ours | Peer | Ratio |\n| --- | --- | --- | --- |")
    peer = cpu_seconds(lambda: np.savetxt(path, table, "%.17g", delimiter=","))
    row(
        "Save 10 min × 7 joints × 3 channels",
        cpu_seconds(lambda: log.save(path)),
        peer,
        "s",
        "savetxt",
    )
    row("Load it", cpu_seconds(load), cpu_seconds(load_with_numpy), "s", "loadtxt")
    row("Peak memory while loading", peak_megabytes(load), table.nbytes / 1e6, "MB", "the numbers")
    short = lc.Log(log.joint_names, log.time[:6000], q[:6000], v[:6000], effort=tau[:6000])
    times = [cpu_seconds(lambda x=x: lc.plot(x, folder / "run.png")) for x in (short, log, short)]
    row("Plot it", times[1], times[2], "s", "its first 6 s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
