"""Force control through the topics, with the plant node as the arm and its sensor."""

import time

import pytest

import lagrange_control as lc

msg = pytest.importorskip("geometry_msgs.msg")

READY = [0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785]


def insist(rig, publisher, message, has_acted):
    """Send it again now and then: a subscriber drops what comes before it has met the sender."""
    due = 0.0

    def is_done():
        nonlocal due
        if has_acted():
            return True
        if time.monotonic() > due:
            due = time.monotonic() + 15
            publisher.publish(message)
        return False

    rig.until(is_done)


def test_it_finds_the_table_and_presses_on_it_by_the_sensor(rig):
    model = lc.Model(lc.load_robot("panda"))
    height = float(model.pose(READY, model.robot.tip)[2, 3]) - 0.01
    both = {"robot": "panda", "rate": 250.0}
    world = {"planes": [0, 0, height, 0, 0, 1], "wrench_bias": [1, 2, 3, 0, 0, 0]}
    rig.start("plant", lockstep=True, initial_position=READY, **world, **both)
    law = {"law": "cartesian_impedance", "cartesian_stiffness": [500, 500, 0, 2, 2, 2]}
    readings = rig.listen(msg.WrenchStamped, "wrench")
    contacts = rig.listen(msg.PoseStamped, "lagrange_controller/contact_pose")
    rig.start(
        "controller", use_sim_time=True, state_timeout=30.0, wrench_topic="wrench", **law, **both
    )
    moves = rig.publisher(msg.WrenchStamped, "lagrange_controller/guarded_move")
    wrenches = rig.publisher(msg.WrenchStamped, "lagrange_controller/target_wrench")
    rig.until(lambda: len(readings) > 100)

    push = msg.WrenchStamped()
    push.header.frame_id, push.wrench.force.z = model.robot.root, -5.0
    insist(rig, moves, push, lambda: contacts)
    assert contacts[0].pose.position.z == pytest.approx(height, abs=1e-3)

    push.header.frame_id, push.wrench.force.z = model.robot.tip, 12.0  # the tool's z points down
    reading = -12.0 + 3.0  # with the bias
    insist(
        rig,
        wrenches,
        push,
        lambda: all(abs(x.wrench.force.z - reading) < 0.1 for x in readings[-50:]),
    )
    assert not rig.trigger("tare").success

    push.header.frame_id = "panda_link3"
    refusal = "Refused a target wrench: Its frame is 'panda_link3'"
    insist(rig, wrenches, push, lambda: refusal in rig.output())
