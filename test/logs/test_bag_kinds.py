"""ROS 1 bags, compressed bags, and bags as a crash leaves them."""

import re
import shutil
import sqlite3
from contextlib import closing
from importlib.util import find_spec

import pytest
from support.joint_states import Message, assert_holds, driver, record

import lagrange_control as lc

pytestmark = pytest.mark.skipif(not find_spec("rosbags"), reason="rosbags is not installed")
MESSAGES = driver(400)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "compression"),
    [
        *(("ros1", x) for x in (None, "BZ2", "LZ4")),
        *(("SQLITE3", x) for x in ("FILE", "MESSAGE")),
        *(("MCAP", x) for x in ("FILE", "MESSAGE", "STORAGE")),
    ],
)
def test_a_bag_is_read_as_its_file_under_any_name_or_as_its_folder(tmp_path, kind, compression):
    file = record(tmp_path / "run", MESSAGES[:50], kind, compression)
    paths = [file, shutil.copy(file, tmp_path / "copy #1?")]
    for path in paths if kind == "ros1" else [*paths, file.parent, file.parent / "metadata.yaml"]:
        assert_holds(lc.load_log(path), MESSAGES[:50])


def read_cut(path):
    before = {x: x.read_bytes() for x in path.parent.rglob("*") if x.is_file()}
    with pytest.warns(lc.LagrangeWarning, match="cut short"):
        log = lc.load_log(path)
    assert before == {x: x.read_bytes() for x in path.parent.rglob("*") if x.is_file()}
    assert_holds(log, MESSAGES[: len(log.time)])
    return len(log.time)


@pytest.mark.parametrize("zeros", [0, 5000], ids=["killed", "power failed"])
@pytest.mark.parametrize(
    ("kind", "compression"), [("ros1", None), ("ros1", "LZ4"), ("MCAP", None), ("SQLITE3", None)]
)
def test_a_bag_that_was_cut_short_is_read_as_far_as_it_goes(tmp_path, kind, compression, zeros):
    file = record(tmp_path / "run", MESSAGES, kind, compression)
    content, counts = file.read_bytes(), []
    (file.parent / "metadata.yaml").unlink(missing_ok=True)
    for share in (0.61, 0.73, 0.9):
        file.write_bytes(content[: int(share * len(content))] + bytes(zeros))
        counts.append(read_cut(file if kind == "ros1" else file.parent))
    assert 100 < counts[0] < counts[1] < counts[2]


def test_a_ros1_bag_that_was_never_closed_is_read_whole(tmp_path):
    """Its header points to no index, and its last chunk does not know its own length."""
    content = bytearray(record(tmp_path / "run", MESSAGES, "ros1").read_bytes())
    place = content.index(b"index_pos=") + 10
    del content[int.from_bytes(content[place : place + 8], "little") :]
    content[place : place + 8] = bytes(8)
    *_, size = re.finditer(rb"size=", content)
    content[size.end() : size.end() + 8] = bytes(8)
    (path := tmp_path / "run.bag.active").write_bytes(content)
    assert read_cut(path) == len(MESSAGES)


def test_messages_that_are_still_in_sqlites_journal_are_read(tmp_path):
    file = record(tmp_path / "run", MESSAGES, "SQLITE3")
    (file.parent / "metadata.yaml").unlink()
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        rows = database.execute("SELECT * FROM messages WHERE id > 100").fetchall()
        database.execute("DELETE FROM messages WHERE id > 100")
        database.executescript("PRAGMA journal_mode = WAL; BEGIN")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        database.execute("COMMIT")
        crashed = shutil.copytree(file.parent, tmp_path / "crashed")
    assert read_cut(crashed) == len(MESSAGES)


def test_a_compressed_file_that_was_cut_short_is_read_as_far_as_it_goes(tmp_path):
    messages = driver(2500)
    file = record(tmp_path / "run", messages, "MCAP", "FILE")
    file.write_bytes(file.read_bytes()[:-30_000])
    with pytest.warns(lc.LagrangeWarning, match="cut short"):
        log = lc.load_log(file.parent)
    assert len(log.time) > 1000
    assert_holds(log, messages[: len(log.time)])


def test_the_files_of_a_killed_recording_are_joined_in_order(tmp_path):
    (folder := tmp_path / "run").mkdir()
    for number, start in ((9, 0), (10, 20)):
        file = record(tmp_path / f"part{number}", MESSAGES[start : start + 20], "MCAP")
        file.rename(folder / f"run_{number}.mcap")
    (folder / "run_11.mcap").touch()
    with pytest.warns(lc.LagrangeWarning, match="run_11.mcap is left out"):
        assert_holds(lc.load_log(folder), MESSAGES[:40])
    (folder / "other_0.mcap").touch()
    with pytest.raises(lc.LogError, match="several recordings"):
        lc.load_log(folder)


@pytest.mark.parametrize(("kind", "tool"), [("MCAP", "mcap recover"), ("ros1", "rosbag reindex")])
def test_a_bag_with_nothing_left_names_the_tool_to_try(tmp_path, kind, tool):
    file = record(tmp_path / "run", MESSAGES[:5], kind)
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(lc.LogError, match=f"cut short.*{tool}"):
        lc.load_log(file)


@pytest.mark.parametrize("kind", ["ros1", "MCAP"])
def test_a_second_publisher_is_left_out_even_if_it_is_the_faster(tmp_path, kind):
    zeros = [Message(x.received + 9, x.stamp, x.names, [0, 0], [], []) for x in MESSAGES[:90]]
    file = record(tmp_path / "run", sorted(MESSAGES[:90:3] + zeros), kind)
    with pytest.warns(lc.LagrangeWarning, match="second publisher"):
        assert_holds(lc.load_log(file), MESSAGES[:90:3])
