"""Friction that grows with the load, in the plant, the laws and the observer."""

import numpy as np
import pytest
from support.closed_loop import Bench, move

import lagrange_control as lc

LEVEL = [np.pi / 2]  # where the pendulum of 1 kg and 1 m takes 9.81 N·m
DRIVE = {"damping": 0, "friction": 0.5, "armature": 0.25, "effort": 50}
PENDULUM = lc.Model(lc.load_robot("pendulum", load_friction=0.2, **DRIVE))
START, END = np.array([-0.4, 0.3]), np.array([0.3, -0.4])
ARM = lc.load_robot("two_link", friction=0.3, armature=0.05, load_friction=[0.15, 0.1])


@pytest.mark.parametrize("gears", [{}, {"gear_frequency": 40}], ids=["rigid", "flexible"])
@pytest.mark.parametrize(("excess", "way"), [(2.4, 0), (2.6, 1), (-2.4, 0), (-2.6, -1)])
def test_the_plant_holds_its_load_within_the_band_worked_by_hand(gears, excess, way):
    """The band is ±(0.5 + 0.2 × 9.81) = ±2.46 N·m."""
    plant = lc.Plant(PENDULUM, position=LEVEL, **gears)
    plant.step([9.81 + excess], 0.1)
    assert np.sign(plant.velocity[0].round(6)) == way


@pytest.mark.parametrize(("speed", "load"), [(1, (20 - 0.5) / 1.2), (-1, (20 + 0.5) / 0.8)])
def test_a_sliding_gear_passes_on_the_share_worked_by_hand(speed, load):
    plant = lc.Plant(PENDULUM, position=LEVEL, velocity=[speed])
    plant.step([20.0], 0.004)
    assert (plant.velocity[0] - speed) / 0.004 == pytest.approx((load - 9.81) / 1.25, rel=1e-3)


def largest_error(believed, truth, law):
    bench = Bench(believed, START, rate=500.0, law=law)
    bench.plant = lc.Plant(lc.Model(truth), position=START)
    bench.controller.follow(move(START, END, 1.0))
    return max(
        abs(bench.run(0.02).references[-1][0] - bench.controller.cycle.q).max() for _ in range(45)
    )


@pytest.mark.parametrize(
    "law",
    [
        "computed_torque",
        "passivity",
        "adaptive",
        "robust",
        "joint_impedance",
        "cartesian_impedance",
    ],
)
def test_a_law_that_is_told_of_it_tracks_as_if_there_were_none(law):
    plain = ARM.with_values(load_friction=np.zeros(2))
    told = largest_error(ARM, ARM, law)
    assert told < 1.5 * largest_error(plain, plain, law)
    assert told < largest_error(plain, ARM, law) / 2


def test_a_guided_arm_is_relieved_of_it():
    def slowing(relief):
        plant = lc.Plant(PENDULUM, position=LEVEL, velocity=[0.5])
        controller = lc.Controller(PENDULUM, law="gravity_compensation", friction_relief=relief)
        return 0.5 - lc.simulate(plant, controller, 0.05).velocity[-1, 0]

    assert slowing(0.5) == pytest.approx(slowing(0.0) / 2, rel=0.05)


def test_the_observer_takes_it_for_no_push_in_motion_or_at_rest():
    bench = Bench(ARM, START, rate=500.0, collision_reaction="stop", collision_torque=0.5)
    bench.controller.follow(move(START, END, 1.0))
    assert abs(bench.run(0.5).controller.external_torque).max() < 0.1  # of 3 N·m
    assert bench.run(1.0).controller.mode == "engaged", bench.controller.cause


def test_a_hand_that_carries_the_weight_unloads_the_gear():
    plant = lc.Plant(PENDULUM, position=LEVEL)
    plant.push([0, 0, 9.81])
    plant.step([0.5 + 1.2], 0.01)  # far inside the band of a gear that carries 9.81 N·m
    assert plant.velocity[0] / 0.01 == pytest.approx(1.0 / 1.25, rel=0.03)


def test_it_is_identified_from_a_simulated_run_by_a_controller_that_knew_nothing_of_it():
    robot = lc.load_robot("two_link")
    motion = lc.excite(robot, pose=[0.8, 0.0], cycles=1, seed=1)
    flaws = {"hidden_friction": 0.5, "hidden_load_friction": [0.08, 0.15], "effort_noise": 0.05}
    plant = lc.Plant(lc.Model(robot), position=motion.pose, mass_scale=1.2, **flaws)
    controller = lc.Controller(lc.Model(robot), rate=250.0)
    controller.follow(motion.trajectory)
    found = lc.identify(robot, lc.simulate(plant, controller, motion.trajectory.duration)).robot
    assert found.values("load_friction") == pytest.approx([0.08, 0.15], rel=0.1)
