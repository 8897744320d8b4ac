"""All that touches rclpy's private API.

The stock executor spends several times longer on each message than the controller does, which
rules out 1 kHz. So the loop waits on one subscription itself, and takes serialised bytes.
"""

from typing import Any

from rclpy.callback_groups import CallbackGroup
from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy


class _NeverExecuted(CallbackGroup):  # type: ignore[misc]
    """Keeps a subscription out of the executor's wait set."""

    def can_execute(self, entity: Any) -> bool:
        return False

    def beginning_execution(self, entity: Any) -> bool:
        return False

    def ending_execution(self, entity: Any) -> None:
        """Never called, since nothing begins."""


class Inbox:
    """A subscription that its owner reads, on a thread of its choice."""

    def __init__(self, node: Any, message_type: Any, topic: str, qos: Any) -> None:
        self._subscription = node.create_subscription(
            message_type, topic, lambda _: None, qos, callback_group=_NeverExecuted(), raw=True
        )
        self._node = node
        self.topic: str = self._subscription.topic_name
        self._handle, self._type = self._subscription.handle, message_type
        self._wait_set = _rclpy.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)

    def close(self) -> None:
        """Unsubscribe."""
        self._node.destroy_subscription(self._subscription)

    def wait(self, timeout: float) -> None:
        """Return when a message is there, or after `timeout` seconds."""
        self._wait_set.clear_entities()
        self._wait_set.add_subscription(self._handle)
        self._wait_set.wait(int(timeout * 1e9) if timeout > 0 else 0)

    def take(self) -> tuple[bytes, dict[str, Any]] | None:
        """The oldest message and its middleware timestamps, or None."""
        taken: tuple[bytes, dict[str, Any]] | None = self._handle.take_message(self._type, True)
        return taken

    def newest(self) -> bytes | None:
        """The newest message, or None. The older ones are discarded."""
        message = None
        while (taken := self.take()) is not None:
            message = taken[0]
        return message


def parameter_overrides(node: Any) -> dict[str, Any]:
    """The parameters that a node was started with, declared or not."""
    return {name: parameter.value for name, parameter in node._parameter_overrides.items()}
