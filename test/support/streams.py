"""Streams of targets into a controller, with the arm that it moves or with an ideal one."""

from types import SimpleNamespace

import numpy as np

import lagrange_control as lc

NOISE = 0.004  # rad: the band in which the generator is gentle
HOME = {
    "ur5": np.array([0, -1.2, 1.3, -1.5, -1.5, 0]),
    "panda": np.array([0, -0.4, 0, -1.9, 0, 1.6, 0.5]),
}


def drive(name, seconds, sent, send, *, rate=250, drives=None, plant=None, **settings):
    """Call `send(controller, index, q)` at each time in `sent`. The arm is one cycle late."""
    model = lc.Model(lc.load_robot(name, **(drives or {})))
    controller = lc.Controller(model, rate=rate, **settings)
    flaws = {"profile": settings.get("profile", "simulation"), "delay": 1 / rate, **(plant or {})}
    arm = lc.Plant(controller.loaded_model, position=HOME[name], **flaws)
    controller.engage()
    times, rows, goals = np.arange(0, seconds, 1 / rate), [], []
    for now in times:
        state = arm.measure()
        command = controller.step(state.time, state.position, state.velocity)
        rows.append((arm.position, *controller.cycle[4:7], command))
        while len(goals) < len(sent) and sent[len(goals)] <= now + 1e-9:
            goals.append(send(controller, len(goals), state.position))
        arm.step(command, 1 / rate)
    assert controller.mode == "engaged", controller.cause
    q, q_d, v_d, a_d, command = np.array(rows).transpose(1, 0, 2)
    tool = model.pose(q, model.robot.tip)
    return SimpleNamespace(
        t=times, q=q, q_d=q_d, v_d=v_d, a_d=a_d, command=command, tool=tool, goals=goals,
        controller=controller,
    )  # fmt: skip


def lag_and_error(t, actual, path, settle=0.6):
    """The delay with which `actual` best matches `path`, and the RMS error that is left."""
    t, actual, lags = t[t > settle], actual[t > settle], np.arange(-0.05, 0.4, 0.001)
    errors = [np.sqrt(np.mean((actual - path(t - lag)) ** 2)) for lag in lags]
    return lags[np.argmin(errors)], min(errors)


def sine(name, amplitude=0.3, frequency=0.5):
    """Every joint swings about its home."""
    return lambda t: HOME[name] + amplitude * np.sin(2 * np.pi * frequency * t)[..., None]


def circle(t):
    """A shift round a 10 cm circle, at 0.1 m/s."""
    return 0.05 * np.stack([0 * t, np.sin(2 * t), 1 - np.cos(2 * t)], axis=-1)


def shifted_poses(name, shifts):
    model = lc.Model(lc.load_robot(name))
    poses = np.tile(model.pose(HOME[name], model.robot.tip), (len(shifts), 1, 1))
    poses[:, :3, 3] += shifts
    return poses


def arbitrary_stream(name, seed, rate=250, seconds=1.0, **settings):
    """Jumps, ramps, swings, noise, repeats, bursts and gaps at 5–1000 Hz, on an arm that obeys."""
    rng, model = np.random.default_rng(seed), lc.Model(lc.load_robot(name))
    home, period = HOME[name], np.exp(rng.uniform(np.log(0.001), np.log(0.2)))
    count = int(seconds / period) + 1
    sent = np.sort(period * (np.arange(count) + rng.uniform(0, rng.choice([0.2, 1, 4]), count)))
    sent = sent[(sent < 0.5 * seconds) | (sent > rng.uniform(0.3, 0.7) * seconds)]
    size, shape = rng.choice([0.01, 0.3, 1.0, 4.0]), (len(sent), len(home))
    targets = (
        home
        + size
        * [
            rng.uniform(-1, 1, shape),
            np.sin(np.outer(sent, rng.uniform(1, 12, len(home)))),
            np.outer(sent, rng.uniform(-1, 1, len(home))),
            rng.uniform(-1, 1, shape)[(sent * 3 / seconds).astype(int).clip(max=len(sent) - 1)],
        ][rng.integers(4)]
    )
    targets += rng.choice([0, 1e-3]) * rng.normal(size=shape)
    repeats = rng.choice([1, 1, 3])
    targets = targets[np.arange(len(sent)) // repeats * repeats]
    settings |= {"avoid_collisions": False, "move_speed": rng.choice([0.25, 1.0])}
    controller, q, v = lc.Controller(model, rate=rate, **settings), home, 0 * home
    states, limits, index, goal = [], [], 0, None
    for step in range(30 * rate):
        controller.step(step / rate, q, v)
        states.append(controller.cycle[4:7])
        if (used := controller._loop.generator._joints.limits[1:3]).all():
            limits.append(used.copy())
        q, v, a = states[-1]
        q, v = q + v / rate + a / rate**2 / 2, v + a / rate
        while index < len(sent) and sent[index] <= step / rate:
            goal, index = controller.set_joint_target(targets[index]), index + 1
        if index == len(sent) and goal.outcome is not None:
            break
    assert goal.outcome is lc.Outcome.SUCCEEDED, (goal.message, controller.cause)
    lower, upper = model.robot.values("lower"), model.robot.values("upper")
    q, v, a = np.array(states).transpose(1, 0, 2)
    return SimpleNamespace(
        least=np.min(limits, axis=0),
        model=model,
        targets=targets.clip(lower, upper),
        q=q,
        v=v,
        a=a,
        rate=rate,
    )


def shares_of_limits(run, slew=np.inf):
    """The largest share of each default limit that the reference used."""
    model, q, v, a = run.model, run.q, run.v, run.a
    lower, upper, velocity, effort = map(
        model.robot.values, ("lower", "upper", "velocity", "effort")
    )
    torque = model.inverse_dynamics(q, v, a) + model.friction(v)
    return {
        "position": (abs(2 * q - upper - lower) / (upper - lower)).max(),
        "velocity": (abs(v) / velocity).max(),
        "acceleration": abs(a).max() / 10,
        "jerk": abs(np.diff(a, axis=0)).max() * run.rate / 250,
        "torque": (abs(torque) / effort).max(),
        "torque rate": abs(np.diff(torque, axis=0)).max() * run.rate / slew,
    }


def overshoot_and_stopping_distance(run):
    """For each joint: how far it left the span, and how far a stop takes from where it left it.

    The stop is integrated in small steps, under the least limits that the torque gave on the way.
    """
    visited = np.vstack([run.q[0], run.targets])
    over, under = run.q - visited.max(axis=0), visited.min(axis=0) - run.q
    beyond, sign = np.maximum(over, under).clip(0), np.where(over > under, 1, -1)
    rows, joints = np.nonzero((beyond[1:] > NOISE) & (beyond[:-1] <= NOISE))
    A, J = run.least[:, joints]
    x, v, a = (table[rows + 1, joints] for table in (beyond, sign * run.v, sign * run.a))
    while (v > 0).any():
        a = np.maximum(a - J * 1e-3, -A)
        x, v = x + v.clip(0) * 1e-3, np.where(v > 0, v + a * 1e-3, v)
    distance = np.full(run.q.shape[1], NOISE)
    np.maximum.at(distance, joints, x + abs(a) ** 3 / (24 * J**2))  # to let go of the brake
    return beyond.max(axis=0), distance
