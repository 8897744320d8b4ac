import json

import numpy as np
import pytest
from support.late_arm import model_of, waves

from lagrange_control.cli.main import main
from lagrange_control.errors import InputError
from lagrange_control.report.comparison import plot_scores, table
from lagrange_control.simulation.comparison import Score, Trial, score
from lagrange_control.simulation.scenarios import SCENARIOS, Scenario


def test_each_scenario_shows_what_it_is_for(tmp_path, capsys):
    picture = tmp_path / "laws.png"
    words = [
        "two_link",
        "--rate",
        "100",
        "--laws",
        "passivity,robust",
        "--json",
        "-o",
        str(picture),
    ]
    assert main(["compare", *words]) == 0
    rows = json.loads(capsys.readouterr().out)["scores"]
    passivity, robust = ({x["scenario"]: x for x in rows[start::2]} for start in (0, 1))
    assert list(passivity) == list(SCENARIOS)
    for flaw in ("payload", "friction", "push"):
        assert passivity[flaw]["peak_error"] > 2 * passivity["exact"]["peak_error"]
    assert robust["contact"]["force"] > passivity["contact"]["force"] > 0
    assert robust["payload"]["rms_error"] < passivity["payload"]["rms_error"] / 2
    assert passivity["noise"]["chatter"] > 5 * passivity["exact"]["chatter"]
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_bundled_arm_starts_in_its_working_pose(monkeypatch, tmp_path):
    starts = []

    def note_starts(trials):
        starts.extend(trial.motion.positions[0] for trial in trials)
        raise InputError("Enough.")

    monkeypatch.setattr("lagrange_control.cli.compare.compare", note_starts)
    main(["compare", "ur5", "--laws", "pid", "-o", str(tmp_path / "laws.png")])
    assert np.linalg.svd(model_of("ur5").jacobian(starts[0], "tool0"))[1].min() > 0.1


def trial(payload):
    model = model_of("pendulum")
    scenario = Scenario("payload", "", {"hidden_payload_mass": payload})
    still = waves(np.array([1.0]), 2.0, amplitude=0.0)
    return Trial("passivity", scenario, still, model, {"rate": 100}, model, {})


def test_the_effort_of_holding_still_is_gravity():
    result = score(trial(0.0))
    assert result.effort == pytest.approx(abs(model_of("pendulum").gravity([1.0])[0]))
    assert max(result.rms_error, result.peak_error, result.chatter) < 1e-9


def test_a_stopped_run_gets_no_figures(tmp_path):
    stopped = score(trial(50.0))
    assert "tracking error" in stopped.problem
    assert np.isnan(stopped.rms_error)
    good = Score("a$law$", "payload", 0.00123, 0.25, 12.0, 0.0)
    lines = table([stopped, good], "mrad", "N·m").splitlines()
    assert "stopped" in lines[2]
    assert lines[3].replace("|", "").split() == ["payload", "a$law$", "1.23", "250", "12.0", "0"]
    for scores in ([stopped], [stopped, good]):
        figure = plot_scores(scores, tmp_path / "laws.svg", "mrad", "N·m")
        assert [text.get_text() for text in figure.axes[0].texts] == ["stopped"]


def test_logarithmic_ticks_are_plain_numbers(tmp_path):
    scores = [Score("pid", name, x, x, 1.0, x) for name, x in (("a", 0.0015), ("b", 0.004))]
    error, _, chatter = plot_scores(scores, tmp_path / "laws.png", "mrad", "N·m").axes
    for axes, wanted in ((error, {"2", "3", "4"}), (chatter, {"0.002", "0.003", "0.004"})):
        assert wanted <= {text.get_text() for text in axes.get_yticklabels(which="both")}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--laws", "adaptiv"], "Did you mean 'adaptive'"),
        (["--laws", "gravity_compensation"], "follows no trajectories"),
        (["--scenarios", "wind"], "Unknown scenario"),
        (["--payload", "-1"], "must be between"),
        (["--push", "nan"], "must be a number"),
        (["-o", "laws.txt"], "must end in"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(words, message, capsys):
    assert main(["compare", "pendulum", *words]) == 2
    assert message in capsys.readouterr().err
