"""Everything that `lagrange check` finds out about a robot."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import get_args

from lagrange_control.checks.extras import extra_findings
from lagrange_control.checks.extremes import Extremes, extremes
from lagrange_control.checks.geometry import collision_findings
from lagrange_control.checks.limits import limit_findings
from lagrange_control.checks.masses import mass_findings
from lagrange_control.checks.mimics import mimic_findings
from lagrange_control.description.finding import Finding, Severity, several
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.dynamics.singularity import singular_cure


@dataclass(frozen=True, eq=False)
class Report:
    """A robot's figures, and its findings with the most severe first."""

    robot: Robot
    total_mass: float
    moving_mass: float
    extremes: Extremes
    findings: tuple[Finding, ...]


def check_robot(robot: Robot, from_loading: Iterable[Finding] = ()) -> Report:
    """Check a robot, and add to the findings that came with loading it."""
    model = Model(robot)
    found = extremes(model)
    findings = [
        *_singular(robot, found),
        *from_loading,
        *limit_findings(robot, model.mechanism.drives, found.gravity),
        *mimic_findings(robot, model.mechanism),
        *mass_findings(robot, model.mechanism, found.gravity),
        *extra_findings(robot),
        *collision_findings(robot),
    ]
    return Report(
        robot,
        sum(link.inertial.mass for link in robot.links),
        sum(body.inertial.mass for body in model.mechanism.bodies),
        found,
        tuple(sorted(findings, key=lambda finding: get_args(Severity).index(finding.severity))),
    )


def _singular(robot: Robot, found: Extremes) -> list[Finding]:
    if not found.singular:
        return []
    least, greatest = found.eigenvalues
    cause = "is singular: it can move without moving any inertia"
    if least < -1e-12 * abs(greatest):
        cause = "is not positive definite, because an inertia is impossible"
    problem = f"The mass matrix {cause}. Nothing can be simulated or controlled."
    place = several("joint", found.singular)
    return [Finding("error", "singular", place, problem, singular_cure(found.singular, robot))]
