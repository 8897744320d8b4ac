"""Step moves beside Ruckig's, the lag of streams, arbitrary targets, and the node's load.

It needs `pip install ruckig` for the first part, and rclpy for the last.
Name parts to run only those.
"""

import gc
import itertools
import sys
import time
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import lagrange_control as lc

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))
from support import streams

TRAJECTORIES = "lagrange_controller/joint_trajectory"
UNHINDERED = {"move_speed": 1.0, "avoid_collisions": False}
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
        controller = lc.Controller(
            model, rate=1000, blend_acceleration=A, blend_jerk=J, **UNHINDERED
        )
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


def arbitrary(count=40):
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


def cost():
    """The CPU time of a request and of `step`, at 1 kHz on a Panda that keeps to its reference."""
    model, home = lc.Model(lc.load_robot("panda", floor=0.0)), streams.HOME["panda"]
    path = home + 0.1 * (1 - np.cos(2e-3 * np.arange(1000)))[:, None]
    poses, plan = model.pose(path, model.robot.tip), lc.Trajectory([1.0], [home + 0.2])
    kinds = {
        "a planned trajectory": lambda c, k: None,
        "joint targets": lambda c, k: c.set_joint_target(path[k]),
        "poses": lambda c, k: c.set_target(poses[k]),
        "one-point trajectories": lambda c, k: c.follow(lc.Trajectory([0.01], [path[k]])),
    }

    def once(send):
        controller, spent = lc.Controller(model, rate=1000, collision_reaction="stop"), np.zeros(2)
        controller.follow(plan)
        controller.step(0.0, home, 0 * home)
        for k in range(1, len(path)):
            q, v, a = controller.cycle[4:7]
            q, v, began = q + 1e-3 * v + 5e-7 * a, v + 1e-3 * a, time.thread_time()
            controller.step(k / 1000, q, v)
            stepped = time.thread_time()
            send(controller, k)
            spent += stepped - began, time.thread_time() - stepped
        return 1e6 * spent / k

    for title, send in kinds.items():
        step, request = np.min([once(send) for _ in range(3)], axis=0)
        row(f"Following {title}: step, and request", f"{step:.0f} µs, {request:.0f} µs")


def node():
    """The driver of control_loop.py, which also sends a message with each state, or none."""
    from control_loop import ROBOT, Trial
    from geometry_msgs.msg import PoseStamped, WrenchStamped
    from rclpy.serialization import serialize_message
    from sensor_msgs.msg import JointState

    from lagrange_control.ros.base import qos
    from lagrange_control.ros.base.isolation import isolate
    from lagrange_control.ros.base.process import ros_context
    from lagrange_control.ros.messages.trajectory_messages import trajectory_message
    from lagrange_control.ros.messages.wire import set_pose

    model, names, home = lc.Model(ROBOT), list(ROBOT.joint_names), streams.HOME["panda"]
    path = home + 0.02 * (1 - np.cos(np.linspace(0, 2 * np.pi, 600)))[:, None]
    speeds, turn = np.gradient(path, 1e-3, axis=0), itertools.cycle(range(len(path)))
    noise = itertools.cycle(np.random.default_rng(0).normal(0, 1e-5, (97, len(home))))

    def pose(q):
        message = PoseStamped()
        message.header.frame_id = ROBOT.root
        set_pose(message.pose, model.pose(q, ROBOT.tip))
        return message

    def wrench(frame, force):
        message = WrenchStamped()
        message.header.frame_id, parts = frame, message.wrench.force
        parts.x, parts.y, parts.z = map(float, force)
        return message

    def start(trial, **settings):
        """A node, and a function that has a topic's messages sent with each of the states."""
        process = trial.ours(poll_time=0, max_oscillation=0, rate=1000, **settings)
        trial.state, publish = (home, 0 * home, 0 * home), trial.publish
        trial.warm_up()

        def send_with_states(topic=None, build=None):
            raws = [serialize_message(build(q)) for q in path] if topic else None
            publisher = topic and connected(trial, type(build(home)), topic)

            def send():  # a state without noise would count as frozen
                index = next(turn)
                trial.state = path[index] + next(noise), speeds[index] + next(noise), 0 * home
                sent = publish()
                if topic:
                    publisher.publish(raws[index])
                return sent

            trial.publish = send

        return Path(f"/proc/{process.pid}/schedstat"), send_with_states

    def connected(trial, kind, topic):
        publisher = trial.node.create_publisher(kind, topic, qos.reliable(1))
        while not publisher.get_subscription_count():
            trial.drive(0.6)
        return publisher

    def measure(title, trial, clock):
        trial.drive(0.6)
        shares = [trial.drive(0.6)[1] for _ in range(9)]
        before = int(clock.read_text().split()[0])
        trial.round_trips(1200)  # each state waits for its answer, whatever the load
        cpu = (int(clock.read_text().split()[0]) - before) / 1200e3
        row(
            f"States answered at 1 kHz, {title}: median and mean of 9 runs, CPU time for each",
            f"{np.median(shares):.1%}, {np.mean(shares):.1%}, {cpu:.0f} µs",
        )

    def report_errors(trial):
        errors = [line for line in trial.said().splitlines() if "[ERROR]" in line]
        row("Errors that the node logged", " ".join([str(len(errors)), *errors[:3]]))

    kinds = {
        "target_joints": lambda q: JointState(name=names, position=q.tolist()),
        "target_pose": pose,
        "joint_trajectory": lambda q: trajectory_message(
            lc.Trajectory([0.01], [q], joint_names=names)
        ),
    }

    def wipe(sensor):
        with Trial() as trial:
            law = {"law": "cartesian_impedance", "cartesian_stiffness": [3000, 3000, 0, 10, 10, 10]}
            clock, send_with_states = start(trial, wrench_topic=sensor, **law)
            pushes = connected(trial, WrenchStamped, "lagrange_controller/target_wrench")
            plans = connected(trial, type(kinds["joint_trajectory"](home)), TRAJECTORIES)
            # The sensor reads nothing while it is tared, and then a table.
            send_with_states(sensor, lambda q: wrench(ROBOT.tip, [0, 0, 0]))
            trial.drive(1.2)
            send_with_states(
                sensor, lambda q: wrench(ROBOT.tip, 10 * model.pose(q, ROBOT.tip)[2, :3])
            )
            pushes.publish(wrench(ROBOT.root, [0, 0, -10]))
            points = np.tile(path[::100], (100, 1))
            plans.publish(
                trajectory_message(lc.Trajectory(0.1 * np.arange(600), points, joint_names=names))
            )
            measure(f"wiping, by {'a sensor at 1 kHz' if sensor else 'the observer'}", trial, clock)
            report_errors(trial)

    isolate()
    gc.disable()
    with ros_context():
        with Trial() as trial:
            clock, send_with_states = start(trial)
            send_with_states()
            measure("with no stream", trial, clock)
            for topic, build in kinds.items():
                send_with_states(f"lagrange_controller/{topic}", build)
                measure(f"with `~/{topic}` at 1 kHz", trial, clock)
            report_errors(trial)
        wipe(sensor="")
        wipe(sensor="wrench")


if __name__ == "__main__":
    print("| Measure | Result |\n| --- | --- |")
    for part, needs in (
        (steps, "ruckig"),
        (lags, "numpy"),
        (arbitrary, "numpy"),
        (cost, "numpy"),
        (node, "rclpy"),
    ):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part() if find_spec(needs) else row(part.__name__, f"skipped: it needs {needs}")
