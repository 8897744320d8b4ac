"""Traced code, on a tape and as C, gives what the same lines give in NumPy."""

import ctypes
import gc
import shutil
import subprocess

import numpy as np
import pytest
from support.random_robots import random_robot

import lagrange_control as lc
from lagrange_control.codegen.graph import Graph
from lagrange_control.tracing.dynamics import Dynamics
from lagrange_control.tracing.linear_algebra import solve_positive
from lagrange_control.tracing.machine import Machine
from lagrange_control.tracing.printing import c_function
from lagrange_control.tracing.trace import Layout, Part, TraceError, branch, trace

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")


def matrix_root(A):
    values, vectors = np.linalg.eigh(A)
    return (vectors * np.sqrt(values)) @ vectors.T


FORMULAS = {
    "arithmetic": lambda x, A: (1 - x) / (2 + x * x) ** 3 + abs(x) ** 0.7 - np.sign(-x),
    "choices": lambda x, A: np.where((x > 0) & ~(x >= 1) | (x == x[0]), -x, np.clip(x, -0.3, 0.2)),
    "reductions": lambda x, A: (
        A.max(axis=0) - A.sum(axis=1) * x.min() + np.argmax(x) * (x < 9).all()
    ),
    "functions": lambda x, A: np.arctan2(np.sin(-x), np.tanh(x)) + np.rint(3 * x) * np.expm1(x),
    "not finite": lambda x, A: 1.0 * np.isfinite(np.log(x)) + 2.0 * np.isnan(np.sqrt(x)),
    "solve": lambda x, A: np.linalg.solve(A * (1 - np.eye(6)), x),
    "positive": lambda x, A: solve_positive(A @ A.T + np.eye(6), np.outer(x, x)),
    "eigh": lambda x, A: matrix_root(A @ A.T + 1e-3 * np.diag(x * x)),
    "shapes": lambda x, A: np.concatenate([np.cross(x[:3], x[3:]), np.stack([x[0], 1.0, A[1, 2]])]),
}


class Formula(Part):
    x: np.ndarray
    result: np.ndarray

    def __init__(self, formula, x, A):
        self.x, self.A = x, A
        with np.errstate(all="ignore"):
            self.result = 0 * formula(x, A)


@pytest.mark.parametrize("name", FORMULAS)
def test_a_tape_gives_numpys_result(name):
    def entry(part):
        part.result = FORMULAS[name](part.x, part.A)

    for seed in range(20):
        random = np.random.default_rng(seed)
        x, A = random.normal(size=6), random.normal(size=(6, 6))
        machine = Machine(part := Formula(FORMULAS[name], x, A), [entry])
        machine.run[0]()
        with np.errstate(all="ignore"):
            np.testing.assert_allclose(part.result, FORMULAS[name](x, A), rtol=1e-9, atol=1e-10)
    assert machine.is_on_tape


class Counter(Part):
    count: float
    a: np.ndarray
    b: np.ndarray
    is_odd: np.bool_

    def __init__(self):
        self.count, self.is_odd, self.gain = 0.0, np.False_, 0.5
        self.a, self.b = np.arange(2.0), np.ones(2)

    def step(self):
        self.count, self.is_odd = self.count + 1, ~self.is_odd
        first, second = branch(self.is_odd, self.swap, lambda: (np.sin(self.a), -self.count))
        self.b = self.b + np.sin(self.a) * first * second * self.gain

    def swap(self):
        self.a, self.b = self.b, self.a
        branch(self.count > 3, self.halve)
        return np.sin(self.b), 1.0

    def halve(self):
        self.a = self.a / 2


def test_branches_keep_their_state_alike_in_numpy_on_a_tape_and_in_c(tmp_path):
    plain, machine = Counter(), Machine(Counter(), [Counter.step])
    untraced, layout = Machine(Counter(), [Counter.step], traced=False), Layout(Counter())
    source = "\n".join(["#include <math.h>", *c_function("step", trace(layout, Counter.step))])
    command = ["cc", "-Wall", "-Werror", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "a.so"]
    subprocess.run([*command, "-lm"], input=source, text=True, check=True)
    step, memory = ctypes.CDLL(str(tmp_path / "a.so")).step, layout.values()
    for _ in range(9):
        plain.step()
        machine.run[0]()
        untraced.run[0]()
        step(ctypes.c_void_p(memory.ctypes.data))
        for other in (machine.memory, untraced.memory, memory):
            np.testing.assert_allclose(other, Layout(plain).values(), rtol=1e-14)


class Terms(Part):
    result: np.ndarray

    def __init__(self, model, q, v):
        self.tip = model.robot.tip
        self.dynamics, self.q, self.v = Dynamics(model, (self.tip,)), q, v
        self.step()

    def step(self):
        dynamics, q, v, tip = self.dynamics, self.q, self.v, self.tip
        parts = [dynamics.mass_matrix(q), dynamics.coriolis_matrix(q, v), dynamics.gravity(q)]
        parts += [dynamics.inverse_dynamics(q, v, q), dynamics.regressor(q, v, q)]
        parts += [dynamics.pose(q, tip), dynamics.jacobian(q, tip)]
        parts += [dynamics.bias_acceleration(q, v, tip), dynamics.forward_dynamics(q, v, v)]
        self.result = np.concatenate([part.ravel() for part in parts])


@pytest.mark.parametrize("seed", range(3))
def test_traced_dynamics_are_pinocchios(seed):
    part = Terms(lc.Model(random_robot(seed)), *np.random.default_rng(seed).normal(size=(2, 4)))
    expected, machine = part.result, Machine(part, [Terms.step])
    part.result[...] = 0
    machine.run[0]()
    np.testing.assert_allclose(part.result, expected, atol=1e-9)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (
            lambda part: part.halve() if part.count > 2 else None,
            r"line \d+, .*part.count > 2.*where",
        ),
        (lambda part: np.sort(part.a), "np.sort cannot"),
        (lambda part: setattr(part, "calls", 1), "Counter.calls changes"),
    ],
)
def test_what_cannot_be_traced_is_named(entry, words):
    with pytest.raises(TraceError, match=words):
        trace(Layout(Counter()), entry, sealed=False)


class Decay(Part):
    x: np.ndarray

    def __init__(self):
        self.x = np.array([1.0, -1.0, np.nan])

    def step(self):
        self.x = 0.6 * self.x


def test_a_decaying_state_ends_at_zero_and_not_on_a_slow_subnormal_number():
    machine = Machine(decay := Decay(), [Decay.step])
    for _ in range(2000):
        machine.run[0]()
    np.testing.assert_array_equal(decay.x, [0, 0, np.nan])


def test_tracing_leaves_no_graph_behind():
    """A node's timed collections would walk it for ever, and miss states meanwhile."""

    def graphs():
        gc.collect()
        return sum(isinstance(x, Graph) for x in gc.get_objects())

    class Doubler(Part):
        x: np.ndarray

        def double(self):
            self.x = 2 * self.x

    part, before = Doubler(), graphs()
    part.x = np.ones(3)
    assert trace(Layout(part), Doubler.double).stores
    assert graphs() == before
