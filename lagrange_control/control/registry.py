"""The laws that the setting `law` can name."""

import inspect
import sys
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from lagrange_control.errors import SettingError, unknown
from lagrange_control.kernel.laws.adaptive import Adaptive
from lagrange_control.kernel.laws.cartesian_impedance import CartesianImpedance
from lagrange_control.kernel.laws.computed_torque import ComputedTorque
from lagrange_control.kernel.laws.gravity_compensation import GravityCompensation
from lagrange_control.kernel.laws.joint_impedance import JointImpedance
from lagrange_control.kernel.laws.law import Law
from lagrange_control.kernel.laws.lqr import Lqr
from lagrange_control.kernel.laws.passivity import Passivity, Robust
from lagrange_control.kernel.laws.pid import Pid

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
    "lqr": Lqr,
}
_GIVEN: dict[str, type[Law]] = {}  # the classes that were passed as `law`


def with_law_named(settings: Mapping[str, Any]) -> Mapping[str, Any]:
    """The settings, with a name in place of a class as `law`, since every setting is plain data.

    A notebook may define a class again. The new one then gets another name.
    """
    law = settings.get("law")
    if not inspect.isclass(law):
        return settings
    name = f"{law.__module__}:{law.__qualname__}"
    checked = _checked(law, name)
    while _GIVEN.setdefault(name, checked) is not law:
        name += "'"
    return {**settings, "law": name}


def find_law(name: str, *, may_import: bool = False) -> type[Law]:
    """The class for one of our names, an installed package's entry point, or `module:Class`.

    Importing a module runs it. So without `may_import`, which no name from the network should
    get, `module:Class` finds only modules that are loaded already.
    """
    if known := LAWS.get(name) or _GIVEN.get(name):
        return known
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
    return _checked(found, name)


def _checked(found: Any, name: str) -> type[Law]:
    if not (inspect.isclass(found) and issubclass(found, Law)) or inspect.isabstract(found):
        raise SettingError(f"{name} must be a subclass of lagrange_control.Law with a `torque`.")
    return found


@cache
def _installed() -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=ENTRY_POINTS)}
