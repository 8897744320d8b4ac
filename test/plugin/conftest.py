"""Each build takes seconds, so the tests share them."""

from functools import cache
from unittest import mock

import numpy as np
import pytest
from support.plugin_core import Build

import lagrange_control as lc
from lagrange_control.control.registry import LAWS
from lagrange_control.plugin import hosted

ROBOT = {"armature": 0.05, "friction": 0.2, "damping": 0.3, "load_friction": 0.02}
OWN = {"loop_delay": 0.004, "feedforward_lead": 0.002, "lqr_equilibrium": [0.3, 0.9]}
OWN |= {"collision_reaction": "stop", "cartesian_stiffness": [500, 500, 0, 30, 0, 30]}


class Arm(Build):
    start = np.array([0.3, 0.9])
    rate = 256.0  # its period is exact, so the plugin's clock is the test's

    def __init__(self, folder, law, **shared):
        self.shared = {"profile": "ros2_control", "payload_mass": 0.1, **shared}
        settings = {**self.shared, **OWN, "rate": self.rate, "law": law}
        super().__init__(folder, lc.Model(lc.load_robot("two_link", **ROBOT)), settings)

    def plant(self, **flaws):
        return lc.Plant(self.model, position=self.start, **{**self.shared, **flaws})


@pytest.fixture(scope="session")
def arms(tmp_path_factory):
    @cache
    def built(law, interface):
        folder = tmp_path_factory.mktemp("plugin")
        if interface == "effort":
            return Arm(folder, law, command_scale=[2.0, -1.0])
        with mock.patch.object(hosted, "SWITCHABLE", (LAWS[law],)):  # the others take long to build
            return Arm(folder, law, command_interface=interface)

    def arm(law="computed_torque", interface="effort"):
        if interface == "effort" and LAWS.get(law) in hosted.SWITCHABLE:
            return built("computed_torque", interface).under(law)
        return built(law, interface)

    return arm
