"""A path, a bundled name or URDF text, to a Robot."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from lagrange_control.description.read_urdf import read_urdf
from lagrange_control.description.robot import Robot
from lagrange_control.files import PathLike, read_bytes, share_directory
from lagrange_control.settings.robot import RobotSettings


def bundled_names() -> list[str]:
    """The robots that come with the package."""
    return sorted(path.stem for path in (share_directory() / "urdf").iterdir())


def load_robot(source: PathLike, **settings: Any) -> Robot:
    """Read a robot from a path or a bundled name."""
    path = (
        share_directory() / "urdf" / f"{source}.urdf" if source in bundled_names() else Path(source)
    )
    return _configure(replace(read_urdf(read_bytes(path, most=20_000_000)), path=path), settings)


def robot_from_text(urdf_text: str, **settings: Any) -> Robot:
    """Read a robot from URDF text, which is never run through xacro."""
    return _configure(read_urdf(urdf_text.encode()), settings)


def _configure(robot: Robot, values: dict[str, Any]) -> Robot:
    settings = RobotSettings().updated(values)
    robot = replace(
        robot,
        joint_names=tuple(robot.joint(n).name for n in settings.joints) or robot.joint_names,
        locked=settings.locked.named,
        gravity=settings.gravity or robot.gravity,
    )
    fields = (
        "armature",
        "damping",
        "friction",
        "torque_offset",
        "lower",
        "upper",
        "effort",
        "velocity",
    )
    return robot.with_values(
        **{f: getattr(settings, f).resolve(robot.joint_names, robot.values(f)) for f in fields}
    )
