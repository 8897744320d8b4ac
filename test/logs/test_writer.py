import numpy as np
import pytest

from lagrange_control import InputError, LagrangeWarning, Log, LogError, load_log
from lagrange_control.logs.log import CURRENTS, LogWriter


def test_every_row_is_on_disk_at_once(tmp_path):
    writer = LogWriter(path := tmp_path / "new" / "run.csv")
    writer.append(Log(["a", "b"], [0], [[1, 2]], effort=[[3, 4]]))
    writer.append(Log(["a", "b"], [0.1, 0.2], [[5, 6], [7, 8]], effort=np.full((2, 2), np.inf)))
    log = load_log(path)
    assert log.time.tolist() == [0.0, 0.1, 0.2]
    assert log.position.tolist() == [[1, 2], [5, 6], [7, 8]]
    np.testing.assert_equal(log.effort, [[3, 4], [np.nan] * 2, [np.nan] * 2])


def test_a_recording_that_never_starts_changes_nothing(tmp_path):
    (tmp_path / "old.csv").write_text("time,a")
    for name in ("old.csv", "new.csv"):
        LogWriter(tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.csv", "time,a")]


def test_a_refused_row_leaves_the_recording_usable(tmp_path):
    writer = LogWriter(tmp_path / "run.csv")
    writer.append(Log(["a"], [1], [[1]]))
    earlier, wider = Log(["a"], [0.5], [[1]]), Log(["a", "b"], [2], [[1, 2]])
    for log in earlier, wider, Log(["a"], [2], effort=[[1]]):
        with pytest.raises(LogError):
            writer.append(log)
    writer.append(Log(["a"], [2], [[2]]))
    assert load_log(tmp_path / "run.csv").position.tolist() == [[1], [2]]


def test_a_bad_path_is_known_before_the_first_row(tmp_path):
    with pytest.raises(InputError, match="Cannot write"):
        LogWriter(tmp_path)


def test_earlier_recordings_are_kept_with_their_notes_and_other_files_are_refused(tmp_path):
    def record(position, *events):
        LogWriter(tmp_path / "run.csv").append(Log(["a"], [0], [[position]], events=events))

    record(1, (0, CURRENTS))
    for position in (2, 3):
        with pytest.warns(LagrangeWarning, match=f"kept as run.{position - 1}.csv"):
            record(position)
    with pytest.warns(LagrangeWarning, match="motor current"):
        assert load_log(tmp_path / "run.1.csv").position == 1
    for name, position in (("run.2.csv", 2), ("run.csv", 3)):
        log = load_log(tmp_path / name)
        assert (log.position, log.events) == (position, ())
    (tmp_path / "run.csv").write_text("my,budget")
    with pytest.raises(InputError, match="not overwritten"):
        record(4)
