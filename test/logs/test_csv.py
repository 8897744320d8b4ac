import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lagrange_control import LagrangeError, LagrangeWarning, LogError, load_log
from lagrange_control.logs import load
from lagrange_control.logs.columns import RowParser

HEADER = "time,a/position,b/position,a/effort,b/effort\n"
CLEAN = HEADER + "0,0.125,-1.5,1,2\n0.5,1.234,1e-05,3,4\n2,1.5,0.5,5,1200.5\n"
POSITION = [[0.125, -1.5], [1.234, 1e-5], [1.5, 0.5]]
EFFORT = [[1, 2], [3, 4], [5, 1200.5]]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("csv") / "run.csv"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_log(path)

    return read


def quoted(text):
    return re.sub(r"[^,\n]+", lambda cell: f'"{cell[0]}"', text)


FORMS = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": quoted(CLEAN).replace(".", ","),
    "padding": CLEAN.replace(",", " , "),
    "titles": "Run 3,,,,\ntime,12:30\n\n" + CLEAN,
    "a title in Latin-1": "Müller\n".encode("latin-1") + CLEAN.encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n \n"),
    "comments": "# " + CLEAN + "# the end\n",
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "capitals and units": CLEAN.replace("time", "Time [s]").replace("/effort", "/Effort (N·m)"),
    "a row of units": CLEAN.replace(HEADER, HEADER + "s,rad,m,Nm,-\n"),
    "typographic minus": CLEAN.replace("-1.5", "−1.5"),
    "an index column": "," + CLEAN.replace("\n", "\n7,")[:-2],
    "other columns": CLEAN.replace("\n", ',"a, b",1,2\n').replace(
        '"a, b",1,2', "note,a/reference_velocity,a/position_error", 1
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_the_same(read, form):
    log = read(FORMS[form])
    assert log.joint_names == ("a", "b")
    assert log.time.tolist() == [0, 0.5, 2]
    assert {name: x.tolist() for name, x in log.channels.items()} == {
        "position": POSITION,
        "effort": EFFORT,
    }


def test_columns_come_in_any_order_and_as_far_as_known(read):
    log = read("arm/b/effort,time,a/position,arm/b/position\n1,0,,\n,1,2,3\n")
    assert log.joint_names == ("arm/b", "a")
    np.testing.assert_equal(log.position, [[np.nan, np.nan], [3, 2]])
    np.testing.assert_equal(log.effort, [[1, np.nan], [np.nan, np.nan]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("time", "t", "no header row has a `time` column.*'t,a/position"),
        ("/", "_", "no column is named <joint>/<channel>"),
        ("b/position", "b/postion", "'b/postion'. Did you mean 'b/position'"),
        ("b/effort", "b/torque", "Did you mean 'b/effort'"),
        ("b/effort", "b_effort", "Did you mean 'b/effort'"),
        ("b/effort", "a/effort", "'a/effort' is repeated, in columns 4 and 5"),
        ("b/effort", "time", "'time' is repeated"),
        ("b/position", "b/position (deg)", "is in 'deg'"),
        ("time", "time [ms]", "is in 'ms'"),
        (HEADER, HEADER + "s,deg,deg,Nm,Nm\n", "'a/position' is in 'deg'"),
        ("\n2,", "\n1.7e18,", "not in seconds"),
        ("\n2,", "\n\n0.4,", "line 5: time runs backwards, from 0.5 to 0.4"),
        ("\n2,", "\n,", "line 4 has no time"),
        ("\n2,", "\n#REF!,", "line 4, time: '#REF!' is not a number"),
        ("\n2,", f"\n{HEADER}2,", "line 4 is a second header"),
        (".", ",", "line 2 has more cells than the header. Are there decimal commas"),
        (CLEAN, "time,a/position,,\n0,1,5,\n", "line 2 has more cells"),
        (",3,4", ",3", "line 3 has 4 of 5 cells"),
        ("1.234", "1.2.3", "line 3, a/position: '1.2.3' is not a number"),
        ("1.234", "1_234", "not a number"),
        ("1.234", "0x12", "not a number"),
        ("1.234", "1e999", "line 3, a/position: '1e999' is not finite"),
        ("1200.5", '"1,200"', "line 4, b/effort: .*no thousands separator"),
        (CLEAN, HEADER, "no rows"),
        (CLEAN, "", "is empty"),
    ],
)
def test_an_ambiguous_file_gets_its_cause(read, old, new, message):
    with pytest.raises(LogError, match=f"run.csv: .*{message}"):
        read(CLEAN.replace(old, new))


def test_other_encodings_are_named(read):
    for content in (CLEAN.encode("utf-16"), CLEAN.replace("a/", "ä/").encode("latin-1")):
        with pytest.raises(LogError, match="CSV UTF-8"):
            read(content)


@pytest.mark.parametrize("end", ["3", "3,1.5,0.", "3,1,2,3,-", "3,1,2,3,4e", "3,1\0\0\0"])
def test_a_cut_off_line_is_left_out_with_a_warning(read, end):
    with pytest.warns(LagrangeWarning, match="cut off.*line 5"):
        assert read(CLEAN + end).effort.tolist() == EFFORT


def test_a_number_cut_before_its_exponent_is_pointed_out(read):
    text = "time,a/position\n" + "".join(f"{i},1.{i}e-05\n" for i in range(20))
    with pytest.warns(LagrangeWarning, match=r"line 21, a/position: the file ends in 1\.19,"):
        read(text[:-5])


def test_lines_are_counted_and_checked_across_blocks(read, monkeypatch):
    monkeypatch.setattr(load, "LONGEST_LINE", 64)
    rows = [f"{i};{i},5\n" for i in range(100)]
    log = read("time;a/position\n" + "".join(rows))
    np.testing.assert_equal(log.position[:, 0], np.arange(100) + 0.5)
    for row in range(40, 60):
        with pytest.raises(LogError, match=f"line {row + 2}: time runs backwards"):
            read("time;a/position\n" + "".join(rows[:row] + rows[row - 2 :]))
    with pytest.raises(LogError, match="longer than the limit"):
        read(CLEAN + "1" * 200)


def test_a_long_log_takes_little_more_memory_than_its_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(load, "LONGEST_LINE", 20_000)
    header = "time," + ",".join(f"j{i}/position" for i in range(7))
    (tmp_path / "long.csv").write_text(header + ("\n0" + ",0.12345678901" * 7) * 30_000 + "\n")
    tracemalloc.start()
    log = load_log(tmp_path / "long.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (log.position.nbytes + log.time.nbytes)


def test_a_real_log_agrees_with_numpy(test_data):
    path = test_data / "logs" / "staubli_tx40.csv"
    log = load_log(path)
    table = np.column_stack([log.time, log.position, log.effort])
    np.testing.assert_array_equal(table, np.genfromtxt(path, delimiter=",", skip_header=1))


PIECES = [*',;\t\n\r\0"#/.-+e 9(', "nan", "inf", "time", "é", "\ufeff", "\x0c", ""]


@pytest.mark.filterwarnings("ignore::lagrange_control.LagrangeWarning")
@settings(max_examples=400)
@given(
    st.sampled_from([form for form in FORMS.values() if isinstance(form, str)]),
    st.lists(
        st.tuples(st.integers(0, 130), st.integers(0, 3), st.sampled_from(PIECES)), max_size=4
    ),
)
def test_damage_raises_only_our_errors_and_both_parsers_agree(read, text, edits):
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]

    def outcome():
        try:
            log = read(text)
        except LagrangeError as error:
            return str(error)
        return log.joint_names, log.time, log.channels

    quick = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RowParser, "_parse_plain", lambda *_: None)
        np.testing.assert_equal(quick, outcome())


@pytest.mark.parametrize(
    "text", ["time;arm, left/position\n0;1,5\n", "time\ta/position\tnote, if any\n0\t1.5\t\n"]
)
def test_a_comma_in_the_header_need_not_be_the_delimiter(tmp_path, text):
    (tmp_path / "run.csv").write_text(text)
    assert load_log(tmp_path / "run.csv").position.tolist() == [[1.5]]
