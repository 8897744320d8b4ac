"""The tutorial tunes QDD_LIKE over the virtual bus, and it then tracks. Two are coupled."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import builds
from support.can_motors import Motors, robot_of
from support.teleoperation import Pair

import lagrange_control as lc

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
PAGE = Path(__file__).parents[2] / "docs" / "python-arm.md"


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    script, names = re.search(r"```py\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1], {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("tutorial"))
        Path("openarm.urdf").symlink_to(builds.urdf_path(builds.QDD["urdf"]))
        motors = Motors(patch, "tutorial")
        with motors.bus:
            exec(script.replace("sim://can", motors.address), names)
        log = lc.load_log("episode.csv")
    assert [event.text for event in log.events] == ["Mode: stopped. The run has ended."]
    assert np.ptp(log.position, axis=0) == pytest.approx(0.2, abs=0.03)
    return names["tuned"]


def test_it_tracks_a_swing_within_3_mrad(tuned, monkeypatch):
    motors, times, errors = Motors(monkeypatch, "tracking", seed=1), np.arange(61) / 20, []
    motion = lc.Trajectory(
        times, np.add(builds.QDD["pose"], 0.2) - 0.2 * np.cos(times[:, None] * np.pi / 1.5)
    )
    controller = lc.Controller(lc.Model(tuned.robot), **tuned.settings)

    def watch():
        if 0 < (t := motors.now - start) < 3:
            errors.append(motors.arm.position - motion.spline.sample(t)[0])

    with motors.bus, lc.connect(motors.address, robot_of()) as arm, lc.run(arm, controller):
        with motors.lock:  # the arm's time stands still
            start = motors.now + 0.5
            goal, motors.watch = controller.follow(motion, start=start), watch
        assert goal.wait() is lc.Outcome.SUCCEEDED, goal.message
    errors = np.sqrt(np.mean(np.square(errors), axis=0))
    print(f"RMS errors in mrad: {1e3 * errors}")
    assert errors.max() < 3e-3


@pytest.fixture(scope="module")
def alike():
    """A tuning without the bus, whose threads would make it differ a little from run to run."""
    arm = builds.Arm(**builds.QDD_LIKE)
    return lc.tune(robot_of(), arm, rate=250.0, profile="openarm", command_interface="mit")


def coupled(alike, monkeypatch, **options):
    monkeypatch.setattr("lagrange_control.arms.teleoperation._FADE_TIME", 0.1)
    pair = Pair(lc.Model(alike.robot), seed=2, **alike.settings, **options)
    start = pair.leader.link.copy()
    pair.run(0.25, lambda: pair.guide(start, 0.0))
    return pair


def test_the_follower_stays_within_20_mrad_of_the_leader(alike, monkeypatch):
    leader, follower, _ = coupled(alike, monkeypatch).swing().transpose(1, 0, 2)
    errors = np.sqrt(np.mean((leader - follower) ** 2, axis=0))
    print(f"RMS errors in mrad: {1e3 * errors}")
    assert np.ptp(leader, axis=0).min() > 0.38 and errors.max() < 0.02


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, -1, 0), (0, 0, -1)])
def test_the_hand_feels_a_stiff_wall_which_the_follower_rests_on(alike, monkeypatch, direction):
    hand, wall = coupled(alike, monkeypatch).press(direction).T
    print(f"The wall gets {wall[-500:].mean():.1f} N")
    assert hand[-500:].mean() == pytest.approx(10, abs=0.3)
    assert hand[-500:].mean() == pytest.approx(wall[-500:].mean(), rel=0.3)
    assert np.ptp(wall[-500:]) < 1 and wall.max() < 15


def test_a_leader_that_is_let_go_rests_though_it_has_less_friction_than_was_tuned(
    alike, monkeypatch
):
    hanging = builds.QDD_LIKE | {"pose": [-0.25, 0.15, 0.0, 0.2, 0.0, 0.0, 0.0]}
    pair = coupled(alike, monkeypatch, build=hanging, delay=0.004)
    start, began = pair.leader.link.copy(), pair.leader.time
    pair.run(0.4, lambda: pair.guide(start + 0.3 * (pair.leader.time - began), 0.3))
    pair.leader.data.xfrc_applied[:] = 0
    positions = pair.run(1.5, pair.leader.link.copy)
    assert np.ptp(positions[750:], axis=0).max() < 0.015
