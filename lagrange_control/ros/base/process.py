"""A node as a process: its loop on the main thread, and its callbacks and reports beside it."""

import contextlib
import gc
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, Protocol

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidServiceNameException, InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from lagrange_control.control.realtime import prompt_loop
from lagrange_control.errors import InputError, LagrangeError, RunError, exhausted
from lagrange_control.files import share_directory
from lagrange_control.ros.base.isolation import LAUNCHER

_COLLECT_PERIOD = 0.5
_LONGEST_TEARDOWN = 20  # s
_STUTTER = 0.5  # s in which signals count as one: a terminal and launch may each pass on Ctrl-C

stopping = threading.Event()
insisting = threading.Event()  # a second signal has come, which ends even the holding of an arm
_signals: dict[int, float] = {}  # when each first came
at_exit = contextlib.ExitStack()  # stops the threads that use the node, before it is destroyed
_bulky_jobs: set["Future[None]"] = set()
_LONGEST_JOIN = 2.0  # s
_TRANSPORTS, _RANGE = "FASTDDS_BUILTIN_TRANSPORTS", "ROS_AUTOMATIC_DISCOVERY_RANGE"
_FILES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_LOCAL_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_OWN_DISCOVERY = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY")


class Stopped(Exception):
    """A signal came during start-up."""


class NodeProgram(Protocol):
    """What `run` runs."""

    node: Any
    report_period: float

    def start(self) -> None:
        """Get ready. This may wait for other nodes."""

    def cycle(self) -> None:
        """Do one round of the loop, and return within milliseconds."""

    def report(self) -> None:
        """Do the slower work, on another thread, and never during one of the node's callbacks."""

    def finish(self) -> None:
        """Send the last messages."""


@contextlib.contextmanager
def ros_context(arguments: Sequence[str] = ()) -> Iterator[None]:
    """rclpy without its signal handlers, which would end it before a last message is sent."""
    try:
        rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS did not start: {error}") from None
    try:
        yield
    except (InvalidTopicNameException, InvalidServiceNameException) as error:
        raise InputError(str(error)) from None
    finally:
        rclpy.try_shutdown()


def run(create: Callable[[], NodeProgram]) -> int:
    """Run a program until a signal comes, and give its exit status."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _on_signal)
    if launcher := os.environ.get(LAUNCHER):
        threading.Thread(target=_end_with, args=(int(launcher),), daemon=True).start()
    try:
        with contextlib.ExitStack() as stack:
            with without_shared_memory():
                stack.enter_context(ros_context(sys.argv))
                program = create()
            logger = program.node.get_logger()
            warnings.showwarning = lambda message, *_, **__: logger.warning(str(message))
            steady_timer(program.node, _COLLECT_PERIOD, _collect)
            stack.callback(program.node.destroy_node)
            stack.enter_context(at_exit)
            # Destroying a node can hang in native code. The last messages are out by then.
            stack.callback(signal.alarm, _LONGEST_TEARDOWN)
            program.start()
            _loop(program)
    except Stopped:
        pass
    except LagrangeError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1 if isinstance(error, RunError) else 2
    except (MemoryError, OSError) as error:
        print(f"error: {exhausted(error)}", file=sys.stderr)
        return 1
    finally:  # launch repeats a Ctrl-C, which would count as a crash while Python ends
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    return 0


def _on_signal(number: int, _: object = None) -> None:
    """Launch follows Ctrl-C with a SIGTERM of its own, so that counts only when it is repeated."""
    now = time.monotonic()
    is_deliberate = number == signal.SIGINT or number in _signals
    if is_deliberate and now - min(_signals.values(), default=now) > _STUTTER:
        insisting.set()
    _signals.setdefault(number, now)
    stopping.set()


def _end_with(launcher: int) -> None:
    """SIGTERM ends `ros2 launch` at once, and it tells its nodes nothing."""
    parent = os.getppid()  # a launch prefix may stand between us
    with contextlib.suppress(ProcessLookupError, PermissionError):
        while os.getppid() == parent:
            os.kill(launcher, 0)
            time.sleep(0.02)
    _signals.setdefault(signal.SIGTERM, time.monotonic())
    stopping.set()


def _loop(program: NodeProgram) -> None:
    gc.disable()  # a timer collects the garbage, instead of whoever allocates

    def log(error: Exception) -> None:  # such as a lifecycle request out of turn, on Jazzy
        program.node.get_logger().error(f"A request failed: {error!r}", throttle_duration_sec=1.0)

    with spinning(program.node, program.report, lambda: program.report_period, log):
        try:
            while not stopping.is_set():
                program.cycle()
        finally:
            program.finish()


def pause_collection(job: "Future[None]") -> None:
    """Collect no garbage until `job` is done: walking a long trajectory would stall the loop."""
    _bulky_jobs.add(job)
    job.add_done_callback(_bulky_jobs.discard)


def is_working() -> bool:
    """Whether such a job is under way."""
    return bool(_bulky_jobs)


def _collect() -> None:
    if not is_working():
        gc.collect()


def steady_timer(node: Any, period: float, callback: Callable[[], object]) -> Any:
    """A timer that runs on while simulated time stands still."""
    return node.create_timer(period, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def wait_until(condition: Callable[[], object], timeout: float) -> bool:
    """Poll until `condition` holds or the time is up. A signal raises Stopped."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        if stopping.wait(0.01):
            raise Stopped
    return True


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
    for thread in threads:
        thread.start()
    try:
        with prompt_loop():
            yield
    finally:
        done.set()
        executor.create_task(lambda: None)  # or it would wait on
        for thread in threads:
            thread.join(_LONGEST_JOIN)


@contextlib.contextmanager
def without_shared_memory() -> Iterator[None]:
    """Start ROS and make the first node in this block. A user's own set-up is left alone."""
    get = os.environ.get
    if any(map(get, (_TRANSPORTS, *_FILES))) or any(map(os.path.exists, _LOCAL_FILES)):
        yield
        return
    os.environ[_TRANSPORTS] = "UDPv4"
    if get(_RANGE) != "LOCALHOST" or any(map(get, _OWN_DISCOVERY)) or not _is_fast_dds():
        yield
        return
    # Under that range rmw_fastrtps adds shared memory itself, whatever the variable says.
    path = share_directory() / "config" / "fastdds_localhost.xml"
    os.environ.update({_RANGE: "SYSTEM_DEFAULT", _FILES[0]: str(path)})
    try:
        yield
    finally:
        os.environ[_RANGE] = "LOCALHOST"
        del os.environ[_FILES[0]]


def _is_fast_dds() -> bool:
    from rclpy.utilities import get_rmw_implementation_identifier

    return "fastrtps" in get_rmw_implementation_identifier()
