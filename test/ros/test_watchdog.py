import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.watchdog_scenario import (
    assert_no_fight_and_release,
    reach_speed,
    start,
    stopping_distance,
)

ROTORS = {"default_armature": 0.5}
GAINS = {"motor_stiffness": [3000] * 3 + [300] * 3, "motor_damping": [150] * 3 + [20] * 3}
MIT = "effort", "position", "velocity"


@pytest.mark.parametrize(
    ("interfaces", "settings"),
    [
        (("effort",), {}),
        ((*MIT, "kp", "kd"), {"command_interface": "mit", **ROTORS}),
        (MIT, {"command_interface": "mit", **ROTORS, **GAINS}),
        (("position",), {"command_interface": "position", **ROTORS}),
    ],
    ids=["effort", "mit", "fixed_gains", "position"],
)
def test_the_arm_stops_when_the_controller_freezes_or_is_killed(rig, interfaces, settings):
    controller, arm = start(rig, (), interfaces, **settings)
    reach_speed(rig, arm)
    assert stopping_distance(arm, lambda: controller.send_signal(signal.SIGSTOP)) < 0.25
    controller.send_signal(signal.SIGCONT)
    assert_no_fight_and_release(rig, arm)
    if not settings:  # to the watchdog, it is the same under any interface
        reach_speed(rig, arm)
        assert stopping_distance(arm, controller.kill) < 0.25


@pytest.fixture
def two_hosts():
    """Two network namespaces, joined by a bridge in a third, with no way out of them."""
    names = near, far, switch = [f"lagrange_{role}_{os.getpid()}" for role in ("a", "b", "switch")]

    def ip(words, check=True):
        return subprocess.run(["ip", *words.split()], check=check, capture_output=True).returncode

    if not shutil.which("ip") or ip(f"netns add {switch}", check=False):
        pytest.skip("making network namespaces needs root and iproute2")
    try:
        ip(f"-n {switch} link add name bridge up type bridge mcast_snooping 0")
        for number, host in enumerate((near, far), 1):
            ip(f"netns add {host}")
            ip(f"-n {switch} link add name port{number} type veth peer name wire netns {host}")
            ip(f"-n {switch} link set dev port{number} master bridge up")
            ip(f"-n {host} address add 10.77.0.{number}/24 dev wire")
            ip(f"-n {host} link set dev wire up")
            ip(f"-n {host} link set dev lo up")
        yield names
    finally:
        for name in names:
            ip(f"netns delete {name}", check=False)


def test_the_arm_stops_when_the_link_is_cut(two_hosts, record_property):
    near, far, switch = two_hosts
    environment = {
        **os.environ,
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
        "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",  # shared memory would pass the cut
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
    }
    script = [sys.executable, "-m", "support.watchdog_scenario", far, switch]
    result = subprocess.run(
        ["timeout", "-s", "KILL", "150", "ip", "netns", "exec", near, *script],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    record_property("distance", distance := float(result.stdout.split()[-1]))
    assert distance < 0.25
