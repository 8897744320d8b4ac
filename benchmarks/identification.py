"""`lagrange identify` on a 7-joint log at 1 kHz, from the CSV file to the URDF and the report.

The peer is plain least squares on the regressor of every sample. Each run is its own process, so
that its CPU time and peak memory include Python's start and the reading of the file.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy import signal

import lagrange_control as lc
from lagrange_control.identification.parameters import ParameterVector

RATE = 1000


def record(path, seconds):
    model = lc.Model(lc.load_robot("panda", armature=0.1, damping=0.5, friction=0.5))
    rng = np.random.default_rng(0)
    time, rates = np.arange(int(seconds) * RATE) / RATE, rng.uniform(0.5, 5, (3, 1, 7))
    sin, cos = (0.25 * wave(rates * time[:, None]) for wave in (np.sin, np.cos))
    q = sin.sum(axis=0) + np.array([0, 0, 0, -1.5, 0, 1.8, 0])
    v, a = (rates * cos).sum(axis=0), -(rates**2 * sin).sum(axis=0)
    effort = model.inverse_dynamics(q, v, a) + model.friction(v) + rng.normal(0, 0.05, q.shape)
    lc.Log(model.joint_names, time, q + rng.normal(0, 2e-5, q.shape), v, effort=effort).save(path)


def least_squares(path):
    log, low_pass = lc.load_log(path), signal.butter(4, 10, fs=RATE, output="sos")
    q, effort = (signal.sosfiltfilt(low_pass, x, axis=0) for x in (log.position, log.effort))
    v = np.gradient(q, 1 / RATE, axis=0)
    Y = ParameterVector(lc.load_robot("panda")).regressor(q, v, np.gradient(v, 1 / RATE, axis=0))
    np.linalg.lstsq(Y.reshape(effort.size, -1), effort.ravel(), rcond=1e-9)


def cost(*arguments):
    """The CPU seconds and peak megabytes of a Python process."""
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def rows(measure, ours, peer, name):
    for what, unit, a, b in zip(("CPU time", "peak memory"), ("s", "MB"), ours, peer, strict=True):
        print(f"| {measure}, {what} | {a:.3g} {unit} | {b:.3g} {unit} ({name}) | {a / b:.2f} |")


def main(folder):
    def identify(seconds):
        log, output = folder / f"{seconds}.csv", folder / "identified.urdf"
        cost(__file__, "record", log, str(seconds))  # a child inherits its parent's peak memory
        return cost("-m", "lagrange_control", "identify", "panda", log, "-o", output)

    minute, ten_minutes = identify(60), identify(600)
    peer = cost(__file__, "least_squares", folder / "60.csv")
    print("| Measure | Ours | Peer | Ratio |\n| --- | --- | --- | --- |")
    rows("Identify one minute", minute, peer, "plain least squares")
    rows("Identify ten minutes", ten_minutes, minute, "ours, one minute")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        {"record": record, "least_squares": least_squares}[sys.argv[1]](*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
