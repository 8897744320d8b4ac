"""Settings that choose a robot, and override what its file says."""

from dataclasses import dataclass

from lagrange_control.settings.schema import (
    Group,
    PerJoint,
    names,
    number,
    numbers,
    per_joint,
    text,
)

MOST_LOAD_FRICTION = 0.9  # at 1 a gear locks itself, and its effort no longer tells its load


@dataclass(frozen=True)
class RobotSettings(Group):
    """The options of `load_robot`."""

    joints: tuple[str, ...] = names(
        "The joints to control, in order. The others are locked. Default: all.", live=False
    )
    locked: PerJoint = per_joint(
        None,
        "The position at which a joint outside `joints` is locked, by joint name. Default: the "
        "allowed position nearest to zero.",
        unit="rad or m",
        live=False,
    )
    passive_joints: tuple[str, ...] = names(
        "The joints that have no motor. Default: those that the file marks as passive.", live=False
    )
    gravity: tuple[float, ...] = numbers(
        (),
        "The gravity vector in the root link's frame. Default: the file's, or else (0, 0, −9.81).",
        unit="m/s²",
        sizes=(3,),
        low=-1e3,
        high=1e3,
        live=False,
    )
    xacro_arguments: tuple[str, ...] = names(
        "Arguments for xacro, each written as name:=value.", live=False
    )
    armature: PerJoint = per_joint(
        None,
        "The rotor inertia, reflected to the joint side of the gear.",
        unit="kg·m² or kg",
        low=0,
        live=False,
    )
    damping: PerJoint = per_joint(
        None, "The viscous friction coefficient.", unit="N·m·s/rad", low=0, live=False
    )
    friction: PerJoint = per_joint(
        None, "The Coulomb friction torque.", unit="N·m", low=0, live=False
    )
    load_friction: PerJoint = per_joint(
        None,
        "Coulomb friction that grows with the joint's load, as a fraction of that load.",
        low=0,
        high=MOST_LOAD_FRICTION,
        live=False,
    )
    torque_offset: PerJoint = per_joint(None, "A constant torque loss.", unit="N·m", live=False)
    spring_stiffness: PerJoint = per_joint(
        None,
        "The stiffness of a real spring at the joint, such as a counterbalance or a cable.",
        unit="N·m/rad or N/m",
        low=0,
        live=False,
    )
    spring_rest: PerJoint = per_joint(
        None, "The position at which that spring is slack.", unit="rad or m", live=False
    )
    lower: PerJoint = per_joint(None, "The lower position limit.", unit="rad or m", live=False)
    upper: PerJoint = per_joint(None, "The upper position limit.", unit="rad or m", live=False)
    effort: PerJoint = per_joint(None, "The effort limit.", unit="N·m or N", low=1e-9, live=False)
    velocity: PerJoint = per_joint(
        None, "The velocity limit.", unit="rad/s or m/s", low=1e-9, live=False
    )
    floor: float | None = number(
        None,
        "The floor's height above the root link's origin, for collision checks. Up is opposite to "
        "gravity. Default: no floor.",
        unit="m",
        low=-1e3,
        high=1e3,
        live=False,
    )
    boxes: tuple[float, ...] = numbers(
        (),
        "Obstacles for collision checks. Each has six numbers: the centre's x, y, z in the root "
        "link's frame, and then the side lengths along those axes.",
        unit="m",
        row=6,
        low=-1e3,
        high=1e3,
        live=False,
    )
    srdf: str = text(
        "", "MoveIt's SRDF file, which lists the pairs of links that may touch.", live=False
    )
    collision_margin: float = number(
        0.005,
        "The clearance that motions keep between links, and from obstacles.",
        unit="m",
        low=0,
        high=1,
        live=False,
    )


@dataclass(frozen=True)
class SourceSettings(Group):
    """Where a node finds its robot, and what computes the dynamics."""

    robot: str = text(
        "", "The path of the robot's description, or the name of a bundled robot.", live=False
    )
    robot_description: str = text(
        "",
        "URDF text, which is used if `robot` is not set. Default: the latched topic of this name.",
        live=False,
    )
    backend: str = text(
        "pinocchio",
        "The library that computes the dynamics: Pinocchio, or generated and compiled C code.",
        choices=("pinocchio", "compiled"),
        live=False,
    )
