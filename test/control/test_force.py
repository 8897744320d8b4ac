"""Force control and guarded moves. benchmarks/contact.py has the whole range."""

import numpy as np
import pytest
from support.geared_arm import Build
from support.servo_cell import ServoCell
from support.wiping import ArmAtTable, wipe

import lagrange_control as lc

pytestmark = pytest.mark.filterwarnings("ignore:cartesian_stiffness is too high")
READY = np.array([0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785])
HYBRID = {"law": "cartesian_impedance", "cartesian_stiffness": [1000, 1000, 0, 5, 5, 5]}
DOWN = np.array([0.0, 0, -1, 0, 0, 0])


@pytest.fixture(scope="module")
def model():
    return lc.Model(lc.load_robot("panda").with_values(armature=np.full(7, 0.2)))


def tool(model, q):
    return model.pose(q, model.robot.tip)


def bench(model, gap=0.004, flaws=None, **settings):
    """A plant above a level table, and a controller."""
    table = [0, 0, tool(model, READY)[2, 3] - gap, 0, 0, 1]
    plant = lc.Plant(model, position=READY, planes=table, **flaws or {})
    return plant, lc.Controller(model, rate=250.0, **settings)


def test_an_arm_in_mujoco_wipes_a_tilted_table_by_the_observer():
    result = wipe(ArmAtTable(None, Build("panda", 0, 0, 15, 0.002, 500)), rest=1.6, turns=0.2)
    assert result.impact < 30 and result.settling < 1.5 and not result.cause
    assert result.force_error < 0.5 and result.path_error < 0.003


def test_off_an_edge_the_tool_stays_slow_and_stops(model):
    start = tool(model, READY)
    ledge = [*start[:3, 3] - [0, 0.04, 0.051], 0.1, 0.1, 0.1, 0, 0, 0]
    plant = lc.Plant(model, position=READY, hidden_boxes=ledge)
    controller = lc.Controller(model, rate=250.0, approach_distance=0.02, **HYBRID)
    controller.set_wrench(25 * DOWN)
    assert lc.simulate(plant, controller, 0.6).external_wrench[-1, 2] == pytest.approx(25, abs=1)
    start[1, 3] += 0.03
    controller.configure(cartesian_max_speed=[0.05, 0.5])
    controller.set_target(start)
    log = lc.simulate(plant, controller, 1.8)
    speeds = np.linalg.norm(np.diff(tool(model, log.position)[:, :3, 3], axis=0), axis=1) * 250
    assert speeds.max() < 0.15 and speeds[-1] < 0.002
    assert controller.mode == "stopped" and "nothing to press on" in controller.cause
    assert start[2, 3] - tool(model, plant.position)[2, 3] < 0.03


def test_the_sensor_gives_the_force_that_a_wrong_model_hides_until_it_is_stale(model):
    flaws = {"hidden_payload_mass": 0.3, "wrench_bias": [3, -2, 5, 0, 0, 0]}
    plant, controller = bench(model, 0.01, flaws, **HYBRID)
    controller.set_wrench(10 * DOWN)
    for _ in range(300):
        controller.set_measured_wrench(plant.measure_wrench())
        plant.step(controller.step(plant.time, plant.position, plant.velocity), 0.004)
    assert plant.external_wrench[2] == pytest.approx(10, abs=0.1) and not controller.notices
    assert controller.external_wrench[2] == pytest.approx(10, abs=0.1)
    lc.simulate(plant, controller, 0.5)
    assert plant.external_wrench[2] == pytest.approx(10 + 0.3 * 9.81, abs=0.2)
    assert "stale" in controller.cause and controller.mode == "engaged"


def test_a_sensor_with_the_wrong_sign_stops_the_arm(model):
    plant, controller = bench(model, **HYBRID)
    controller.set_wrench(10 * DOWN)
    for _ in range(350):
        controller.set_measured_wrench(-plant.measure_wrench())
        plant.step(controller.step(plant.time, plant.position, plant.velocity), 0.004)
        assert plant.external_wrench[2] < 35
    assert controller.mode == "stopped" and "Check the force sensor" in controller.cause
    for _ in range(2):
        with pytest.raises(lc.InputError, match="panda_link8"):
            controller.set_measured_wrench(DOWN, "panda_lnik8")


def test_a_force_and_a_moment_are_regulated_in_the_axes_of_a_tilted_tool(model):
    q = READY + np.array([0, 0, 0, 0, 0.3, 0.3, 0])
    pose = tool(model, q)
    axes, sole = pose[:3, :3], [[0.05, 0, 0], [-0.05, 0, 0]]
    table = [*pose[:3, 3] + 0.003 * axes[:, 2], *-axes[:, 2]]
    plant = lc.Plant(model, position=q, planes=table, tool_points=sole, contact_friction=0)
    law = HYBRID | {"cartesian_stiffness": [1000, 1000, 0, 5, 0, 5], "cartesian_axes": "tool"}
    controller = lc.Controller(model, rate=250.0, **law)
    controller.set_wrench([0, 0, 10, 0, 0.2, 0], tool_axes=True)
    last = lc.simulate(plant, controller, 2.3).external_wrench[-125:]  # one swing of its rocking
    force, moment = -last.mean(axis=0).reshape(2, 3) @ axes
    np.testing.assert_allclose(force, [0, 0, 10], atol=0.2)
    assert moment[1] == pytest.approx(0.2, abs=0.01)


def test_a_sensor_on_another_link_loses_its_bias_and_weight_at_any_tilt(model):
    payload = {"payload_mass": 2.0, "payload_center": [0.05, 0.0, 0.1]}
    sensor = {
        "wrench_sensor": True,
        "wrench_link": "panda_link7",
        "wrench_bias": [1, 2, 3, 1, 1, 1],
    }
    plant = lc.Plant(model, position=READY, **sensor, **payload)
    controller = lc.Controller(model, rate=250.0, move_speed=1.0, **payload)
    lc.simulate(plant, controller, 0.12)
    controller.move_to(READY + np.array([0, 0, 0, 0, 0.3, 0.3, 0]))
    lc.simulate(plant, controller, 0.7)
    plant.push([1.0, 2.0, 3.0])
    lc.simulate(plant, controller, 0.02)
    np.testing.assert_allclose(controller.external_wrench, [1, 2, 3, 0, 0, 0], atol=0.03)


def test_only_contact_that_is_not_intended_is_a_collision(model):
    plant, controller = bench(model, collision_reaction="stop", collision_force=8.0, **HYBRID)
    controller.set_wrench([0, 0, 20, 0, 0, 0], tool_axes=True)
    lc.simulate(plant, controller, 0.8)
    assert controller.mode == "engaged" and plant.external_wrench[2] == pytest.approx(20, abs=0.5)
    plant.push([0, 80, 0], link="panda_link4")
    lc.simulate(plant, controller, 0.2)
    assert "collision" in controller.cause


def test_on_a_stiff_axis_the_wrench_adds_to_the_spring_until_the_next_target(model):
    plant, controller = bench(model, law="cartesian_impedance")
    controller.set_target(start := tool(model, READY), wrench=10 * DOWN)
    lc.simulate(plant, controller, 1.3)
    assert plant.external_wrench[2] == pytest.approx((10 - 500 * 0.004) / (1 + 500 / 3e4), abs=0.1)
    controller.set_target(start)
    lc.simulate(plant, controller, 0.3)
    assert plant.external_wrench[2] == 0


@pytest.mark.parametrize("settings", [{}, {"law": "cartesian_impedance"}, HYBRID])
def test_a_guarded_move_reports_where_the_table_is(model, settings):
    plant, controller = bench(model, **settings)
    move = controller.move_until_contact([0, 0, -1], force=4.0)
    log = lc.simulate(plant, controller, 1.2)
    assert move.outcome is lc.Outcome.SUCCEEDED and move.wrench[2] >= 4
    assert move.pose[2, 3] == pytest.approx(tool(model, READY)[2, 3] - 0.004, abs=7e-4)
    assert log.external_wrench[:, 2].max() < 30 and abs(plant.velocity).max() < 0.01


def test_a_guarded_move_that_meets_nothing_gives_up(model):
    plant, controller = bench(model, 0.1)
    move = controller.move_until_contact([1, 0, 0], speed=0.05, distance=0.01)
    lc.simulate(plant, controller, 0.7)
    assert move.outcome is lc.Outcome.MISSED_GOAL and move.pose is None
    way = tool(model, plant.position)[:3, 3] - tool(model, READY)[:3, 3]
    np.testing.assert_allclose(way, [0.01, 0, 0], atol=0.002)


def test_a_guarded_move_that_gives_up_on_an_axis_without_stiffness_does_not_drop_the_tool(model):
    plant, controller = bench(
        model, 0.5, {"hidden_payload_mass": 0.3, "wrench_sensor": True}, **HYBRID
    )
    move = controller.move_until_contact([0, 0, -1], distance=0.01)
    lc.simulate(plant, controller, 1.6)
    assert move.outcome is lc.Outcome.MISSED_GOAL and controller.mode == "stopped"
    assert tool(model, READY)[2, 3] - tool(model, plant.position)[2, 3] < 0.015


def test_a_guarded_move_waits_until_the_sensor_has_its_bias(model):
    plant, controller = bench(model, 0.0005, {"wrench_sensor": True})
    move = controller.move_until_contact([0, 0, -1], force=5)
    lc.simulate(plant, controller, 0.5)
    assert move.outcome is lc.Outcome.SUCCEEDED
    assert controller.external_wrench[2] == pytest.approx(plant.external_wrench[2], abs=0.2)


def test_a_tool_that_starts_inside_a_surface_gets_a_warning(model):
    with pytest.warns(lc.LagrangeWarning, match="100 mm inside a surface"):
        bench(model, gap=-0.1)


def test_bad_requests_are_refused(model):
    stiff, soft = bench(model)[1], bench(model, **HYBRID)[1]
    for request, words in [
        (lambda: stiff.set_target(np.eye(4), wrench=DOWN), "Use cartesian_impedance"),
        (lambda: soft.set_wrench(500 * DOWN), "cartesian_max_force"),
        (lambda: soft.set_wrench([0, 0, np.nan, 0, 0, 0]), "wrench"),
        (lambda: soft.move_until_contact([0, 0, 0]), "direction"),
        (lambda: soft.move_until_contact([0, 0, 1], speed=-1), "speed"),
    ]:
        with pytest.raises(lc.InputError, match=words):
            request()


@pytest.mark.parametrize("turn", [-np.eye(6), np.eye(6)[[2, 0, 1, 5, 3, 4]]], ids=["sign", "frame"])
def test_a_guarded_move_stops_whatever_way_the_sensor_points(model, turn):
    plant, controller = bench(model)
    move = controller.move_until_contact([0, 0, -1], force=5.0)
    while move.outcome is None:
        controller.set_measured_wrench(turn @ plant.measure_wrench())
        plant.step(controller.step(plant.time, plant.position, plant.velocity), 0.004)
        assert plant.external_wrench[2] < 15
    assert move.outcome is lc.Outcome.SUCCEEDED and plant.external_wrench[2] > 4


def test_a_guarded_move_with_a_frozen_sensor_does_not_crush(model):
    plant, controller = bench(model)
    move = controller.move_until_contact([0, 0, -1], force=5.0)
    while move.outcome is None:
        controller.set_measured_wrench(np.zeros(6))
        plant.step(controller.step(plant.time, plant.position, plant.velocity), 0.004)
        assert plant.external_wrench[2] < 100
    assert "blocked" in move.message


def test_a_guarded_move_just_after_a_tare_makes_contact(model):
    plant, controller = bench(model, flaws={"wrench_sensor": True})
    lc.simulate(plant, controller, 0.2)
    controller.tare()
    move = controller.move_until_contact([0, 0, -1], force=5.0)
    lc.simulate(plant, controller, 0.6)
    assert move.outcome is lc.Outcome.SUCCEEDED and move.wrench[2] >= 5


@pytest.mark.parametrize(
    ("profile", "frame", "topic", "sign", "weighed"),
    [
        ("ur", "tool0_controller", "force_torque_sensor_broadcaster/wrench", 1, 0.5),
        ("ur", "tool0", "force_torque_sensor_broadcaster/wrench", 1, 2.5),
        ("franka", "tool0", "broadcaster/external_wrench_in_stiffness_frame", -1, 0.5),
        ("franka", "tool0", "add_on/wrench", 1, 2.5),
    ],
)
def test_only_an_arms_own_sensor_is_read_by_its_makers_rules(profile, frame, topic, sign, weighed):
    """The tool carries 2.5 kg, and the arm was told of 2 kg."""
    model, center = lc.Model(lc.load_robot("ur5")), [0.0, 0.05, 0.1]
    told = {"arm_payload_mass": 2.0, "arm_payload_center": center}
    controller = lc.Controller(
        model, profile=profile, rate=100.0, payload_mass=2.5, payload_center=center, **told
    )
    for step in range(60):  # it is tared, and then turned and pushed
        q, push = np.array([0, -1, 1, 0.02 * max(step - 15, 0), 1, 0]), 3.0 * (step > 15)
        controller.step(step / 100, q)
        to_tool = model.pose(controller.cycle.q, "tool0")[:3, :3].T
        weight = to_tool @ [0, 0, -9.81 * weighed]
        reading = np.r_[weight + to_tool @ [push, 0, 0], np.cross(center, weight)]
        controller.set_measured_wrench(sign * reading, frame, topic)
    np.testing.assert_allclose(controller.external_wrench, [3, 0, 0, 0, 0, 0], atol=1e-6)


ADMITTANCE = {"law": "cartesian_impedance", "cartesian_stiffness": [1000, 1000, 0, 30, 30, 30]}


@pytest.mark.parametrize("stiffness", [3e3, 3e5])
def test_a_position_servo_presses_10_newtons_within_one(stiffness):
    cell = ServoCell(0.002, stiffness, **ADMITTANCE)
    cell.controller.set_wrench(10 * DOWN)
    assert cell.run(2.5)[0][800:] == pytest.approx(10, abs=1) and not cell.controller.cause


def test_a_position_servo_with_a_reversed_sensor_is_stopped():
    cell = ServoCell(0.002, sign=-1, **ADMITTANCE)
    cell.controller.set_wrench(10 * DOWN)
    assert cell.run(1.0)[0].max() < 35 and "Check the force sensor" in cell.controller.cause


def test_a_position_servo_ends_a_guarded_move_without_pressing_on():
    cell = ServoCell(0.004)
    move = cell.controller.move_until_contact([0, 0, -1], force=10.0)
    forces, _ = cell.run(1.2)
    assert move.outcome is lc.Outcome.SUCCEEDED and forces.max() < 22 and 0 < forces[-1] < 14


def test_a_position_servo_is_guided_by_hand_and_does_not_bounce_on_a_table():
    cell, pulls = ServoCell(0.01, law="gravity_compensation"), []
    start = cell.arm.tool
    for step in range(750):  # a firm hand goes 10 cm in a second
        way = 0.05 * (1 - np.cos(np.pi * min(step / 500, 1)))
        cell.hand = 2000 * (start + np.array([0, way, 0]) - cell.arm.tool)
        pulls.append(np.linalg.norm(cell.hand))
        cell.run(0.002)
    assert max(pulls) < 25 and pulls[-1] < 3
    cell.hand = 12 * DOWN[:3]
    assert cell.run(2.5)[0][250:] == pytest.approx(12, abs=7) and not cell.controller.cause
