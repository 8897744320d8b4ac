"""The cycle gives the same commands as the last release, and the same however it runs."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import golden
from support.closed_loop import Bench, move

import lagrange_control as lc

RECORDED = Path(__file__).parents[1] / "released" / "commands.npz"
START = np.array([0.3, 0.5])


@pytest.mark.parametrize("name", golden.CASES)
def test_laws_and_limits_give_the_commands_of_the_last_release(name):
    for rate, recorded in zip(golden.RATES, np.load(RECORDED)[name], strict=True):
        ours = golden.commands(name, rate, max_blocking_torque=0)  # the states ignore the commands
        np.testing.assert_allclose(ours, recorded, atol=1e-9, rtol=0)


def commands(backend="pinocchio", **settings):
    """Of a move with a load, a dropped sample and a stop."""
    flaws = {"hidden_payload_mass": 0.3, "velocity_noise": 1e-3, "sensor_fault": "stray"}
    robot = lc.load_robot("two_link", armature=0.05, friction=0.1)
    bench = Bench(robot, START, plant=flaws | {"fault_start": 0.1})
    bench.controller = lc.Controller(lc.Model(robot, backend=backend), rate=250, **settings)
    bench.controller.follow(move(START, START + 0.1, 0.3))
    bench.run(0.2).controller.stop()
    return np.array(bench.run(0.1).commands)


@pytest.mark.parametrize("law", ["computed_torque", "adaptive", "cartesian_impedance"])
def test_numpy_gives_the_commands_of_the_tapes(law, request):
    on_tapes = commands(law=law, collision_reaction="stop")
    request.getfixturevalue("no_tracing")
    np.testing.assert_allclose(commands(law=law, collision_reaction="stop"), on_tapes, atol=1e-8)


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_the_compiled_backend_gives_the_commands_of_the_tapes():
    on_tapes = commands(law="pid")
    np.testing.assert_allclose(commands("compiled", law="pid"), on_tapes, atol=1e-8)
