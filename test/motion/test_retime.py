import json

import numpy as np
import pinocchio as pin
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline
from scipy.signal import lfilter
from scipy.spatial import cKDTree
from support.mujoco_franka import follow_in_mujoco

import lagrange_control as lc
from lagrange_control.cli.main import main

PANDA = lc.Model(lc.load_robot("panda"))
WHOLE = {"effort_share": 1, "velocity_share": 1}


def random_points(robot, seed, count=5):
    lower, upper = (np.clip(robot.values(end), -np.pi, np.pi) for end in ("lower", "upper"))
    return lower + (upper - lower) * np.random.default_rng(seed).uniform(
        0.25, 0.75, (count, len(lower))
    )


def densely(motion, count=5000):
    times = np.linspace(0, motion.duration, count)
    return times, *motion.sample(times)


def rotor(**drive):
    """The pendulum without gravity: an inertia of 1 kg·m²."""
    return lc.Model(lc.load_robot("pendulum", gravity=[0, 0, 0], **drive))


@pytest.mark.parametrize(
    ("drive", "limits", "seconds"),
    [
        ({"effort": 2, "velocity": 9}, {}, 2 * np.sqrt(5 / 2)),  # bang-bang
        ({"effort": 2, "velocity": 2}, {}, 5 / 2 + 1),  # a trapezoid
        ({"effort": 2, "velocity": 2, "armature": 1}, {}, 5 / 2 + 2),
        ({"effort": 2, "velocity": 2, "friction": 1}, {}, 5 / 2 + 2 / 2 + 2 / 6),
        ({"effort": 2, "velocity": 2, "load_friction": 0.25}, {}, 5 / 2 + 1.25 / 2 + 0.75 / 2),
        ({"effort": 10, "damping": 10}, {}, 5 + 0.2 * np.log(2)),  # at 1 rad/s, the terminal speed
        (
            {"velocity": 2},
            {"acceleration_limit": 2, "jerk_limit": 4},
            5 / 2 + 1 + 0.5,
        ),  # an S-curve
        ({"effort": 2, "velocity": 2}, {"torque_rate_limit": 4}, 5 / 2 + 1 + 0.5),
    ],
)
def test_one_joint_takes_the_time_worked_by_hand(drive, limits, seconds):
    duration = lc.retime(rotor(**drive), [[0], [5]], **WHOLE, **limits).duration
    assert 0.999 * seconds < duration < 1.025 * seconds


@settings(max_examples=12)
@given(st.integers(0, 10_000), st.sampled_from(["panda", "ur5"]), st.booleans())
def test_every_limit_holds_by_pinocchio_and_one_nearly_always_binds(seed, name, with_rates):
    robot = lc.load_robot(name, friction=1.0, damping=0.5, armature=0.1)
    limits = {"acceleration_limit": 20, "jerk_limit": 900, "torque_rate_limit": 500}
    motion = lc.retime(lc.Model(robot), random_points(robot, seed), **limits if with_rates else {})
    t, q, v, a = densely(motion)
    peer = pin.buildModelFromUrdf(str(robot.path))
    data = peer.createData()
    tau = (
        np.array([pin.rnea(peer, data, *x) for x in zip(q, v, a, strict=True)]) + 0.1 * a + 0.5 * v
    )
    shares = [(tau + np.sign(v)) / (0.8 * peer.effortLimit), v / (0.8 * peer.velocityLimit)]
    if with_rates:
        shares += [a / 20, np.gradient(a, t, axis=0) / 900, np.gradient(tau, t, axis=0) / 400]
    used = np.abs(shares).max(axis=(0, 2))
    assert used.max() < 1.01 and np.mean(used > 0.9) > 0.8
    assert not np.any([v[0], a[0]]) and np.abs([v[-1], a[-1]]).max() < 1e-6
    assert np.abs(np.gradient(q, t, axis=0) - v).max() < 0.01


def test_the_path_is_the_spline_through_the_points():
    points = random_points(PANDA.robot, 1)
    s = np.append(0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
    curve = CubicSpline(s, points, bc_type="natural")(np.linspace(0, s[-1], 100_000))
    motion = lc.retime(PANDA, points)
    assert cKDTree(curve).query(densely(motion)[1])[0].max() < 2e-4
    assert motion.positions[[0, -1]].tolist() == points[[0, -1]].tolist()


def test_the_duration_is_that_of_the_curve_however_it_is_given():
    motion = lc.retime(PANDA, random_points(PANDA.robot, 2))
    points = densely(motion, 400)[1]
    backwards = lc.Trajectory(np.arange(400), points[:, ::-1], joint_names=PANDA.joint_names[::-1])
    for path in (motion, points, points.round(4), np.repeat(points, 2, axis=0), backwards):
        assert lc.retime(PANDA, path).duration == pytest.approx(motion.duration, rel=0.03)


@pytest.mark.parametrize("gap", [1e-7, 4e-5, 1e-3, 1e-2])
def test_a_row_that_nearly_repeats_another_swings_the_path_out_no_further(gap):
    start = random_points(PANDA.robot, 0)[0]
    rows = [start, start + 0.3, start + 0.3 + gap * np.eye(7)[1], start + 0.6]
    motion = lc.retime(PANDA, rows, acceleration_limit=5)
    assert np.ptp(densely(motion)[1] - start, axis=1).max() < 2 * gap
    assert gap > 1e-4 or motion.duration < 1.05 * 2 * np.sqrt(0.6 / 5)


@pytest.mark.parametrize("least", [-np.pi, 0.0])
def test_a_wrapped_continuous_joint_goes_the_short_way(least):
    model, angle = rotor(effort=9), least + np.linspace(-0.3, 0.4, 15)
    wrapped = (angle - least) % (2 * np.pi) + least
    timed = lc.Trajectory(np.linspace(0, 3, 15), wrapped)
    for path in (wrapped, timed):
        assert np.ptp(lc.retime(model, path).positions) == pytest.approx(0.7)
    assert lc.size(model, timed).peak_speed[0] < 0.4
    controller = lc.Controller(model, rate=50)
    controller.follow(timed)
    log = lc.simulate(lc.Plant(model, position=wrapped[:1]), controller, 3.1)
    assert np.ptp(log.position) == pytest.approx(0.7, abs=0.01)


@pytest.mark.parametrize("path", [[0, 6.28], [0, 6.28, 0], [0, 0, 6.28], [0, 1.57, 6.28]])
def test_a_whole_turn_that_is_asked_for_is_made(path):
    assert np.ptp(lc.retime(rotor(effort=2), path).positions) >= 6.28


@pytest.mark.parametrize(("memory", "is_timed"), [(0.0, False), (0.0, True), (0.9, False)])
def test_the_noise_of_a_long_recording_is_no_part_of_its_path(memory, is_timed):
    t = np.linspace(0, 20, 10_000)
    progress = np.sin(np.clip((t - 2) / 16, 0, 1) * np.pi / 2) ** 2  # with a rest at each end
    clean = random_points(PANDA.robot, 0)[0] + 0.4 * np.sin(np.outer(progress, np.arange(3, 10)))
    noise = lfilter([1 - memory], [1, -memory], np.random.default_rng(0).normal(size=(7, len(t))))
    noisy = clean + 3e-4 * noise.T / noise.std()
    with pytest.warns(lc.LagrangeWarning, match="smoothed"):
        motion = lc.retime(PANDA, lc.Trajectory(t, noisy) if is_timed else noisy)
    assert motion.duration < 1.15 * lc.retime(PANDA, clean).duration and len(motion.times) < 1500
    assert cKDTree(clean).query(motion.positions)[0].max() < 3e-3
    with pytest.raises(lc.TrajectoryError, match="larger `tolerance`"):
        lc.retime(PANDA, noisy, tolerance=1e-4)


def test_a_trajectory_keeps_its_stops_and_loses_its_pauses():
    path = lc.Trajectory([0, 1, 9, 10], [0, 5, 5, 0], np.zeros(4))
    motion = lc.retime(rotor(effort=2, velocity=2), path, **WHOLE)
    assert motion.duration == pytest.approx(7, rel=0.025)
    assert densely(motion)[1].max() == pytest.approx(5, abs=1e-5)


@pytest.mark.parametrize("step", [0, 1e-8, 1e-3])
def test_a_path_may_be_tiny(step):
    start = random_points(PANDA.robot, 0)[0]
    motion = lc.retime(PANDA, [start, start + step])
    assert motion.duration < 0.03 and motion.positions[-1] == pytest.approx(start + step, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_the_controller_accepts_a_motion_at_the_very_limits(seed):
    motion = lc.retime(PANDA, random_points(PANDA.robot, seed), **WHOLE)
    controller = lc.Controller(PANDA)
    controller.step(0.0, motion.positions[0], np.zeros(7))
    assert controller.follow(motion).outcome is None


@pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
def test_a_franka_follows_in_mujoco_without_saturating_only_with_the_torque_rate_limit():
    points = random_points(PANDA.robot, 4, count=3)
    model = lc.Model(lc.load_robot("panda", armature=0.07))
    motion = lc.retime(model, points, torque_rate_limit=900)
    error, effort, rate = follow_in_mujoco(PANDA.robot, motion)
    assert error < 0.03 and effort < 0.95 and rate < 890
    with pytest.raises(lc.TrajectoryError, match="past its torque rate limit of 900"):
        follow_in_mujoco(PANDA.robot, lc.retime(model, points))


@pytest.mark.parametrize(
    ("path", "options", "message"),
    [
        (
            [0, 2],
            {"effort_share": 0.2},
            "joint1 needs 9.8.*7\\d% of the way from point 0 to point 1",
        ),
        (lc.Trajectory([0, 4], [0, np.pi]), {"effort_share": 0.2}, "at (1.9|2.0)\\d+ s"),
        ([0, 3.5, 1], {}, "takes joint1 to 3.5.* outside its limits"),
        ([0, np.nan], {}, "Point 1 holds nan for joint1"),
        ([[0, 1]], {}, "column for each of the 1 joints"),
        ([], {}, "not shape"),
        ("path.csv", {}, "real numbers"),
        (lc.Trajectory([0, 1], [0, 1], joint_names=["joint2"]), {}, "Did you mean 'joint1'"),
        ([0, 1], {"effort_share": 80}, "between"),
        ([0, 1], {"jerk": 5}, "Unknown setting"),
    ],
)
def test_what_cannot_be_timed_says_why(path, options, message):
    with pytest.raises(lc.LagrangeError, match=message):
        lc.retime(lc.Model(lc.load_robot("pendulum", lower=-3.2, upper=3.2)), path, **options)


def test_a_trajectory_is_sampled_saved_and_plotted(tmp_path):
    motion = lc.Trajectory([1, 3], [[0, 1], [8, 1]], [[0, 0], [12, 0]], joint_names=["a", "b"])
    q, v, a = motion.sample([0, 2, 3, 4])  # (t − 1)³
    expected = [[0, 1, 8, 8], [0, 3, 12, 0], [0, 6, 12, 0]]
    assert np.array([q, v, a])[..., 0] == pytest.approx(np.array(expected))
    assert motion.sample(2.0)[0].tolist() == [1, 1]
    motion.save(tmp_path / "motion.csv")
    again = lc.Trajectory.from_log(lc.load_log(tmp_path / "motion.csv"))
    assert again.joint_names == ("a", "b") and (again.sample([0, 2, 3, 4])[0] == q).all()
    x, y = lc.plot(motion, show=False).axes[0].lines[0].get_data()
    assert y == pytest.approx((x - 1) ** 3)


def test_the_command_uses_the_config_and_names_the_limit_that_binds(tmp_path, capsys):
    path, output = tmp_path / "path.csv", tmp_path / "fast.csv"
    path.write_text("time,joint1/position\n0,0\n60,5\n")
    words = ["retime", "pendulum", str(path), "--gravity", "0,0,0", "--effort-share", "1"]
    words += ["--set", "effort=4", "payload_mass=1", "boxes=[0,0,1,.1,.1,.1]"]
    assert main([*words, "--json", "-o", str(output)]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["duration"] == pytest.approx(2 * np.sqrt(5 / 2), rel=0.025)
    assert report["binding"]["effort of joint1"] > 0.9 and "box 1" in report["collision"]
    assert lc.load_log(output).duration == report["duration"]
    assert output.with_suffix(".png").stat().st_size > 10_000
    assert main([*words, "-o", str(path)]) == 2
