"""What moves the view's arm: sliders, a running robot's states, or a replay with its curves."""

import math
import time
from collections.abc import Sequence
from html import escape
from queue import SimpleQueue
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.description.parts import Joint
from lagrange_control.dynamics.sampling import position_range
from lagrange_control.report.replay import LARGEST, Findings, Replay, movable_joints
from lagrange_control.report.shapes import FORCE, FORCE_LENGTH, GHOST, TRAIL, reach, rgb_bytes
from lagrange_control.report.text import share_of_limit, units_of, with_unit
from lagrange_control.report.view import panel
from lagrange_control.report.view.panel import NumberBox, Span, paragraph, table
from lagrange_control.report.view.scene import Arm, View

_TIMEOUT = 1.0  # s without a state before the page says so

_MOST_PATH_POINTS = 20_000
_PATH_RESOLUTION = 0.003  # of the reach
_VISIBLE_ERROR = 0.1  # of the reach: how far the tool's worst error moves the ghost by default
_MOST_JOINT_OFFSET = 1.0  # rad or m
_FACTORS = [step * 10**power for power in range(6) for step in (1, 2, 5)]
MOST_MARKS = 100
_MARKS_IN_HEADLINE = 3
_SPEEDS = {"0.01×": 0.01, "0.1×": 0.1, "0.25×": 0.25, "1×": 1.0, "4×": 4.0, "16×": 16.0}
_SCALES = ("one share of every limit", "each curve's own peak")
_ZOOMS = {"the whole run": np.inf, "60 s": 60.0, "10 s": 10.0, "1 s": 1.0, "0.1 s": 0.1}


class JointInput:
    """A joint's name and torque, above its text box and its slider."""

    def __init__(self, gui: Any, joint: Joint, lower: float, upper: float) -> None:
        self._joint, unit = joint, units_of(joint).position
        self.position, self._title = float(joint.nearest_zero), gui.add_html("")
        self.number = NumberBox(gui, f"in {unit}", unit, lower, upper)
        self.number.show(f"{self.position:g}")
        marks = tuple((x, with_unit(x, unit)) for x in (lower, upper))
        self.slider = gui.add_slider("", lower, upper, 0.001, self.position, marks=marks)
        self._seen = self.slider.value

    def update(self) -> float:
        """The position, from whichever of the two has changed."""
        if self.slider.value != self._seen:
            self.position = self._seen = self.slider.value
            self.number.show(f"{self.position:.3f}")
        elif (typed := self.number.take(self.position)) is not None:
            self.position = self.slider.value = self._seen = typed
        return self.position

    def show_torque(self, torque: float) -> None:
        unit, limit = units_of(self._joint).effort, self._joint.effort or math.inf
        text = f"{with_unit(torque, unit, 2)}, {share_of_limit(torque, limit, unit)}"
        self._title.content = (
            f'<div class="lc joint"><b>{escape(self._joint.name)}</b>'
            f'<span class="{"over" if abs(torque) > limit else "torque"}">{text}</span></div>'
        )


class Sliders:
    """The tool's position, and an input for each joint with its gravity torque."""

    def __init__(self, view: View) -> None:
        self._view, self._text = view, view.gui.add_html("")
        view.gui.add_html(paragraph("Each torque holds this pose against gravity.", "note"))
        robot = view.model.robot
        self.inputs = [
            JointInput(view.gui, joint, float(lower), float(upper))
            for joint, lower, upper in zip(robot.coordinates, *position_range(robot), strict=True)
        ]

    def update(self, elapsed: float) -> None:
        view = self._view
        view.arm.show(q := np.array([x.update() for x in self.inputs]))
        x, y, z = (with_unit(value, "m", 3) for value in view.tool.position(q))
        self._text.content = paragraph(f"Tool ({view.tool.name}): x {x}, y {y}, z {z}", "tool")
        for joint_input, torque in zip(self.inputs, view.model.gravity(q), strict=True):
            joint_input.show_torque(torque)


class LiveStates:
    """The newest state of each joint, from messages that may each hold only some of them."""

    def __init__(self, view: View) -> None:
        self._view = view
        robot = view.model.robot
        self._index = {name: index for index, name in enumerate(robot.joint_names)}
        self._movable = movable_joints(robot)
        self._q = robot.values("nearest_zero")
        self._received = np.full(len(self._q), -math.inf)
        self._other_joints: Sequence[str] = ()
        self._text = view.gui.add_html("")

    def receive(self, names: Sequence[str], positions: Sequence[float]) -> None:
        """Take one message. Any thread may call this."""
        if len(names) != len(positions):
            return
        if others := [name for name in names if name not in self._movable]:
            self._other_joints = others
        for name, position in zip(names, positions, strict=True):
            if name in self._index and abs(position) < LARGEST:
                self._q[self._index[name]] = position
                self._received[self._index[name]] = time.monotonic()

    def update(self, elapsed: float) -> None:
        self._view.arm.show(q := self._q.copy())
        is_fresh = time.monotonic() - self._received < _TIMEOUT
        rows = [
            (joint.name, with_unit(position, units_of(joint).position, 3))
            for joint, position in zip(
                self._view.model.robot.coordinates, np.where(is_fresh, q, np.nan), strict=True
            )
        ]
        self._text.content = paragraph(self.status(), "status") + table(rows)

    def status(self) -> str:
        ages = time.monotonic() - self._received
        if np.isinf(ages).all():
            if self._other_joints:
                return f"The states name other joints: {', '.join(self._other_joints[:8])}"
            return "Waiting for states. Are the topic and ROS_DOMAIN_ID right?"
        if ages.min() > _TIMEOUT:
            return f"No state for {ages.min():.0f} s"
        status = "Live."
        if silent := [name for name, index in self._index.items() if ages[index] > _TIMEOUT]:
            status += f" No state for {', '.join(silent)}."
        if self._other_joints:
            status += f" The robot lacks {', '.join(self._other_joints[:8])}."
        return status


class Overlays:
    """The ghost stands at q + factor × (reference − q), so that a small error can be seen."""

    def __init__(self, view: View, replay: Replay) -> None:
        self._view, self._replay = view, replay
        self._reach = reach(replay.robot)
        count = min(int(200 * replay.duration) + 2, _MOST_PATH_POINTS)
        peaks = [curve.peak()[0] for curve in replay.errors.values()]
        self._times = np.union1d(np.linspace(replay.start, replay.end, count), peaks)
        self.paths = view.scene.add_frame("/paths", show_axes=False)
        self._add_path("/paths/actual", replay.position(self._times), TRAIL)

        self.factor, self.factors = 1, [1]
        self.ghost = None
        if replay.errors:
            self.ghost = Arm(view.scene, view.model, view.meshes, "/ghost", ghost=True)
            fitting = self._fitting_factor()
            self.factors = [x for x in _FACTORS if x <= 10 * fitting]
            self.magnify(fitting)
        poses = self._times[np.linspace(0, len(self._times) - 1, 100).astype(int)]
        view.look_at(np.vstack([replay.position(poses), self._magnified(poses)]))
        self._force = view.scene.add_line_segments(
            "/force", np.zeros((1, 2, 3)), rgb_bytes(FORCE), thickness=6.0, thickness_units="screen"
        )

    def magnify(self, factor: int) -> None:
        self.factor = factor
        self._add_path("/paths/reference", self._magnified(self._times), GHOST)

    def show(self, time: float) -> None:
        replay, q = self._replay, self._replay.position(time)
        if self.ghost is not None:
            self.ghost.show(self._magnified(np.array(time)))
        scale = FORCE_LENGTH * self._reach / (replay.largest_force or np.inf)
        ends = self._view.tool.position(q) - np.outer([0, scale], replay.force(time))
        self._force.visible = bool(scale and np.isfinite(ends).all())
        if self._force.visible:
            self._force.points = ends[None].astype(np.float32)

    def _magnified(self, times: Array) -> Array:
        q, reference = self._replay.position(times), self._replay.reference(times)
        return reference if self.factor == 1 else q + self.factor * (reference - q)

    def _fitting_factor(self) -> int:
        tool, replay = self._view.tool, self._replay
        q, reference = replay.position(self._times), replay.reference(self._times)
        distance = np.linalg.norm(tool.position(reference) - tool.position(q), axis=1)
        share = max(
            np.nan_to_num(distance).max() / (_VISIBLE_ERROR * self._reach),
            np.nan_to_num(abs(reference - q)).max() / _MOST_JOINT_OFFSET,
        )
        return max((x for x in _FACTORS if 0 < x * share <= 1), default=1)

    def _add_path(self, name: str, positions: Array, rgba: tuple[float, ...]) -> None:
        points = self._view.tool.position(positions)
        # Segments are slow to draw without a GPU, so keep only those that go somewhere.
        cells = np.floor(points / (_PATH_RESOLUTION * self._reach))
        points = points[(np.diff(cells, axis=0, prepend=np.inf) != 0).any(axis=1)]
        segments = np.stack([points[:-1], points[1:]], axis=1)
        known = segments[np.isfinite(segments).all(axis=(1, 2))]
        self._view.scene.add_line_segments(
            name, known, rgb_bytes(rgba), thickness=2.0, thickness_units="screen"
        )


class Player:
    """Plays a log in a loop.

    `time` is the only clock. The page asks for a time and never shows one of its own, so the
    arm, the cursor and the numbers always belong to the same moment.
    """

    def __init__(self, view: View, replay: Replay) -> None:
        self._view, self._replay = view, replay
        self.time, self.is_playing = replay.start, True
        found = Findings(replay)
        # Of too many marks, the stops and the changes of mode matter most.
        ranked = sorted(found.marks, key=lambda x: (x.kind != "stop", x.kind != "mode"))
        self._marks = sorted(ranked[:MOST_MARKS])
        self._worst = next(iter(found.error.peaks() or found.torque.peaks()), None)
        self._whole = self._shown = Span(replay.start, max(replay.end, replay.start + 1e-3))
        self.overlays = Overlays(view, replay)
        self._presses: SimpleQueue[str] = SimpleQueue()

        gui, count = view.gui, len(found.marks)
        gui.add_html(panel.headline(replay, found))
        if count > _MARKS_IN_HEADLINE:
            label = f"{count} marks" + f", {MOST_MARKS} listed" * (count > MOST_MARKS)
            with gui.add_folder(label, expand_by_default=False):
                gui.add_html(panel.mark_list(self._marks))
        else:
            gui.add_html(panel.mark_list([x for x in self._marks if x.kind != "stop"]))
        self._add_controls(gui)
        self._now, self._bar = gui.add_html(""), gui.add_html("")

        of_joints = (found.error if replay.errors else found.position), found.torque
        joints = sorted(replay.positions.keys() | found.torque.curves.keys())
        joints.sort(key=lambda joint: self._worst is None or joint != self._worst.joint)
        monitors = [((found.margin,), peak.joint) for peak in found.margin.peaks()]
        rows = [((found.force,), x) for x in found.force.curves] + monitors[:1]
        self._rows = [
            (signals, joint, gui.add_html(""), gui.add_html(""))
            for signals, joint in [*rows, *((of_joints, x) for x in joints), *monitors[1:]]
        ]
        note = "The worst joint comes first. " * bool(self._worst) + "Limits are dashed. "
        note += "A monitor trips at a margin of 100 %. " * bool(monitors)
        gui.add_html(paragraph(f"{note}Grey is unknown, or has no reference.", "note"))
        self._draw_charts()

    def _add_controls(self, gui: Any) -> None:
        async def queue(event: Any) -> None:  # for `update`, so that one thread does all the work
            self._presses.put(event.target.value)

        buttons = ["Play or pause", *["Worst moment"] * bool(self._worst)]
        gui.add_button_group("replay", buttons + ["Next mark"] * bool(self._marks)).on_click(queue)
        # page.js finds the box by its label.
        self.go_to = NumberBox(gui, "go to, in s", "s", self._replay.start, self._replay.end)
        zooms = [name for name, x in _ZOOMS.items() if not self._replay.duration <= x < np.inf]
        self._zoom = gui.add_dropdown("curves show", zooms)
        with gui.add_folder("Speed, scale and ghost", expand_by_default=False):
            self._speed = gui.add_dropdown("speed", list(_SPEEDS), initial_value="1×")
            self._scale = gui.add_dropdown("curves' scale", _SCALES)
            factors, has_ghost = [f"{x}×" for x in self.overlays.factors], bool(self.overlays.ghost)
            self._factor = gui.add_dropdown(
                "magnify error",
                factors,
                initial_value=f"{self.overlays.factor}×",
                visible=has_ghost,
            )
            self._show_ghost = gui.add_checkbox("ghost", True, visible=has_ghost)
            self._show_paths = gui.add_checkbox("tool path", True)

    def press(self, button: str) -> None:
        self.go_to.show("")  # so that the same time can be asked for again
        self.is_playing = button == "Play or pause" and not self.is_playing
        if button == "Worst moment" and self._worst:
            self.time = self._worst.time
        elif button == "Next mark":
            self.time = next((x for x in self._marks if x.time > self.time), self._marks[0]).time

    def update(self, elapsed: float) -> None:
        if (typed := self.go_to.take(self.time)) is not None:
            self.time, self.is_playing = typed, False
        while not self._presses.empty():
            self.press(self._presses.get())
        replay, overlays = self._replay, self.overlays
        if self.is_playing and replay.duration:
            played = self.time - replay.start + elapsed * _SPEEDS[self._speed.value]
            self.time = replay.start + played % replay.duration
        if (factor := int(self._factor.value.removesuffix("×"))) != overlays.factor:
            overlays.magnify(factor)
        overlays.paths.visible = self._show_paths.value
        if overlays.ghost is not None:
            overlays.ghost.root.visible = self._show_ghost.value
        self._view.arm.show(replay.position(self.time))
        overlays.show(self.time)
        self._follow_cursor()
        self._now.content = self._readout() + panel.cursor_style(
            self.time, self._whole, self._shown
        )
        is_tracking = replay.is_tracking(self.time)
        for signals, joint, readout, _ in self._rows:
            readout.content = panel.readout(joint, signals, self.time, is_tracking)

    def _follow_cursor(self) -> None:
        """Redraw the curves when the zoom or the scale changes, or when the cursor leaves them."""
        whole, shown = self._whole, self._shown
        width = min(_ZOOMS[self._zoom.value], whole.end - whole.start)
        if abs(shown.end - shown.start - width) > 1e-6 or not 0 <= shown.percent(self.time) <= 100:
            start = max(min(self.time - width / 2, whole.end - width), whole.start)
            self._shown = (
                whole if self._zoom.value == "the whole run" else Span(start, start + width)
            )
        if self._drawn != (self._shown, self._scale.value):
            self._draw_charts()

    def _draw_charts(self) -> None:
        self._drawn = self._shown, self._scale.value
        self._bar.content = panel.time_bar(self._whole, self._shown, self._marks)
        is_shared = self._scale.value == _SCALES[0]
        shown = {signal for signals, *_ in self._rows for signal in signals}
        heights = {signal: is_shared * panel.shared_heights(signal) for signal in shown}
        for signals, joint, _, chart in self._rows:
            chart.content = "".join(
                panel.chart(x, joint, self._shown, self._marks, heights[x][joint])
                for x in signals
                if joint in x.curves
            )

    def _readout(self) -> str:
        """The time, and what is known of the tool then."""
        replay, tool, q = self._replay, self._view.tool, self._replay.position(self.time)
        facts = ["pose unknown"] if np.isnan(q).any() else []
        note = f"Red: the path of {tool.name}."
        if replay.errors:
            distance, angle = tool.error(q, replay.reference(self.time))
            error = f"{with_unit(1e3 * distance, 'mm')}, {with_unit(1e3 * angle, 'mrad')}"
            error = f"tool error {'unknown' if np.isnan(distance) else error}"
            facts.append(error if replay.is_tracking(self.time) else "no reference")
            note += f" Green: the reference, error magnified {self.overlays.factor}×."
        spans = "".join(f"<span>{escape(fact)}</span>" for fact in facts)
        clock = f'<b class="clock">{self.time:.3f} s</b>'
        return paragraph(note, "note") + f'<div class="lc now">{clock}{spans}</div>'
