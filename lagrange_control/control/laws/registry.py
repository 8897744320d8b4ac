"""The laws that the setting `law` can name."""

import inspect
import sys
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points

from lagrange_control.control.laws.adaptive import Adaptive
from lagrange_control.control.laws.cartesian_impedance import CartesianImpedance
from lagrange_control.control.laws.computed_torque import ComputedTorque
from lagrange_control.control.laws.gravity_compensation import GravityCompensation
from lagrange_control.control.laws.joint_impedance import JointImpedance
from lagrange_control.control.laws.law import Law
from lagrange_control.control.laws.passivity import Passivity
from lagrange_control.control.laws.pid import Pid
from lagrange_control.control.laws.robust import Robust
from lagrange_control.errors import SettingError, unknown

ENTRY_POINTS = "lagrange_control.laws"
LAWS: dict[str, type[Law]] = {
    "pid": Pid,
    "computed_torque": ComputedTorque,
    "passivity": Passivity,
    "adaptive": Adaptive,
    "robust": Robust,
    "joint_impedance": JointImpedance,
    "cartesian_impedance": CartesianImpedance,
    "gravity_compensation": GravityCompensation,
}


def find_law(name: str, *, may_import: bool = False) -> type[Law]:
    """The class for one of our names, an installed package's entry point, or `module:Class`.

    Importing a module runs it. So without `may_import`, which no name from the network should
    get, `module:Class` finds only modules that are loaded already.
    """
    if name in LAWS:
        return LAWS[name]
    module, colon, attribute = name.partition(":")
    if not colon and name not in _installed():
        raise SettingError(unknown("law", name, [*LAWS, *_installed()]))
    if colon and not may_import and module not in sys.modules:
        raise SettingError(
            f"The law {name} is not loaded, and a running controller imports no module. Name it "
            f"at the start, or install it as an entry point in the group {ENTRY_POINTS}."
        )
    try:
        found = vars(import_module(module)).get(attribute) if colon else _installed()[name].load()
    except Exception as error:  # whatever another package's code raises
        raise SettingError(f"Cannot load the law {name}: {error!r}") from error
    if not (inspect.isclass(found) and issubclass(found, Law)) or inspect.isabstract(found):
        raise SettingError(f"{name} must be a subclass of lagrange_control.Law with a `torque`.")
    return found


@cache
def _installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}
