"""One arm's limits and settings, read from the Config that the Python controller would run."""

import numpy as np

from lagrange_control.control import (
    guards,
    supervisor,
    tuning,
)
from lagrange_control.control.config import Config
from lagrange_control.kernel import scales
from lagrange_control.plugin.cpp_text import definitions, header, literals
from lagrange_control.settings.nodes import NodeSettings

COMMAND_TIMEOUT = 0.03  # s: longer than the gaps of a busy computer, and 15 mrad at 0.5 rad/s
PICK_UP = 0.01  # rad: MoveIt's own tolerance on where a trajectory starts
GAINS = "natural_frequency", "damping_ratio", "integral_ratio"
PAYLOAD = "payload_mass", "payload_center", "payload_inertia"


def arm_header(package: str, config: Config) -> list[str]:
    """The arm's limits, and all that follows from settings that are not parameters."""
    settings, tuned, bounds = config.settings, config.tuning, config.thresholds
    envelope, names, limits = tuned.envelope, tuned.names, config.limits
    is_real = settings.profile != "simulation"
    softest = tuning.Tuning(envelope, settings, tuned.rate, softening=supervisor._SOFTEST)
    groups = {
        "The joints. RADIAN turns a threshold in radians into the joint's own unit.": {
            "JOINT_NAMES": names,
            "TURNING": envelope.turning,
            "RADIAN": envelope.radian,
            "LOWER": envelope.lower,
            "UPPER": envelope.upper,
            "EFFORT": limits.effort,
            "FASTEST": envelope.fastest,
        },
        "The defaults of the parameters. NaN asks for a derived value.": {
            **{x.upper(): getattr(settings, x).resolve(names, np.nan) for x in GAINS},
            "PAYLOAD": np.hstack([getattr(settings, x) for x in PAYLOAD]).astype(float),
            "RATE": float(tuned.rate),
            "COMMAND_TIMEOUT": COMMAND_TIMEOUT,
        },
        "The driver and the drives.": {
            "IS_HARDWARE": tuned.is_hardware,
            "ADDS_GRAVITY": limits.arm_model is not None,
            "COMMAND_SCALE": limits.scale,
            "LONGEST_DELAY": float(tuned.longest_delay or 0.0),
            "ARMATURE": tuned.model.robot.values("armature"),
            "HEAVIEST_ROTOR": scales.heaviest_rotor(tuned),
            "VISCOUS_FRICTION": scales.viscous_friction(tuned).diagonal(),
            "TORQUE_OFFSET": tuned.drives.torque_offset,
        },
        "Gains and filters.": {
            "MAX_DEFAULT_FREQUENCY": float(settings.max_default_frequency),
            "UNSTABLE_FROM": (
                tuning._UNSTABLE_WITH_A_DRIVER if is_real else tuning._UNSTABLE_IN_SIMULATION
            ),
            "MIN_STIFFNESS": settings.min_stiffness.resolve(names),
            "STANDBY_DAMPING": settings.standby_damping.resolve(names, np.nan),
            "TUNED_INERTIA": settings.tuned_inertia.resolve(names, np.inf),
            "ROLL_OFF": float(settings.roll_off.resolve(names, np.nan).max()),
            "FEEDFORWARD_LEAD": float(settings.feedforward_lead),
            "VELOCITY_LAG": float(settings.velocity_lag),
            "VELOCITY_FILTER": float(settings.velocity_filter),
            "TRANSITION_TIME": float(settings.transition_time),
        },
        "Limits and guards.": {
            "IS_RATE_LIMITED": limits.is_rate_limited,
            "TORQUE_RATE_LIMIT": limits.slew,
            "HAS_FEEDBACK_LIMIT": bool(settings.feedback_limit),
            "FEEDBACK_LIMIT": settings.feedback_limit.resolve(names, np.inf),
            "MAX_SPEED": bounds.speed,
            "MAX_TRACKING_ERROR": bounds.error,
            "MAX_ERROR_WHEN_SOFT": guards.Thresholds(softest).error,
            "MAX_OSCILLATION": bounds.oscillation,
            "SATURATION_TIME": float(bounds.saturation_time),
            "STICTION": bounds.stiction,
            "STATE_TIMEOUT": float(settings.state_timeout),
            "PICK_UP": PICK_UP,
            "LOWER_WALL": config.barrier._walls[0],
            "UPPER_WALL": config.barrier._walls[1],
            "BARRIER_TRAVEL": config.barrier._travel,
            "BRAKE_BOUND": config.brake.bound,
            "BARE_INERTIA": config.brake.lightest,
        },
        "Poses across the workspace, for the range of each joint's inertia.": {
            "POSES": envelope._poses
        },
    }
    schema = {x: settings.schema()[x] for x in (*GAINS, *PAYLOAD)}
    schema["command_timeout"] = NodeSettings.schema()["watchdog_timeout"]
    lines = [f"inline constexpr std::size_t JOINTS = {len(names)};"]
    for heading, values in groups.items():
        lines += ["", f"// {heading}", *definitions(values)]
    lines += ["", "struct Range {", "  double low, high;", "};", "", "namespace ranges {"]
    for name, x in schema.items():
        lines.append(f"inline constexpr Range {name.upper()}{{{literals([x.low, x.high])}}};")
    return header(
        "This arm's limits and settings.", f"{package}::arm", [*lines, "}  // namespace ranges"]
    )
