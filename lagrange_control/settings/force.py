"""Settings of force control."""

from dataclasses import dataclass

from lagrange_control.settings.schema import Group, number


@dataclass(frozen=True)
class ForceSettings(Group):
    """How a wrench is exerted."""

    approach_speed: float = number(
        0.02,
        "How fast a tool that is to exert a wrench moves while it meets nothing.",
        unit="m/s",
        low=1e-4,
        high=0.25,
    )
    approach_distance: float = number(
        0.05, "How far it does so before the arm is stopped.", unit="m", low=1e-4, high=10
    )
    force_bandwidth: float | None = number(
        None,
        "How fast an error of force dies away, up to twice the default. Default: ω/2, or less in "
        "a late loop.",
        unit="rad/s",
        low=0.01,
    )
