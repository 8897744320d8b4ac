"""The result of a file reader: a robot as its file has it, before settings and checks."""

from dataclasses import dataclass, field
from pathlib import Path

from lagrange_control.description.finding import Finding
from lagrange_control.description.geometry import Vector
from lagrange_control.description.parts import Coupling, Joint, Link
from lagrange_control.description.robot import STANDARD_GRAVITY
from lagrange_control.description.symbol import Symbol


@dataclass
class Draft:
    """Unvalidated, because a setting may still override a wrong value in it."""

    name: str
    links: list[Link] = field(default_factory=list)
    joints: list[Joint] = field(default_factory=list)
    gravity: Vector = STANDARD_GRAVITY
    couplings: list[Coupling] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    urdf: bytes | None = None
    sliding_speed: float = 0.0
    included: tuple[Path, ...] = ()
    disabled_pairs: set[frozenset[str]] = field(default_factory=set)  # of links that may touch
