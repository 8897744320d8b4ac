"""The node's side of the generated plugin: it sends guidance if it can, and otherwise torques."""

import struct
from typing import Any

import numpy as np
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Trigger

from lagrange_control.control.live import LiveController
from lagrange_control.kernel.modes import Mode
from lagrange_control.plugin.hosted import PATIENCE
from lagrange_control.plugin.remote import OtherProgram, RemoteController
from lagrange_control.ros.base import qos
from lagrange_control.ros.base.parameters import NodeParameters
from lagrange_control.ros.base.private_api import Inbox
from lagrange_control.ros.base.process import steady_timer
from lagrange_control.ros.hardware.arm_port import ArmPort
from lagrange_control.settings.control import ControlSettings
from lagrange_control.tracing.trace import TraceError

_PERIOD = 0.02  # s
_HEAD = struct.Struct("<4s8xI4x")  # of a Float64MultiArray with no layout: encoding and length


def open_port(node: Any, parameters: NodeParameters) -> ArmPort:
    """The port to the plugin, if that has the code of these settings, or else to the driver."""
    port = ArmPort(node, parameters)
    if program := port.driver.plugin_program:
        try:
            values = ControlSettings.pick(parameters.values)
            return PluginPort(node, port, RemoteController(port.controller.model, values, program))
        except (OtherProgram, TraceError) as error:
            if parameters.settings.command_interface != "effort":  # it forwards only torques
                port.driver.close()
                raise
            node.get_logger().warning(f"The law runs in this node, and not in the plugin. {error}")
    _stop_with_plugin(node, port.controller, port.driver.forward)
    return port


class PluginPort(ArmPort):
    """The plugin's reports take the place of states, and it holds the arm whenever we cannot."""

    has_plugin = True
    controller: RemoteController

    def __init__(self, node: Any, port: ArmPort, controller: RemoteController) -> None:
        vars(self).update(vars(port))
        port.states.close()
        self.controller, plugin, kind = controller, port.driver.forward, Float64MultiArray
        self.states = Inbox(node, kind, f"{plugin}/report", qos.best_effort(1))
        self._outlets = [
            node.create_publisher(kind, f"{plugin}/{name}", qos.best_effort(1))
            for name in ("guidance", "settings")
        ]
        node.get_logger().info(f"The law runs in {plugin}.")

    def wait(self, poll_time: float = 0.0) -> bytes | None:
        self.states.wait(_PERIOD)
        return self.states.newest()

    def answer(self, raw: bytes, now: float, *, silent: bool) -> bool:
        report = np.frombuffer(raw, "<f8", _HEAD.unpack_from(raw)[1], _HEAD.size)
        for outlet, values in zip(self._outlets, self.controller.answer(report, now), strict=True):
            if values is not None and not silent and self.driver.mismatch is None:
                outlet.publish(_HEAD.pack(raw[:4], len(values)) + values.tobytes())
        self.command, obstacle = self.controller.loop.command(), self.controller.obstacle
        self.driver.note("plugin", obstacle is None, obstacle or "")
        return True

    def states_have_stopped(self, now: float) -> bool:
        heard = self.controller.heard
        return heard is not None and now - heard > PATIENCE and not self._simulated

    def coast(self, now: float, *, silent: bool) -> None:
        self.controller.interrupt("The plugin's reports stopped.")

    def send_last_command(self) -> None:
        """None is needed."""


def _stop_with_plugin(node: Any, controller: LiveController, plugin: str) -> None:
    """Hear that a plugin has stopped our torques. A stock forward controller never says so."""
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
