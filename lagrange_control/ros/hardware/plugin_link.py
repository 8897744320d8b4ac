"""Hears that the generated plugin has stopped the arm, and lets it go on once we are engaged."""

from typing import Any

from std_msgs.msg import String
from std_srvs.srv import Trigger

from lagrange_control.control.live import LiveController
from lagrange_control.control.modes import Mode
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.process import steady_timer

_PERIOD = 0.02  # s


def link_to_plugin(node: Any, controller: LiveController, command_topic: str) -> None:
    """The stock forward controller has no such topic, so with that nothing happens."""
    plugin = node.resolve_topic_name(command_topic).rpartition("/")[0]
    engage = node.create_client(Trigger, f"{plugin}/engage")

    def on_status(message: Any) -> None:
        mode, _, cause = message.data.partition(":")
        if mode == Mode.STOPPED:
            controller.stand_aside(f"{plugin} brakes the arm.{cause} Call ~/engage to go on.")
            waiting.reset()
        else:
            waiting.cancel()

    def release() -> None:
        if controller.mode is Mode.ENGAGED and engage.service_is_ready():
            waiting.cancel()  # if it stays stopped, it says so again
            engage.call_async(Trigger.Request())

    waiting = steady_timer(node, _PERIOD, release)
    waiting.cancel()
    node.create_subscription(String, f"{plugin}/status", on_status, qos.latched())
