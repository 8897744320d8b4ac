"""Deriving M, C and g in closed form, beside SymPy's LagrangesMethod.

Each case runs in a fresh process, so that SymPy's cache starts empty. Times are CPU seconds, from
a loaded robot to SymPy matrices. LagrangesMethod gets the same exact right angles that we use. It
gives M and the sum C v + g, and is not asked to simplify them.
"""

import math
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import sympy as sp
from sympy.physics import mechanics

import lagrange_control as lc
from lagrange_control.description.mechanism import GROUND, mechanism


def ours(robot, symbolic_parameters=False):
    equations = lc.derive(robot, symbolic_parameters=symbolic_parameters)
    return equations.M, equations.C, equations.g


def exact(array):
    """Without the 6e-17 and 1.0 that would give SymPy needless terms."""
    return sp.Matrix(array).applyfunc(
        lambda x: round(x) if math.isclose(x, round(x), abs_tol=1e-10) else x
    )


def lagranges_method(robot):
    """The way that SymPy's own manual builds a linkage: frames, points and rigid bodies."""
    q = mechanics.dynamicsymbols(f"q:{len(robot.joint_names)}")
    world, origin = mechanics.ReferenceFrame("world"), mechanics.Point("origin")
    origin.set_vel(world, 0)

    def vector(frame, values):
        return sum((x * unit for x, unit in zip(exact(values), frame, strict=True)), 0 * frame.x)

    placed, bodies = {GROUND: (world, origin)}, []
    for i, body in enumerate(mechanism(robot).bodies):
        parent, parent_origin = placed[body.parent]
        mount = mechanics.ReferenceFrame(f"mount{i}")
        mount.orient_explicit(parent, exact(body.placement[:3, :3]))
        frame = mechanics.ReferenceFrame(f"link{i}")
        frame.orient_axis(mount, vector(mount, body.joint.axis), q[body.coordinate])
        joint = parent_origin.locatenew(f"joint{i}", vector(parent, body.placement[:3, 3]))
        joint.v2pt_theory(parent_origin, world, parent)
        center = joint.locatenew(f"center{i}", vector(frame, body.inertial.center))
        center.v2pt_theory(joint, world, frame)
        tensor, mass = exact(body.inertial.inertia), body.inertial.mass
        inertia = mechanics.inertia(frame, *tensor.diagonal(), *(tensor[k] for k in (1, 5, 6)))
        rigid = mechanics.RigidBody(f"body{i}", center, frame, mass, (inertia, center))
        rigid.potential_energy = -mass * center.pos_from(origin).dot(vector(world, robot.gravity))
        placed[i] = frame, joint
        bodies.append(rigid)
    method = mechanics.LagrangesMethod(mechanics.Lagrangian(world, *bodies), q)
    method.form_lagranges_equations()
    return q, method.mass_matrix, method.forcing


def measure(work, name, *options):
    robot = lc.load_robot(name)
    lc.derive  # noqa: B018  (imports are not timed)
    sp.Add(*sp.symbols("warm up"))
    start = time.process_time()
    result = work(robot, *options)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if work is lagranges_method:  # the peer must have derived the same robot
        q, M, _ = result
        at = np.linspace(0.2, 1.2, len(q))
        M = np.array(M.xreplace(dict(zip(q, map(sp.Float, at), strict=True))), dtype=float)
        np.testing.assert_allclose(M, lc.Model(robot).mass_matrix(at), atol=1e-8)
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def fresh(*case):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, *case).result()


def main():
    peer_seconds, peer_megabytes = fresh(lagranges_method, "ur5")
    print("| Measure | Ours | Peer | Ratio |\n| --- | --- | --- | --- |")
    for label, *case in (
        ("UR5", "ur5"),
        ("UR5, symbolic parameters", "ur5", True),
        ("Panda (7 joints)", "panda"),
        ("Panda, symbolic parameters", "panda", True),
    ):
        seconds, megabytes = fresh(ours, *case)
        peer = "(LagrangesMethod, UR5)"
        print(
            f"| M, C and g: {label} | {seconds:.2f} s | {peer_seconds:.1f} s {peer} | "
            f"{peer_seconds / seconds:.0f} times faster |"
        )
    print(
        f"| Peak memory: {label} | {megabytes:.0f} MB | {peer_megabytes:.0f} MB {peer} | "
        f"{megabytes / peer_megabytes:.2f} |"
    )


if __name__ == "__main__":
    main()
