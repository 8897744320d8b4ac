"""Who gets the arm, and that the manager is asked at the moment that it matters."""

from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from support.ros_rig import NAMES, ScriptedArm

from lagrange_control.ros.hardware.handback import HandbackCandidates, HandbackChoice, Listed
from lagrange_control.settings.catalog import all_settings
from lagrange_control.settings.profiles import NO_HANDBACK

TRAJECTORY = "joint_trajectory_controller/JointTrajectoryController"
FORWARD = "forward_command_controller/ForwardCommandController"


def listed(name, kind=TRAJECTORY, state="inactive", interface="position", joints=NAMES):
    return Listed(name, kind, state, tuple(f"{joint}/{interface}" for joint in joints))


CELL = [
    listed("effort_controller", FORWARD, "active", "effort"),
    listed("broadcaster", "joint_state_broadcaster/JointStateBroadcaster", "active", joints=[]),
    listed("forward_position", FORWARD),
    listed("gripper", state="active", joints=["finger"]),
    listed("half", joints=NAMES[:3]),
    listed("broken", state="unconfigured"),
    listed("by_effort", interface="effort"),
    listed("plain"),
    listed("scaled", "ur_controllers/ScaledJointTrajectoryController"),
]


def choice(wanted, *lists, profile="ros2_control"):
    candidates = HandbackCandidates(profile, "effort_controller", NAMES)
    for controllers in lists:
        candidates.note(controllers)
    return candidates.choose(wanted)


def test_the_default_is_the_trajectory_controller_that_had_the_arm_last():
    assert choice("", CELL) == HandbackChoice(("plain", "scaled", "by_effort"))
    assert choice("", [CELL[-1]._replace(state="active")], CELL).names[0] == "scaled"
    assert "Nothing will hold the arm" in choice("", CELL[:6]).warning
    assert choice("none", CELL) == choice("") == HandbackChoice()


def test_a_named_controller_comes_first_whatever_its_type():
    assert choice("forward_position", CELL).names[:2] == ("forward_position", "plain")
    assert choice("plain").names == ("plain",)
    assert "unchecked" in choice("plain").warning


@pytest.mark.parametrize(
    ("wanted", "problem"),
    [
        ("scalde", "not loaded. Did you mean 'scaled'?"),
        ("broken", "unconfigured"),
        ("gripper", "none of the arm's joints"),
        ("broadcaster", "none of the arm's joints"),
        ("effort_controller", "takes our commands"),
    ],
)
def test_a_wrong_name_is_an_error_and_the_default_still_gets_the_arm(wanted, problem):
    found = choice(wanted, CELL)
    assert problem in found.error
    assert found.names[0] == "plain"


@pytest.mark.parametrize("profile", NO_HANDBACK)
def test_there_is_no_default_where_switching_back_holds_nothing(profile):
    found = choice("", CELL, profile=profile)
    assert not found.names
    assert NO_HANDBACK[profile] in found.warning
    assert choice("scaled", CELL, profile=profile).names == ("scaled",)


@pytest.mark.parametrize("is_active", [True, False])
def test_a_handback_goes_by_the_managers_present_word_and_not_the_last_poll(
    rig, monkeypatch, is_active
):
    from lagrange_control.ros.hardware import driver

    handed, word = [], [not is_active]
    manager = SimpleNamespace(
        forward_is_active=lambda: word[0], hand_back=handed.append, on_activity=lambda _: None
    )
    monkeypatch.setattr(driver, "Manager", lambda *_: manager)
    monkeypatch.setattr(driver.Driver, "_poll", lambda self: None)
    settings = all_settings({"profile": "ros2_control", "joints": NAMES})
    ours = driver.Driver(rig.node, SimpleNamespace(settings=settings))
    ours.watch(lambda _: None)
    rig.callback(ours.close)
    ours.refresh()
    assert ours.is_switched_away is is_active
    word[0] = is_active
    ours.hand_back("Ctrl-C.")
    assert handed == ["Ctrl-C."] * is_active


@pytest.mark.skipif(not find_spec("controller_manager_msgs"), reason="its package is absent")
def test_it_follows_the_manager_and_hands_the_arm_back(rig, forward):
    from controller_manager_msgs import msg, srv

    cell = [
        msg.ControllerState(
            name=x.name, type=x.type, state=x.state, required_command_interfaces=x.interfaces
        )
        for x in CELL
    ]
    ours, switches = cell[0], []

    def on_switch(request, response):
        switches.append((*request.activate_controllers, *request.deactivate_controllers))
        response.ok = len(switches) > 1
        return response

    serve, answer = rig.node.create_service, srv.ListControllers.Response
    serve(srv.SwitchController, "controller_manager/switch_controller", on_switch)
    serve(
        srv.ListControllers,
        "controller_manager/list_controllers",
        lambda *_: answer(controller=cell),
    )
    forward(NAMES)
    settings = {"profile": "ros2_control", "handback_controller": "scalde"}
    process = rig.start("controller", use_sim_time=True, **settings)
    ScriptedArm(rig)
    rig.said("Did you mean 'scaled'")
    assert not rig.trigger("engage").success
    assert rig.set("handback_controller", "scaled").successful
    for state in ("active", "inactive", "active", "inactive"):
        ours.state = state
        assert rig.trigger("engage").success is (state == "active")
    rig.said("Mode: standby. effort_controller is not active")
    rig.on_poll = lambda: rig.executor.spin_once(timeout_sec=0.01)
    ours.state = "active"
    process.terminate()
    rig.said("Handed the arm to plain")
    assert switches == [("scaled", "effort_controller"), ("plain", "effort_controller")]
