"""Settings that describe an arm and its driver. Controller and plant must agree on them."""

from dataclasses import dataclass

from lagrange_control.settings.profiles import PROFILES
from lagrange_control.settings.schema import Group, PerJoint, setting


@dataclass(frozen=True)
class ArmSettings(Group):
    """What the arm does with a command, and what it carries."""

    profile: str = setting("simulation", choices=tuple(PROFILES), live=False)
    """The kind of driver. It sets the defaults of other settings. The controller and watchdog nodes
    do not start without it."""
    rate: float | None = setting(None, unit="Hz", low=10, high=20_000)
    """The control rate that the controller assumes until it has measured the real one. Default:
    1000, or 100 in the controller and watchdog nodes."""
    command_interface: str = setting("effort", choices=("effort", "mit", "position"), live=False)
    """What the motors take: torques (`effort`), a position, velocity, stiffness, damping and torque
    (`mit`), or a `position` alone."""
    motor_stiffness: PerJoint = setting(None, unit="N·m/rad", low=0, live=False)
    """The stiffness of the motors' own loop, if the driver fixes it. Default: as commanded under
    `mit`, and under `position` a stiff servo that does not sag."""
    motor_damping: PerJoint = setting(None, unit="N·m·s/rad", low=0, live=False)
    """The damping of the motors' own loop, if the driver fixes it."""
    max_motor_stiffness: PerJoint = setting(None, unit="N·m/rad", low=1e-6)
    """The firmest spring that is commanded under `mit`. Default: 50 times `max_motor_damping`, and
    at most 500."""
    max_motor_damping: PerJoint = setting(None, unit="N·m·s/rad", low=1e-6)
    """The most damping that is commanded under `mit`. Default: what the rotor bears, and at most
    5."""
    arm_adds_gravity: bool = setting(False, live=False)
    """Whether the arm adds its own gravity compensation to each command."""
    arm_adds_friction: float = setting(0.0, low=0, high=1, live=False)
    """The fraction of its friction that the arm compensates for by itself."""
    arm_robot: str = setting("", live=False)
    """The description that the arm's own gravity compensation uses, if that differs from `robot`.
    For example, it may lack the tool."""
    arm_payload_mass: float = setting(0.0, unit="kg", low=0)
    """The payload mass that is configured in the arm's own controller, and that the arm therefore
    compensates for by itself."""
    arm_payload_center: tuple[float, ...] = setting(
        (0.0, 0.0, 0.0), unit="m", sizes=(3,), low=-9, high=9
    )
    """The centre of mass of `arm_payload_mass`, in the frame of `tool_link`."""
    tool_link: str = setting("", live=False)
    """The end effector: the link that carries the payload, and that Cartesian control acts on.
    Default: the robot's tip."""
    payload_mass: float = setting(0.0, unit="kg", low=0, high=1e4)
    """The mass of a tool or load that is not in the description."""
    payload_center: tuple[float, ...] = setting(
        (0.0, 0.0, 0.0), unit="m", sizes=(3,), low=-9, high=9
    )
    """The payload's centre of mass, in the frame of `tool_link`."""
    payload_inertia: tuple[float, ...] = setting((0.0,) * 6, unit="kg·m²", sizes=(6,))
    """The payload's inertia about its centre of mass: xx, xy, xz, yy, yz, zz."""
    default_armature: PerJoint = setting(0.0, unit="kg·m²", low=0, live=False)
    """The rotor inertia to assume for joints that have no `armature`."""
    command_scale: PerJoint = setting(1.0, unit="1/(N·m)", live=False)
    """The value that is sent to the driver for a torque of 1 N·m."""
    effort_scale: PerJoint = setting(1.0, unit="N·m", live=False)
    """The torque that corresponds to one unit of the driver's measured effort."""
    torque_gain: PerJoint = setting(1.0, low=0.1, high=10, live=False)
    """The torque that a motor really gives for each N·m that its driver believes in. It applies to
    commands, measured effort, the motor's own gains and any gravity that the arm adds."""
