"""The CSV of PlotJuggler and of both echo commands, and files that are no log."""

import gzip
import pickle
import re
import shutil

import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from support.joint_states import Message, assert_holds, driver, plotjuggler, ros1_echo, ros2_echo

import lagrange_control as lc

MESSAGES = driver(40)
every_tool = pytest.mark.parametrize("tool", [ros2_echo, ros1_echo, plotjuggler])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "run.csv"

    def read(text, **options):
        path.write_bytes(text.encode())
        return lc.load_log(path, **options)

    return read


@pytest.mark.filterwarnings("error")
@every_tool
@pytest.mark.parametrize("names", [("elbow", "arm/wrist"), ("1", "2", "3"), ("index",)])
@pytest.mark.parametrize("empty", [(), ("velocity",), ("velocity", "effort")])
def test_it_is_the_log_of_its_messages_timed_by_their_stamps(read, tool, names, empty):
    messages = [x._replace(**dict.fromkeys(empty, ())) for x in driver(40, names)]
    assert_holds(read(tool(messages)), messages)


@pytest.mark.filterwarnings("error")
@every_tool
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "Run 3\n\n" + text.rstrip(),
        lambda text: re.sub(r"(?<=\d)\.", ",", text.replace(",", ";")),
    ],
)
def test_it_survives_an_editor(read, tool, saved):
    assert_holds(read(saved(tool(MESSAGES))), MESSAGES)


def test_the_echos_remarks_are_passed_over(read):
    start = "WARNING: topic [/joint_states] does not appear to be published yet\n"
    lost = "A message was lost!!!\n\ttotal count change:1\n\ttotal count: 1---\n"
    assert_holds(read(start + ros2_echo(MESSAGES[:9]) + lost + ros2_echo(MESSAGES[9:])), MESSAGES)


@pytest.mark.parametrize("tool", [ros2_echo, ros1_echo])
@pytest.mark.parametrize("cut", [5, 30])
def test_the_line_at_which_an_echo_was_killed_is_left_out(read, tool, cut):
    messages = [x._replace(effort=[1.5e-05, 1.5e-05]) for x in MESSAGES]
    with pytest.warns(lc.LagrangeWarning, match="cut off"):
        assert_holds(read(tool(messages)[:-cut]), messages[:-1])


@every_tool
def test_a_second_publisher_on_another_clock_is_left_out(read, tool):
    names = (*MESSAGES[0].names, "finger")
    zeros = [Message(x.received - 5000, 10**9, names, [0.0] * 3, [], []) for x in MESSAGES[::4]]
    with pytest.warns(lc.LagrangeWarning, match="second publisher.*10 messages"):
        assert_holds(read(tool(sorted(MESSAGES + zeros))), MESSAGES)


@pytest.mark.filterwarnings("error")
@every_tool
def test_a_grippers_driver_is_no_rival(read, tool):
    later = [x._replace(received=x.received + 5000, stamp=x.stamp + 5000) for x in driver(40, "g")]
    log = read(tool(sorted(MESSAGES + later)))
    assert log.select(["g"]).position[1::2].tolist() == [x.position for x in later]


def test_plotjugglers_own_time_stands_in_for_half_a_stamp(read):
    log = read(plotjuggler(MESSAGES).replace("stamp/sec", "seq"))
    assert log.time[:3] == pytest.approx([0, 0.009, 0.018], abs=1e-6)


def test_plotjugglers_topic_is_the_usual_one_or_must_be_chosen(read):
    others = ["/wrench/force/z", "/pose/position/x", "/target/elbow/position"]
    text = plotjuggler(MESSAGES, "/left/joint_states", others)
    assert_holds(read(text), MESSAGES)
    assert read(text, topic="/target").position.tolist() == [[4.5]] * 40
    with pytest.raises(lc.LogError, match=r"choose .*/left/joint_states, /right/joint_states"):
        read(text.replace("/target", "/right/joint_states"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("__time,/joint_states/position[0]\n0,1\n", "only numbered"),
        ("__time,/wrench/force/z\n0,1\n", "no column is named"),
        ("%time,field.data\n1,2\n", "no whole JointState"),
        (
            ros1_echo(MESSAGES).replace("position1,field.velocity0", "velocity0,field.position1"),
            "as they are",
        ),
        ("header:\n  stamp:\n    sec: 1\n", "--csv"),
        ("5,0,,a,b,...,1.0,2.0,...,,\n", "--full-length"),
        ("0,0,,a,1.0,,\n0,0,,a,2.0,,\n", "no stamps"),
        ("5,0,,a,b,1.0,2.0,,\n6,0,,a,b,1.0\n7,0,,a,b,1.0,2.0,,\n", "line 2: .*2 joints, but has 1"),
        ("5,0,,a,1.0,,\nTraceback\n", "line 2: this is no JointState"),
        (ros1_echo(MESSAGES).replace(str(MESSAGES[0].stamp), "1.8E+18"), "spreadsheet"),
    ],
)
def test_what_cannot_be_read_says_why(read, text, cause):
    with pytest.raises(lc.LogError, match=cause):
        read(text)


@pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
@settings(max_examples=100)
@given(
    st.sampled_from([tool(driver(3)) for tool in (ros2_echo, ros1_echo, plotjuggler)]),
    st.integers(0, 700),
    st.integers(0, 40),
    st.sampled_from([*',;\n\0"-e/', "", "nan", "inf", "9" * 30]),
)
def test_damage_raises_only_our_errors(read, text, start, length, piece):
    try:
        log = read(text[:start] + piece + text[start + length :])
    except lc.LogError as error:
        assert "run.csv: " in str(error)
    else:
        assert len(log.time) <= 3


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("run.mat", lambda path: scipy.io.savemat(path, {"q": [1.0]})),
        ("run.npy", lambda path: np.save(path, [1.0])),
        ("run.npz", lambda path: np.savez(path, [1.0])),
        ("run.csv", lambda path: path.write_bytes(gzip.compress(b"time"))),
        ("run.pkl", lambda path: path.write_bytes(pickle.dumps([1.0]))),
        ("run.xlsx", lambda path: path.write_bytes(b"PK\x03\x04\0")),
        (
            "run.tar",
            lambda path: shutil.make_archive(path.with_suffix(""), "tar", path.parent),
        ),
        ("run.bin", lambda path: path.write_bytes(bytes(range(256)))),
    ],
)
def test_a_file_of_another_kind_gets_one_message(tmp_path, name, write):
    write(tmp_path / name)
    with pytest.raises(lc.LogError, match="neither a ROS bag nor UTF-8 text"):
        lc.load_log(tmp_path / name)
