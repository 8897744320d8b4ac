import runpy
import sys
from pathlib import Path

import pytest
from support.late_arm import model_of

import lagrange_control as lc
from lagrange_control.control import registry

EXAMPLE = Path(__file__).parents[3] / "examples" / "pd_plus.py"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The example as an installed package, which nobody has imported yet."""
    (tmp_path / "own_laws.py").write_bytes(EXAMPLE.read_bytes())
    info = tmp_path / "own_laws-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: own_laws\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[lagrange_control.laws]\npd_plus = own_laws:PdPlus\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry._installed.cache_clear()
    yield
    registry._installed.cache_clear()
    sys.modules.pop("own_laws", None)


def pull(controller):
    controller.step(0.0, [0.0], [0.0])
    return controller.step(0.001, [-0.01], [0.0])[0]


def test_a_law_is_found_by_module_and_takes_parameters(package):
    settings = {"natural_frequency": 10, "law_parameters": ["gain=0.5"]}
    controller = lc.Controller(model_of("pendulum"), law="own_laws:PdPlus", **settings)
    assert pull(controller) == pytest.approx(0.5 * 100 * 0.01, rel=1e-3)
    controller.configure(law="passivity")
    controller.configure(law="own_laws:PdPlus")


def test_a_live_change_imports_an_entry_point_and_nothing_else(package):
    controller = lc.Controller(model_of("pendulum"), natural_frequency=10)
    with pytest.raises(lc.SettingError, match="imports no module"):
        controller.configure(law="own_laws:PdPlus")
    assert "own_laws" not in sys.modules
    controller.configure(law="pd_plus")
    assert pull(controller) == pytest.approx(100 * 0.01, rel=1e-3)


@pytest.mark.parametrize(
    ("law", "parameters", "message"),
    [
        ("pasivity", [], "Did you mean 'passivity'"),
        ("no_such_module:Law", [], "Cannot load"),
        (":", [], "Cannot load"),
        ("own_laws:Missing", [], "must be a subclass"),
        ("math:sqrt", [], "must be a subclass"),
        ("lagrange_control.kernel.laws.law:Law", [], "must be a subclass"),
        ("pd_plus", ["gian=2"], "Did you mean 'gain'"),
        ("pd_plus", ["gain=1,5"], "name=number"),
        ("pd_plus", ["gain=nan"], "name=number"),
    ],
)
def test_mistakes_are_named(package, law, parameters, message):
    with pytest.raises(lc.SettingError, match=message):
        lc.Controller(model_of("pendulum"), law=law, law_parameters=parameters)


def test_the_example_runs(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-2]) < 0.1
