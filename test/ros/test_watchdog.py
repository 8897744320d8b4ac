import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support.watchdog_scenario import (
    assert_no_fight_and_release,
    start_cruising,
    stopping_distance,
)


def test_the_arm_stops_when_the_controller_is_killed(rig, record_property):
    controller, arm = start_cruising(rig)
    record_property("distance", distance := stopping_distance(arm, controller.kill))
    assert distance < 0.25


def test_the_arm_stops_when_the_controller_freezes_and_is_not_fought_over(rig, record_property):
    controller, arm = start_cruising(rig)
    distance = stopping_distance(arm, lambda: controller.send_signal(signal.SIGSTOP))
    controller.send_signal(signal.SIGCONT)
    record_property("distance", distance)
    assert distance < 0.25
    assert_no_fight_and_release(rig, arm)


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
