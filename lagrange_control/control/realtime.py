"""What every loop in real time needs, in a node or in a plain program."""

import gc
import math
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

_SWITCH_INTERVAL = 1e-4  # s that the loop may wait for another thread; Python's own is 5 ms
_SAME_SIGNAL = 0.2  # s: a closing terminal sends two, and the second would cut the ending short


@contextmanager
def prompt_loop() -> Iterator[None]:
    """Keep other threads, and full garbage collections, from holding a loop up for long."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval)


@contextmanager
def signals_to(handler: Any) -> Iterator[None]:
    """Handle Ctrl-C, `kill` and a closed terminal alike. Only the main thread gets signals."""
    is_main = threading.current_thread() is threading.main_thread()
    ending = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
    handlers = {number: signal.signal(number, handler) for number in ending}
    try:
        yield
    finally:
        for number, earlier in handlers.items():
            signal.signal(number, earlier)


def interruptible() -> AbstractContextManager[None]:
    """Those signals raise KeyboardInterrupt. One on the heels of another is dropped."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        if time.monotonic() - last > _SAME_SIGNAL:
            last = time.monotonic()
            raise KeyboardInterrupt

    return signals_to(interrupt)


class Pace:
    """Keeps a rate by the wall clock. After a late cycle it goes on, and does not catch up."""

    def __init__(self) -> None:
        self._due = -math.inf

    def wait(self, period: float, least: float = 0.0) -> None:
        """Sleep until a period after the last wait ended."""
        now = time.monotonic()
        self._due = max(self._due + period, now + least)
        time.sleep(self._due - now)
