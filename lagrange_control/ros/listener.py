"""Listen to a JointState topic from a program that is otherwise no ROS node."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from lagrange_control.errors import InputError, UnavailableError

_PERIOD = 0.01  # s. Only the newest states are kept, so a 1 kHz arm costs little to watch.
_DEPTH = 4  # so that an arm does not crowd out a gripper that shares its topic


@contextmanager
def listening(
    topic: str, callback: Callable[[Sequence[str], Sequence[float]], None]
) -> Iterator[str]:
    """Call `callback(names, positions)` from another thread, and yield the topic's full name.

    The subscription is best effort, which suits every publisher and can hold none of them up.
    """
    try:
        import rclpy
        from rclpy.exceptions import NameValidationException
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.qos import QoSProfile, ReliabilityPolicy
        from rclpy.signals import SignalHandlerOptions
        from sensor_msgs.msg import JointState
    except ImportError:
        raise UnavailableError(
            "Following a topic needs ROS 2. Source its setup file, or on Linux: "
            "pip install 'lagrange_control[ros]'"
        ) from None

    def on_state(message: Any) -> None:
        callback(message.name, message.position)

    def spin() -> None:
        while not done.wait(_PERIOD):
            for _ in range(_DEPTH):
                executor.spin_once(timeout_sec=0)

    with ExitStack() as stack:
        context = rclpy.Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        stack.callback(context.try_shutdown)
        node = rclpy.create_node(
            f"lagrange_view_{os.getpid()}", context=context, start_parameter_services=False
        )
        stack.callback(node.destroy_node)
        qos = QoSProfile(depth=_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)
        try:
            subscription = node.create_subscription(JointState, topic, on_state, qos)
        except (NameValidationException, ValueError) as error:
            raise InputError(f"{topic!r} cannot name a topic. {error}") from None
        executor = SingleThreadedExecutor(context=context)
        stack.callback(executor.shutdown)
        executor.add_node(node)
        done = threading.Event()
        thread = threading.Thread(target=spin, daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield subscription.topic_name
