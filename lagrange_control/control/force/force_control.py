"""Hybrid force and motion control, on top of Cartesian impedance."""

import math
from functools import partial

import numpy as np
from scipy.linalg.lapack import dposv

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.force.slope import SlopeEstimator
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.cartesian_impedance import STIFFNESS
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.laws.pose_cache import PoseCache
from lagrange_control.control.laws.poses import pose_error, six

# Inside, rotations are multiplied by this lever and moments divided by it, to compare with others.
LEVER = six((1.0, 0.1))
_SETTLED, _TOUCHING, _FOUND = 0.05, 0.3, 0.7  # of the wanted force
_FORCE_MARGIN = 10.0  # N: the integrator is clamped at twice the force, plus friction, plus this
_SATURATION_TIME = 0.5  # s at that clamp, after which the arm is stopped
_FREE_FALL = 3.0  # times the approach speed
PERIOD = 0.0035  # s between updates of all but the damper, which runs in every cycle
_CREEP = 0.002  # m/s
_EYE = np.eye(6)


class ForceControl:
    """τ = impedance + Jᵀ(p − D (ẋ − ẋ_slope) + f), with dp/dt = kᵢ (F_d − F) on the free axes.

    An axis is free if it has no stiffness. There D = d Λ, and against a surface of stiffness k the
    loop Λ s³ + D s² + k s + k kᵢ is stable for every k while kᵢ < d. Along the force, dp/dt is also
    at most (d/4) D (v_approach − ẋ), which holds the tool to that speed while it meets nothing.
    On the other axes f goes to F_d, with no feedback.
    """

    def __init__(self) -> None:
        self.wrench, self.tool_axes = np.zeros(6), False
        self.speed: float | None = None  # in place of the settings'
        self.distance: float | None = None
        self._law: Law | None = None
        self._slope, self._is_searching = SlopeEstimator(), True
        self._mean_error = self._saturated_for = 0.0
        self._last_contact: Array | None = None
        self._integral = self._feedforward = self._direction = np.zeros(6)

    def _configure(self, law: Law) -> None:
        tuning, settings = law.tuning, law.tuning.settings
        self._law, self._tool = law, tool_link(tuning.model.robot, settings)
        self._stiffness = six(settings.cartesian_stiffness or STIFFNESS) / LEVER**2
        self._max_error = six(settings.cartesian_max_error) * LEVER
        self._is_free, self._axes = self._stiffness == 0, np.eye(6)
        self._free = np.diag(1.0 * self._is_free)
        self._rate = min(2 * float(tuning.omega.min()), scales.fastest_damping(tuning))
        self._gain = settings.force_bandwidth or self._rate / 4
        self._gain = min(self._gain, self._rate / 2)
        self._friction = scales.coulomb_friction(tuning)
        self._extra_inertia = np.diag(tuning.extra_inertia)
        self._refresh = PoseCache(partial(self._update_kinematics, law), tuning.envelope.radian)

    def torque(self, law: Law, cycle: Cycle) -> Array:
        """The impedance law's torque, plus that of the force."""
        t, dt, q, v, q_d, v_d, a_d, e, _ = cycle
        if law is not self._law:
            self._configure(law)
        self._refresh(np.array((q, q_d)))
        self._across, self._twist = self._to_across.dot(v_d), self._J.dot(v)
        expected = self._across + self._direction * self._slope.gradient.dot(self._across[:3])
        self._twist_error = self._twist - expected
        # On the free axes, the reference velocity is replaced by that of the surface's slope. Until
        # contact a slow creep is added, so that the law compensates the joints' friction.
        creep = _CREEP * self._is_searching * self._direction
        v_d = v_d + self._inverse.dot(expected + creep - self._J.dot(v_d))
        torque = law.torque(Cycle(t, dt, q, v, q_d, v_d, self._held.dot(a_d), e, v_d - v))
        push = (
            self._free.dot(self._integral)
            + self._feedforward
            - self._damping.dot(self._twist_error)
        )
        return np.asarray(torque + push.dot(self._J))

    def _update_kinematics(self, law: Law, positions: Array) -> None:
        """Recompute the terms that depend only on q and q_d, and so change slowly."""
        (q, q_d), dynamics = positions, law.tuning.dynamics
        self._target = dynamics.pose(q_d, self._tool)
        if law.tuning.settings.cartesian_axes == "tool":
            self._axes[:3, :3] = self._axes[3:, 3:] = self._target[:3, :3]
            self._free = (self._axes * self._is_free).dot(self._axes.T)
        S, self._J = self._free, LEVER[:, None] * dynamics.jacobian(q, self._tool)
        response = dposv(dynamics.mass_matrix(q) + self._extra_inertia, self._J.T)[1]
        mobility = self._J.dot(response)
        mobility += (1e-3 * (mobility[0, 0] + mobility[1, 1] + mobility[2, 2]) + 1e-9) * _EYE
        self._inverse = dposv(mobility, response.T)[1].T  # of J
        self._damping = self._rate * dposv(S.dot(mobility).dot(S) + _EYE - S, S)[1]
        self._to_across = ((_EYE - S) * LEVER).dot(dynamics.jacobian(q_d, self._tool))
        self._held = np.eye(len(q)) - self._inverse.dot(S).dot(self._J)

    def wanted(self, rotation: Array) -> Array:
        """The wrench to exert, in the root link's axes."""
        return self.wrench.reshape(2, 3).dot(rotation.T).ravel() if self.tool_axes else self.wrench

    def update(self, dt: float, pose: Array, exerted: Array) -> str | None:
        """Integrate the error of the wrench that the tool exerts. Return any reason to give up."""
        assert self._law is not None
        settings, S = self._law.tuning.settings, self._free
        speed = self.speed or settings.approach_speed
        wrench, exerted = self.wanted(self._target[:3, :3]) / LEVER, exerted / LEVER
        wanted = S.dot(wrench)
        problem = self._ramp_feedforward(dt, pose, wrench - wanted, exerted, speed)
        if (size := _norm(wanted)) < 1e-6 * _norm(wrench) + 1e-9:
            self._integral = self._integral * math.exp(-self._gain * dt)
            self._direction, self._last_contact = 0 * wanted, None
            return problem
        if (direction := wanted / size).dot(self._direction) < 0.9:
            self._slope, self._last_contact, self._is_searching = SlopeEstimator(), None, True
        self._direction, share = direction, float(direction.dot(exerted)) / size
        self._regulate(dt, S.dot(wanted - exerted), size, share, speed)
        if share > _TOUCHING:
            self._slope.update(
                self._across[:3], float(direction.dot(self._twist)), share * size, dt
            )
        else:
            self._slope.pause()
        self._is_searching &= share < 1 - _SETTLED
        if self._saturated_for > _SATURATION_TIME:
            return (
                f"The arm pushes with {_norm(self._integral):.3g} N, and measures "
                f"{share * size:.3g} N of the {size:.3g} N wanted. Check the force sensor, and the "
                "model's friction."
            )
        if share > _FOUND or self._last_contact is None:
            self._last_contact = pose
            return problem
        distance = self.distance or settings.approach_distance
        if _norm(S.dot(LEVER * pose_error(pose, self._last_contact))) > distance:
            return f"The tool found nothing to press on within {distance:g} m (approach_distance)."
        return problem

    def _regulate(self, dt: float, error: Array, size: float, share: float, speed: float) -> None:
        direction, push = self._direction, self._free.dot(self._integral)
        damping, advance = (
            float(direction.dot(self._damping).dot(direction)),
            float(direction.dot(self._twist_error)),
        )
        along, deficit = float(direction.dot(push)), float(direction.dot(error))
        lateral = push - along * direction
        if is_touching := share > _TOUCHING:
            lateral = lateral + dt * self._gain * (error - deficit * direction)
        else:
            lateral = lateral * math.exp(-self._gain * dt)
            if advance > _FREE_FALL * speed:  # off an edge
                along = min(along, damping * speed)
        # A tool that meets resistance may speed up a little, which lets the force rise sooner.
        allowed, speed_gain = speed * (1 + 2 * min(max(share, 0.0), 1.0)), self._rate / 4 * damping
        rise = min(
            self._gain * deficit if is_touching else math.inf, speed_gain * (allowed - advance)
        )
        friction = float(abs(self._inverse.dot(direction)).dot(self._friction))
        self._mean_error += (deficit - self._mean_error) * -math.expm1(-self._gain * dt)
        if (
            abs(self._mean_error) < min(_SETTLED * size, friction / 4)
            and _norm(self._across) < _CREEP
        ):
            # While joints stick, p would drift and then cause a jolt. Leak it to the wanted force.
            rise = self._gain / 2 * (size - along)
        along += dt * max(rise, speed_gain * (-allowed - advance))
        most = 2 * size + _FORCE_MARGIN + friction
        push = lateral + along * direction
        self._integral = push / max(1.0, _norm(push) / most)
        is_saturated = along > most and share < _FOUND and advance < speed / 2
        self._saturated_for = self._saturated_for + dt if is_saturated else 0.0

    def _ramp_feedforward(
        self, dt: float, pose: Array, wanted: Array, measured: Array, speed: float
    ) -> str | None:
        """Ramp f to the wanted wrench, so slowly that a free tool keeps to the approach speed."""
        if (size := _norm(wanted)) < 1e-6:
            self._feedforward = self._feedforward * math.exp(-self._gain * dt)
            return None
        direction, force = wanted / size, self._feedforward
        parts, step = direction.dot(self._axes), (wanted - force) * -math.expm1(-self._gain * dt)
        if direction.dot(measured) < _TOUCHING * max(
            float(direction.dot(force)), _FORCE_MARGIN / 3
        ):
            spring = (parts**2).dot(self._stiffness)
            step /= max(1.0, float(direction.dot(step)) / (spring * speed * dt))
            if direction.dot(self._twist_error) > _FREE_FALL * speed:
                force = force * math.exp(-4 * self._rate * dt)
        self._feedforward = force + step
        stretch = (LEVER * pose_error(pose, self._target)).dot(self._axes)
        if (stretch * np.sign(parts.round(3)) > self._max_error).any():
            return "The wrench took the tool past cartesian_max_error, with nothing to press on."
        return None


def _norm(vector: Array) -> float:
    return math.sqrt(vector.dot(vector))
