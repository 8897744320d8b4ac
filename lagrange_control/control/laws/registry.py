"""The laws that the setting `law` can name."""

from lagrange_control.control.laws.computed_torque import ComputedTorque
from lagrange_control.control.laws.law import Law
from lagrange_control.errors import SettingError, unknown

LAWS: dict[str, type[Law]] = {"computed_torque": ComputedTorque}


def find_law(name: str) -> type[Law]:
    """The class of the law with this name."""
    if name not in LAWS:
        raise SettingError(unknown("law", name, LAWS))
    return LAWS[name]
