from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.measured_runs import (
    assert_possible,
    measured,
    perturbed,
    rows_of,
    torque,
    torque_error,
    waves,
)
from support.random_robots import random_robot

import lagrange_control as lc
from lagrange_control.description.inertial import Inertial
from lagrange_control.description.parts import Coupling
from lagrange_control.identification.identify import identify
from lagrange_control.identification.parameters import ParameterVector, base_parameters

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
ARM = lc.load_robot("two_link")
TRUTH = perturbed(ARM)
LOG = measured(TRUTH)
FIRST, SECOND = ARM.joint_names


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_any_tree_comes_out_possible_and_predicts_a_new_motion(seed):
    robot = random_robot(seed, 3)
    truth = perturbed(robot, seed)
    result = identify(robot, measured(truth, seed=seed))
    assert_possible(result.robot)
    assert torque_error(result.robot, truth) < 0.02
    values = [parameter.value for parameter in result.parameters]
    assert ParameterVector(result.robot).values == pytest.approx(values, abs=1e-8)


@given(st.integers(0, 1000))
def test_the_torque_is_linear_in_the_parameters(seed):
    robot = perturbed(random_robot(seed, 3), seed)
    first, second, _ = robot.joint_names
    robot = replace(
        robot, couplings=(Coupling("c", ((first, 1.0), (second, -2.0)), 0.1, 0.2, 0.3),)
    )
    states, parameters = waves(robot, np.arange(5.0)), ParameterVector(robot)
    assert parameters.regressor(*states) @ parameters.values == pytest.approx(
        torque(robot, *states)
    )


@pytest.mark.parametrize(("name", "count"), [("ur5", 36), ("panda", 43)])
def test_the_number_of_inertial_base_parameters_is_the_published_one(name, count):
    parameters = ParameterVector(lc.load_robot(name))
    base = base_parameters(parameters)
    assert sum(column < parameters.inertial.stop for column in base.columns) == count
    Y = parameters.regressor(*waves(parameters.robot, np.arange(5.0)))
    assert Y[..., base.columns] @ base.combination == pytest.approx(Y, abs=1e-6)


def test_a_pendulum_gives_the_numbers_of_its_formula():
    robot, time = lc.load_robot("pendulum"), np.arange(0, 20, 0.005)
    q, v, a = waves(robot, time, amplitude=0.8)
    effort = 0.9 * a + 7.0 * np.sin(q) + 0.4 * v + 0.6 * np.sign(v) + 0.2
    found = identify(robot, lc.Log(robot.joint_names, time, position=q, effort=effort)).robot
    model = lc.Model(found)
    assert model.mass_matrix([0.0])[0, 0] == pytest.approx(0.9, rel=0.005)
    assert model.gravity([np.pi / 2])[0] == pytest.approx(7.0, rel=0.005)
    drive = [found.values(key)[0] for key in ("damping", "friction", "torque_offset")]
    assert drive == pytest.approx([0.4, 0.6, 0.2], rel=0.01)


def test_what_no_motion_can_see_stays_as_in_the_urdf():
    robot = lc.load_robot("panda")
    found = identify(robot, measured(perturbed(robot))).robot
    assert found.links[0] == robot.links[0]
    assert found.links[1].inertial.mass == pytest.approx(robot.links[1].inertial.mass, rel=0.02)
    assert found.link("panda_link8").inertial == Inertial()


@pytest.mark.parametrize(
    "inertial",
    [
        Inertial(),
        Inertial(1.0),
        Inertial.from_arrays(1.0, [0, 0, 0], np.diag([1e-3, 1e-3, 1.0])),
        Inertial.from_arrays(1e-3, [0, 0, 0], 1e-9 * np.eye(3)),
        Inertial.from_arrays(100.0, [0, 0, 0], 100 * np.eye(3)),
    ],
    ids=["missing", "point", "impossible", "tiny", "huge"],
)
def test_the_data_overrules_inertials_that_are_nonsense(inertial):
    robot = ARM.with_inertials({link.name: inertial for link in ARM.links})
    found = identify(robot, LOG).robot
    assert_possible(found)
    assert torque_error(found, TRUTH) < 0.01


def test_a_coupled_motor_is_told_from_the_joints_own():
    motor = Coupling("belt", ((FIRST, 1.0), (SECOND, -2.0)), 0.05, 0.3, 0.4)
    log = measured(replace(TRUTH, couplings=(motor,)))
    found = identify(ARM, log, couplings=[dict(motor.ratios)]).robot
    (fitted,) = found.couplings
    drive = fitted.armature, fitted.damping, fitted.friction
    assert drive == pytest.approx((0.05, 0.3, 0.4), rel=0.05)
    assert len(identify(found, log, couplings=[dict(motor.ratios)]).robot.couplings) == 1


def uneven():
    return measured(TRUTH, np.cumsum(np.random.default_rng(0).uniform(0.001, 0.012, 2000)))


def with_gaps():
    return rows_of(LOG, LOG.time % 3 < 2.2)


def with_repeated_rows():
    return rows_of(LOG, np.arange(2 * len(LOG.time)) // 2)


def with_a_long_rest_under_stiction():
    rest = np.arange(0, 200, 0.005)
    q = np.tile(LOG.position[0], (len(rest), 1))
    effort = lc.Model(TRUTH).gravity(q[0]) + TRUTH.values("friction") + 0 * q
    return lc.Log(
        ARM.joint_names,
        np.append(rest, 200.1 + LOG.time),
        position=np.vstack([q, LOG.position]),
        effort=np.vstack([effort, LOG.effort]),
    )


def with_glitches():
    position, effort = LOG.position.copy(), LOG.effort.copy()
    position[500], effort[900], effort[1500], position[1800:1803] = 2.5, 1e4, np.inf, np.nan
    return replace(LOG, position=position, effort=effort)


def from_two_drivers():
    turn = np.arange(len(LOG.time))[:, None] % 2 == [0, 1]
    return replace(LOG, **{key: np.where(turn, x, np.nan) for key, x in LOG.channels.items()})


def with_a_clock_and_false_velocities():
    return replace(LOG, time=LOG.time + 1.8e9, velocity=0 * LOG.position).select([SECOND, FIRST])


def from_a_coarse_encoder():
    return replace(LOG, position=np.round(LOG.position / 0.0015) * 0.0015)


def from_a_driver_that_stalls():
    position, effort = LOG.position.copy(), LOG.effort.copy()
    position[500:560], effort[500:560], effort[1900:] = position[500], effort[500], 0.0
    return replace(LOG, position=position, effort=effort)


def at_thirty_hertz():
    return measured(TRUTH, np.arange(0, 20, 1 / 30))


@pytest.mark.parametrize(
    "make",
    [
        uneven,
        with_gaps,
        with_repeated_rows,
        with_a_long_rest_under_stiction,
        with_glitches,
        from_two_drivers,
        with_a_clock_and_false_velocities,
        from_a_coarse_encoder,
        from_a_driver_that_stalls,
        at_thirty_hertz,
    ],
)
def test_a_log_as_it_is_really_recorded_gives_the_same_arm(make):
    result = identify(ARM, make())
    assert torque_error(result.robot, TRUTH) < 0.005
    assert result.robot.values("friction") == pytest.approx(TRUTH.values("friction"), rel=0.05)


def test_angles_that_wrap_are_unwrapped():
    robot = ARM.with_values(lower=np.full(2, -np.inf), upper=np.full(2, np.inf))
    log = measured(TRUTH, amplitude=0.6)
    wrapped = replace(log, position=log.position % (2 * np.pi))
    assert torque_error(identify(robot, wrapped).robot, TRUTH) < 0.005


def test_currents_are_scaled_and_their_unit_is_noticed():
    currents = replace(LOG, effort=LOG.effort / [10, -8])
    scaled = identify(ARM, currents, effort_scale={FIRST: 10, SECOND: -8}, validate=currents)
    assert torque_error(scaled.robot, TRUTH) < 0.005
    assert scaled.validation[0].error_after == scaled.fitted[0].error_after
    with pytest.warns(lc.LagrangeWarning, match="effort_scale"):
        identify(ARM, replace(LOG, effort=LOG.effort / 10))


def moving(q, v, a):
    effort = torque(TRUTH, q, v, a) + np.random.default_rng(0).normal(0, 0.05, q.shape)
    return lc.Log(ARM.joint_names, LOG.time, position=q, effort=effort)


def test_a_joint_that_stood_still_is_named_and_keeps_its_friction():
    robot = ARM.with_values(friction=np.array([0.1, 0.2]))
    result = identify(robot, moving(*(x * [1, 0] for x in waves(ARM, LOG.time))))
    assert f"too poor to trust: {SECOND} did not move" in result.doubts[0]
    assert result.robot.values("friction") == pytest.approx(
        [TRUTH.values("friction")[0], 0.2], 0.03
    )


def test_a_poor_motion_or_a_poor_fit_is_not_trusted():
    ramp = np.outer(LOG.time, [0.1, 0.1])
    assert "one way only" in identify(ARM, moving(ramp, 0.1 + 0 * ramp, 0 * ramp)).doubts[0]
    assert "too poor" in identify(ARM, moving(*waves(ARM, LOG.time, amplitude=0.01))).doubts[0]
    assert "sign" in " ".join(identify(ARM, replace(LOG, effort=LOG.effort * [1, -1])).doubts)
    heavier = measured(TRUTH.with_payload(Inertial(2.0)), seed=1)
    assert "does not carry over" in identify(ARM, LOG, validate=heavier).doubts[0]
    assert "uncertain" in identify(TRUTH, LOG, payload=True).doubts[0]
    assert identify(ARM, LOG, validate=measured(TRUTH, seed=1)).trusted


def test_a_locked_joint_that_moves_in_the_log_is_named():
    with pytest.warns(lc.LagrangeWarning, match=f"{SECOND} is taken as locked"):
        identify(lc.load_robot("two_link", joints=[FIRST]), LOG)


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (replace(LOG, effort=None), f"no values for {FIRST}/effort"),
        (replace(LOG, joint_names=(FIRST, "other")), f"no columns for {SECOND}"),
        (replace(LOG, effort=LOG.effort * [1, 0]), f"effort of {SECOND} is constant"),
        (replace(LOG, position=np.degrees(LOG.position)), "degrees"),
        (replace(LOG, time=LOG.time * 1000), "in seconds"),
        (replace(LOG, position=0 * LOG.position), "moves for only"),
        (replace(LOG, time=0 * LOG.time), "Only 1 rows"),
        (rows_of(LOG, slice(0)), "no values"),
        (rows_of(LOG, slice(35)), "long enough"),
    ],
)
def test_a_log_that_cannot_be_used_says_why(log, message):
    with pytest.raises(lc.LogError, match=message):
        identify(ARM, log)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effort_scale": [1, 2, 3]}, "3 values"),
        ({"effort_scale": 0}, "zero"),
        ({"cutoff": 150}, "at most 80"),
        ({"couplings": [{FIRST: 1, "x": 1}]}, "Unknown joint"),
        ({"couplings": [{FIRST: 1}]}, "two or more"),
        ({"baseline": LOG}, "needs `payload`"),
        ({"payload": ARM.root}, "No joint moves"),
        ({"payload": "x"}, "Unknown link"),
        ({"validate": 3}, "takes a path"),
    ],
)
def test_a_bad_option_says_why(options, message):
    with pytest.raises(lc.LagrangeError, match=message):
        identify(ARM, LOG, **options)


def test_no_input_is_overwritten(tmp_path):
    LOG.save(tmp_path / "run.csv")
    with pytest.raises(lc.InputError, match="is an input"):
        identify(ARM, tmp_path / "run.csv").save(tmp_path / "run.csv")
