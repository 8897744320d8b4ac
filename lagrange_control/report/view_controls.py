"""The three things that move an arm in the browser: sliders, a log, or a running robot."""

import math
import time
from collections.abc import Sequence

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.dynamics.sampling import position_range
from lagrange_control.report.replay import FARTHEST, Replay
from lagrange_control.report.skeleton import FORCE, FORCE_LENGTH, GHOST, TRAIL, eight_bit, reach
from lagrange_control.report.view import View
from lagrange_control.report.view_scene import Arm

_SPEEDS = {"0.1×": 0.1, "0.25×": 0.25, "1×": 1.0, "4×": 4.0, "16×": 16.0}
_MOST_PATH_POINTS = 20_000
_SILENCE = 1.0  # s without a state before the page says so


class Sliders:
    """One slider for each joint, with the torque that holds the pose against gravity."""

    def __init__(self, view: View) -> None:
        self._view = view
        robot = view.model.robot
        self.sliders = [
            view.gui.add_slider(
                joint.name,
                min=float(lower),
                max=float(upper),
                step=0.001,
                initial_value=float(joint.nearest_zero),
                marks=((lower, f"{lower:.3g}"), (upper, f"{upper:.3g}")),
            )
            for joint, lower, upper in zip(robot.coordinates, *position_range(robot), strict=True)
        ]
        self._tool = view.gui.add_text("tool in m", "", disabled=True, hint=robot.tip)
        self._torque = view.gui.add_text("g(q)", "", disabled=True, hint="in N·m or N")

    def update(self, elapsed: float) -> None:
        model = self._view.model
        q = np.array([slider.value for slider in self.sliders], dtype=np.float64)
        if (np.abs(q) < FARTHEST).all():  # not while a number is half typed
            self._view.arm.show(q)
            self._tool.value = _numbers(model.pose(q, model.robot.tip)[:3, 3], 3)
            self._torque.value = _numbers(model.gravity(q), 1)


class Player:
    """A log in a loop, with a scrubber, the reference as a ghost, and the tool's path."""

    def __init__(self, view: View, replay: Replay) -> None:
        self._view, self._replay = view, replay
        gui = view.gui
        end = max(replay.duration, 0.001)
        self.scrubber = gui.add_slider(
            "time in s", 0.0, end, 0.001, 0.0, marks=((0.0, "0"), (end, f"{end:.4g}"))
        )
        self.playing = gui.add_checkbox("play", True)
        self._speed = gui.add_dropdown("speed", list(_SPEEDS), initial_value="1×")
        self._time = self._placed = 0.0

        count = min(int(200 * replay.duration) + 2, _MOST_PATH_POINTS)
        times = np.linspace(0, replay.duration, count)
        view.look_at(replay.position(times[:: count // 50 + 1]))
        self._paths = view.scene.add_frame("/paths", show_axes=False)
        self._show_paths = gui.add_checkbox("tool path", True)
        self._add_path("/paths/actual", replay.position(times), TRAIL)
        self.ghost = None
        if replay.has_reference:
            self.ghost = Arm(view.scene, view.model, view.meshes, "/ghost", ghost=True)
            self._add_path("/paths/reference", replay.reference(times), GHOST)
            self._show_ghost = gui.add_checkbox("reference", True)
            self._error = gui.add_text("tool error", "", disabled=True)
        self.force = None
        if replay.largest_force:
            self.force = gui.add_text("force", "", disabled=True)
            self._force_line = view.scene.add_line_segments(
                "/force",
                np.zeros((1, 2, 3)),
                eight_bit(FORCE),
                thickness=6.0,
                thickness_units="screen",
            )

    def update(self, elapsed: float) -> None:
        if (wanted := self.scrubber.value) != self._placed:  # moved by hand
            self._time = self._placed = wanted if math.isfinite(wanted) else 0.0
            self.playing.value = False
        elif self.playing.value:
            self._time += elapsed * _SPEEDS[self._speed.value]
            self._time %= self.scrubber.max
            self.scrubber.value = self._placed = math.floor(1e3 * self._time) / 1e3
        now = np.array([self._time])
        q = self._replay.position(now)
        self._view.arm.show(q[0])
        self._paths.visible = self._show_paths.value
        if self.force is not None:
            force, tool = self._replay.force(self._time), self._tool(q)[0]
            scale = FORCE_LENGTH * reach(self._view.model.robot) / self._replay.largest_force
            self._force_line.points = np.array([[tool, tool - scale * force]], dtype=np.float32)
            self.force.value = f"{np.linalg.norm(force):.1f} N"
        if self.ghost is not None:
            reference = self._replay.reference(now)
            self.ghost.show(reference[0])
            self.ghost.root.visible = self._show_ghost.value
            error = np.linalg.norm(self._tool(reference) - self._tool(q))
            self._error.value = f"{1e3 * error:.2f} mm"

    def _tool(self, positions: Array) -> Array:
        model = self._view.model
        return model.pose(positions, model.robot.tip)[:, :3, 3]

    def _add_path(self, name: str, positions: Array, rgba: tuple[float, ...]) -> None:
        points = self._tool(positions)
        segments = np.stack([points[:-1], points[1:]], axis=1)
        self._view.scene.add_line_segments(
            name, segments, eight_bit(rgba), thickness=2.0, thickness_units="screen"
        )


class Follower:
    """The newest state of each joint, from messages that may each hold only some of them."""

    def __init__(self, view: View) -> None:
        self._view = view
        robot = view.model.robot
        self._index = {name: index for index, name in enumerate(robot.joint_names)}
        self._q = robot.values("nearest_zero")
        self._heard = np.full(len(self._q), -math.inf)
        self._strangers: Sequence[str] = ()
        self.status = view.gui.add_text("status", "", multiline=True, disabled=True)

    def receive(self, names: Sequence[str], positions: Sequence[float]) -> None:
        """Take one message. Any thread may call this."""
        if len(names) != len(positions):
            return
        self._strangers = [name for name in names if name not in self._index]
        for name, position in zip(names, positions, strict=True):
            if name in self._index and abs(position) < FARTHEST:
                self._q[self._index[name]] = position
                self._heard[self._index[name]] = time.monotonic()

    def update(self, elapsed: float) -> None:
        self._view.arm.show(self._q.copy())
        self.status.value = self._status()

    def _status(self) -> str:
        ages = time.monotonic() - self._heard
        if np.isinf(ages).all():
            if self._strangers:
                return f"The states name other joints: {', '.join(self._strangers[:8])}"
            return "Waiting for states. Are the topic and ROS_DOMAIN_ID right?"
        if ages.min() > _SILENCE:
            return f"No state for {ages.min():.0f} s"
        if silent := [name for name, index in self._index.items() if ages[index] > _SILENCE]:
            return f"Live, but for {', '.join(silent)}"
        return "Live"


def _numbers(values: Array, decimals: int) -> str:
    return "  ".join(f"{x:.{decimals}f}" for x in values.round(decimals) + 0.0)
