"""Force control through the topics, with the plant node as the arm and its sensor."""

import numpy as np
import pytest

import lagrange_control as lc

msg = pytest.importorskip("geometry_msgs.msg")

READY = [0.0, -0.785, 0.0, -2.356, 0.0, 1.571, 0.785]


def test_it_finds_the_table_and_presses_on_it_by_the_sensor(rig, tmp_path):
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
    # The controller needs 0.1 s of readings for the bias, and the plant's clock waits for it.
    rig.said("Commanding")
    rig.until(lambda: rig.node.count_subscribers("wrench") == 2)
    first = len(readings)
    rig.until(lambda: len(readings) > first + 150)

    push = msg.WrenchStamped()
    push.header.frame_id, push.wrench.force.z = model.robot.root, -5.0
    moves.publish(push)
    rig.until(lambda: contacts)
    assert contacts[0].pose.position.z == pytest.approx(height, abs=1e-3)

    push.header.frame_id, push.wrench.force.z = model.robot.tip, 12.0  # the tool's z points down
    reading = -12.0 + 3.0  # with the bias
    wrenches.publish(push)
    rig.until(lambda: all(abs(x.wrench.force.z - reading) < 0.1 for x in readings[-50:]))
    assert not rig.trigger("tare").success

    words = ["record", "panda", "--wrench", "-o", tmp_path / "run.csv", "--duration", "0.2"]
    graph = ["--namespace", rig.namespace, "--wait", "60"]
    assert rig.ended(rig.lagrange(*words, *graph)) == 0
    log = lc.load_log(tmp_path / "run.csv")
    assert np.nanmax(log.margins["speed"]) < 0.01
    force = log.external_wrench[:, :3]
    np.testing.assert_allclose(np.nanmedian(force, axis=0)[2], 12, atol=0.2)  # upwards, no bias

    push.header.frame_id = "panda_link3"
    refusal = "Refused a target wrench: Its frame is 'panda_link3'"
    wrenches.publish(push)
    rig.said(refusal)
    assert "No reading has come" not in rig.output()


def test_the_weigh_service_answers_with_the_load_and_sets_the_parameters(rig):
    from rcl_interfaces.srv import GetParameters

    both = {"robot": "two_link", "rate": 100.0}
    rig.start("plant", lockstep=True, initial_position=[0.3, 0.8], hidden_payload_mass=0.3, **both)
    rig.start("controller", use_sim_time=True, state_timeout=30.0, **both)
    rig.said("Commanding")
    rig.until(lambda: "payload is 0." in rig.trigger("weigh").message)
    found = rig.call(GetParameters, "lagrange_controller/get_parameters", names=["payload_mass"])
    assert found.values[0].double_value == pytest.approx(0.3, abs=0.01)
