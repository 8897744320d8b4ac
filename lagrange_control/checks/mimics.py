"""Mimic joints that their leader can drive past their own limits."""

from collections.abc import Iterator

from lagrange_control.description.finding import Finding, set_option
from lagrange_control.description.mechanism import Body, Mechanism
from lagrange_control.description.parts import Joint
from lagrange_control.description.robot import Robot

_ROUNDING = 0.01  # of the follower's range or speed: files round both joints' limits


def mimic_findings(robot: Robot, mechanism: Mechanism) -> Iterator[Finding]:
    """Compare each moving follower's limits with those of the coordinate that it follows."""
    for body in mechanism.bodies:
        if body.joint.mimic and body.multiplier:
            leader = robot.joint(robot.joint_names[body.coordinate])
            for problem, cure in (*_range(body, leader), *_speed(body, leader)):
                yield Finding(
                    "warning", "mimic-limits", f"joint {body.joint.name!r}", problem, cure
                )


def _range(body: Body, leader: Joint) -> Iterator[tuple[str, str]]:
    own = (body.joint.lower, body.joint.upper)
    least, most = sorted((limit - body.offset) / body.multiplier + 0.0 for limit in own)
    lower, upper = max(least, leader.lower), min(most, leader.upper)
    slack = _ROUNDING * min(max(upper - lower, 0.0), 1.0)
    if leader.lower >= least - slack and leader.upper <= most + slack:
        return
    start, end = sorted(body.multiplier * q + body.offset for q in (leader.lower, leader.upper))
    problem = (
        f"Following {leader.name!r} takes it from {start:g} to {end:g}, past its own limits of "
        f"{own[0]:g} to {own[1]:g}, so the controller narrows the leader's."
    )
    cure = "Correct its limits, or the multiplier and offset of its <mimic>"
    if lower < upper:
        option = set_option([leader.name], {"lower": f"{lower:g}", "upper": f"{upper:g}"})
        cure += f", or narrow the leader's with {option}"
    yield problem, f"{cure}."


def _speed(body: Body, leader: Joint) -> Iterator[tuple[str, str]]:
    allowed = body.joint.velocity / abs(body.multiplier)
    if leader.velocity > (1 + _ROUNDING) * allowed:
        problem = (
            f"Following {leader.name!r} can take it past its own velocity limit of "
            f"{body.joint.velocity:g}, so the controller slows the leader."
        )
        yield (
            problem,
            f"Slow the leader: {set_option([leader.name], {'velocity': f'{allowed:g}'})}.",
        )
