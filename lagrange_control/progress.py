"""Progress bars for long work."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterable[Item]:
    """`items`, with a bar on the terminal once they have taken more than a second."""
    return tqdm(items, desc=label, total=total, delay=1.0, leave=False, disable=None)
