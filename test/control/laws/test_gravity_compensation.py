import numpy as np
import pytest
from support.closed_loop import Bench

import lagrange_control as lc

GUIDING = {"law": "gravity_compensation"}


@pytest.mark.parametrize("damping", [0.0, 2.0])
def test_motion_dies_out_at_the_damping_rate(damping):
    bench = Bench("pendulum", [1.0], rate=1000.0, guiding_damping=damping, **GUIDING)
    bench.plant.place([1.0], [0.5])
    assert bench.run(0.5).plant.velocity == pytest.approx(0.5 * np.exp(-damping / 2), rel=0.01)


def test_relief_takes_its_share_of_the_friction_and_never_moves_a_still_arm():
    robot = lc.load_robot("pendulum").with_values(friction=[2.0])  # on 1 kg·m²
    plant = {"velocity_noise": 0.01, "delay": 0.004}
    bench = Bench(robot, [0.5], plant=plant, friction_relief=0.75, **GUIDING)
    assert bench.run(0.5).plant.position == pytest.approx(0.5, abs=1e-9)
    bench.plant.place([0.5], [1.0])
    assert bench.run(1.0).plant.velocity == pytest.approx(1.0 - 0.25 * 2.0, abs=0.04)


def test_it_follows_no_trajectory():
    bench = Bench("pendulum", [0.0], **GUIDING).run(0.01)
    with pytest.raises(lc.TrajectoryError, match="follows no trajectories"):
        bench.controller.follow(lc.Trajectory([0, 1], [[0.0], [0.1]]))
