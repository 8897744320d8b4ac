"""What optimisers need, on one core: derivatives, torque rollouts, and the CasADi functions.

The method is that of dynamics.py. Pinocchio has no derivatives of a batch, so their peer is a loop
in its C++, which writes into memory that it already has. `pinocchio.casadi` is on conda-forge and
not on PyPI: PINOCCHIO_CASADI_PYTHON may name the Python of an environment that has it.
"""

import ctypes
import json
import math
import os
import runpy
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import casadi
import mujoco
import mujoco.rollout
import numpy as np
import pinocchio as pin
from dynamics import BATCH, generated_c, native_model, pinocchio_in_cpp, race, row

import lagrange_control as lc
from lagrange_control.codegen.languages import LANGUAGES
from lagrange_control.codegen.program import Program

PEERS = {"inverse": "computeRNEADerivatives", "forward": "computeABADerivatives"}
COUNT_THEIRS = """
import json, sys, casadi, pinocchio, pinocchio.casadi as pin
model = pin.Model(pinocchio.buildModelFromUrdf(sys.argv[1]))
states = [casadi.SX.sym(name, model.nv) for name in "qvx"]
counts = []
for name in ("rnea", "aba", "computeRNEADerivatives", "computeABADerivatives"):
    results = getattr(pin, name)(model, model.createData(), *states)
    results = list(results) if isinstance(results, tuple) else [results]
    counts.append(casadi.Function("f", states, results, {"cse": True}).n_instructions())
print(json.dumps(counts))
"""


def derivatives(label, model, folder):
    size, native = len(model.joint_names), pinocchio_in_cpp()
    states = np.random.default_rng(0).uniform(-math.pi, math.pi, (3, BATCH, size))
    peer = pin.buildModelFromUrdf(str(model.robot.path))
    in_cpp, in_c = native_model(native, model), generated_c(model.robot, folder, derivatives=True)
    results = np.zeros((2, 3, BATCH, size, size))
    batch = (ctypes.c_long(BATCH), ctypes.c_long(size), *(x.ctypes for x in states))
    for kind, theirs in PEERS.items():
        ours, forward = f"{kind}_dynamics_derivatives", ctypes.c_long(kind == "forward")
        names = {"model": model, "pin": pin, "peer": peer, "data": peer.createData()}
        names |= dict(zip("qvx", states[:, 0], strict=True)) | {"states": states}
        names["c"] = partial(native.run_derivatives, in_c[f"arm_{ours}"], *batch, results[0].ctypes)
        names["cpp"] = partial(
            native.run_pinocchio_derivatives, in_cpp, forward, *batch, results[1].ctypes
        )
        calls = f"model.{ours}(q, v, x)", f"pin.{theirs}(peer, data, q, v, x)"
        agree(*(eval(call, names) for call in calls))
        race(f"{label}: one `{ours}` call, against `{theirs}`", *calls, names, calls=500)
        measure = f"{label}: the same, a sample of a batch, against Pinocchio's C++"
        race(measure, f"model.{ours}(*states)", "cpp()", names, per=BATCH)
        measure = f"{label}: the same, the generated C alone, against Pinocchio's C++"
        race(measure, "c()", "cpp()", names, per=BATCH)
        agree(results[0], getattr(model, ours)(*states))
        agree(results[0, :2], results[1, :2].swapaxes(2, 3))


def agree(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9 * np.abs(theirs).max())


def rollouts(label, name, friction):
    """1,000 sequences of 100 torques, without contacts or limits on either side."""
    model = lc.Model(
        lc.load_robot(name, damping=0.5, armature=0.1, friction=friction), backend="compiled"
    )
    size, spec = len(model.joint_names), mujoco.MjSpec.from_file(str(model.robot.path))
    peer, off = spec.compile(), mujoco.mjtDisableBit
    peer.opt.timestep = 5e-3
    peer.opt.disableflags |= int(off.mjDSBL_CONTACT) | int(off.mjDSBL_LIMIT)
    peer.dof_damping[:], peer.dof_armature[:], peer.dof_frictionloss[:] = 0.5, 0.1, friction
    q, v = np.full(size, -0.5), np.zeros(size)
    tau = model.gravity(q) + np.random.default_rng(0).normal(0, 3, (1000, 100, size))
    theirs = partial(
        mujoco.rollout.rollout,
        peer,
        mujoco.MjData(peer),
        np.concatenate([[0], q, v]),
        tau,
        control_spec=mujoco.mjtState.mjSTATE_QFRC_APPLIED.value,
    )
    for integrator in ("euler", "rk4"):
        peer.opt.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator.upper()}")
        ours = partial(model.rollout, q, v, step=5e-3, tau=tau, integrator=integrator)
        if not friction:  # MuJoCo's friction is soft, and creeps
            np.testing.assert_allclose(ours()[1][:, 1:], theirs()[0][..., 1 : 1 + size], atol=1e-5)
        losses = "damping and Coulomb friction" if friction else "damping"
        measure = f"{label}: a step of 1,000 torque rollouts with {losses}, against "
        names = {"ours": ours, "theirs": theirs}
        race(
            f"{measure}`mujoco.rollout` ({integrator})",
            "ours()",
            "theirs()",
            names,
            per=1e5,
            rounds=4,
        )


def with_casadi(robot, folder):
    program = Program(robot, derivatives=True)
    path = folder / "panda_casadi.py"
    path.write_text("\n".join(LANGUAGES["casadi"](program)[path.name]))
    module = runpy.run_path(path)
    python = os.environ.get("PINOCCHIO_CASADI_PYTHON", sys.executable)
    done = subprocess.run([python, "-I", "-c", COUNT_THEIRS, robot.path], capture_output=True)
    counts = json.loads(done.stdout) if done.returncode == 0 else [None] * 4
    names = [f"{kind}_dynamics{suffix}" for suffix in ("", "_derivatives") for kind in PEERS]
    for name, theirs in zip(names, counts, strict=True):
        ours = module[name].n_instructions()
        peer = (f"{theirs:,}", f"{theirs / ours:.1f}") if theirs else ("not installed",)
        row(
            f"Panda: CasADi's instructions for `{name}`, against `pinocchio.casadi`",
            f"{ours:,}",
            *peer,
        )
    optimal_control(lc.Model(robot), module["forward_dynamics"])


def optimal_control(model, forward, steps=40, h=0.025):
    """From rest to rest in a second, with the least squared torque, by multiple shooting."""
    start = np.array([0, -0.8, 0, -2.4, 0, 1.6, 0.8])
    goal, limits = np.array([1, 0.3, 0.5, -1.5, -0.5, 2.2, 0]), model.robot.values("effort")
    problem = casadi.Opti()
    q, v, tau = (
        problem.variable(7, steps + 1),
        problem.variable(7, steps + 1),
        problem.variable(7, steps),
    )
    problem.minimize(casadi.sumsqr(casadi.diag(1 / limits) @ tau))
    problem.subject_to(v[:, 1:] == v[:, :-1] + h * forward.map(steps)(q[:, :-1], v[:, :-1], tau))
    problem.subject_to(q[:, 1:] == q[:, :-1] + h * v[:, 1:])
    problem.subject_to([q[:, 0] == start, v[:, 0] == 0, q[:, -1] == goal, v[:, -1] == 0])
    problem.subject_to(problem.bounded(-limits, tau, limits))
    problem.subject_to(problem.bounded(model.robot.values("lower"), q, model.robot.values("upper")))
    problem.set_initial(q, np.linspace(start, goal, steps + 1).T)
    problem.solver("ipopt", {"print_time": False}, {"print_level": 0, "sb": "yes", "tol": 1e-10})
    began = time.process_time()
    solution = problem.solve()
    seconds, iterations = time.process_time() - began, solution.stats()["iter_count"]
    qs, vs, torques = (solution.value(x).T for x in (q, v, tau))
    needed = model.inverse_dynamics(qs[:-1], vs[:-1], np.diff(vs, axis=0) / h)
    measure = f"Panda: IPOPT on {steps} steps from rest to rest ({iterations} iterations)"
    row(measure, f"{seconds:.2g} s")
    row(
        "Its torques' largest difference from Pinocchio's", f"{abs(needed - torques).max():.0e} N·m"
    )


def main():
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Measure | Ours | Peer | Ratio |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for label in ("UR5", "Panda"):
            robot = lc.load_robot(label.lower())
            derivatives(label, lc.Model(robot, backend="compiled"), Path(scratch))
            for friction in (0.0, 0.5):
                rollouts(label, label.lower(), friction)
        with_casadi(robot, Path(scratch))


if __name__ == "__main__":
    main()
