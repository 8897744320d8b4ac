"""Settings of force control."""

from dataclasses import dataclass

from lagrange_control.settings.schema import Group, number


@dataclass(frozen=True)
class ForceSettings(Group):
    """How a wrench is exerted."""

    approach_speed: float = number(
        0.02,
        "The tool's speed while it approaches a surface, before it makes contact.",
        unit="m/s",
        low=1e-4,
        high=0.25,
    )
    approach_distance: float = number(
        0.05,
        "How far the tool may approach without making contact, before the arm is stopped.",
        unit="m",
        low=1e-4,
        high=10,
    )
    force_bandwidth: float | None = number(
        None,
        "The bandwidth of the force control loop. Values above twice the default are clamped. "
        "Default: ω/2, or less if the loop has a long delay.",
        unit="rad/s",
        low=0.01,
    )
