"""A replay: its ghost and paths, and each joint's curves under one cursor."""

from collections.abc import Callable
from html import escape
from queue import SimpleQueue
from typing import Any

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.report.findings import find_marks, positions, quantities, speeds
from lagrange_control.report.replay import Replay
from lagrange_control.report.shapes import FORCE, FORCE_LENGTH, GHOST, TRAIL, reach, rgb_bytes
from lagrange_control.report.text import with_unit
from lagrange_control.report.view import panel
from lagrange_control.report.view.panel import Span, paragraph, typed_number
from lagrange_control.report.view.scene import Arm
from lagrange_control.report.view.server import View
from lagrange_control.settings.control import ControlSettings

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

    def __init__(self, view: View, replay: Replay, settings: ControlSettings) -> None:
        self._view, self._replay = view, replay
        self.time, self.is_playing = replay.start, True
        error, torque = quantities(replay, settings)
        self._quantities = error if error.curves else positions(replay), torque
        marks = find_marks(replay, error, torque, speeds(replay, settings))
        # Of too many marks, the changes of mode matter most.
        self._marks = sorted(sorted(marks, key=lambda x: x.kind != "mode")[:MOST_MARKS])
        self._worst = error.worst() or torque.worst()
        self._whole = self._shown = Span(replay.start, max(replay.end, replay.start + 1e-3))
        self.overlays = Overlays(view, replay)
        self._requests: SimpleQueue[tuple[Callable[[str], None], str]] = SimpleQueue()

        gui = view.gui
        is_few = len(marks) <= _MARKS_IN_HEADLINE
        gui.add_html(panel.headline(replay, error, torque) + panel.mark_list(marks) * is_few)
        if not is_few:
            label = f"{len(marks)} marks" + f", {MOST_MARKS} listed" * (len(marks) > MOST_MARKS)
            with gui.add_folder(label, expand_by_default=False):
                gui.add_html(panel.mark_list(self._marks))
        self._add_controls(gui)
        self._now, self._bar = gui.add_html(""), gui.add_html("")
        joints = sorted(replay.positions.keys() | torque.curves.keys())
        joints.sort(key=lambda joint: self._worst is None or joint != self._worst.joint)
        self._rows = {joint: (gui.add_html(""), gui.add_html("")) for joint in joints}
        note = "The worst joint comes first. " * bool(self._worst)
        gui.add_html(paragraph(f"{note}Limits are dashed, and gaps are grey.", "note"))
        self._draw_charts()

    def _add_controls(self, gui: Any) -> None:
        buttons = ["Play or pause", *["Worst moment"] * bool(self._worst)]
        buttons += ["Next mark"] * bool(self._marks)
        gui.add_button_group("replay", buttons).on_click(self._queued(self.press))
        self._go_to = gui.add_text("go to, in s", "")  # page.js finds it by this label
        self._go_to.on_update(self._queued(self.seek))
        zooms = [name for name, x in _ZOOMS.items() if not self._replay.duration <= x < np.inf]
        self._zoom = gui.add_dropdown("curves show", zooms)
        with gui.add_folder("Speed, scale and ghost", expand_by_default=False):
            self._speed = gui.add_dropdown("speed", list(_SPEEDS), initial_value="1×")
            self._scale = gui.add_dropdown("curves' scale", _SCALES)
            self._scale.on_update(self._queued(lambda _: self._draw_charts()))
            factors, has_ghost = [f"{x}×" for x in self.overlays.factors], bool(self.overlays.ghost)
            self._factor = gui.add_dropdown(
                "magnify error",
                factors,
                initial_value=f"{self.overlays.factor}×",
                visible=has_ghost,
            )
            self._show_ghost = gui.add_checkbox("ghost", True, visible=has_ghost)
            self._show_paths = gui.add_checkbox("tool path", True)

    def _queued(self, action: Callable[[str], None]) -> Callable[[Any], Any]:
        """A Viser callback that leaves the work to `update`, so that one thread does it all."""

        async def put(event: Any) -> None:
            if event.client is not None:  # and not our own assignment
                self._requests.put((action, event.target.value))

        return put

    def seek(self, text: str) -> None:
        """Pause at a time that was typed or clicked."""
        if (time := typed_number(text, "s")) is not None:
            self.time = min(max(time, self._replay.start), self._replay.end)
            self.is_playing = False

    def press(self, button: str) -> None:
        self._go_to.value = ""  # so that the same time can be asked for again
        self.is_playing = button == "Play or pause" and not self.is_playing
        if button == "Worst moment" and self._worst:
            self.time = self._worst.time
        elif button == "Next mark":
            self.time = next((x for x in self._marks if x.time > self.time), self._marks[0]).time

    def update(self, elapsed: float) -> None:
        while not self._requests.empty():
            action, text = self._requests.get()
            action(text)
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
        for joint, (readout, _) in self._rows.items():
            name = replay.robot.joint_names[joint]
            readout.content = panel.joint_readout(name, joint, self._quantities, self.time)

    def _follow_cursor(self) -> None:
        """Redraw the curves when the zoom changes, or when the cursor leaves them."""
        whole, shown = self._whole, self._shown
        width = min(_ZOOMS[self._zoom.value], whole.end - whole.start)
        if abs(shown.end - shown.start - width) > 1e-6 or not 0 <= shown.percent(self.time) <= 100:
            start = max(min(self.time - width / 2, whole.end - width), whole.start)
            self._shown = (
                whole if self._zoom.value == "the whole run" else Span(start, start + width)
            )
            self._draw_charts()

    def _draw_charts(self) -> None:
        self._bar.content = panel.time_bar(self._whole, self._shown, self._marks)
        is_shared = self._scale.value == _SCALES[0]
        scales = [panel.shared_scale(x) if is_shared else 0.0 for x in self._quantities]
        for joint, (_, chart) in self._rows.items():
            chart.content = "".join(
                panel.joint_chart(quantity, joint, self._shown, self._marks, scale)
                for quantity, scale in zip(self._quantities, scales, strict=True)
                if joint in quantity.curves
            )

    def _readout(self) -> str:
        """The time, and what is known of the tool then."""
        replay, tool, q = self._replay, self._view.tool, self._replay.position(self.time)
        facts = ["pose unknown"] if np.isnan(q).any() else []
        note = f"Red: the path of {tool.name}."
        if replay.errors:
            distance, angle = tool.error(q, replay.reference(self.time))
            error = f"{with_unit(1e3 * distance, 'mm')}, {with_unit(1e3 * angle, 'mrad')}"
            facts.append(f"tool error {'unknown' if np.isnan(distance) else error}")
            note += f" Green: the reference, error magnified {self.overlays.factor}×."
        if replay.largest_force:
            facts.append(f"force {with_unit(float(np.linalg.norm(replay.force(self.time))), 'N')}")
        spans = "".join(f"<span>{escape(fact)}</span>" for fact in facts)
        clock = f'<b class="clock">{self.time:.3f} s</b>'
        return paragraph(note, "note") + f'<div class="lc now">{clock}{spans}</div>'
