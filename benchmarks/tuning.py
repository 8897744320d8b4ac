"""Auto-tuning on geared MuJoCo arms, of which it is told nothing but the maker's URDF.

LAGRANGE_TEST_DATA=... python benchmarks/tuning.py named    # three arms, three builds each
LAGRANGE_TEST_DATA=... python benchmarks/tuning.py 0 40     # these seeds of the sweep
    python benchmarks/tuning.py live                            # the plant node, by three profiles
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import lagrange_control as lc

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support.geared_arm import ARMS, Build, GearedArm, swing
from support.tuned_arm import PASSING, Watched, is_stable, random_poses, ringing_gain

NAMED = [
    Build(name, *build)
    for name in list(ARMS)[:3]
    for build in (
        (0.015, 0.0, 12, 0.002, 1000.0),
        (0.012, 0.02, 15, 0.004, 500.0),
        (0.01, 0.03, 20, 0.008, 250.0),
    )
]
HEADING = (
    "arm              seed  rotor friction  Hz  ms  rate |    s   rad rad/s | mrad stable | "
    "dB stated, found | misfit, doubts"
)


def trial(folder, build):
    """One line of the table."""
    words = (
        f"{build.name:17}{build.seed:4} {build.rotor:6.4f} {build.friction:8.4f} "
        f"{build.ringing:3.0f} {1e3 * build.delay:3.0f} {build.rate:5.0f} | "
    )
    arm = Watched(GearedArm(folder, build))
    try:
        tuned = lc.tune(arm.arm.shipped.robot, arm, rate=build.rate, profile="ros2_control")
    except lc.TuningStopped as error:
        return f"{words}{error}"
    words += f"{arm.arm.time:4.0f} {arm.reach:5.3f} {arm.speed:5.2f} | "
    model = lc.Model(tuned.robot)
    run = swing(GearedArm(folder, build), lc.Controller(model, **tuned.settings), settling=0.6)
    poses = random_poses(tuned.robot, 10, build.seed)
    stable = sum(is_stable(GearedArm(folder, build, q), model, tuned.settings) for q in poses)
    stated = tuned.margins_at_pose.gain
    before = tuned.pose - PASSING  # the margin is for the pose, so the slide is judged there
    found = ringing_gain(lambda: GearedArm(folder, build, before), model, tuned.settings, stated)
    error = 1e3 * run.error if run.finished else np.inf
    misfit = max(joint.unexplained for joint in tuned.joints.values())
    words += f"{error:5.2f} {stable:5} | {stated:5.1f} {found:5.1f} | {misfit:4.0%} "
    return words + len(tuned.doubts) * "?"


def live_trial(profile, folder):
    """`lagrange tune --live` on the plant node, in real time. The true rotors are 0.6 and 0.2."""
    from lagrange_control.ros.base.isolation import child, node_command

    plant = {"robot": "two_link", "profile": profile, "rate": 200, "geared": True}
    plant |= {"initial_position": [-0.9, 0.7], "default_armature": 0.0}
    words = ["tune", "two_link", "--live", "--yes", "--json", "--wait", "60", "--namespace", "/arm"]
    words += ["--joints", "joint1", "joint2", "-o", str(folder / "arm.yaml")]
    words += ["--set", f"profile={profile}", "program_topic=", "state_timeout=1"]
    with child(node_command("plant", "/arm", plant, folder)):
        done = subprocess.run(
            [sys.executable, "-m", "lagrange_control", *words], stdout=subprocess.PIPE
        )
    if done.returncode:
        return f"{profile}: failed"
    result = json.loads(done.stdout)
    joints = (
        f"rotor {x['armature']:.3f}, misfit {x['unexplained']:.0%}, ω {x['natural_frequency']:.0f}"
        for x in result["joints"].values()
    )
    return f"{profile}: {1e3 * result['delay']:.1f} ms; " + "; ".join(joints)


def live():
    from lagrange_control.ros.base.isolation import isolate

    isolate()
    for profile in ("ros2_control", "ur", "franka"):
        with tempfile.TemporaryDirectory() as folder:
            print(live_trial(profile, Path(folder)), flush=True)


def main():
    if sys.argv[1:] == ["live"]:
        live()
        return
    warnings.simplefilter("ignore", lc.LagrangeWarning)
    folder, words = Path(os.environ["LAGRANGE_TEST_DATA"]), sys.argv[1:] or ["named"]
    builds = NAMED if words == ["named"] else map(Build.drawn, range(*map(int, words)))
    print(HEADING)
    for build in builds:
        print(trial(folder, build), flush=True)


if __name__ == "__main__":
    main()
