"""A replay's panel: what went wrong, a time bar, and each joint's curves under one cursor."""

from collections.abc import Callable
from html import escape
from queue import SimpleQueue
from typing import Any

import numpy as np

from lagrange_control.report.findings import find_marks, positions, quantities, speeds
from lagrange_control.report.replay import Replay
from lagrange_control.report.units import with_unit
from lagrange_control.report.view import charts, summary
from lagrange_control.report.view.charts import Span
from lagrange_control.report.view.markup import paragraph, typed_number
from lagrange_control.report.view.overlays import Overlays
from lagrange_control.report.view.server import View
from lagrange_control.settings.control import ControlSettings

MOST_MARKS = 100
_MARKS_IN_HEADLINE = 3
_SPEEDS = {"0.01×": 0.01, "0.1×": 0.1, "0.25×": 0.25, "1×": 1.0, "4×": 4.0, "16×": 16.0}
_SCALES = ("one share of every limit", "each curve's own peak")
_ZOOMS = {"the whole run": np.inf, "60 s": 60.0, "10 s": 10.0, "1 s": 1.0, "0.1 s": 0.1}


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
        gui.add_html(summary.headline(replay, error, torque) + summary.mark_list(marks) * is_few)
        if not is_few:
            label = f"{len(marks)} marks" + f", {MOST_MARKS} listed" * (len(marks) > MOST_MARKS)
            with gui.add_folder(label, expand_by_default=False):
                gui.add_html(summary.mark_list(self._marks))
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
        self._now.content = self._readout() + charts.cursor_style(
            self.time, self._whole, self._shown
        )
        for joint, (readout, _) in self._rows.items():
            name = replay.robot.joint_names[joint]
            readout.content = summary.joint_readout(name, joint, self._quantities, self.time)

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
        self._bar.content = charts.time_bar(self._whole, self._shown, self._marks)
        is_shared = self._scale.value == _SCALES[0]
        scales = [charts.shared_scale(x) if is_shared else 0.0 for x in self._quantities]
        for joint, (_, chart) in self._rows.items():
            chart.content = "".join(
                charts.joint_chart(quantity, joint, self._shown, self._marks, scale)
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
