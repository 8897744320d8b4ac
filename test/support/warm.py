"""Imported once by the process that the tests fork, so that no node traces the usual arm again."""

import lagrange_control as lc
from lagrange_control.cli import check, main, play, record, tune  # noqa: F401
from lagrange_control.ros import controller_node, plant_node, watchdog_node  # noqa: F401
from lagrange_control.ros.tools import client, live_tuning  # noqa: F401

_MODEL = lc.Model(lc.load_robot("ur5"))
lc.Plant(_MODEL)
for _profile in ("simulation", "ros2_control"):
    lc.Controller(_MODEL, profile=_profile)
