"""Nodes as child processes that cannot reach a real driver. This needs no rclpy."""

import contextlib
import ctypes
import importlib.util
import os
import random
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from lagrange_control.errors import UnavailableError
from lagrange_control.settings.yaml_values import config_text

# ROS 2 documents 0 to 101 and 215 to 232 as free of port clashes, and people use the low ones.
_DOMAINS = range(215, 233)
_OUTWARD = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_SUPER_CLIENT", "CYCLONEDDS_URI")
_OUTWARD_FILES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_SET_PARENT_DEATH_SIGNAL = 1

LAUNCHER = "LAGRANGE_LAUNCHER"  # a node ends with the process whose id is in this variable

# Relative names, forced on every simulation, so that its namespace holds whatever its config says.
SIMULATED_TOPICS = {
    "state_topic": "joint_states",
    "command_topic": "effort_controller/commands",
    "controller_manager": "controller_manager",
    "program_topic": "",
    "handback_controller": "",
}
SIMULATED_WRENCH = "wrench"


def in_simulation(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings on the simulated topics. A force sensor, if they name one, is the plant's."""
    sensor = {"wrench_topic": SIMULATED_WRENCH} if settings.get("wrench_topic") else {}
    return {**settings, **SIMULATED_TOPICS, **sensor, "tuned_in_simulation": False}


def has_ros() -> bool:
    """Whether the nodes can run here."""
    return importlib.util.find_spec("rclpy") is not None


def require_ros(feature: str) -> None:
    """Raise unless rclpy is installed."""
    if not has_ros():
        raise UnavailableError(
            f"{feature} needs ROS 2. Source your ROS installation or, on Linux, install this "
            "package with its extra `ros`."
        )


def isolate() -> None:
    """Move this process and its children to loopback and a domain of their own."""
    usual = os.environ.get("ROS_DOMAIN_ID")
    domains = [str(domain) for domain in _DOMAINS if str(domain) != usual]
    for name in (*_OUTWARD, *_OUTWARD_FILES, "ROS_LOCALHOST_ONLY"):
        os.environ.pop(name, None)
    os.environ["ROS_DOMAIN_ID"] = random.SystemRandom().choice(domains)
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    if "zenoh" in os.environ.get("RMW_IMPLEMENTATION", ""):  # its router ignores all of the above
        os.environ["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def parameter_file(path: Path, settings: Mapping[str, Any]) -> str:
    """Write settings for any node to read."""
    values = {name: value for name, value in settings.items() if value not in (None, [], ())}
    path.write_text(config_text(values), "utf-8")
    return str(path)


def node_command(node: str, namespace: str, settings: Mapping[str, Any], folder: Path) -> list[str]:
    """The command that runs "controller", "plant" or "watchdog", with its parameter file."""
    path = parameter_file(folder / f"{node}.yaml", settings)
    module = f"lagrange_control.ros.{node}_node"
    remap = ["-r", f"__ns:={namespace}"]
    return [sys.executable, "-m", module, "--ros-args", *remap, "--params-file", path]


@contextlib.contextmanager
def child(command: list[str], output: IO[Any] | None = None) -> Iterator["subprocess.Popen[bytes]"]:
    """A process that ends with this block, or on Linux with this process if that is killed."""
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None
    process = subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=output,
        stderr=output,
        env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=prctl and (lambda: prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)),
    )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(timeout=5.0)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
