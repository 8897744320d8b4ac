"""Lagrangian dynamics from a URDF, and model-based torque control with them.

The names here are the public interface, and submodules are internal. Each name is imported on
first use, so that nothing waits for SymPy, Matplotlib or Pinocchio unless it needs them.
"""

from importlib import import_module
from typing import Any

__version__ = "0.3.0"

_PUBLIC = {
    "description.robot": ["Robot"],
    "collision.checker": ["collisions", "collision_free"],
    "dynamics.model": ["Model"],
    "dynamics.stepping": ["Rollout"],
    "errors": [
        "InputError",
        "LagrangeError",
        "LagrangeWarning",
        "LogError",
        "RobotError",
        "RunError",
        "SettingError",
        "SingularError",
        "TrajectoryError",
        "UnavailableError",
    ],
    "settings.config": ["load_config"],
    "logs.log": ["Log"],
    "description.load": ["bundled_names", "load_robot", "robot_from_text"],
    "description.urdf.write": ["to_urdf"],
    "logs.load": ["load_log"],
    "symbolic.derive": ["derive"],
    "symbolic.energies": ["derive_from_energies"],
    "symbolic.equations": ["Equations"],
    "trajectory.trajectory": ["Trajectory"],
    "trajectory.goal": ["Goal", "Outcome", "Tolerances"],
    "trajectory.demo": ["demo_motion"],
    "motion.inverse_kinematics": ["inverse_kinematics"],
    "motion.retime": ["retime"],
    "motion.size": ["size"],
    "control.command": ["MotorCommand"],
    "control.controller": ["Controller"],
    "control.contact": ["GuardedMove"],
    "control.weighing": ["Weighing"],
    "kernel.modes": ["Mode"],
    "kernel.laws.law": ["Law"],
    "kernel.monitor": ["Cycle"],
    "simulation.plant": ["Plant"],
    "simulation.run": ["simulate"],
    "arms.arm": ["Arm", "connect"],
    "arms.run": ["run", "Run"],
    "arms.teleoperation": ["teleoperate"],
    "autotune.tune": ["tune"],
    "autotune.result": ["TunedArm", "TuningStopped"],
    "identification.excite": ["excite", "Excitation"],
    "identification.identify": ["identify"],
    "identification.result": ["Identification"],
    "report.animation": ["animate"],
    "report.plots": ["plot"],
}
_MODULES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
