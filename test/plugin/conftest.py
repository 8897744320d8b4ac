"""Each build takes seconds, so the tests share them."""

from functools import cache

import numpy as np
import pytest
from support.plugin_core import Build

import lagrange_control as lc

RATE = 256.0  # its period is exact, so the plugin's clock is the test's
ARMS = {  # the start, the robot's options, what plant and controller share, the controller's own
    "two_link": (
        [0.3, 0.9],
        {"armature": 0.05, "friction": 0.2, "damping": 0.3},
        {"profile": "ros2_control", "command_scale": [2.0, -1.0]},
        {"loop_delay": 0.004, "collision_reaction": "stop", "lqr_equilibrium": [0.3, 0.9]},
    ),
    "scara": (
        [2.1, -0.8, -0.05, 3.0],
        {"armature": 0.1, "damping": 0.5, "load_friction": 0.05, "torque_offset": 0.1},
        {"profile": "franka", "payload_mass": 0.7, "payload_center": [0.01, 0.02, 0.05]},
        {"loop_delay": 0.004, "velocity_filter": 0.002, "feedforward_lead": 0.002},
    ),
}
for _interface in ("mit", "position"):
    ARMS[_interface] = (
        *ARMS["two_link"][:2],
        {"profile": "ros2_control", "command_interface": _interface},
        {"loop_delay": 0.004},
    )


class Arm(Build):
    def __init__(self, folder, name, law):
        start, options, self.shared, own = ARMS[name]
        self.start, self.rate = np.array(start), RATE
        self.has_motors = "command_interface" in self.shared
        settings = {**self.shared, **own, "rate": RATE, "law": law}
        if law == "cartesian_impedance":
            settings["cartesian_stiffness"] = [500, 500, 0, 30, 30, 30]
        super().__init__(
            folder,
            lc.Model(lc.load_robot("two_link" if self.has_motors else name, **options)),
            settings,
        )

    def plant(self, **flaws):
        return lc.Plant(self.model, position=self.start, **{**self.shared, **flaws})


@pytest.fixture(scope="session")
def arms(tmp_path_factory):
    return cache(lambda name, law: Arm(tmp_path_factory.mktemp(name), name, law))
