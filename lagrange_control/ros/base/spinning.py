"""The two threads beside a node's control loop: the executor's, and one for periodic reports."""

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from rclpy.executors import SingleThreadedExecutor

_SWITCH_INTERVAL = 1e-4  # s that the loop may wait for another thread; Python's own is 5 ms
_LONGEST_JOIN = 2.0  # s


@contextlib.contextmanager
def spinning(
    node: Any,
    report: Callable[[], None],
    period: Callable[[], float],
    on_error: Callable[[Exception], object],
) -> Iterator[None]:
    """Serve the node's callbacks, and call `report` every `period()` seconds, one at a time.

    The report is no ROS timer, since the executor rebuilds its wait set after every callback.
    That takes several times as long as a report, and delays the loop.
    """
    executor, turn, done = SingleThreadedExecutor(), threading.Lock(), threading.Event()
    executor.add_node(node)
    due = time.monotonic()

    def serve() -> None:
        task, _, _ = executor.wait_for_ready_callbacks()
        with turn:
            task()
        task.result()  # raises what the callback raised

    def report_when_due() -> None:
        nonlocal due
        due += period()
        if due < time.monotonic():  # late reports in a row would starve the executor
            due = time.monotonic() + period()
        if not done.wait(due - time.monotonic()):
            with turn:
                report()

    def repeat(work: Callable[[], None]) -> None:
        while not done.is_set():
            try:
                work()
            except Exception as error:
                on_error(error)

    jobs = serve, report_when_due
    threads = [threading.Thread(target=repeat, args=(job,), daemon=True) for job in jobs]
    interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        executor.create_task(lambda: None)  # or it would wait on
        for thread in threads:
            thread.join(_LONGEST_JOIN)
        sys.setswitchinterval(interval)
