"""Hybrid force and motion control, on top of Cartesian impedance."""

import math

import numpy as np
from scipy.linalg.lapack import dposv

from lagrange_control.arrays import Array
from lagrange_control.control.arm import tool_link
from lagrange_control.control.force.slope import Slope
from lagrange_control.control.laws import scales
from lagrange_control.control.laws.cartesian_impedance import STIFFNESS
from lagrange_control.control.laws.law import Cycle, Law
from lagrange_control.control.laws.poses import pose_error, six

# Inside, rotations are multiplied by this lever and moments divided by it, to compare with others.
LEVER = six((1.0, 0.1))
_BAND, _TOUCHING, _FOUND = 0.05, 0.3, 0.7  # of the wanted force
_SPARE = 10.0  # N by which the push may pass twice the wanted force and the joints' friction
_STRAIN_TIME = 0.5  # s at that limit, without the force
_FALLING = 3.0  # times the approach speed
PERIOD = 0.0035  # s: only the damper is worth working out more often
_CREEP = 0.002  # m/s
_EYE = np.eye(6)


class Press:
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
        self._slope, self._is_searching = Slope(), True
        self._mean_error = self._strained_for = 0.0
        self._lost_at: Array | None = None
        self._push = self._feedforward = self._way = np.zeros(6)

    def _adopt(self, law: Law) -> None:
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

    def torque(self, law: Law, cycle: Cycle) -> Array:
        """The impedance law's torque, and the push."""
        t, dt, q, v, q_d, v_d, a_d, e, _ = cycle
        if law is not self._law:
            self._adopt(law)
            self._look(law, q, q_d)
            self._next_look = t + PERIOD / 2  # so that it falls between two calls of `learn`
        elif t >= self._next_look:
            self._look(law, q, q_d)
            self._next_look = t + PERIOD
        self._across, self._twist = self._to_across.dot(v_d), self._J.dot(v)
        expected = self._across + self._way * self._slope.gradient.dot(self._across[:3])
        self._excess = self._twist - expected
        # The reference knows nothing of the free axes. Along them it becomes the surface's slope,
        # and until contact it creeps forward, so that the law makes up for the joints' friction.
        creep = _CREEP * self._is_searching * self._way
        v_d = v_d + self._inverse.dot(expected + creep - self._J.dot(v_d))
        torque = law.torque(Cycle(t, dt, q, v, q_d, v_d, self._held.dot(a_d), e, v_d - v))
        push = self._free.dot(self._push) + self._feedforward - self._damping.dot(self._excess)
        return np.asarray(torque + push.dot(self._J))

    def _look(self, law: Law, q: Array, q_d: Array) -> None:
        """All that depends on the position alone, and so changes slowly."""
        dynamics = law.tuning.dynamics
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

    def learn(self, dt: float, pose: Array, exerted: Array) -> str | None:
        """Take the wrench that the tool exerts. Say why it must give up, if it must."""
        assert self._law is not None
        settings, S = self._law.tuning.settings, self._free
        speed = self.speed or settings.approach_speed
        whole, exerted = self.wanted(self._target[:3, :3]) / LEVER, exerted / LEVER
        wanted = S.dot(whole)
        problem = self._lean(dt, pose, whole - wanted, exerted, speed)
        if (size := _norm(wanted)) < 1e-6 * _norm(whole) + 1e-9:
            self._push = self._push * math.exp(-self._gain * dt)
            self._way, self._lost_at = 0 * wanted, None
            return problem
        if (way := wanted / size).dot(self._way) < 0.9:
            self._slope, self._lost_at, self._is_searching = Slope(), None, True
        self._way, share = way, float(way.dot(exerted)) / size
        self._regulate(dt, S.dot(wanted - exerted), size, share, speed)
        if share > _TOUCHING:
            self._slope.learn(self._across[:3], float(way.dot(self._twist)), share * size, dt)
        else:
            self._slope.pause()
        self._is_searching &= share < 1 - _BAND
        if self._strained_for > _STRAIN_TIME:
            return (
                f"The arm pushes with {_norm(self._push):.3g} N, and measures {share * size:.3g} N "
                f"of the {size:.3g} N wanted. Check the force sensor, and the model's friction."
            )
        if share > _FOUND or self._lost_at is None:
            self._lost_at = pose
            return problem
        distance = self.distance or settings.approach_distance
        if _norm(S.dot(LEVER * pose_error(pose, self._lost_at))) > distance:
            return f"The tool found nothing to press on within {distance:g} m (approach_distance)."
        return problem

    def _regulate(self, dt: float, error: Array, size: float, share: float, speed: float) -> None:
        way, push = self._way, self._free.dot(self._push)
        damping, sinking = float(way.dot(self._damping).dot(way)), float(way.dot(self._excess))
        along, short = float(way.dot(push)), float(way.dot(error))
        aside = push - along * way
        if is_touching := share > _TOUCHING:
            aside = aside + dt * self._gain * (error - short * way)
        else:
            aside = aside * math.exp(-self._gain * dt)
            if sinking > _FALLING * speed:  # off an edge
                along = min(along, damping * speed)
        # A tool that meets resistance may speed up a little, which lets the force rise sooner.
        allowed, governor = speed * (1 + 2 * min(max(share, 0.0), 1.0)), self._rate / 4 * damping
        rise = min(self._gain * short if is_touching else math.inf, governor * (allowed - sinking))
        friction = float(abs(self._inverse.dot(way)).dot(self._friction))
        self._mean_error += (short - self._mean_error) * -math.expm1(-self._gain * dt)
        if abs(self._mean_error) < min(_BAND * size, friction / 4) and _norm(self._across) < _CREEP:
            # Joints that stick would let p wander, and it would be felt once they move.
            rise = self._gain / 2 * (size - along)
        along += dt * max(rise, governor * (-allowed - sinking))
        most = 2 * size + _SPARE + friction
        push = aside + along * way
        self._push = push / max(1.0, _norm(push) / most)
        is_strained = along > most and share < _FOUND and sinking < speed / 2
        self._strained_for = self._strained_for + dt if is_strained else 0.0

    def _lean(self, dt: float, pose: Array, wanted: Array, felt: Array, speed: float) -> str | None:
        """Bring f to the wanted wrench, no faster than a free tool's spring may stretch."""
        if (size := _norm(wanted)) < 1e-6:
            self._feedforward = self._feedforward * math.exp(-self._gain * dt)
            return None
        way, force = wanted / size, self._feedforward
        parts, step = way.dot(self._axes), (wanted - force) * -math.expm1(-self._gain * dt)
        if way.dot(felt) < _TOUCHING * max(float(way.dot(force)), _SPARE / 3):
            spring = (parts**2).dot(self._stiffness)
            step /= max(1.0, float(way.dot(step)) / (spring * speed * dt))
            if way.dot(self._excess) > _FALLING * speed:
                force = force * math.exp(-4 * self._rate * dt)
        self._feedforward = force + step
        stretch = (LEVER * pose_error(pose, self._target)).dot(self._axes)
        if (stretch * np.sign(parts.round(3)) > self._max_error).any():
            return "The wrench took the tool past cartesian_max_error, with nothing to press on."
        return None


def _norm(vector: Array) -> float:
    return math.sqrt(vector.dot(vector))
