"""Tuning of arms with the flaws of real ones, from nothing but the maker's URDF.

Each part needs MuJoCo and LAGRANGE_TEST_DATA. Errors are in mrad.

    tuning.py kinds 0      three kinds of arm, on five seeds each from this one on
    tuning.py motors       the low-cost arm under mit and position
    tuning.py pid          an arm that makes up for its own friction, against the best PID
    tuning.py margins      stated gain margins, against the gain from which the arm rings
    tuning.py sweep 0 20   these seeds of the sweep
"""

import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import lagrange_control as lc

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support import sweep
from support.geared_arm import Build
from support.tuned_arm import PASSING, ringing_gain

KINDS = ("openarm", 250.0), ("ur", 500.0), ("franka", 500.0)


def line(label, score):
    words = f"{label:24} PD with gravity {1e3 * score.pd:6.2f} | "
    if (trial := score.trial) is None:
        return words + score.refusal
    words += f"ours {1e3 * trial.error:5.2f}, link {1e3 * trial.link_error:5.2f}, held within "
    words += f"{1e3 * trial.hunting:.2f} | probe {score.duration:.0f} s, {score.reach:.2f} rad, "
    return words + f"{score.speed:.2f} rad/s {'WILD ' * score.is_wild}{trial.cause}"


def kinds(first=0):
    for family, rate in KINDS:
        for seed in range(int(first), int(first) + 5):
            score = sweep.score(sweep.named(family, rate=rate), seed)
            print(line(f"{family}, seed {seed}", score), flush=True)


def motors():
    case = sweep.named("openarm", rate=250.0)
    for gravity in (False, True):
        error = sweep.motor_pd_error(case, gravity=gravity)
        print(f"The motors' own PD{' with gravity' * gravity}: {1e3 * error:.1f}")
    for kind in sweep.MOTORS:
        print(line(kind, sweep.score(sweep.with_motors(case, kind))), flush=True)


def pid():
    """The PID's gains are searched for on this very swing, with no margin and with 6 dB."""
    case = sweep.named("ur", like=False, adds_friction=0.8, adds_gravity=True)
    tuned, _ = case.tune()

    def error(logarithms, duration, factors):
        gains = np.repeat(np.exp(logarithms).reshape(3, 2), 3, axis=1)
        runs = [sweep.pid_errors(case, *x * gains, duration=duration) for x in factors]
        return np.log(max(run[0] for run in runs))

    start = np.log([6e4, 6e3, 500, 45, 1.5e6, 1.2e5])
    for duration in (sweep.SWING_TIME, 0.7):
        ours = sweep.trial(case, tuned.robot, tuned.settings, duration=duration, swing_only=True)
        words = f"0.4 rad in {duration} s: ours {1e3 * ours.error:.3f}"
        for name, factors in (("no margin", [1]), ("6 dB", [1, 2])):
            first = start - 1.2 * np.log(factors[-1])
            options = {"maxfev": 70, "initial_simplex": np.vstack([first, first + 0.3 * np.eye(6)])}
            best = minimize(error, first, (duration, factors), "Nelder-Mead", options=options)
            words += f", best PID with {name} {1e3 * np.exp(best.fun):.3f}"
        print(words, flush=True)


def margins():
    """Cogging and the crossing of backlash would pass for ringing, so an arm is judged without."""
    cases = [
        *(sweep.named(family, rate=rate) for family, rate in KINDS),
        sweep.geared(Build("ur5e_ros2", 0.012, 0.02, 15, 0.004, 500.0)),
        sweep.geared(Build("iiwa14_drake", 0.015, 0.0, 12, 0.002, 250.0)),
        sweep.geared(Build("fr3_hand", 0.01, 0.03, 20, 0.008, 250.0)),
    ]
    for case in cases:
        tuned, _ = case.tune()
        stated = tuned.margins_at_pose.gain
        before = tuned.pose - PASSING  # the margin is for the pose, so the slide is judged there
        arm = partial(case.arm, pose=before, cogging=0.0, backlash=0.0)
        found = ringing_gain(arm, lc.Model(tuned.robot), tuned.settings, stated)
        print(f"{case.name}: {stated:.1f} dB stated, {found:.1f} found", flush=True)


def run_sweep(first, end):
    scores = []
    for seed in range(int(first), int(end)):
        case = sweep.drawn(seed)
        scores.append(sweep.score(case))
        print(line(f"{seed} {case.name}, {case.rate:.0f} Hz", scores[-1]), flush=True)
    print(
        f"Of {len(scores)} arms, {sum(x.is_wild for x in scores)} ran wild, "
        f"{sum(x.beats_pd for x in scores)} were tuned and beat PD with gravity, and "
        f"{sum(bool(x.trial and x.trial.cause) for x in scores)} had a false stop."
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", lc.LagrangeWarning)
    parts = {"kinds": kinds, "motors": motors, "pid": pid, "margins": margins, "sweep": run_sweep}
    if not sys.argv[1:] or sys.argv[1] not in parts:
        sys.exit(__doc__)
    parts[sys.argv[1]](*sys.argv[2:])
