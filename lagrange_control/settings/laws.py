"""Settings of the control laws."""

from dataclasses import dataclass

from lagrange_control.settings.schema import Group, PerJoint, per_joint, text


@dataclass(frozen=True)
class LawSettings(Group):
    """Which law runs, and its gains."""

    law: str = text("computed_torque", "The control law.")
    natural_frequency: PerJoint = per_joint(
        None,
        "ω, with Kp = ω². Default: a fifth of the rate's value, and at most 30.",
        unit="rad/s",
        low=0.01,
        high=10_000,
    )
    damping_ratio: PerJoint = per_joint(1.0, "ζ, with Kd = 2ζω.", low=0.01, high=100)
    integral_ratio: PerJoint = per_joint(
        None,
        "Ki/ω³. Zero turns integral action off. Default: ζ/5, and at most 0.2.",
        low=0,
        high=10,
    )
    collision_reaction: str = text(
        "none",
        "What a collision makes the controller do: `stop`, or `comply` by going to standby.",
        choices=("none", "stop", "comply"),
    )
    min_stiffness: PerJoint = per_joint(
        0.0,
        "A floor on joint stiffness, for wrists that are heavier than the model knows.",
        unit="N·m/rad",
        low=0,
    )
