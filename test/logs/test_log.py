import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from lagrange_control import InputError, Log, LogError, load_log

LOG = Log(["a", "b", "c"], [0, 1], [[1, 2, 3], [4, 5, 6]], effort=[[1, np.nan, 3]] * 2)
NAMES = st.text(min_size=1).filter(lambda name: name.isprintable() and "\ufffd" not in name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((["a"], [0, 1], [[0, 0], [0, 0]]), r"position must have shape \(2, 1\)"),
        ((["a"], [[0, 1]]), r"time must have shape \(N,\)"),
        ((["a"], [0, np.nan]), "not finite"),
        ((["a"], [0, 2, 1]), "backwards, from 2.0 to 1.0"),
        ((["a", "a"], [0]), "named twice"),
        (("ab", [0]), "list of joint names"),
        ((None, [0]), "list of joint names"),
        ((["a\nb"], [0]), "printable"),
    ],
)
def test_a_malformed_log_is_refused(arguments, message):
    with pytest.raises(LogError, match=message):
        Log(*arguments)


def test_select_reorders_by_name():
    chosen = LOG.select(["c", "a"])
    assert chosen.joint_names == ("c", "a")
    assert chosen.position.tolist() == [[3, 1], [6, 4]]
    assert chosen.velocity is None
    with pytest.raises(LogError, match=r"no columns for bb\..*Did you mean 'b'"):
        LOG.select(["a", "bb"])


def test_require_names_each_missing_column():
    assert LOG.require("position")[0] is LOG.position
    with pytest.raises(LogError, match=r"no values for b/effort\."):
        LOG.require("position", "effort")
    with pytest.raises(LogError, match="a/velocity, b/velocity, c/velocity"):
        LOG.require("velocity")


@given(
    st.lists(NAMES | st.text("=+-@' ,;\"/()#a", min_size=1), min_size=2, max_size=2, unique=True),
    arrays(np.float64, (2, 3, 2), elements=st.floats(allow_infinity=False)),
)
def test_saving_loses_nothing(tmp_path_factory, names, values):
    path = tmp_path_factory.mktemp("log") / "run.csv"
    log = Log(names, 1.7e9 + np.arange(3) / 7, values[0], command=values[1])
    log.save(path)
    again = load_log(path)
    assert again.joint_names == log.joint_names
    np.testing.assert_equal((again.time, again.channels), (log.time, log.channels))


def test_a_run_that_diverged_can_be_read_back(tmp_path):
    Log(["a"], [0, 1], [[1], [np.inf]]).save(tmp_path / "run.csv")
    np.testing.assert_equal(load_log(tmp_path / "run.csv").position, [[1], [np.nan]])


def test_no_header_cell_is_a_formula(tmp_path):
    names = ("=1+1", "+a", "-a", "@a", " =a", "a,=b")
    Log(names, [0], np.zeros((1, 6))).save(tmp_path / "run.csv")
    header = next(csv.reader((tmp_path / "run.csv").read_text().splitlines()))
    assert len(header) == 7
    assert not [cell for cell in header if cell.lstrip().startswith(tuple("=+-@"))]
    assert load_log(tmp_path / "run.csv").joint_names == names


def test_a_bad_path_is_named(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*none\.csv: No such file"):
        load_log(tmp_path / "none.csv")
    with pytest.raises(InputError, match="Cannot write"):
        LOG.save(tmp_path)
