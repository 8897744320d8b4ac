"""The collision findings of `lagrange check`."""

from collections.abc import Iterator

from lagrange_control.collision.checker import checker_for, guess_note, unchecked_note
from lagrange_control.description.finding import Finding
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.sampling import sample_positions
from lagrange_control.errors import RobotError

_SAMPLES = 200


def collision_findings(robot: Robot) -> Iterator[Finding]:
    """Guessed shapes, what is not checked, a collision at zero, and no free position."""
    try:
        checker = checker_for(robot, warn=False)
    except RobotError as error:
        yield Finding("note", "collision-unchecked", "robot", str(error), "")
        return
    if checker.guessed:
        yield Finding("note", "capsules", "robot", *guess_note(checker))
    if checker.unchecked:
        yield Finding("note", "collision-unchecked", "robot", *unchecked_note(checker))
    if checker.exempt_pairs:
        pairs = ", ".join(f"{first} with {second}" for first, second in checker.exempt_pairs)
        problem = f"These touch so often that they are never checked: {pairs}."
        cure = "If such a pair must not touch, give it finer shapes, or give an obstacle a link."
        yield Finding("note", "collision-unchecked", "robot", problem, cure)
    if not (found := checker.collisions(robot.values("nearest_zero"))):
        return
    free = checker.free(sample_positions(robot, _SAMPLES), 0 * checker.margins).mean()
    problem = f"At the position nearest zero, {', and '.join(map(str, found[:3]))}. "
    if free:
        problem += f"{free:.0%} of random positions are free."
        cure = "Start a simulation elsewhere. If the links may touch, list them in an `srdf`."
        yield Finding("note", "collision", "robot", problem, cure)
    else:
        problem += f"None of {_SAMPLES} random positions is free."
        cure = "Check `floor`, `boxes` and the meshes' scale, or give an `srdf`."
        yield Finding("note" if checker.guessed else "warning", "collision", "robot", problem, cure)
