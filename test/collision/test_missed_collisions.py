"""Descriptions in which a rule for coarse or absent shapes could hide a real contact."""

import re
from functools import partial

import numpy as np
import pytest

import lagrange_control as lc
from lagrange_control.checks.report import collision_findings
from lagrange_control.cli.play import _clearance
from lagrange_control.collision.parts import capsule, hull_of

UPRIGHT = [0.0, -1.3, 1.4, -1.7, -1.57, 0.0]
ELBOW_DOWN = [0.0, 0.3, -2.0, 0.0, 0.0, 0.0]
TABLE = '<origin xyz="0 0 -0.051"/><geometry><box size="3 3 0.1"/></geometry>'


def ur5(change=lambda text: text, **scene):
    return lc.robot_from_text(change(lc.to_urdf(lc.load_robot("ur5"))), **scene)


def with_link(text, name, content, parent):
    joint = f'<joint name="{name}" type="fixed"><parent link="{parent}"/><child link="{name}"/>'
    return text.replace("</robot>", f'<link name="{name}">{content}</link>{joint}</joint></robot>')


def without(text, link, tags):
    def strip(match):
        return re.sub(rf"<({tags})\b.*?</\1>", "", match[0], flags=re.S)

    return re.sub(rf'<link name="{link}".*?</link>', strip, text, flags=re.S)


def pairs(robot, q):
    return {frozenset(found[:2]) for found in lc.collisions(robot, q)}


@pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
@pytest.mark.parametrize("meshes_are_missing", [False, True])
def test_a_table_in_the_urdf_stops_the_arm_as_a_box_does(meshes_are_missing):
    def arm(text):
        lost = '<geometry><mesh filename="lost.stl"/></geometry>'
        return (
            re.sub("<geometry>.*?</geometry>", lost, text, flags=re.S)
            if meshes_are_missing
            else text
        )

    table = f"<collision>{TABLE}</collision>"
    linked = ur5(lambda text: with_link(arm(text), "table", table, "base_link"))
    boxed = ur5(arm, boxes=[0, 0, -0.051, 3, 3, 0.1])
    assert {"upper_arm_link", "table"} in pairs(linked, ELBOW_DOWN)
    q = np.random.default_rng(0).uniform(-3, 3, (200, 6))
    assert (lc.collision_free(linked, q) == lc.collision_free(boxed, q)).all()


def test_check_names_a_pair_that_is_excused():
    base = '<link name="base_link">'
    robot = ur5(lambda text: text.replace(base, f"{base}<collision>{TABLE}</collision>"))
    assert "base_link with upper_arm_link" in str(list(collision_findings(robot)))
    assert not list(collision_findings(lc.load_robot("ur5")))


def test_a_link_without_a_collision_shape_is_checked_by_its_visuals_or_by_capsules():
    robot = ur5(lambda text: without(text, "forearm_link", "collision"), floor=0.0)
    assert {"forearm_link", "floor"} in pairs(robot, ELBOW_DOWN)
    robot = ur5(lambda text: without(text, "forearm_link", "collision|visual"), floor=0.0)
    with pytest.warns(lc.LagrangeWarning, match="forearm_link.*capsules"):
        assert {"forearm_link", "floor"} in pairs(robot, ELBOW_DOWN)


def test_play_calls_a_motion_clear_only_if_every_link_was_checked():
    report = partial(_clearance, may_collide=True)
    still, down = (lc.Trajectory([0, 2], [UPRIGHT, q]) for q in (UPRIGHT, ELBOW_DOWN))
    model = lc.Model(ur5(floor=0.0))
    assert report(model, still).startswith("It is clear")
    assert re.match(r"THE MOTION COLLIDES: at 1\.\d\d s, .* floor", report(model, down))
    tool = '<visual><geometry><sphere radius="0.1"/></geometry></visual>'
    model = lc.Model(ur5(lambda text: with_link(text, "drill", tool, "tool0")))
    with pytest.warns(lc.LagrangeWarning, match="not checked for link 'drill'"):
        assert "there may be one" in report(model, still)


def test_a_robot_of_very_many_shapes_is_checked_and_still_has_its_demo():
    ball = "<collision><geometry><sphere radius='0.01'/></geometry></collision>"
    robot = ur5(lambda text: text.replace("<collision>", 50 * ball + "<collision>"), floor=0.0)
    assert pairs(robot, ELBOW_DOWN) >= pairs(ur5(floor=0.0), ELBOW_DOWN)
    assert np.ptp(lc.demo_motion(lc.Model(robot), UPRIGHT).positions, axis=0).mean() > 0.3


def test_a_hull_holds_its_solids():
    corners = np.array(hull_of([capsule(np.zeros(3), np.zeros(3), 1.0)]).geometry.points())
    directions = np.random.default_rng(0).normal(size=(5000, 3))
    assert ((directions @ corners.T).max(axis=1) >= np.linalg.norm(directions, axis=1)).all()
