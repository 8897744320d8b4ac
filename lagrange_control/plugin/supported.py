"""Which settings the plugin can honour. One that it would ignore is refused."""

import numpy as np

from lagrange_control.description.robot import Robot
from lagrange_control.errors import SettingError
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.laws import ImpedanceSettings, SingleLawSettings

_HONOURED = """
    profile rate arm_adds_gravity arm_adds_friction arm_robot arm_payload_mass arm_payload_center
    tool_link payload_mass payload_center payload_inertia default_armature command_scale
    natural_frequency damping_ratio integral_ratio min_stiffness loop_delay torque_rate_limit
    max_default_frequency feedback_limit max_tracking_error max_speed max_oscillation
    saturation_time limit_margin standby_damping transition_time state_timeout velocity_filter
    allow_partial_joints_goal path_tolerance goal_tolerance stopped_velocity_tolerance goal_time
    feedforward_lead velocity_lag roll_off tuned_inertia
"""
# These act only on logs, on the node's own motions, or together with a setting that is refused.
_IDLE = """
    effort_scale law_parameters blend_distance blend_acceleration blend_jerk move_speed
    observer_bandwidth collision_force collision_torque avoid_collisions
"""


def require_supported(robot: Robot, settings: ControlSettings) -> None:
    """Raise SettingError, with the cure, for what only the Python controller can do."""
    cure = "Use lagrange_controller with the stock forward controller."
    if settings.profile in ("trossen", "kuka"):
        raise SettingError(
            f"The driver of {settings.profile} lacks the plugin's interfaces. {cure}"
        )
    robot.require_motors("The ros2_control plugin", cure)
    efforts = zip(robot.joint_names, robot.values("effort"), strict=True)
    if unlimited := [name for name, effort in efforts if np.isinf(effort)]:
        raise SettingError(
            f"No effort limit is known for {', '.join(unlimited)}, and the plugin needs one. "
            f"Set joint.{unlimited[0]}.effort."
        )
    other_laws = *SingleLawSettings.schema(), *ImpedanceSettings.schema()
    known, usual = {*_HONOURED.split(), *_IDLE.split(), *other_laws}, ControlSettings()
    changed = [x for x in settings.schema() if getattr(settings, x) != getattr(usual, x)]
    if refused := [name for name in changed if name not in known]:
        defaults = " ".join(f"{name}=" for name in refused)
        raise SettingError(
            "The plugin runs computed_torque with the usual guards, and would ignore "
            f"{', '.join(refused)}. Generate it with `--set {defaults}`. lagrange_controller can "
            "keep its settings, and send its commands through the plugin."
        )
