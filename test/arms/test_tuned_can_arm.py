"""QDD_LIKE is tuned once, over the virtual bus. Then it tracks, and two of it are coupled."""

import numpy as np
import pytest
from support import builds
from support.can_motors import Motors, openarm
from support.teleoperation import Pair

import lagrange_control as lc

pytestmark = pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")


@pytest.fixture(scope="module")
def tuned():
    with pytest.MonkeyPatch.context() as patch:
        motors = Motors(patch, "tuning")
        with motors.bus, lc.connect(motors.address, openarm()) as arm:
            return lc.tune(openarm(), arm)


def test_it_tracks_a_swing_within_3_mrad(tuned, monkeypatch):
    motors, times, errors = Motors(monkeypatch, "tracking", seed=1), np.arange(61) / 20, []
    motion = lc.Trajectory(times, builds.QDD["pose"] + 0.2 - 0.2 * np.cos(times[:, None] * np.pi / 1.5))
    controller = lc.Controller(lc.Model(tuned.robot), **tuned.settings)

    def watch():
        if 0 < (t := motors.now - start) < 3:
            errors.append(motors.arm.position - motion.spline.sample(t)[0])

    with motors.bus, lc.connect(motors.address, openarm()) as arm, lc.run(arm, controller):
        with motors.lock:  # the arm's time stands still
            start = motors.now + 0.5
            goal, motors.watch = controller.follow(motion, start=start), watch
        assert goal.wait() is lc.Outcome.SUCCEEDED, goal.message
    errors = np.sqrt(np.mean(np.square(errors), axis=0))
    print(f"RMS errors in mrad: {1e3 * errors}")
    assert errors.max() < 3e-3
