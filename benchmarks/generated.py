"""Our generated C against Pinocchio's own: its algorithms traced by CasADi, and written as C.

One compiler builds both with the same flags, and a loop in C times them. The peer has its common
subexpressions eliminated, and right angles made exact as ours are. `pinocchio.casadi` is on
conda-forge and not on PyPI: PINOCCHIO_CASADI_PYTHON names the Python of an environment with it.
"""

import ctypes
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from dynamics import OPTIMISE, generated_c, race, row

import lagrange_control as lc

COUNT = 500
PEERS = {  # with the number of arguments and of results
    "inverse_dynamics": ("rnea", 3, 1),
    "mass_matrix": ("crba", 1, 1),
    "forward_dynamics": ("aba", 3, 1),
    "inverse_dynamics_derivatives": ("computeRNEADerivatives", 3, 3),
}
WRITE_THEIRS = f"""
import sys, casadi, pinocchio, pinocchio.casadi as pin
model = pinocchio.buildModelFromUrdf(sys.argv[1])
for placement in model.jointPlacements:
    placement.rotation = placement.rotation.round(10)
    placement.translation = placement.translation.round(10)
model, code = pin.Model(model), casadi.CodeGenerator("peer.c")
for name, count, _ in {list(PEERS.values())}:
    states = [casadi.SX.sym(letter, model.nv) for letter in "qvx"[:count]]
    results = getattr(pin, name)(model, model.createData(), *states)
    results = [casadi.densify(x.T) for x in (results if isinstance(results, tuple) else [results])]
    code.add(casadi.Function(name, states, results, {{"cse": True}}))
code.generate()
"""
LOOP = """
void time_{name}(int ours, void (*function)(), const double *states, double *results) {{
    for (int i = 0; i < {count}; i++) {{
        const double *x[3];
        double *y[3];
        for (int k = 0; k < 3; k++) {{
            x[k] = states + (k * {count} + i) * {joints};
            y[k] = results + (i * {results} + k) * {size};
        }}
        if (ours)
            function({arguments});
        else
            function(x, y, (void *)0, (void *)0, 0);
    }}
}}
"""


def compare(label, folder):
    robot = lc.load_robot(label.lower())
    python, n = os.environ.get("PINOCCHIO_CASADI_PYTHON", sys.executable), len(robot.joint_names)
    if subprocess.run([python, "-I", "-c", WRITE_THEIRS, robot.path], cwd=folder).returncode:
        row(f"{label}: the generated C, against Pinocchio's", "", "not installed")
        return
    sizes = {name: n if name.endswith("dynamics") else n * n for name in PEERS}
    with (folder / "loops.c").open("w") as loops:
        for name, (_, count, results) in PEERS.items():
            arguments = [f"x[{k}]" for k in range(count)] + [f"y[{k}]" for k in range(results)]
            sizes_of = {"count": COUNT, "joints": n, "results": results, "size": sizes[name]}
            loops.write(LOOP.format(name=name, arguments=", ".join(arguments), **sizes_of))
    command = ["gcc", "-std=gnu11", *OPTIMISE, "peer.c", "loops.c", "-o", f"{label}.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    theirs, ours = ctypes.CDLL(folder / f"{label}.so"), generated_c(robot, folder, derivatives=True)
    states = np.random.default_rng(0).uniform(-np.pi, np.pi, (3, COUNT, n))
    for name, (peer, _, results) in PEERS.items():
        found, loop = np.zeros((2, COUNT, results, sizes[name])), theirs[f"time_{name}"]
        runs = {
            "ours": partial(loop, 1, ours[f"arm_{name}"], states.ctypes, found[0].ctypes),
            "peer": partial(loop, 0, theirs[peer], states.ctypes, found[1].ctypes),
        }
        measure = f"{label}: the generated C of `{name}`, against that of `{peer}`"
        race(measure, "ours()", "peer()", runs, per=COUNT)
        np.testing.assert_allclose(*found, rtol=1e-6, atol=1e-6)


def main():
    print("| Measure | Ours | Peer | Ratio |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for label in ("UR5", "Panda"):
            compare(label, Path(scratch))


if __name__ == "__main__":
    main()
