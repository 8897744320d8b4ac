"""The compiled backend and the generated C, against Pinocchio and MuJoCo, on one core.

Each figure is CPU time: the best of many short runs, taken in turn with its peer's. The first run
also compiles against Pinocchio's C++ headers, which needs g++ and Eigen; the result is cached.
"""

import ctypes
import math
import os
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import mujoco
import numpy as np
import pinocchio as pin

import lagrange_control as lc
from lagrange_control.codegen.languages import LANGUAGES
from lagrange_control.codegen.program import Program
from lagrange_control.dynamics.compiled.cache import cached
from lagrange_control.dynamics.compiled.compiler import system_compiler

BATCH, STEPS, STEP = 4000, 500, 1e-3
OPTIMISE = ["-O3", "-march=native", "-DNDEBUG", "-fPIC", "-shared"]  # for both sides


def row(measure, ours, peer="", ratio=""):
    print(f"| {measure} | {ours} | {peer} | {ratio} |", flush=True)


def race(measure, ours, peer, names, *, calls=1, per=1, rounds=40):
    """Time two statements in turn, and print their times for each of `per` items."""
    timers = [
        timeit.Timer(statement, timer=time.process_time, globals=names)
        for statement in (ours, peer)
    ]
    times = [[timer.timeit(calls) for timer in timers] for _ in range(rounds)]
    mine, theirs = np.min(times, axis=0) / calls / per * 1e6
    row(measure, f"{mine:.3g} µs", f"{theirs:.3g} µs", f"{theirs / mine:.1f}")


def through_python(label, robot, model, states):
    peer = pin.buildModelFromUrdf(str(robot.path))
    names = {"model": model, "pin": pin, "peer": peer, "data": peer.createData()}
    names |= dict(zip("qva", states[:, 0], strict=True)) | dict(zip("QVA", states, strict=True))
    names |= {
        "pool": pin.ModelPool(peer, 1),
        "Qt": states[0].T,
        "Vt": states[1].T,
        "At": states[2].T,
    }
    for measure, ours, theirs in (
        ("one `inverse_dynamics` call", "inverse_dynamics(q, v, a)", "rnea(peer, data, q, v, a)"),
        ("one `mass_matrix` call", "mass_matrix(q)", "crba(peer, data, q)"),
        ("one `forward_dynamics` call", "forward_dynamics(q, v, a)", "aba(peer, data, q, v, a)"),
        (
            "one `coriolis_matrix` call",
            "coriolis_matrix(q, v)",
            "computeCoriolisMatrix(peer, data, q, v)",
        ),
        (
            "`inverse_dynamics`, a sample of a batch",
            "inverse_dynamics(Q, V, A)",
            "rneaInParallel(1, pool, Qt, Vt, At)",
        ),
        (
            "`forward_dynamics`, a sample of a batch",
            "forward_dynamics(Q, V, A)",
            "abaInParallel(1, pool, Qt, Vt, At)",
        ),
    ):
        ours, against, theirs = f"model.{ours}", theirs.split("(")[0], f"pin.{theirs}"
        np.testing.assert_allclose(
            eval(ours, names),
            eval(theirs, names).T if "Q" in ours else eval(theirs, names),
            atol=1e-6,
        )
        size = {"per": BATCH} if "Q" in ours else {"calls": 1000}
        race(f"{label}: {measure}, against `{against}`", ours, theirs, names, **size)


def pinocchio_in_cpp():
    source = Path(__file__).with_name("native.cpp")
    prefix = next(p for p in Path(pin.__file__).parents if (p / "include/pinocchio").is_dir())
    command = ["g++", "-std=c++17", *OPTIMISE, f"-I{prefix}/include", "-I/usr/include/eigen3"]
    command += ["-DBOOST_MPL_LIMIT_LIST_SIZE=30", "-DBOOST_MPL_LIMIT_VECTOR_SIZE=30"]
    command += [
        "-DBOOST_MPL_CFG_NO_PREPROCESSED_HEADERS",
        "-DBOOST_FUSION_INVOKE_MAX_ARITY=12",
        "-w",
    ]
    return cached(
        repr((command, source.read_text(), pin.__version__, system_compiler())),
        lambda library: subprocess.run([*command, source, "-o", library], check=True),
        ctypes.CDLL,
    )


def generated_c(robot, folder, **options):
    """The robot's generated C, as a loaded library."""
    program = Program(robot, name="arm", **options)
    for name, lines in LANGUAGES["c"](program).items():
        (folder / name).write_text("\n".join(lines))
    library = folder / f"{robot.name}.so"
    subprocess.run(["gcc", *OPTIMISE, folder / "arm_dynamics.c", "-o", library, "-lm"], check=True)
    return ctypes.CDLL(library)


def native_model(native, model):
    """The same arm in Pinocchio's C++."""
    native.make_model.restype = ctypes.c_void_p
    placements = np.array([body.placement for body in model.mechanism.bodies])
    arrays = placements, model.inertial_parameters(), model.robot.values("armature")
    size = ctypes.c_long(len(placements))
    return ctypes.c_void_p(native.make_model(size, *(array.ctypes for array in arrays)))


def in_native_code(label, robot, model, states, folder):
    function, size = generated_c(robot, folder).arm_inverse_dynamics, len(robot.joint_names)
    native, n, count = pinocchio_in_cpp(), ctypes.c_long(size), 1000
    peer = native_model(native, model)
    runs, torques = {}, np.zeros((2, count, size))
    for name, run, first, tau in (
        ("ours", native.run_function, function, torques[0]),
        ("peer", native.run_pinocchio, peer, torques[1]),
    ):
        runs[name] = partial(
            run, first, ctypes.c_long(count), n, *(x.ctypes for x in (*states, tau))
        )
    measure = f"{label}: the generated C alone, against Pinocchio's C++ `rnea`"
    race(measure, "ours()", "peer()", runs, per=count)
    np.testing.assert_allclose(*torques, atol=1e-9)


def against_mujoco(label, robot, model, q):
    """Both fall freely at the same step: MuJoCo without contacts, limits, friction or damping."""
    peer = mujoco.MjModel.from_xml_path(str(robot.path))
    peer.opt.timestep = STEP
    peer.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONSTRAINT)
    peer.dof_damping[:], peer.dof_armature[:] = 0, robot.values("armature")
    data = mujoco.MjData(peer)

    def fall():
        data.qpos, data.qvel = q, 0
        mujoco.mj_step(peer, data, STEPS)

    ours = partial(model.rollout, q, np.zeros_like(q), STEPS * STEP, step=STEP)
    for name, integrator in (("its default, semi-implicit Euler", "EULER"), ("RK4", "RK4")):
        peer.opt.integrator = getattr(mujoco.mjtIntegrator, f"mjINT_{integrator}")
        measure = f"{label}: a 1 ms step of `rollout` (RK4), against `mj_step` ({name})"
        race(measure, "ours()", "fall()", {"ours": ours, "fall": fall}, per=STEPS)
    np.testing.assert_allclose(ours().positions[-1], data.qpos, atol=1e-4)


def start_up(folder):
    script = (
        "import os, lagrange_control as lc; robot = lc.load_robot('panda'); lc.Model(robot); "
        "start = sum(os.times()[:4]); lc.Model(robot, backend='compiled'); "
        "print(sum(os.times()[:4]) - start)"
    )
    environment = os.environ | {"LAGRANGE_CACHE_DIR": str(folder / "cache")}
    for measure in ("generated and compiled", "from the cache, in a new process"):
        seconds = float(subprocess.check_output([sys.executable, "-c", script], env=environment))
        row(f"Panda: a compiled model, {measure}", f"{seconds:.2g} s")


def scaling(model):
    states = np.random.default_rng(1).uniform(-2, 2, (3, 5_000_000, len(model.joint_names)))
    small, large = (
        min(
            timeit.Timer(
                partial(model.inverse_dynamics, *states[:, :count]), timer=time.process_time
            ).repeat(7, 1)
        )
        for count in (500_000, 5_000_000)
    )
    measure = "Panda: the time of 5,000,000 samples, beside that of 500,000"
    row(measure, f"{large * 1e3:.0f} ms", f"{small * 1e3:.1f} ms", f"{large / small:.1f}")
    tracemalloc.start()
    result = model.inverse_dynamics(*states).nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    measure = "Panda: the memory that this batch takes, beside its result's size"
    row(measure, f"{peak / 1e6:.1f} MB", f"{result / 1e6:.1f} MB", f"{peak / result:.2f}")


def main():
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Measure | Ours | Peer | Ratio |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for label in ("UR5", "Panda"):
            robot = lc.load_robot(label.lower())
            model = lc.Model(robot, backend="compiled")
            shape = (3, BATCH, len(robot.joint_names))
            states = np.random.default_rng(0).uniform(-math.pi, math.pi, shape)
            through_python(label, robot, model, states)
            in_native_code(label, robot, model, states, Path(scratch))
            against_mujoco(label, robot, model, states[0, 0])
        start_up(Path(scratch))
    scaling(model)


if __name__ == "__main__":
    main()
