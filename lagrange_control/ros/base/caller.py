"""Service calls that block, from any thread, whether or not the node's executor runs."""

import os
import threading
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor


class Caller:
    """A hidden node that keeps its clients, so that an urgent call waits for no discovery."""

    def __init__(self, node: Any) -> None:
        self._resolve = node.resolve_service_name
        self._node = rclpy.create_node(
            f"_{node.get_name()}_{os.getpid()}",
            use_global_arguments=False,
            start_parameter_services=False,
            enable_rosout=False,
        )
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._lock = threading.Lock()

    def client(self, kind: Any, service: str) -> Any:
        """A client for `call`. The name is resolved as the owner's own."""
        return self._node.create_client(kind, self._resolve(service))

    def call(self, client: Any, request: Any, timeout: float) -> Any:
        """The response, or None."""
        with self._lock:
            if not client.service_is_ready():
                return None
            future = client.call_async(request)
            self._executor.spin_until_future_complete(future, timeout)
            if not future.done():
                client.remove_pending_request(future)
            return future.result()

    def close(self) -> None:
        """Destroy the node."""
        with self._lock:
            self._executor.shutdown()
            self._node.destroy_node()
