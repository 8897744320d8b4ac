"""Arms drawn at random with the flaws of real ones, and the trials that a tuned arm must pass."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

import lagrange_control as lc
from lagrange_control.simulation.run import answer
from support import builds
from support.geared_arm import Build, GearedArm
from support.tuned_arm import Watched

SWING, SWING_TIME = 0.4, 1.39  # rad out and back, and s each way: up to 0.54 rad/s
WILD = 1.5  # rad/s
WARM = 300.0  # s for which an arm has run
FAMILIES = {
    "ur": (builds.UR, builds.UR_LIKE, builds.UR_GAINS),
    "franka": (builds.FRANKA, builds.FRANKA_LIKE, builds.FRANKA_GAINS),
    "openarm": (builds.QDD, builds.QDD_LIKE, builds.QDD_GAINS),
}
MOTORS = ("mit", "mit, fixed gains", "position")
_BY_DEGREE = (  # flaws of which an arm may have more or less
    "jitter", "current_lag", "position_noise", "presliding", "load_friction", "gear_error",
    "hardening", "backlash", "warm_loss", "mass_error", "cogging", "cable", "age", "velocity_lag",
    "lost_commands", "lost_states",
)  # fmt: skip


@dataclass(frozen=True)
class Case:
    """An arm, what its user knows of it, and the gains of PD with gravity."""

    name: str
    build: dict | Build
    rate: float
    profile: str
    gains: tuple
    settings: dict = field(default_factory=dict)

    def arm(self, seed=0, **changes):
        if isinstance(self.build, Build):
            return GearedArm(builds.urdf_path("").parent, self.build, changes.get("pose"))
        arm = builds.Arm(**self.build | changes, seed=seed)
        arm.time = WARM
        return arm

    def robot(self):
        return self._robot

    @cached_property
    def _robot(self):
        if isinstance(self.build, Build):
            return self.arm().shipped.robot
        chosen = {"joints": self.build["joints"], "locked": self.build.get("locked", {})}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", lc.LagrangeWarning)  # of the makers' files
            return lc.load_robot(builds.urdf_path(self.build["urdf"]), **chosen)

    def has(self, flaw):
        return not isinstance(self.build, Build) and self.build.get(flaw, 0)

    def tune(self, seed=0, **settings):
        """The result, and the arm that shows how far and how fast it was moved."""
        arm = Watched(self.arm(seed))
        return lc.tune(self.robot(), arm, **self.told | settings), arm

    @property
    def told(self):
        """The settings that its user knows."""
        own = {"arm_adds_friction": self.has("adds_friction")} if self.profile == "ur" else {}
        return {"rate": self.rate, "profile": self.profile} | own | self.settings


def named(family, joints=None, *, like=True, rate=500.0, **flaws):
    """One of builds.py's arms, or some of its joints."""
    plain, flawed, gains = FAMILIES[family]
    build, joints = (flawed if like else plain) | flaws, joints or range(len(plain["joints"]))
    profile = "ros2_control" if family == "ur" and not build.get("adds_gravity") else family
    gains = tuple(np.array(x, float)[list(joints)] for x in gains)
    return Case(family, builds.only(build, joints), rate, profile, gains)


def with_motors(case, kind):
    """The same arm under one of `MOTORS`. Its driver's own gains are those of PD."""
    fixed = {"fixed_gains": case.gains}
    given = dict(zip(("motor_stiffness", "motor_damping"), case.gains, strict=True))
    driver, settings = {
        "mit": ({}, {"command_interface": "mit"}),
        "mit, fixed gains": (fixed, {"command_interface": "mit"} | given),
        "position": (fixed | {"takes_positions": True}, {"command_interface": "position"}),
    }[kind]
    return replace(case, build=case.build | driver, settings=settings)


def geared(build):
    """An arm with no flaw but its rotors, friction, gears and delay."""
    effort = GearedArm(builds.urdf_path("").parent, build).effort_limit
    return Case(build.name, build, build.rate, "ros2_control", (15 * effort, 0.5 * effort))


def drawn(seed):
    """Every tenth arm is a plain geared one. Of the others, most have three joints free."""
    if seed % 10 == 9:
        return geared(Build.drawn(seed // 10))
    random = np.random.default_rng([seed, 24])
    family = list(FAMILIES)[seed % 10 % 3]
    plain, like, _ = FAMILIES[family]
    size = len(plain["joints"])

    def chance(p):
        return random.random() < p

    def times(value, low, high):
        return (np.multiply(value, random.uniform(low, high))).tolist()

    flaws = {key: like[key] for key in ("gear_cycles", "cogging_cycles") if key in like}
    if family == "openarm" and chance(0.8):
        flaws |= builds.CAN | {key: like[key] for key in ("top_speed", "stall")}
    for key in _BY_DEGREE:
        if key in like and chance(0.6):
            flaws[key] = times(like[key], 0.3, 1.5)
    for key in ("rotor", "coulomb", "viscous", "stiffness"):
        flaws[key] = times(plain[key], 0.6, 1.5)
    flaws["gear_damping"], flaws["delay"] = random.uniform([0.02, 0.001], [0.1, 0.008]).tolist()
    flaws["stiction"] = random.uniform(1, 1.5) if chance(0.6) else 1.0
    flaws["torque_gain"] = (1 + chance(0.6) * random.uniform(-0.08, 0.08, size)).tolist()
    flaws["burst"] = int(random.integers(1, 4))
    if family != "openarm" and chance(0.6):
        flaws |= {"link_encoder": 1, "link_velocity": int(chance(0.25))}
    if family == "ur" and chance(0.7):
        flaws |= {"adds_gravity": True, "adds_friction": 0.8 * chance(0.4)}
    rare = {
        "dead_band": times(plain["coulomb"], 0.02, 0.2),
        "torque_hertz": random.uniform(80, 200),
        "base_hertz": random.uniform(12, 40),
        "payload": random.uniform(0, 0.005 * plain["effort"][0]),
    }
    flaws |= {key: value for key, value in rare.items() if chance(0.15)}
    joints = None if chance(0.08) else sorted(random.choice(size, 3, replace=False).tolist())
    rate = float(random.choice([100, 250, 500, 1000]))
    return named(family, joints, like=False, rate=rate, **flaws)


def swing_at(t, duration=SWING_TIME):
    """The swing's offset and speed."""
    x, sign = np.clip(1 - abs(1 - t / duration), 0, 1), np.sign(duration - t)
    speed = sign * 30 * (x * (1 - x)) ** 2 / duration
    return SWING * x**3 * (10 - 15 * x + 6 * x * x), SWING * speed


class Run:
    """An arm under a law, `command(state)`. Each stretch gives its true motion."""

    def __init__(self, case, command, seed=1):
        self.case, self.command, self.arm = case, command, case.arm(seed)
        self.fastest = 0.0

    def __call__(self, seconds, each=None):
        """The positions on the encoder's side and on the link's, and the times from now."""
        arm, rows, times = self.arm, [], np.arange(round(seconds * self.case.rate)) / self.case.rate
        for t in times:
            rows.append(np.array([arm.position, getattr(arm, "link", arm.position), arm.velocity]))
            if each is not None:
                each(t)
            arm.step(self.command(arm.measure()), 1 / self.case.rate)
        motor, link, speed = np.swapaxes(rows, 0, 1)
        self.fastest = max(self.fastest, abs(speed).max())
        return link if self.case.has("link_encoder") else motor, link, times


def swing_errors(start, encoder, link, times, duration=SWING_TIME):
    """The worst joint's RMS error, on the encoder's side of the gear and on the link's."""
    plan = start + swing_at(times, duration)[0][:, None]
    return [float(np.sqrt(np.mean((plan - x) ** 2, axis=0)).max()) for x in (encoder, link)]


def pid_errors(case, kp, kd, ki=0.0, *, gravity=True, duration=SWING_TIME):
    """The swing under a PID on each joint, and the highest speed."""
    model = lc.Model(case.robot()).unchecked
    gravity = gravity and not case.has("adds_gravity")
    began, integral = None, 0.0

    def command(state):
        nonlocal began, start, integral
        if began is None:
            began, start = state.time + 0.5, state.position
        offset, speed = swing_at(state.time - began, duration)
        error = start + offset - state.position
        integral = integral + ki * error / case.rate
        torque = kp * error + kd * (speed - state.velocity) + integral
        return torque + (model.gravity(state.position) if gravity else 0.0)

    start, run = None, Run(case, command)
    run(0.5)
    stretch = run(2 * duration)
    return *swing_errors(start, *stretch, duration), run.fastest


def pd_error(case):
    """That of PD with gravity. Gains that are too high for this arm are lowered."""
    errors = []
    for share in (1.0, 0.5, 0.25, 0.1):
        error, _, fastest = pid_errors(case, *(share * x for x in case.gains))
        errors.append(error)
        if fastest < 1.0:
            break
    return min(errors)


def motor_pd_error(case, *, gravity):
    """That of the motors' own PD, which is sent the position, and perhaps gravity."""
    model, arm = lc.Model(case.robot()), case.arm(1)
    start, zero = arm.measure().position, 0 * arm.position

    def command(state):
        target = start + swing_at(state.time - WARM - 0.5)[0]
        return lc.MotorCommand(target, zero, *case.gains, gravity * model.gravity(state.position))

    run = Run(case, command)
    run(0.5)
    return swing_errors(start, *run(2 * SWING_TIME))[0]


class Trial(NamedTuple):
    """Errors are in rad. `cause` is that of a false stop, and empty if there was none."""

    error: float
    link_error: float
    hunting: float  # the links' range while the arm is held
    fastest: float
    cause: str


def trial(case, robot, settings, *, seed=1, duration=SWING_TIME, swing_only=False):
    """It swings, holds, follows a stream, and is stopped at speed."""
    controller = lc.Controller(lc.Model(robot), **settings)
    run = Run(case, partial(answer, controller), seed)
    controller.engage()
    run(0.5)
    errors, hunting, goal = [np.inf, np.inf], np.inf, None
    if controller.mode == "engaged":
        start = controller.cycle.q_d.copy()
        rest, points = np.zeros((3, len(start))), [start, start + SWING, start]
        goal = controller.follow(lc.Trajectory([0, duration, 2 * duration], points, rest, rest))
        errors = swing_errors(start, *run(2 * duration), duration)

    def stream(t):
        if controller.mode == "engaged" and round(t * case.rate) % round(case.rate / 50) == 0:
            controller.set_joint_target(start + 0.15 * (1 - np.cos(np.pi * t)))

    if controller.mode == "engaged" and not swing_only:
        # For longer than a goal may take to be reached.
        hunting = float(np.ptp(run(3.2)[1][-round(case.rate) :], axis=0).max())
        run(1.5 * (goal.outcome is lc.Outcome.SUCCEEDED) + 0.02, stream)
    cause = "" if controller.mode == "engaged" else controller.cause
    if not (cause or swing_only or goal.outcome is lc.Outcome.SUCCEEDED):
        cause = goal.message or "The swing never ended."
    if not swing_only:
        controller.stop()
        run(1.0)
        cause = cause or ("The brake let a joint go." if controller.is_open_loop else "")
    return Trial(*errors, hunting, run.fastest, cause)


class Score(NamedTuple):
    """`duration`, `reach` and `speed` are the probe's. There is no `trial` after a `refusal`."""

    pd: float
    untuned: Trial
    duration: float
    reach: float
    speed: float
    trial: Trial | None
    refusal: str = ""

    @property
    def is_wild(self):
        speeds = self.speed, self.untuned.fastest, (self.trial or self.untuned).fastest
        return bool(max(speeds) > WILD)

    @property
    def beats_pd(self):
        return self.trial is not None and self.trial.error < self.pd


def score(case, seed=0):
    """The arm is run with PD, with our defaults, and after tuning."""
    pd = pd_error(replace(case, build=_on_torques(case.build)))
    untuned = trial(case, case.robot(), case.told, seed=seed + 1, swing_only=True)
    arm = Watched(case.arm(seed))
    try:
        tuned = lc.tune(case.robot(), arm, **case.told)
    except lc.TuningStopped as stop:
        return Score(pd, untuned, np.nan, arm.reach, arm.speed, None, str(stop))
    result = trial(case, tuned.robot, tuned.settings, seed=seed + 1)
    return Score(pd, untuned, tuned.duration, arm.reach, arm.speed, result)


def _on_torques(build):
    return build if isinstance(build, Build) else build | {"takes_positions": False}
