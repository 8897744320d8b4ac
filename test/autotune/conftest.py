import pytest
from support.tuned_arm import Watched, geared_plant

import lagrange_control as lc


@pytest.fixture(scope="session")
def robot():
    return lc.load_robot("two_link")


@pytest.fixture(scope="session")
def run(robot):
    """The tuning of a geared arm that it knows nothing of, and that arm."""
    arm = Watched(geared_plant(robot))
    return lc.tune(robot, arm, rate=200), arm
