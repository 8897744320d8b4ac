"""rviz2 passes over a misspelt property in silence. The names here are from its Jazzy source."""

import math
from xml.etree import ElementTree

import pytest
import yaml

from lagrange_control import bundled_names, load_robot, to_urdf
from lagrange_control.files import share_directory

PROPERTIES = {
    "rviz_default_plugins/Grid": "Reference Frame, Plane Cell Count, Normal Cell Count, Cell Size, "
    "Line Style, Color, Alpha, Plane, Offset",
    "rviz_default_plugins/RobotModel": "Visual Enabled, Collision Enabled, Mass Properties, Alpha, "
    "Update Interval, Description Source, Description File, Description Topic, TF Prefix, Links",
    "rviz_default_plugins/MarkerArray": "Topic, Namespaces",
}


@pytest.fixture
def manager():
    text = (share_directory() / "config" / "lagrange.rviz").read_text(encoding="utf-8")
    return yaml.safe_load(text)["Visualization Manager"]


def test_every_display_is_on_and_has_only_properties_that_rviz_knows(manager):
    assert [display["Class"] for display in manager["Displays"]] == [
        *PROPERTIES,
        "rviz_default_plugins/MarkerArray",
    ]
    for display in manager["Displays"]:
        assert display["Enabled"]
        assert set(display) <= {
            "Class",
            "Name",
            "Enabled",
            *PROPERTIES[display["Class"]].split(", "),
        }


def test_topics_are_relative_and_their_qos_matches_the_publishers(manager):
    _, robot, markers, world = manager["Displays"]
    policies = ("Value", "Reliability Policy", "Durability Policy")
    description = [robot["Description Topic"][name] for name in policies]
    assert description == ["robot_description", "Reliable", "Transient Local"]
    paths = [markers["Topic"][name] for name in policies]
    assert paths == ["lagrange_controller/markers", "Reliable", "Volatile"]
    surfaces = [world["Topic"][name] for name in policies]
    assert surfaces == ["lagrange_plant/surfaces", "Reliable", "Transient Local"]


def test_the_camera_faces_the_planar_robots_from_above_the_floor(manager):
    view = manager["Views"]["Current"]
    assert math.sin(view["Yaw"]) * math.cos(view["Pitch"]) < -0.8  # rviz's y of the camera
    assert view["Pitch"] > 0


@pytest.mark.parametrize("name", bundled_names())
def test_no_bundled_root_link_has_inertia_for_robot_state_publisher_to_warn_of(name):
    robot = load_robot(name)
    assert (
        ElementTree.fromstring(to_urdf(robot)).find(f"link[@name='{robot.root}']/inertial") is None
    )
