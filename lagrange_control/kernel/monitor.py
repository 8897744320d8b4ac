"""The interface of a monitor: a check that runs in every cycle, and can stop the arm."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.kernel.modes import Cause, Event
from lagrange_control.kernel.signals import Mask, Scalar, Stateful, largest
from lagrange_control.tracing.trace import branch


class Cycle(NamedTuple):
    """One control cycle: the state, the reference, and the errors e = q_d − q and ė = v_d − v."""

    t: float
    dt: float
    q: Array
    v: Array
    q_d: Array
    v_d: Array
    a_d: Array
    e: Array
    e_dot: Array


class Situation(NamedTuple):
    """What every monitor is shown."""

    cycle: Cycle
    is_braking: Scalar
    is_engaged: Scalar  # the law runs
    is_following: Scalar  # and it has a reference
    is_tracking: Scalar  # and it is stiff
    pace: Array  # the mean velocity of the last few cycles
    velocity_noise: Array
    is_sliding: Mask  # beyond doubt
    is_silent: Mask  # the position has repeated for a while
    gravity: Array
    jacobian: Array  # of the tool
    external: Array  # the observer's torque, less what a trajectory or a contact task intends
    load: Array  # the part of that which a weight at the tool explains
    carried: Array  # the feedforward for it
    pressing: Array  # the part that no weight explains
    stiction: Array  # the most that friction explains


class Reading(NamedTuple):
    """A margin for each joint, which is 1 where the monitor trips, and two figures for words."""

    margins: Array
    first: Array
    second: Array

    @classmethod
    def of(cls, values: Array, bounds: Array) -> "Reading":
        """Values against their bounds."""
        return cls(values / bounds, values, bounds)


class Monitor(Stateful, ABC):
    """`margin` is the largest of the last reading's, and `figures` are of the last trip."""

    cause: Cause
    margin: Scalar
    figures: Array  # the joint, and its two figures

    def __init__(self, size: int = 1) -> None:
        super().__init__(size)
        self.figures = np.zeros(3)

    def watch(self, now: Situation, may_trip: Scalar) -> Scalar:
        """Run the check, and return the event that it calls for."""
        reading = self.check(now)
        self.margin = may_trip * reading.margins.max()

        def trip() -> Scalar:
            worst = 1.0 * largest(reading.margins)
            first, second = np.where(worst, np.stack(reading[1:]), 0.0).sum(axis=1)
            self.figures = np.stack([np.argmax(worst), first, second])
            return self.trip(now)

        return branch(self.margin >= 1, trip, lambda: Event.NONE)

    @abstractmethod
    def check(self, now: Situation) -> Reading:
        """Take in a cycle."""

    def trip(self, now: Situation) -> Scalar:
        """The margin has reached 1. Return the event that this calls for."""
        return Event.FAULT
