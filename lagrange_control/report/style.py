"""What the plots share: the joints' colours and names."""

from typing import Any

import matplotlib
import numpy as np


def colours(count: int) -> list[Any]:
    """One for each joint."""
    if count <= 10:
        return [f"C{index}" for index in range(count)]
    return list(matplotlib.colormaps["turbo"](np.linspace(0.02, 0.98, count)))


def plain_text(name: str, longest: int = 48) -> str:
    """A user's name for Matplotlib, shortened to fit, and with its $ escaped from mathtext."""
    if len(name) > longest:
        name = f"{name[: longest // 2]}…{name[-longest // 2 :]}"
    return name.replace("$", r"\$")
