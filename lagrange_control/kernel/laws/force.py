"""Hybrid force and motion control, on top of Cartesian impedance."""

from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel import scales
from lagrange_control.kernel.laws.law import Contact
from lagrange_control.kernel.modes import Cause
from lagrange_control.kernel.monitor import Cycle, Monitor, Reading, Situation
from lagrange_control.kernel.poses import both_halves, pose_error, six
from lagrange_control.kernel.signals import TINY, Scalar, norm
from lagrange_control.kernel.tuning import Tuning
from lagrange_control.tracing.linear_algebra import solve_positive
from lagrange_control.tracing.trace import Part, branch

# Inside, rotations are multiplied by this lever and moments divided by it, to compare with others.
_LEVER = six((1.0, 0.1))
_SETTLED, _TOUCHING, _FOUND = 0.05, 0.3, 0.7  # of the wanted force
_FORCE_MARGIN = 10.0  # N: the integrator is clamped at twice the force, plus friction, plus this
_SATURATION_TIME = 0.5  # s at that clamp, after which the arm is stopped
_FREE_FALL = 3.0  # times the approach speed
_CREEP = 0.002  # m/s
_SLOPE_MEMORY, _SLOPE_SMOOTHING = 2.0, 20.0  # s and rad/s
# The prior is a level, rigid surface. It weighs as much as 1 cm of sliding and 1 N of change.
_SLOPE_PRIOR = np.diag([1e-4, 1e-4, 1e-4, 1.0])
_EYE = np.eye(6)


class Finding(Monitor):
    """A monitor that only reports what force control has found."""

    found: Array  # the margin, and its two figures

    def __init__(self, cause: Cause) -> None:
        super().__init__()
        self.cause, self.found = cause, np.zeros(3)

    def check(self, now: Situation) -> Reading:
        return Reading(self.found[:1] * now.is_engaged, self.found[1:2], self.found[2:])


class Slope(Part):
    """Least squares, with forgetting, of ẋ_along = gradient · ẋ_across + compliance × dF/dt.

    The damper of force control ignores the velocity that the first term predicts, or a slope would
    cause a force error. The second term keeps a soft surface's give from being taken for a slope.
    """

    sums: Array
    row: Array
    gradient: Array

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        """Take the surface to be level."""
        self.sums, self.row, self.gradient = np.zeros((4, 5)), np.zeros(5), np.zeros(3)

    def update(self, across: Array, along: Scalar, change: Scalar, dt: Scalar) -> None:
        """Take the two velocities, and the change of force, of a cycle in contact."""
        row = np.concatenate([across, np.stack([change / dt, along])])
        self.row = row = self.row + (row - self.row) * -np.expm1(-_SLOPE_SMOOTHING * dt)
        self.sums = (1 - dt / _SLOPE_MEMORY) * self.sums + dt * np.outer(row[:4], row)
        gradient = solve_positive(self.sums[:, :4] + _SLOPE_PRIOR, self.sums[:, 4])[:3]
        self.gradient = gradient / np.maximum(norm(gradient), 1.0)  # at most 45°


class _Task(NamedTuple):
    """What follows from the pose and the motion, in the root link's axes."""

    pose: Array
    target: Array
    axes: Array  # those of the stiffness
    free: Array  # the projection onto the free ones
    inverse: Array  # of J
    damping: Array
    across: Array  # the reference's twist on the other axes
    twist: Array
    excess: Array  # of the twist over what the reference and the slope explain


class ForceControl(Part):
    """τ = impedance + Jᵀ(p − D (ẋ − ẋ_slope) + f), with dp/dt = kᵢ (F_d − F) on the free axes.

    An axis is free if it has no stiffness. There D = d Λ, and against a surface of stiffness k the
    loop Λ s³ + D s² + k s + k kᵢ is stable for every k while kᵢ < d. Along the force, dp/dt is also
    at most (d/4) D (v_approach − ẋ), which holds the tool to that speed while it meets nothing.
    On the other axes f goes to F_d, with no feedback.
    """

    integral: Array  # p
    feedforward: Array  # f
    direction: Array  # of the force on the free axes, or zero
    force: Scalar  # along it, in the last cycle of contact
    mean_error: Scalar
    saturated_for: Scalar
    is_searching: Scalar
    last_contact: Array  # a pose

    def __init__(self, tuning: Tuning, stiffness: Array) -> None:
        settings, self._tuning = tuning.settings, tuning
        self._stiffness, self._is_free = stiffness / _LEVER**2, stiffness == 0
        self._max_error = six(settings.cartesian_max_error) * _LEVER
        self._in_tool_axes = settings.cartesian_axes == "tool"
        self._rate = min(2 * float(tuning.omega.min()), scales.fastest_damping(tuning))
        self._gain = float(min(settings.force_bandwidth or self._rate / 4, self._rate / 2))
        self._admits, self._drag = tuning.has_stiff_servo, scales.contact_damping(tuning)
        self._friction = tuning.drives.coulomb_level()
        self.slope, self.last_contact = Slope(), np.eye(4)
        self._at_clamp, self._gone = Finding(Cause.FORCE_ERROR), Finding(Cause.APPROACH_DISTANCE)
        self._stretch = Finding(Cause.STRETCH)
        self.monitors = self._at_clamp, self._gone, self._stretch
        self._clear()

    def _clear(self) -> None:
        self.integral, self.feedforward, self.direction = np.zeros((3, 6))
        self.force = self.mean_error = self.saturated_for = 0.0
        self.is_searching = np.True_
        for monitor in self.monitors:
            monitor.found = np.zeros(3)

    def rest(self, cycle: Cycle) -> tuple[Cycle, Array]:
        """As `press`, while no wrench is asked for."""
        self._clear()
        return cycle, 0 * cycle.q

    def press(self, cycle: Cycle, contact: Contact) -> tuple[Cycle, Array]:
        """The cycle for the impedance law, and the torque to add to its own."""
        J = _LEVER[:, None] * self._tuning.dynamics.jacobian(cycle.q, self._tuning.tool)
        task = self._task(cycle, J)
        branch(contact.is_running & (cycle.dt > 0), lambda: self._update(task, contact, cycle.dt))
        # On the free axes, the reference velocity is replaced by that of the surface's slope. Until
        # contact a slow creep is added, so that the law compensates the joints' friction.
        creep = _CREEP * (self.is_searching & (not self._admits))
        wanted = task.twist - task.excess + creep * self.direction
        v_d = cycle.v_d + task.inverse.dot(wanted - J.dot(cycle.v_d))
        a_d = cycle.a_d - task.inverse.dot(task.free.dot(J.dot(cycle.a_d)))
        push = task.free.dot(self.integral) + self.feedforward - task.damping.dot(task.excess)
        torque = push.dot(J)
        if self._admits:  # the servo's damping is to resist the advance, and not to turn it aside
            levers, way = self.direction.dot(J), task.inverse.dot(self.direction)
            straight = self._drag * way * levers.dot(levers / (self._drag + TINY)) - levers
            net = self.direction.dot(self.integral + contact.felt / _LEVER)
            torque = torque + straight * net + self._drag * (v_d - cycle.v_d)
        return cycle._replace(v_d=v_d, a_d=a_d, e_dot=v_d - cycle.v), torque

    def _task(self, cycle: Cycle, J: Array) -> _Task:
        dynamics, tool = self._tuning.dynamics, self._tuning.tool
        target = dynamics.pose(cycle.q_d, tool)
        axes = both_halves(target[:3, :3]) if self._in_tool_axes else _EYE
        S = (axes * self._is_free) @ axes.T
        response = solve_positive(self._tuning.inertia(cycle.q), J.T)
        mobility = J.dot(response)
        mobility = mobility + (1e-3 * np.trace(mobility[:3, :3]) + 1e-9) * _EYE
        inverse = solve_positive(mobility, response.T).T
        damping = self._rate * solve_positive(S @ mobility @ S + _EYE - S, S)
        across = (_EYE - S) @ (_LEVER * dynamics.jacobian(cycle.q_d, tool).dot(cycle.v_d))
        twist = J.dot(cycle.v)
        excess = twist - across - self.direction * self.slope.gradient.dot(across[:3])
        pose = dynamics.pose(cycle.q, tool)
        return _Task(pose, target, axes, S, inverse, damping, across, twist, excess)

    def _update(self, task: _Task, contact: Contact, dt: Scalar) -> None:
        """Integrate the error of the wrench that the tool exerts."""
        turned = both_halves(task.target[:3, :3]).dot(contact.wrench)
        wrench = np.where(contact.in_tool_axes, turned, contact.wrench) / _LEVER
        wanted, exerted = task.free @ wrench, -contact.felt / _LEVER
        self._ramp_feedforward(task, wrench - wanted, exerted, contact.speed, dt)

        def let_off() -> None:
            self.integral, self.direction = self.integral * np.exp(-self._gain * dt), np.zeros(6)
            self._at_clamp.found = self._gone.found = np.zeros(3)

        presses = norm(wanted) >= 1e-6 * norm(wrench) + 1e-9
        branch(presses, lambda: self._press_on(task, contact, wanted, exerted, dt), let_off)

    def _press_on(
        self, task: _Task, contact: Contact, wanted: Array, exerted: Array, dt: Scalar
    ) -> None:
        size = norm(wanted)
        direction = wanted / size
        is_new = direction.dot(self.direction) < 0.9
        branch(is_new, self.slope.clear)
        self.direction, force = direction, direction.dot(exerted)
        self._regulate(task, task.free @ (wanted - exerted), size, contact.speed, dt)
        is_touching, change = force > _TOUCHING * size, (force - self.force) * (self.force > 0)
        along = direction.dot(task.twist)
        branch(is_touching, lambda: self.slope.update(task.across[:3], along, change, dt))
        self.force = force * is_touching
        self.is_searching = (self.is_searching | is_new) & (force < (1 - _SETTLED) * size)
        self.last_contact = np.where(is_new | (force > _FOUND * size), task.pose, self.last_contact)
        gone = norm(task.free @ (_LEVER * pose_error(task.pose, self.last_contact)))
        self._at_clamp.found = np.stack([self.saturated_for / _SATURATION_TIME, force, size])
        self._gone.found = np.stack([gone / contact.distance, gone, contact.distance])

    def _regulate(self, task: _Task, error: Array, size: Scalar, speed: Scalar, dt: Scalar) -> None:
        direction, push = self.direction, task.free @ self.integral
        damping, advance = direction.dot(task.damping.dot(direction)), direction.dot(task.excess)
        along, deficit = direction.dot(push), direction.dot(error)
        damping = damping + self._drag.dot(task.inverse.dot(direction) ** 2)
        share, lateral = 1 - deficit / size, push - along * direction
        is_touching = share > _TOUCHING
        regulated = lateral + dt * self._gain * (error - deficit * direction)
        lateral = np.where(is_touching, regulated, lateral * np.exp(-self._gain * dt))
        if self._admits:  # that integrates the error already, and a second integrator would hunt
            along, lateral = np.where(is_touching, size, along), 0 * lateral
        is_off_an_edge = ~is_touching & (advance > _FREE_FALL * speed)
        along = np.where(is_off_an_edge, np.minimum(along, damping * speed), along)
        # A tool that meets resistance may speed up a little, which lets the force rise sooner.
        allowed, speed_gain = speed * (1 + 2 * np.clip(share, 0.0, 1.0)), self._rate / 4 * damping
        rise = speed_gain * (allowed - advance)
        rise = np.where(is_touching, np.minimum(self._gain * deficit, rise), rise)
        friction = abs(task.inverse.dot(direction)).dot(self._friction)
        self.mean_error = deficit + (self.mean_error - deficit) * np.exp(-self._gain * dt)
        # While joints stick, p would drift and then cause a jolt. Leak it to the wanted force.
        is_settled = abs(self.mean_error) < np.minimum(_SETTLED * size, friction / 4)
        is_stuck = is_settled & (norm(task.across) < _CREEP)
        rise = np.where(is_stuck, self._gain / 2 * (size - along), rise)
        along = along + dt * np.maximum(rise, speed_gain * (-allowed - advance))
        most, push = 2 * size + _FORCE_MARGIN + friction, lateral + along * direction
        self.integral = push / np.maximum(norm(push) / most, 1.0)
        is_saturated = (along > most) & (share < _FOUND) & (advance < speed / 2)
        if self._admits:  # a reversed sensor would pull the tool ever further in
            is_saturated, dt = deficit > size + _FORCE_MARGIN / 2, 20 * dt
        self.saturated_for = (self.saturated_for + dt) * is_saturated

    def _ramp_feedforward(
        self, task: _Task, wanted: Array, measured: Array, speed: Scalar, dt: Scalar
    ) -> None:
        """Ramp f to the wanted wrench, so slowly that a free tool keeps to the approach speed."""
        size, force = norm(wanted), self.feedforward
        direction = wanted / (size + TINY) * (size > 1e-6)
        parts, step = direction @ task.axes, (wanted - force) * -np.expm1(-self._gain * dt)
        touch = _TOUCHING * np.maximum(direction.dot(force), _FORCE_MARGIN / 3)
        is_free = direction.dot(measured) < touch
        reach = (parts**2).dot(self._stiffness) * speed * dt
        step = step / np.maximum(is_free * direction.dot(step) / (reach + TINY), 1.0)
        falls = is_free & (direction.dot(task.excess) > _FREE_FALL * speed)
        self.feedforward = force * np.exp(-4 * self._rate * dt * falls) + step
        stretch = (_LEVER * pose_error(task.pose, task.target)) @ task.axes
        margin = (stretch * np.sign(np.rint(1e3 * parts)) / self._max_error).max()
        self._stretch.found = np.stack([margin, 0.0, 0.0])
