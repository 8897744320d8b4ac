"""What must not drop the arm. No manager runs here, so the log shows whom the nodes ask for."""

import os
import re
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from support.closed_loop import POSE, cruise, move
from support.ros_rig import NAMES, ScriptedArm, WatchedArm

import lagrange_control as lc
from lagrange_control.ros.base.isolation import LAUNCHER, child

REAL = {"profile": "ros2_control", "handback_controller": "arm_controller"}
PLANT = {"initial_position": POSE.tolist(), "rate": 100}


def hands_back(rig, why, node="controller"):
    rig.until(lambda: re.search(f"{why}.*arm_controller", rig.output(node)))


def test_lost_states_and_a_watchdog_that_ends_each_lead_to_a_handback(rig, forward):
    forward(NAMES)
    patient = {"state_timeout": 0.7, "watchdog_timeout": 0.5, **REAL}
    plant = rig.start("plant", **PLANT)
    watchdog, controller = rig.start("watchdog", **patient), rig.start("controller", **patient)
    arm = WatchedArm(rig)
    rig.said("Armed", "watchdog")
    arm.wait(0.3)
    plant.send_signal(signal.SIGSTOP)
    rig.callback(plant.send_signal, signal.SIGCONT)
    hands_back(rig, "No good states arrive")
    plant.send_signal(signal.SIGCONT)
    arm.wait(0.3)
    assert "commands stopped" not in rig.output("watchdog")
    controller.kill()
    watchdog.send_signal(signal.SIGINT)  # before it has missed a command
    hands_back(rig, "The watchdog is ending", "watchdog")


def test_ctrl_c_brakes_and_holds_an_arm_that_nothing_can_take(rig, forward):
    forward(NAMES)
    arm = {"profile": "kuka", "armature": 1.0, "damping": 0, "friction": 0}
    rig.start("plant", **PLANT, **arm)
    patient = {"state_timeout": 2.0, "watchdog_timeout": 0.5, **arm}
    controller, watchdog = rig.start("controller", **patient), rig.start("watchdog", **patient)
    watched = WatchedArm(rig)
    rig.said("Armed", "watchdog")
    rig.until(lambda: rig.trigger("engage").success)
    rig.send(cruise(POSE, np.eye(6)[0] * 0.6, 5.0))
    rig.until(lambda: watched.now().table[1, 0] > 0.5)
    before = watched.now().table[0]
    for node in (controller, watchdog, controller):  # launch may pass the terminal's signal on
        node.send_signal(signal.SIGINT)
    rig.said("so this node holds it")
    q, v = watched.wait(0.6)
    assert abs(q - before).max() < 0.2
    assert abs(v).max() < 0.01
    controller.terminate()  # launch's escalation
    assert not rig.trigger("standby").success
    watched.wait(1.0)
    assert controller.poll() is None
    controller.send_signal(signal.SIGINT)
    assert controller.wait(20) == watchdog.wait(20) == 0


def test_a_watchdog_takes_the_arm_from_a_controller_that_ends_and_knows_its_payload(rig, forward):
    from std_msgs.msg import Float64MultiArray

    forward(NAMES)
    arm = {"profile": "ros2_control", "armature": 1.0}
    rig.start("plant", hidden_payload_mass=4.0, **PLANT, **arm)
    patient = {"state_timeout": 2.0, "watchdog_timeout": 0.3, **arm}
    controller, watchdog = rig.start("controller", **patient), rig.start("watchdog", **patient)
    watched = WatchedArm(rig)
    rig.said("Armed", "watchdog")
    assert rig.set("payload_mass", 4.0).successful
    rig.until(lambda: rig.trigger("engage").success)
    watched.wait(1.0)
    controller.send_signal(signal.SIGINT)
    rig.until(lambda: controller.poll() is not None)
    rig.said("Holding the arm", "watchdog")
    watchdog.send_signal(signal.SIGINT)
    rig.said("so this node holds it", "watchdog")
    q = watched.wait(0.6)[0]
    commands = rig.listen(Float64MultiArray, "effort_controller/commands")
    rig.until(lambda: commands)
    watchdog.send_signal(signal.SIGINT)
    rig.until(lambda: watchdog.poll() is not None)
    loaded = lc.Controller(lc.Model(lc.load_robot("ur5")), payload_mass=4.0).loaded_model
    np.testing.assert_allclose(commands[-1].data, loaded.gravity(q), atol=1.0)  # 20 N·m without


def test_a_frozen_sensor_leads_to_a_handback(rig, forward):
    forward(NAMES)
    rig.start("controller", use_sim_time=True, state_timeout=1e4, **REAL)
    arm = ScriptedArm(rig)
    assert rig.trigger("engage").success
    rig.send(move(POSE, POSE + 0.5, 2.0))
    rig.until(lambda: arm.plant.velocity[1] > 0.3)
    assert "frozen" not in rig.output()
    stuck = arm.state()

    def freeze(state):
        state.position[1], state.velocity[1] = stuck.position[1], stuck.velocity[1]
        return [state]

    arm.run(0.2, rewrite=freeze)
    arm.pause()
    hands_back(rig, "shoulder_lift_joint is frozen")


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_node_keeps_off_shared_memory_and_ends_with_its_launcher(rig, forward, monkeypatch):
    from diagnostic_msgs.msg import DiagnosticArray

    forward(NAMES)
    launcher = rig.enter_context(child(["sleep", "600"]))
    monkeypatch.setenv(LAUNCHER, str(launcher.pid))
    monkeypatch.delenv("FASTDDS_BUILTIN_TRANSPORTS", raising=False)
    reports = rig.listen(
        DiagnosticArray, "/diagnostics", lambda m: rig.namespace in m.status[0].name
    )
    controller = rig.start("controller", **REAL)
    rig.until(lambda: reports)
    assert "/dev/shm/fast" in Path(f"/proc/{os.getpid()}/maps").read_text()
    assert "/dev/shm/fast" not in Path(f"/proc/{controller.pid}/maps").read_text()
    launcher.terminate()
    launcher.wait()
    hands_back(rig, "deactivated")
    rig.until(lambda: reports[-1].status[0].message == "inactive")
    assert controller.wait(20) == 0


def test_a_second_controller_neither_engages_nor_hands_the_arm_away(rig, forward):
    from std_srvs.srv import Trigger

    forward(NAMES)
    rig.start("plant", **PLANT)
    rig.start("controller", state_timeout=5.0)
    arm = WatchedArm(rig)
    rig.await_control()
    arm.wait(2.0)  # two that start together draw lots
    second = rig.start("controller", alias="second", state_timeout=5.0, **REAL)
    rig.said("lagrange_controller already sends commands", "second")
    answer = rig.call(Trigger, "second/engage")
    assert not answer.success
    assert "lagrange_controller" in answer.message
    rig.send(move(POSE, POSE + 0.1, 0.5))
    rig.until(lambda: abs(arm.now().table[0] - POSE - 0.1).max() < 2e-3)
    second.terminate()
    assert second.wait(20) == 0
    assert not re.search("deactivated.*arm_controller", rig.output("second"))


def test_a_rate_far_above_that_of_the_states_is_named_and_shakes_nothing(rig):
    rig.start("controller", rate=1000, use_sim_time=True, state_timeout=1e4)
    arm = ScriptedArm(rig, delay=0.01, mass_scale=1.02)
    arm.period, speeds = 0.01, []
    for _ in range(200):
        arm.step()
        speeds.append(abs(arm.plant.velocity).max())
    assert max(speeds) < 0.5
    assert speeds[-1] < 0.01
    rig.said("100 Hz, where 1000 Hz is expected")


def test_the_arm_comes_back_from_the_watchdog_without_a_torque_step(rig, monkeypatch):
    """The request waits for a frozen controller, and so comes before any word of the takeover."""
    from std_msgs.msg import Float64MultiArray
    from std_srvs.srv import Trigger

    # Rotors and soft gains keep the arm calm however late a busy machine makes the commands.
    patient = {"state_timeout": 1.0, "watchdog_timeout": 0.5, "armature": 1.0}
    flag, law = rig.folder / "freeze", "support.freezing_law:Freezing"
    monkeypatch.setenv("FREEZE_FLAG", str(flag))
    rig.start("plant", hidden_payload_mass=3.0, armature=1.0, **PLANT)
    rig.start("watchdog", **patient)
    # With a slow fade, commands that are delayed or dropped do not add up to a step.
    soft = {"natural_frequency": 10.0, "transition_time": 3.0}
    controller = rig.start("controller", law=law, **soft, **patient)
    rig.callback(controller.send_signal, signal.SIGCONT)
    commands = rig.listen(Float64MultiArray, "effort_controller/commands")
    arm = WatchedArm(rig)
    rig.said("Armed", "watchdog")
    rig.until(lambda: rig.trigger("engage").success)
    engage = rig.node.create_client(Trigger, "lagrange_controller/engage")
    arm.wait(1.0)
    flag.touch()
    rig.until(lambda: not flag.exists())
    arm.wait(0.1)
    answer = engage.call_async(Trigger.Request())
    rig.said("Holding the arm", "watchdog")

    def is_steady():  # at rest, the brake first lets the load sink a little, to tell it from a wall
        commands.clear()
        is_still = abs(arm.wait(0.5)[1]).max() < 0.01
        return is_still and np.ptp([command.data for command in commands], axis=0).max() < 0.3

    rig.until(is_steady)
    commands.clear()
    controller.send_signal(signal.SIGCONT)
    assert rig.result(answer).success
    rig.said("The controller has the arm again", "watchdog")
    arm.wait(0.7)
    torques = np.array([command.data for command in commands])
    assert abs(np.diff(torques, axis=0)).max() < 3.0  # the load alone is over 15 N·m
    assert "already sends" not in rig.output()
    assert "states stopped" not in rig.output()
