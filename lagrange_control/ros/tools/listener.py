"""Listen to a JointState topic from a program that is otherwise no ROS node."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import JointState

from lagrange_control.ros.base import qos
from lagrange_control.ros.tools.client import tool_node

_PERIOD = 0.02  # s. Only the newest states are kept, so a 1 kHz arm costs little to watch.
_DEPTH = 8  # several, so that an arm does not crowd out a gripper that shares its topic


@contextmanager
def listening(
    topic: str, callback: Callable[[Sequence[str], Sequence[float]], None]
) -> Iterator[str]:
    """Call `callback(names, positions)` from another thread, and yield the topic's full name.

    The subscription is best effort, which suits every publisher and can hold none of them up.
    """
    done = threading.Event()
    with tool_node("view") as node:
        subscription = node.create_subscription(
            JointState,
            topic,
            lambda state: callback(state.name, state.position),
            qos.best_effort(_DEPTH),
        )
        executor = SingleThreadedExecutor()
        executor.add_node(node)

        def spin() -> None:
            while not done.wait(_PERIOD):
                for _ in range(_DEPTH):
                    executor.spin_once(timeout_sec=0)

        thread = threading.Thread(target=spin, daemon=True)
        thread.start()
        try:
            yield subscription.topic_name
        finally:
            done.set()
            thread.join()
            executor.shutdown()
