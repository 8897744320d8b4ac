"""The ways in which an arm differs from its model, sized to the robot."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from lagrange_control.control.arm import tool_link
from lagrange_control.dynamics.model import Model
from lagrange_control.settings.arm import ArmSettings
from lagrange_control.trajectory.envelope import Envelope
from lagrange_control.trajectory.trajectory import Trajectory

SCENARIOS = ("exact", "payload", "friction", "noise", "push", "contact")
_PAYLOAD_SHARE = 0.1  # of the mass of the moving links
_FRICTION_SHARE = 0.03  # of the largest torque in the motion
_DEFLECTION = 0.1  # rad: the most that a default flaw bends a spring of M ω²
_PUSH_TIME = 0.3  # s
_WALL_DEPTH = 0.02  # of the tool's farthest distance from its start


class Scenario(NamedTuple):
    """Settings of the plant, and the same in words."""

    name: str
    meaning: str
    flaws: Mapping[str, Any]


def scenarios(
    model: Model,
    settings: ArmSettings,
    motion: Trajectory,
    *,
    rate: float,
    omega: float,
    payload: float | None = None,
    push: float | None = None,
) -> dict[str, Scenario]:
    """One for each of SCENARIOS, for a controller with the natural frequency `omega`.

    By default the payload and the push are large enough to show, and small enough for the joints'
    effort limits and for the lightest wrist.
    """
    envelope, q = Envelope(model), motion.positions
    max_torque = _DEFLECTION * envelope.radian * omega**2 * envelope.lightest_inertia
    gravity = abs(model.gravity(q)).max(axis=0)
    tool = tool_link(model.robot, settings)
    levers = np.linalg.norm(model.jacobian(q, tool)[:, :3], axis=1)
    spare = np.maximum(np.minimum(max_torque, (envelope.effort - gravity) / 4), 0.0)
    force = (spare / np.maximum(levers.max(axis=0), 1e-9)).min()
    mass = sum(body.inertial.mass for body in model.mechanism.bodies)
    weight = min(force, _PAYLOAD_SHARE * mass * 9.81)
    payload = float(f"{weight / 9.81:.2g}") if payload is None else payload
    push = float(f"{weight:.2g}") if push is None else push

    inertial = envelope.gentle_acceleration * model.mass_matrix(q).diagonal(0, 1, 2).max(axis=0)
    friction = np.minimum(_FRICTION_SHARE * (gravity + inertial), max_torque / 4)
    friction += model.robot.values("friction") / 2
    damping = friction / envelope.radian + model.robot.values("damping") / 2
    path = model.pose(motion.sample(np.linspace(0, motion.duration, 200))[0], tool)[:, :3, 3]
    way = max(path - path[0], key=np.linalg.norm)
    way = way if np.linalg.norm(way) > 1e-3 else np.array([0.0, 0.0, -1e-3])
    depth = _WALL_DEPTH * float(np.linalg.norm(way))
    stiffness = min(max(float(f"{2 * weight / depth:.2g}"), 1.0), 3e4)
    late = {"delay": 1 / rate}
    found = (
        Scenario("exact", "no flaw is added", late),
        Scenario(
            "payload",
            f"an unknown payload of {payload:g} kg",
            {**late, "hidden_payload_mass": payload},
        ),
        Scenario(
            "friction",
            "more Coulomb and viscous friction than the model has",
            {**late, "hidden_friction": friction, "hidden_damping": damping},
        ),
        Scenario(
            "noise",
            "noise of 0.02 mrad and 2 mrad/s, and 1 ms more delay",
            {
                "delay": 1 / rate + 0.001,
                "position_noise": 2e-5 * envelope.radian,
                "velocity_noise": 2e-3 * envelope.radian,
            },
        ),
        Scenario(
            "push",
            f"a push of {push:g} N on the tool for {_PUSH_TIME:g} s",
            {
                **late,
                "push_force": [push / math.sqrt(3)] * 3,
                "push_start": motion.duration / 2,
                "push_duration": _PUSH_TIME,
            },
        ),
        Scenario(
            "contact",
            f"a wall of {stiffness:g} N/m that stands {1e3 * depth:.2g} mm in the tool's way",
            {
                **late,
                "planes": [*path[0] + (1 - _WALL_DEPTH) * way, *-way],
                "contact_stiffness": stiffness,
            },
        ),
    )
    return {scenario.name: scenario for scenario in found}
