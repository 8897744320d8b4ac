"""Step moves beside Ruckig's, the lag of streams, arbitrary targets, and the node under a stream.

It needs `pip install ruckig` for the first part, and rclpy for the last.
Name parts to run only those.
"""

import gc
import itertools
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import lagrange_control as lc

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support import streams

FRANKA = {"profile": "franka", "rate": 1000}


def row(measure, value):
    print(f"| {measure} | {value} |", flush=True)


def steps():
    """Through `set_joint_target`, on an arm so strong that only the kinematic limits count."""
    from ruckig import InputParameter, Ruckig, Trajectory

    rng, ratios = np.random.default_rng(0), {"from rest": [], "in mid-motion": []}
    for _ in range(25):
        V, A, J = rng.uniform(0.5, 3, 6), rng.uniform(2, 20, 6), rng.uniform(50, 2000, 6)
        model = lc.Model(lc.load_robot("ur5", effort=1e6, velocity=V))
        controller = lc.Controller(model, rate=1000, blend_acceleration=A, blend_jerk=J)
        home, clock = streams.HOME["ur5"], iter(np.arange(10**5) / 1000)

        def step(controller=controller, clock=clock, home=home):
            state = controller.cycle[4:6] if controller.cycle else (home, 0 * home)
            controller.step(float(next(clock)), *state)
            return np.array(controller.cycle[4:7])

        for kind, found in ratios.items():
            state = step()
            if kind == "in mid-motion":  # two lone targets, 0.4 s apart
                (
                    controller.cancel(),
                    step(),
                    controller.set_joint_target(home + rng.uniform(-1.5, 1.5, 6)),
                )
                state = [step() for _ in range(400)][-1]
            target = state[0] + rng.uniform(-1, 1, 6) * 10 ** rng.uniform(-2, 0)
            given, theirs = InputParameter(6), Trajectory(6)
            given.current_position, given.current_velocity, given.current_acceleration = (
                state.tolist()
            )
            given.max_velocity, given.max_acceleration, given.max_jerk = V, A, J
            given.target_position = target
            Ruckig(6).calculate(given, theirs)
            controller.set_joint_target(target)
            cycles = 1
            while (abs(step() - [target, 0 * V, 0 * V]) > [[1e-5], [1e-3], [0.1]]).any():
                cycles += 1
            found.append(cycles / 1000 / theirs.duration)
    for kind, found in ratios.items():
        row(
            f"Duration over Ruckig's, {kind}: mean / worst",
            f"{np.mean(found):.3f} / {max(found):.3f}",
        )


def lags():
    """100 Hz streams, into an arm that is 5% heavier than its model and one cycle late."""
    sent = 0.01 * np.arange(400)
    cases = {"UR5": ("ur5", {"rate": 500}), "Panda, profile `franka`": ("panda", FRANKA)}
    cases |= {
        f"{x}, impedance": (y, {**z, "law": "cartesian_impedance"}) for x, (y, z) in cases.items()
    }
    for title, (name, options) in cases.items():
        swing, poses = streams.sine(name), streams.shifted_poses(name, streams.circle(sent))
        kinds = {"Circle": (lambda c, i, q, x=poses: c.set_target(x[i]), streams.circle)}
        if "law" not in options:
            kinds["Swing"] = lambda c, i, q, x=swing: c.set_joint_target(x(sent[i])), swing
            options = {**options, "plant": {"mass_scale": 1.05}}
        for kind, (send, path) in kinds.items():
            run = streams.drive(name, 4, sent, send, **options)
            actual = run.q if kind == "Swing" else run.tool[:, :3, 3] - run.tool[0, :3, 3]
            lag, error = streams.lag_and_error(run.t, actual, path)
            slew = abs(np.diff(run.command, axis=0)).max() * options["rate"]
            row(
                f"{kind}, {title}: lag, RMS error beyond it, largest torque rate",
                f"{1e3 * lag:.0f} ms, {1e3 * error:.2f} {'mrad' if kind == 'Swing' else 'mm'}, "
                f"{slew:.0f} N·m/s",
            )


def arbitrary(count=100):
    warnings.simplefilter("ignore", lc.LagrangeWarning)
    for name, slew in (("ur5", None), ("panda", 900.0)):
        shares, excess, miss = [], 0.0, 0.0
        for seed in range(count):
            run = streams.arbitrary_stream(name, seed, torque_rate_limit=slew)
            shares.append(streams.shares_of_limits(run, slew or np.inf))
            excess = max(excess, np.subtract(*streams.overshoot_and_stopping_distance(run)).max())
            miss = max(miss, abs(run.q[-1] - run.targets[-1]).max())
        used = ", ".join(f"{key} {max(x[key] for x in shares):.1%}" for key in shares[0])
        row(f"{count} arbitrary streams, {name}: largest share of each limit", used)
        row(
            "Beyond the stopping distance, and off the last target", f"{excess:.1e}, {miss:.1e} rad"
        )


def node():
    """The driver of control_loop.py, which also sends a target with each state, or none."""
    from control_loop import ROBOT, Trial
    from geometry_msgs.msg import PoseStamped
    from rclpy.serialization import serialize_message
    from scipy.spatial.transform import Rotation
    from sensor_msgs.msg import JointState

    from lagrange_control.ros.base import qos
    from lagrange_control.ros.base.isolation import isolate
    from lagrange_control.ros.base.process import ros_context
    from lagrange_control.ros.messages.trajectory_messages import trajectory_message

    model, names = lc.Model(ROBOT), list(ROBOT.joint_names)

    def pose(q):
        message, tool = PoseStamped(), model.pose(q, ROBOT.tip)
        p, o, message.header.frame_id = message.pose.position, message.pose.orientation, ROBOT.root
        (p.x, p.y, p.z), (o.x, o.y, o.z, o.w) = (
            tool[:3, 3],
            Rotation.from_matrix(tool[:3, :3]).as_quat(),
        )
        return message

    kinds = {
        "target_joints": lambda q: JointState(name=names, position=q.tolist()),
        "target_pose": pose,
        "joint_trajectory": lambda q: trajectory_message(
            lc.Trajectory([0.01], [q], joint_names=names)
        ),
    }
    isolate()
    gc.disable()
    with ros_context(), Trial() as trial:
        clock = Path(f"/proc/{trial.ours(poll_time=0, max_oscillation=0, rate=1000).pid}/schedstat")
        trial.warm_up()
        publish, home, phase = trial.publish, trial.state[0], np.linspace(0, 2 * np.pi, 600)
        path = home + 0.02 * (1 - np.cos(phase))[:, None]
        speeds, turn = np.gradient(path, 1e-3, axis=0), itertools.cycle(range(len(path)))
        noise = itertools.cycle(np.random.default_rng(0).normal(0, 1e-5, (97, len(home))))

        def publish_state(q=home, v=0 * home):  # a state without noise would count as frozen
            trial.state = q + next(noise), v + next(noise), 0 * home
            return publish()

        for topic, build in kinds.items():
            raws = [serialize_message(build(q)) for q in path]
            publisher = trial.node.create_publisher(
                type(build(path[0])), f"lagrange_controller/{topic}", qos.reliable(1)
            )
            while not publisher.get_subscription_count():
                trial.drive(0.1)

            def with_target(publisher=publisher, raws=raws):
                index = next(turn)
                start = publish_state(path[index], speeds[index])
                publisher.publish(raws[index])
                return start

            results = {with_target: [], publish_state: []}
            for _ in range(3):
                for trial.publish, found in results.items():
                    share = trial.drive(0.6)[1]
                    before = int(clock.read_text().split()[0])
                    trial.round_trips(600)  # each state waits for its answer, whatever the load
                    found.append((share, (int(clock.read_text().split()[0]) - before) / 600e3))
            (share, cpu), (idle_share, idle_cpu) = (np.median(x, axis=0) for x in results.values())
            row(
                f"States answered at 1 kHz, with `~/{topic}` at 1 kHz / with no stream",
                f"{share:.1%} / {idle_share:.1%}, in {cpu:.0f} / {idle_cpu:.0f} µs of CPU each",
            )
        row("Errors that the node logged", trial.said().count("[ERROR]"))
        print(
            *[x for x in trial.said().splitlines() if "[ERROR]" in x][:3], sep="\n", file=sys.stderr
        )


if __name__ == "__main__":
    print("| Measure | Result |\n| --- | --- |")
    for part, needs in ((steps, "ruckig"), (lags, "numpy"), (arbitrary, "numpy"), (node, "rclpy")):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part() if find_spec(needs) else row(part.__name__, f"skipped: it needs {needs}")
