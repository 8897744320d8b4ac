"""What the plugin holds a robot_description against."""

from lagrange_control.description.mechanism import GROUND, mechanism
from lagrange_control.description.robot import Robot
from lagrange_control.plugin.cpp_text import header, row


def description_header(package: str, robot: Robot) -> list[str]:
    """The joints and masses that the dynamics depend on, to hold a robot_description against."""
    frames = mechanism(robot).frames
    moving = [link for link in robot.links if frames[link.name][0] != GROUND]
    needed = {link.name for link in moving if link.inertial.mass}
    needed |= {joint.child for joint in robot.coordinates}
    for joint in reversed(robot.joints):
        if joint.child in needed:
            needed.add(joint.parent)
    joints = []
    for joint in (joint for joint in robot.joints if joint.child in needed):
        pose, slides = joint.origin.matrix(), joint.kind == "prismatic"
        names = joint.name, joint.parent, joint.child, joint.movable and not slides, slides
        joints += row([*names, pose[:3, 3], pose[:3, 0], pose[:3, 1], joint.axis])
    links = [x for it in moving for x in row([it.name, it.inertial.mass, it.inertial.center])]
    lines = [
        "struct Joint {",
        "  const char *name, *parent, *child;",
        "  bool turns, slides;",
        "  std::array<double, 3> origin, x, y;  // of its frame, in the parent's",
        "  std::array<double, 3> axis;",
        "};",
        "",
        *("struct Link {", "  const char *name;", "  double mass;"),
        *("  std::array<double, 3> center;", "};", ""),
        *("inline constexpr Joint JOINTS[] = {", *joints, "};", ""),
        *("inline constexpr Link LINKS[] = {", *links, "};"),
    ]
    return header(
        "The robot that this package was generated for.", f"{package}::description", lines
    )
