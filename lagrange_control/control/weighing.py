"""Weighing a load: a small motion to and fro, and the mass and centre that explain its torques."""

import math
from collections.abc import Callable

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.control.config import Config
from lagrange_control.control.loop import Loop
from lagrange_control.errors import InputError, LagrangeError
from lagrange_control.kernel import scales
from lagrange_control.trajectory.goal import Goal, Outcome, Tolerances
from lagrange_control.trajectory.trajectory import Trajectory

_TIMES = np.array([0.0, 1.0, 3.0, 4.0])  # s: out, across and back
_TURN, _SHIFT, _TRAVEL = 0.15, 0.02, 0.04  # rad and m at most for a joint, and m for them all
_BINS, _CORRELATION = 40, 3.0  # what is left in neighbouring bins is alike, so it counts more
_SCALE_DOUBT, _FRICTION_DOUBT = 0.03, 0.05  # the shares of them that may be wrong
_SLIDING = 0.3  # of a joint's top speed
_SIZE = 0.15  # m: how far a load's centre is expected to be from the tool


class Weighing(Goal):
    """It succeeds once the load is the payload. `mass` (kg) and `center` (m) are then the load's.

    `doubt` is about the standard deviation of the mass. The centre is in the frame of `tool_link`.
    """

    def __init__(self, loop: Loop, take: Callable[["Weighing"], None]) -> None:
        config, settings = loop.config, loop.config.settings
        config.tuning.model.robot.tool(settings.tool_link)
        if loop.contact is not None:
            raise InputError("A load cannot be weighed while the tool exerts a force.")
        super().__init__(config.tuning.names, settings, Tolerances())
        self.mass: float | None = None
        self.center, self.doubt = np.zeros(3), math.inf
        self._loop, self._config, self._take = loop, config, take
        self._sums, self._counts = np.zeros((_BINS, 4, len(self._names))), np.zeros(_BINS)

    def _motion(self, q: Array) -> Trajectory:
        """Each joint passes every place both ways, so that its friction cancels."""
        tuning, envelope = self._config.tuning, self._config.tuning.envelope
        if tuning.has_stiff_servo and not self._loop.kernel.observer.is_measured.all():
            raise InputError("Under position commands, weighing needs the measured effort.")
        J = tuning.dynamics.jacobian(q, tuning.tool)
        reach = np.minimum(_TURN, _SHIFT / (np.linalg.norm(J[:3], axis=0) + 1e-9))
        reach = np.minimum(reach * (abs(J).max(axis=0) > 1e-9), envelope.velocity / 4)
        reach /= max(float(np.linalg.norm(J[:3].dot(reach))) / _TRAVEL, 1.0)
        room = np.maximum(np.array([envelope.upper - q, q - envelope.lower]) - _SHIFT, 0.0)
        out, back = np.minimum(reach, room)
        rest = np.zeros((4, len(q)))
        return Trajectory(_TIMES, [q, q + out, q - back, q], rest)

    def judge(self, overtime: float, q_d: Array, e: Array, e_dot: Array) -> None:
        """Record the external torque, and have it evaluated once the motion is over."""
        loop = self._loop
        if overtime >= 0:
            self._take(self)
        elif loop.config.tuning.model is not self._config.tuning.model:
            self.finish(Outcome.LEFT_PATH, "The payload was changed while the load was weighed.")
        elif (index := _BINS + math.floor(overtime / _TIMES[-1] * _BINS)) >= 0:
            cycle = loop.cycle
            assert cycle is not None
            self._sums[index] += cycle.q, cycle.a_d, np.sign(cycle.v_d), loop.kernel.observer.torque
            self._counts[index] += 1
            super().judge(overtime, q_d, e, e_dot)

    @property
    def _blur(self) -> Array:
        """How far the steps of a bus may take a motor's own spring from what it is sent."""
        kernel = self._loop.kernel
        steps = np.array([kernel.estimator.noise.step, kernel.estimator.velocity.noise.step])
        blur = (kernel.tuning.motor_gains * steps).sum(axis=0)
        return np.where(kernel.observer.is_measured, 0.0, blur)

    def _conclude(self, configure: Callable[..., None]) -> None:
        """Fit the load and make it the payload, which takes longer than a cycle."""
        settings, heard = self._config.settings, self._counts > 0
        means = self._sums[heard] / self._counts[heard, None, None]
        known = settings.payload_mass * np.array([1.0, *settings.payload_center])
        load, self.doubt = _fitted(self._config, known, means, self._blur)
        if not self.doubt < max(0.3 * load[0], _bearable(self._config) / 20):
            self.finish(Outcome.MISSED_GOAL, "In this pose, the joints do not feel a weight.")
            return
        self.mass = mass = round(float(load[0]), 4) if load[0] > self.doubt else 0.0
        self.center = (load[1:] / load[0]).round(4) if mass else np.zeros(3)
        kept = min(mass / settings.payload_mass, 1.0) if settings.payload_mass else 0.0
        inertia = [kept * x for x in settings.payload_inertia]
        try:
            if self.outcome is None:
                configure(payload_mass=mass, payload_center=self.center, payload_inertia=inertia)
        except LagrangeError as error:
            self.finish(Outcome.MISSED_GOAL, f"A payload of {mass:g} kg was refused: {error}")
        found = f"{mass:.3f} ± {self.doubt:.3f} kg, at {self.center.round(3).tolist()} m"
        self.finish(Outcome.SUCCEEDED, f"The payload is {found}.")


def _bearable(config: Config) -> float:
    """Roughly the most kilograms that the arm can lift, at half a metre."""
    return float(scales.strength(config.tuning).max()) / 5


def _fitted(config: Config, known: Array, means: Array, blur: Array) -> tuple[Array, float]:
    """The load's mass m and first moment h, and the standard deviation of m.

    It puts the force m (g − a) − α × h and the moment h × (g − a) on the tool, and the model has
    the `known` part of that. Generalised least squares allows for the model's errors on each
    joint: a wrong scale of its torque, an offset, and friction that turns round with its motion.
    """
    tuning, model = config.tuning, config.tuning.model
    q, a, heading, external = means.transpose(1, 0, 2)
    J, axes = model.jacobian(q, tuning.tool), model.pose(q, tuning.tool)[:, :3, :3]
    linear, angular = np.einsum("sij,sj->si", J, a).reshape(-1, 2, 1, 3).transpose(1, 0, 2, 3)
    felt, axes = np.array(model.robot.gravity) - linear, axes.transpose(0, 2, 1)
    by_moment = np.cross(axes, angular) @ J[:, :3] + np.cross(axes, felt) @ J[:, 3:]
    Y = np.concatenate([felt @ J[:, :3], by_moment], axis=1).transpose(2, 0, 1)  # joint, sample
    friction, speed = scales.possible_friction(tuning), abs(np.gradient(q, axis=0))
    is_stuck = np.ptp(q, axis=0) < 0.01 * tuning.radian
    offset = (
        blur + 1e-4 * scales.strength(tuning) + friction * np.where(is_stuck, 1.0, _FRICTION_DOUBT)
    )
    slides = (speed >= _SLIDING * speed.max(axis=0)).T  # near rest, friction may be anything
    rigid = model.inverse_dynamics(q, 0 * q, a).T
    load, spread = known, np.full(4, 10 * _bearable(config))
    for _ in range(4):
        left = external.T - Y @ (load - known)
        for pattern in (slides, slides * heading.T):
            left = left - pattern * ((left * pattern).sum(axis=1) / slides.sum(axis=1))[:, None]
        scatter = offset + _CORRELATION * np.sqrt((left**2).mean(axis=1, where=slides))
        scatter = np.where(slides, scatter[:, None], (scatter + 100 * friction)[:, None])
        scale = _SCALE_DOUBT * (rigid - Y @ (load - known))
        errors = np.stack([scale, (friction * heading).T, np.outer(offset, np.ones(len(q)))])
        noise = np.einsum("ejs,ejt->jst", errors, errors)
        weighted = np.linalg.solve(noise + np.eye(len(q)) * scatter[:, None] ** 2, Y)
        covariance = np.linalg.inv(np.einsum("jsa,jsb->ab", weighted, Y) + np.diag(spread**-2))
        load = covariance @ np.einsum("jsa,js->a", weighted, external.T + Y @ known)
        # A centre that the motion does not show is taken to be near the tool.
        spread[1:] = _SIZE * (abs(load[0]) + math.sqrt(covariance[0, 0]))
    return load, math.sqrt(covariance[0, 0])
