"""Trials of a tuned controller on an arm: is it stable, and from what gain does it ring?"""

import numpy as np

import lagrange_control as lc

SLIDING = 0.15  # rad/s: at rest, stiction would hide an unstable loop
PASSING = 0.19  # rad from its start, at the middle of the time over which `is_stable` judges
RINGING = 0.04  # rad/s


class Watched:
    """An arm that shows nothing but `measure` and `step`, and notes how far and fast it went."""

    def __init__(self, arm):
        self.arm, self.start, self.measure = arm, arm.position.copy(), arm.measure
        self._positions, self.speed = [self.start], 0.0

    reach = property(lambda self: abs(np.array(self._positions) - self.start).max())

    def step(self, command, duration):
        arm = self.arm
        arm.step(command, duration)
        self._positions.append(arm.position.copy())
        self.speed = max(self.speed, getattr(arm, "speed", None) or abs(arm.velocity).max())


class Amplified(lc.Law):
    """Computed torque with all of its feedback multiplied by `gain`."""

    defaults = {"gain": 1.0}  # noqa: RUF012

    def reset(self, cycle):
        self.integral = 0 * cycle.q

    def torque(self, cycle):
        tuning = self.tuning
        self.integral = self.integral + tuning.ki * cycle.dt * cycle.e
        feedback = tuning.kd * cycle.e_dot + tuning.kp * cycle.e + self.integral
        feedback *= self.parameters["gain"]
        tau = tuning.dynamics.inverse_dynamics(cycle.q, cycle.v, cycle.a_d + feedback)
        return tau + tuning.extra_inertia * feedback + tuning.friction(cycle.v_d)


def random_poses(robot, count, seed):
    """Poses with room for `is_stable`'s motion."""
    lower, upper = (robot.values(x).clip(-np.pi, np.pi) for x in ("lower", "upper"))
    poses = np.random.default_rng(seed).uniform(lower + 0.1, upper - 0.45, (40 * count, len(lower)))
    return poses[lc.collision_free(robot, poses) & lc.collision_free(robot, poses + 0.3)][:count]


def is_stable(arm, model, settings, duration=1.8, noise=0.005):
    """Every joint slides steadily, and gets a blow. Its ripple must decay, or stay small.

    Growth counts from a ripple of `noise`, in rad/s.
    """
    controller, period = lc.Controller(model, **settings), 1 / settings["rate"]
    q, rest = arm.position.copy(), np.zeros(len(arm.position))
    times = np.array([0, 0.2, duration + 0.2, duration + 0.4])
    points = q + SLIDING * np.array([0, 0.1, duration + 0.1, duration + 0.2])[:, None]
    motion = lc.Trajectory(times, points, [rest, rest + SLIDING, rest + SLIDING, rest])
    blow = np.random.default_rng(0).normal(0, 0.003, len(q)) / period
    blow /= np.linalg.inv(model.mass_matrix(q)).diagonal()
    controller.engage()
    errors = []
    for step in range(round(duration / period)):
        state = arm.measure()
        command = controller.step(state.time, state.position, state.velocity)
        if step == 0:
            controller.follow(motion)
        arm.step(command + blow * (step == round(0.3 / period)), period)
        errors.append(arm.velocity - SLIDING)
        if controller.mode != "engaged":
            return False
    # The slow settling of an offset is no ringing.
    width = round(0.1 / period)
    ripple = np.array([np.convolve(x, np.ones(width) / width, "valid") for x in np.array(errors).T])
    ripple = abs(np.array(errors)[width // 2 :][: ripple.shape[1]] - ripple.T).max(axis=1)
    early, late = (ripple[-round(x / period) :][: round(0.4 / period)] for x in (1.1, 0.4))
    growth = np.linalg.norm(late) / np.linalg.norm(early)
    return bool(late.max() < noise or growth < (1.3 if late.max() < RINGING else 0.8))


def ringing_gain(make_arm, model, settings, near):
    """The rise of all feedback, in dB, from which the arm rings: by bisection, within 0.4 dB."""
    low, high = near - 6.0, near + 6.0
    for _ in range(4):
        gain = (low + high) / 2
        louder = {"law": f"{__name__}:Amplified", "law_parameters": [f"gain={10 ** (gain / 20)}"]}
        louder |= {"max_oscillation": 0.0, "max_speed": 1.0}
        # Just below that gain, the loop amplifies the sensor's noise tenfold.
        if is_stable(make_arm(), model, settings | louder, noise=0.015):
            low = gain
        else:
            high = gain
    return (low + high) / 2


def geared_plant(robot, position=(-0.9, 0.7), **flaws):
    """A two-joint arm whose drives all differ."""
    usual = {"hidden_armature": [0.8, 0.3], "hidden_friction": [2.0, 0.7], "delay": 0.006}
    usual |= {"hidden_damping": [1.5, 0.4], "gear_frequency": [14, 23], "velocity_noise": 1e-3}
    return lc.Plant(lc.Model(robot), position=position, quantization=1e-5, **usual | flaws)
