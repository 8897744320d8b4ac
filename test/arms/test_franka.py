"""franka:// through pylibfranka, against franky-sim's FR3, which speaks the robot's protocol.

Each scenario is a process in namespaces of its own: both programs listen on every address, and
libfranka takes real-time priority where it may. Under torque control the simulator makes one step
for each command, so the machine's load changes nothing.
"""

import importlib.util
import itertools
import os
import resource
import select
import shutil
import signal
import subprocess
import sys
import threading
import warnings
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import lagrange_control as lc

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
ADDRESS, POSE = "franka://127.0.0.1", np.array([0.0, -0.4, 0.0, -2.0, 0.0, 1.8, 0.8])
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]


def serve():
    from franky_sim import SimulationServer
    from franky_sim.mujoco_simulator import MujocoSimulator

    with MujocoSimulator() as simulator:
        simulator.add_robot(initial_q=tuple(POSE))
        with SimulationServer(simulator, ["127.0.0.1"]) as server:
            print(flush=True)
            arm = server.robot_servers[0]
            while True:
                if arm.current_motion_id:
                    select.select([arm._FrankaServer__udp_socket, arm._tcp_socket], [], [])
                server.run_once(realtime=not arm.current_motion_id)


@contextmanager
def connected():
    server = subprocess.Popen([sys.executable, __file__, "serve"], stdout=subprocess.PIPE)
    server.stdout.readline()
    urdf = Path(importlib.util.find_spec("franky_sim").origin).with_name("assets") / "fr3.urdf"
    robot = lc.load_robot(urdf, joints=[f"fr3_joint{k}" for k in range(1, 8)])
    with lc.connect(ADDRESS, robot) as arm:
        yield robot, arm, server


def start_moving(arm, controller):
    goal = controller.move_to(POSE + np.array([2.5, 0, 0, 0, 0, 0, 0]))
    while arm.measure().velocity[0] < 0.4:
        assert goal.wait(0.002) is None, goal.message
    return goal


def is_tuned_and_tracks():
    with connected() as (robot, arm, _):
        tuned = lc.tune(robot, arm)
        controller, times = (
            lc.Controller(lc.Model(tuned.robot), **tuned.settings),
            np.arange(61) / 20,
        )
        with lc.run(arm, controller, log="swing.csv"):
            swing = arm.measure().position + 0.4 * np.sin(np.pi * times[:, None] / 3) ** 4
            goal = controller.follow(lc.Trajectory(times, swing))
            assert goal.wait() is lc.Outcome.SUCCEEDED, goal.message
    log = lc.load_log("swing.csv")
    assert np.diff(log.time).max() < 1  # the first state was fresh
    moving = log.reference_position[:, 0] > swing[0, 0] + 1e-3
    errors = np.sqrt(np.mean((log.position - log.reference_position)[moving] ** 2, axis=0))
    print(f"RMS errors in mrad: {1e3 * errors}")
    assert np.ptp(log.position, axis=0).min() > 0.39 and errors.max() < 3e-4


def is_braked_and_handed_back_after_ctrl_c():
    with connected() as (robot, arm, _):
        controller = lc.Controller(lc.Model(robot))
        with pytest.raises(KeyboardInterrupt), lc.run(arm, controller):
            start_moving(arm, controller)
            threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()  # and once more
            signal.raise_signal(signal.SIGINT)
        assert abs(controller.cycle.v).max() < 0.02 and controller.cycle.q[0] < 2
        arm.step(None, 0.3)
        assert arm.client.read_once().robot_mode.name == "Idle"
        assert arm.measure().position == pytest.approx(controller.cycle.q, abs=0.01)

        # The simulator does not weigh the load, but carries it: we must not add it again.
        arm.client.set_load(1.0, [0.0, 0.02, 0.2], (1e-3 * np.eye(3)).ravel())
        arm.step(None, 0.01)
        settings = arm.settings_for({"tool_link": "fr3_link8"})
        for name in ("payload", "arm_payload"):
            assert settings[f"{name}_mass"] == pytest.approx(1.0, abs=0.04)
            assert settings[f"{name}_center"] == pytest.approx([0.0, 0.02, 0.2], abs=0.02)


def lose(ending):
    with connected() as (robot, arm, server):
        controller = lc.Controller(lc.Model(robot))
        with pytest.raises(lc.RunError, match="does not answer"), lc.run(arm, controller):
            goal = start_moving(arm, controller)
            server.send_signal(ending)
            assert goal.wait() is lc.Outcome.LEFT_PATH and "stops itself" in goal.message
        assert controller.mode == "stopped"
    server.kill()
    server.wait()
    with pytest.raises(lc.RunError, match="FCI is active"):
        lc.connect(ADDRESS, robot)


def is_reported_when_its_connection_closes():
    lose(signal.SIGKILL)


def is_reported_when_it_falls_silent():
    lose(signal.SIGSTOP)


@pytest.mark.parametrize("scenario", [name for name in dir() if name.startswith("is_")])
def test_the_arm(scenario, tmp_path):
    if not all(map(importlib.util.find_spec, ("pylibfranka", "franky_sim"))):
        pytest.skip("pylibfranka and franky-sim are not installed")
    if not shutil.which("ip") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("there is no way to make a network namespace")
    command = [*ISOLATED, "sh", "-c", 'ip link set lo up && "$@"', "sh", sys.executable, __file__]
    result = subprocess.run(
        [*command, scenario], cwd=tmp_path, capture_output=True, text=True, timeout=3000
    )
    print(result.stdout)
    assert result.returncode == 0, result.stderr[-3000:]


def test_its_wrench_and_its_reflexes_reach_the_user(monkeypatch):
    """franky-sim has neither. The frames and the sign are those of libfranka's robot_state.h."""
    client = pytest.importorskip("pylibfranka")
    robot = lc.load_robot("panda", joints=[f"panda_joint{k}" for k in range(1, 8)])
    model, flange = lc.Model(robot), np.eye(4)
    flange[2, 3] = 0.107
    flange = model.pose(POSE, "panda_link7") @ flange
    hand, stiffness = np.linalg.inv(flange) @ model.pose(POSE, robot.tip), np.eye(4)[[1, 2, 0, 3]]
    stiffness[:3, 3] = 0.01, 0.02, 0.05
    frame, push = flange @ hand @ stiffness, np.array([1.0, -2.0, 3.0])  # on the tool's origin
    moment = np.cross((flange @ hand - frame)[:3, 3], push)
    state = SimpleNamespace(q=POSE, dq=0 * POSE, tau_J=0 * POSE, tau_J_d=0 * POSE, robot_mode=None)
    state.F_T_EE, state.EE_T_K = hand.T.ravel(), stiffness.T.ravel()
    state.m_total, state.F_x_Ctotal, state.K_F_ext_hat_K = 0.73, [0, 0, 0.03], np.zeros(6)
    ticks, errors = itertools.count(), []
    state.time = SimpleNamespace(to_sec=lambda: next(ticks) / 1000)

    def read():
        if errors:
            raise client.ControlException(errors[0])
        return state, None

    control = SimpleNamespace(readOnce=read, writeOnce=lambda _: None)
    fake = SimpleNamespace(read_once=lambda: state, start_torque_control=lambda: control)
    monkeypatch.setattr(client, "Robot", lambda *_: fake)
    controller = lc.Controller(model)
    with lc.connect(ADDRESS, robot) as arm, lc.run(arm, controller, engage=False) as running:
        running.wait(0.15)
        state.K_F_ext_hat_K = -(np.array([push, moment]) @ frame[:3, :3]).ravel()
        running.wait(0.01)
        assert controller.external_wrench == pytest.approx([*push, 0, 0, 0], abs=1e-9)
        errors.append('libfranka: Move command aborted: motion aborted by reflex! ["joint_reflex"]')
        with pytest.raises(lc.RunError, match=r"felt a collision.*joint_reflex"):
            running.wait()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    warnings.simplefilter("ignore", lc.LagrangeWarning)
    globals()[sys.argv[1]]()
