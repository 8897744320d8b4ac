import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lagrange_control as lc
from lagrange_control.cli.main import main
from lagrange_control.errors import InputError, LagrangeError, LagrangeWarning, SettingError
from lagrange_control.settings.config import parse_assignments, read_config

NODE = "lagrange_controller"
CLEAN = """\
lagrange_controller:
  ros__parameters:
    effort: 1000.0
    joints: [shoulder, elbow]
    joint:
      elbow:
        armature: 0.001
/**:
  ros__parameters:
    use_sim_time: true
    qos_overrides: {/clock: {subscription: {depth: 1}}}
    effort: 5.0
    gravity: [0.0, 0.0, -9.81]
lagrange_plant:
  ros__parameters:
    friction: 2.0
robot_state_publisher:
  ros__parameters:
    publish_frequency: 50.0
"""
VALUES = {
    "effort": 1000.0,
    "gravity": [0.0, 0.0, -9.81],
    "joints": ["shoulder", "elbow"],
    "joint.elbow.armature": 0.001,
}
NESTED = "joint:\n      elbow:\n        armature: 0.001"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "settings.yaml"

    def read(content, node=NODE):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_config(path, node)

    return read


def test_a_node_gets_its_own_section_over_the_wildcard(read):
    assert read(CLEAN) == VALUES
    plant = {"effort": 5.0, "gravity": [0.0, 0.0, -9.81], "friction": 2.0}
    assert read(CLEAN, "lagrange_plant") == plant


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        (f"{NODE}:", f"\ufeff---\n{NODE}:"),
        (f"{NODE}:", f"/{NODE}:"),
        (f"{NODE}:", f"/left/{NODE}:"),
        (f"{NODE}:", f"/**/{NODE}:"),
        ("/**:", "/*:"),
        ("1000.0", "1000"),
        ("1000.0", "1e3"),
        ("1000.0", "'1000'"),
        ("0.001", "1e-3"),
        ("-9.81", "−9.81"),
        ("[0.0, 0.0, -9.81]", "[0,0, -9.81]"),
        ("[0.0, 0.0, -9.81]", "\n      - 0\n      - 0\n      - -9.81"),
        (NESTED, "joint.elbow.armature: 0.001"),
        (NESTED, "armature: {elbow: 0.001}"),
        (NESTED, "joint: {wrist: &w {}, elbow: {<<: [*w, {armature: 0.001}]}}"),
    ],
)
def test_other_spellings_give_the_same_values(read, old, new):
    assert read(CLEAN.replace(old, new)) == VALUES


def test_a_plain_mapping_serves_every_node(read):
    for node in (NODE, "lagrange_plant"):
        assert read("effort: 3\njoint: {a.b: {lower: -1}}", node) == {
            "effort": 3.0,
            "joint.a.b.lower": -1.0,
        }


def test_names_stay_as_written(read):
    assert read("joints: [on, no, 1, 1.10, 010]\nlocked: {off: 1}") == {
        "joints": ["on", "no", "1", "1.10", "010"],
        "joint.off.locked": 1.0,
    }


def test_a_full_name_chooses_among_namespaces(read):
    both = "".join(
        f"{side}:\n  {NODE}:\n    ros__parameters: {{effort: {value}}}\n"
        for side, value in (("left", 1), ("right", 2))
    )
    assert read(both, f"/right/{NODE}") == {"effort": 2.0}
    with pytest.raises(SettingError, match=r"several namespaces \(/left, /right\)"):
        read(both)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("effort: 1000", "efort: 1000", "line 3: Unknown setting 'efort'. Did you mean 'effort'"),
        ("armature", "armatur", "line 7: .*Did you mean 'armature'"),
        ("    joint:\n", "    jiont:\n", r"line 7: .*joint\.<name>\.<setting>"),
        (NODE, "lagrange_controler", f"Did you mean '{NODE}'"),
        (NODE, "LagrangeController", f"Did you mean '{NODE}'"),
        ("ros__parameters", "ros_parameters", "write ros__parameters, not 'ros_parameters'"),
        ("    effort: 1000", "effort: 1000.0\nx:\n    y: 1", "line 3: 'effort' must be indented"),
        ("joints: [shoulder, elbow]", "effort: 2", "line 4: 'effort' is repeated from line 3"),
        ("joints: [shoulder, elbow]", "joint.elbow.armature: 2", "line 7: .* set twice"),
        ("lagrange_plant", NODE, "line 14: .* is repeated from line 1"),
        ("    joints", "\tjoints", "line 4: YAML takes spaces, not tabs"),
        ("effort: 1000", "effort:\xa01000", "no-break spaces"),
        ("1000.0", "1000,5", "line 3: .*Decimals take a point"),
        ("1000.0", "[1,5, 2,5]", "line 3: effort seems to hold decimal commas"),
        ("1000.0", "[1,5; 2,5]", "decimal commas"),
        ("1000.0", "{elbow: 1,5}", "Decimals take a point"),
        ("[0.0, 0.0, -9.81]", "[0, 0, -9,81]", "decimal commas"),
        ("[0.0, 0.0, -9.81]", "[0,0,-9,81]", "takes 3 numbers, not 4"),
        ("1000.0", "!degrees 90", "the tag !degrees is not read"),
        ("1000.0", "010", "octal"),
        ("1000.0", "1:30", "must be a number"),
        ("1000.0", ".nan", "must be a number"),
        ("1000.0", "true", "must be a number"),
        ("1000.0", "", "line 3: effort has no value"),
        ("[shoulder, elbow]", "", "line 4: joints has no value"),
        ("1000.0", "-1", "line 3: effort must be between"),
        ("1000.0", "!!python/object/apply:os.getcwd [[]]", "no nested"),
        ("elbow]", "elbow", "line 5: this is not valid YAML"),
    ],
)
def test_a_slip_is_named(read, old, new, message):
    with pytest.raises(SettingError, match=f"settings.yaml: .*{message}"):
        read(CLEAN.replace(old, new))


def test_a_file_that_sets_nothing_says_so(read):
    with pytest.raises(SettingError, match=r"no section is for .* It has: /arm"):
        read("arm: {ros__parameters: {effort: 1}}")
    with pytest.warns(LagrangeWarning, match="is empty"):
        assert read("") == {}


def test_what_would_exhaust_the_machine_is_refused(read):
    bomb = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))
    for text in (bomb, "joint: &self {a: *self}"):
        with pytest.raises(SettingError, match="aliases expanded"):
            read(text)
    chain = "a0: &a0 {x: 1}\n" + "".join(f"a{i + 1}: &a{i + 1} {{x: *a{i}}}\n" for i in range(90))
    with pytest.raises(SettingError):
        read(chain)
    with pytest.raises(SettingError, match="nested more than"):
        read("effort: " + "[" * 5000)
    with pytest.raises(InputError, match="larger than the limit"):
        read("#" * 3_000_000)


def test_assignments_are_typed_by_their_setting():
    words = ["effort=1e2", "gravity:=[0,0,-1.6]", "joint.a.lower = -1", "robot=a=b #1.urdf"]
    assert parse_assignments([*words, "locked={a: 1}", "use_sim_time:=true"]) == {
        "effort": 100.0,
        "gravity": [0.0, 0.0, -1.6],
        "joint.a.lower": -1.0,
        "robot": "a=b #1.urdf",
        "locked": {"a": 1.0},
    }


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("effort", "NAME=VALUE"),
        ("efort=1", "Did you mean 'effort'"),
        ("effort=", "no value"),
        ("effort=1,5", "Decimals take a point"),
        ("gravity=[0,", "not valid YAML"),
        ("backend=fast", "Choose from"),
        ("joints=a,b", r"\[a, b\]"),
    ],
)
def test_a_bad_assignment_is_named(word, message):
    with pytest.raises(SettingError, match=message):
        parse_assignments([word])


PIECES = [*":,[]{}&*!|>'\"%@#?-\t\n\0", "<<: ", "&a ", "*a", "? ", "1e999", "---\n", '"\\U', "é"]


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, len(CLEAN)), st.integers(0, 9), st.sampled_from(PIECES))),
    st.binary(max_size=2),
)
def test_damage_raises_nothing_but_our_errors(read, edits, tail):
    text = CLEAN
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    with contextlib.suppress(LagrangeError):
        assert isinstance(read(text.encode() + tail), dict)
    with contextlib.suppress(LagrangeError):
        assert list(parse_assignments(["effort=" + "".join(x[2] for x in edits)])) == ["effort"]


def test_a_config_gives_python_the_run_that_the_command_line_makes(tmp_path):
    path = tmp_path / "arm.yaml"
    path.write_text(
        "/**:\n  ros__parameters:\n    rate: 100\n    payload_mass: 0.4\n    state_topic: arm\n"
        "    initial_position: [0.3, 0.2]\n    joint.joint2.armature: 0.1\n"
        "lagrange_controller:\n  ros__parameters:\n    natural_frequency: 9\n"
        "lagrange_plant:\n  ros__parameters:\n    hidden_payload_mass: 0.1\n"
    )
    words = ["--config", str(path), "--duration", "0.3", "--no-pictures", "-o", str(tmp_path)]
    assert main(["simulate", "two_link", *words]) == 0

    config = lc.load_config(path)
    model = lc.Model(lc.load_robot("two_link", **config.robot))
    controller, plant = lc.Controller(model, **config.controller), lc.Plant(model, **config.plant)
    controller.follow(lc.demo_motion(controller.loaded_model, plant.position))
    log = lc.simulate(plant, controller, 0.3)
    assert log.position == pytest.approx(lc.load_log(tmp_path / "run.csv").position, abs=1e-7)
