"""Who gets the arm, and that the manager is asked at the moment that it matters."""

from importlib.util import find_spec
from types import SimpleNamespace

import pytest
from support.ros_rig import NAMES, ScriptedArm

from lagrange_control.settings.catalog import all_settings
from lagrange_control.settings.profiles import NO_HANDBACK

manager = pytest.importorskip("lagrange_control.ros.hardware.manager")
HandbackCandidates, HandbackChoice = manager.HandbackCandidates, manager.HandbackChoice

TRAJECTORY = "joint_trajectory_controller/JointTrajectoryController"
FORWARD = "forward_command_controller/ForwardCommandController"


def listed(name, kind=TRAJECTORY, state="inactive", interface="position", joints=NAMES):
    return manager.Listed(name, kind, state, tuple(f"{joint}/{interface}" for joint in joints))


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
    candidates = HandbackCandidates(all_settings({"profile": profile}), "effort_controller", NAMES)
    for controllers in lists:
        candidates.note(controllers)
    return candidates.choose(wanted)


def test_the_default_is_the_trajectory_controller_that_had_the_arm_last():
    assert choice("", CELL) == HandbackChoice(("plain", "scaled", "by_effort"))
    assert choice("", [CELL[-1]._replace(state="active")], CELL).names[0] == "scaled"
    assert "Nothing will hold the arm" in choice("", CELL[:6]).warning
    assert choice("none", CELL) == choice("") == HandbackChoice()


def test_a_named_controller_comes_first():
    assert choice("half", CELL).names[:2] == ("half", "plain")
    assert choice("plain").names == ("plain",)
    assert "unchecked" in choice("plain").warning


@pytest.mark.parametrize(
    ("wanted", "problem"),
    [
        ("scalde", "not loaded. Did you mean 'scaled'?"),
        ("forward_position", "its last command"),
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


class FakeManager:
    """Like ros2_control's, it deactivates first, and does not undo that if an activation fails."""

    def __init__(self, monkeypatch, broken=(), is_chained=False, others=()):
        class Request(SimpleNamespace):
            STRICT, timeout = 2, SimpleNamespace(sec=0)

        kind = SimpleNamespace(Request=Request)
        services = SimpleNamespace(ListControllers=kind, SwitchController=kind)
        monkeypatch.setattr(manager, "services", services)
        self.active, self.said = {"effort_controller"}, []
        self.broken, self.is_chained = broken, is_chained
        logger = SimpleNamespace(info=self.said.append, error=self.said.append)
        node = SimpleNamespace(get_logger=lambda: logger)
        parameters = SimpleNamespace(settings=all_settings({"profile": "ros2_control"}))
        self.client_side = manager.Manager(
            node, parameters, self, "effort_controller", NAMES, others
        )

    def client(self, kind, name):
        return SimpleNamespace(name=name, wait_for_service=bool)

    def call(self, client, request, timeout):
        if client.name.endswith("list_controllers"):
            return SimpleNamespace(controller=[self.state_of(x) for x in (*CELL[:3], *CELL[-2:])])
        if not self.active >= set(request.deactivate_controllers):
            return SimpleNamespace(ok=False)
        self.active -= set(request.deactivate_controllers)
        if ok := request.activate_controllers[0] not in self.broken:
            self.active |= set(request.activate_controllers)
        return SimpleNamespace(ok=ok)

    def state_of(self, item):
        return SimpleNamespace(
            name=item.name,
            type=item.type,
            state="active" if item.name in self.active else "inactive",
            required_command_interfaces=item.interfaces,
            is_chained=self.is_chained,
        )


@pytest.mark.parametrize(
    ("broken", "active", "words"),
    [
        (["plain"], {"scaled"}, "Handed the arm to scaled"),
        (["plain", "scaled"], {"effort_controller"}, "keeps our commands"),
        (["plain", "scaled", "effort_controller"], set(), "emergency stop"),
    ],
)
def test_after_a_failed_switch_someone_has_the_arm_or_it_is_said(
    monkeypatch, broken, active, words
):
    fake = FakeManager(monkeypatch, broken)
    assert fake.client_side.forward_is_active()
    fake.client_side.hand_back("Ctrl-C.")
    assert fake.active == active
    assert words in fake.said[-1]


def test_under_mit_every_forward_controller_must_be_active_and_all_give_way(monkeypatch):
    fake = FakeManager(monkeypatch, others=["forward_position"])
    assert fake.client_side.forward_is_active() is False
    assert fake.client_side.why_inactive == "forward_position is not active."
    fake.active.add("forward_position")
    assert fake.client_side.forward_is_active()
    fake.client_side.hand_back("Ctrl-C.")
    assert fake.active == {"plain"}


def test_a_chained_plugin_does_not_count_as_obeying_us(monkeypatch):
    ours = FakeManager(monkeypatch, is_chained=True).client_side
    assert ours.forward_is_active() is False
    assert "follows another controller" in ours.why_inactive


def watching_driver(rig, monkeypatch, is_active, hand_back=None, polls=True):
    from lagrange_control.ros.hardware import driver

    fake = SimpleNamespace(forward_is_active=is_active, hand_back=hand_back, why_inactive="Off.")
    fake.on_activity, fake.handback_choice = lambda _: None, HandbackChoice(("plain",))
    monkeypatch.setattr(driver, "Manager", lambda *_: fake)
    if not polls:
        monkeypatch.setattr(driver.Driver, "_poll", lambda *_: None)
    settings = all_settings({"profile": "ros2_control", "joints": NAMES})
    ours = driver.Driver(rig.node, SimpleNamespace(settings=settings))
    ours.watch(lambda _: None)
    rig.callback(ours.close)
    return ours


def test_the_heir_is_told_to_start_from_where_the_arm_is(rig, forward, monkeypatch):
    name = "set_last_command_interface_value_as_state_on_activation"
    heir = forward(NAMES, "plain", **{name: True})
    watching_driver(rig, monkeypatch, lambda: True)
    assert rig.until(lambda: heir.get_parameter(name).value is False)


@pytest.mark.parametrize("is_active", [True, False])
def test_a_handback_goes_by_the_managers_present_word_and_not_the_last_poll(
    rig, monkeypatch, is_active
):
    handed, word = [], [not is_active]
    ours = watching_driver(rig, monkeypatch, lambda: word[0], handed.append, polls=False)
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
        ours.state = "inactive"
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
    assert switches == [("scaled", "effort_controller"), ("plain",)]
