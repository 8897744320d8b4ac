"""Loading and inverse dynamics from 7 to 70 joints, beside Pinocchio's own parser and rnea.

Cost that grows linearly stays the same for each joint, or falls.
"""

import math
import tempfile
import time
from pathlib import Path

import numpy as np
import pinocchio as pin

import lagrange_control as lc

SIZES = (7, 21, 35, 70)
ROUNDS = 25
SEGMENT = """
<link name="link{i}"><inertial><origin xyz="0.01 0.02 0.1"/><mass value="1"/>
<inertia ixx="0.004" ixy="0.0001" ixz="0" iyy="0.004" iyz="0" izz="0.001"/></inertial></link>
<joint name="joint{i}" type="revolute"><parent link="link{before}"/><child link="link{i}"/>
<origin xyz="0 0.03 0.2" rpy="1.2 0 0.3"/><axis xyz="0 0 1"/>
<limit lower="-3" upper="3" effort="500" velocity="2"/></joint>"""


def jobs(size, folder):
    """For each measure: our call, Pinocchio's, and how many calls one timing takes."""
    path = Path(folder) / f"chain{size}.urdf"
    segments = "".join(SEGMENT.format(i=i + 1, before=i) for i in range(size))
    path.write_text(f'<robot name="chain"><link name="link0"/>{segments}</robot>')
    model, peer = lc.Model(lc.load_robot(path)), pin.buildModelFromUrdf(str(path))
    data = peer.createData()
    q, v, a = np.random.default_rng(0).normal(size=(3, size))
    np.testing.assert_allclose(model.inverse_dynamics(q, v, a), pin.rnea(peer, data, q, v, a))
    return {
        "Reading and checking a URDF": (
            lambda: lc.load_robot(path),
            lambda: pin.buildModelFromUrdf(str(path)),
            3,
        ),
        "From the file to a model": (
            lambda: lc.Model(lc.load_robot(path)),
            lambda: pin.buildModelFromUrdf(str(path)).createData(),
            3,
        ),
        "Inverse dynamics": (
            lambda: model.inverse_dynamics(q, v, a),
            lambda: pin.rnea(peer, data, q, v, a),
            500,
        ),
    }


def cpu_seconds(call, count):
    start = time.process_time()
    for _ in range(count):
        call()
    return (time.process_time() - start) / count


def main():
    best = {}
    with tempfile.TemporaryDirectory() as folder:
        by_size = {size: jobs(size, folder) for size in SIZES}
        for _ in range(ROUNDS):  # interleaved, so that every size meets the same noise
            for size, measures in by_size.items():
                for name, (*calls, count) in measures.items():
                    times = [cpu_seconds(call, count) for call in calls]
                    best[name, size] = np.minimum(times, best.get((name, size), math.inf))
    print("| Measure | Ours | Peer | Ratio |\n| --- | --- | --- | --- |")
    first, last = SIZES[0], SIZES[-1]
    for name in by_size[first]:
        for size in SIZES:
            ours, peer = best[name, size] * 1e6 / size
            measure = f"{name}, {size} joints, for each joint"
            print(f"| {measure} | {ours:.3g} µs | {peer:.3g} µs | {ours / peer:.2f} |")
        ours, peer = best[name, last] / best[name, first]
        measure = f"{name}, growth from {first} to {last} joints (linear: {last // first})"
        print(f"| {measure} | {ours:.1f} | {peer:.1f} | {ours / peer:.2f} |")


if __name__ == "__main__":
    main()
