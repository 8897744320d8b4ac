"""Builds a generated ros2_control package without its ROS shell, and runs it."""

import copy
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import lagrange_control as lc
from lagrange_control.control.config import OBEY, WATCH
from lagrange_control.kernel.modes import Event
from lagrange_control.plugin.hosted import Hosted, cells
from lagrange_control.plugin.package import package_files
from lagrange_control.plugin.references import MOST_EVENTS, Guidance
from lagrange_control.tracing.trace import Layout
from support.generated_code import WARNINGS, run

LOAD, START, WRITE, COMMANDS, GUIDANCE, PARAMETERS, STEP = range(7)
SANITIZED = "-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
# The address sanitizer judges these too, and each check of every m[k] doubles the time to build.
SANITIZED += ("-fno-sanitize=null,alignment,pointer-overflow",)


class Build:
    """The program of plugin_core.cpp, for one arm. Without exceptions, nothing in it can throw."""

    def __init__(self, folder, model, settings, flags=SANITIZED):
        self.model, self.settings = model, settings
        for name, lines in package_files(model.robot, settings, "test").items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text("\n".join([*lines, ""]), encoding="utf-8")
        folder /= "test_controller"
        options = [*flags, *WARNINGS, "-Wno-double-promotion", "-Werror", "-ffp-contract=off"]
        sources = Path(__file__).with_suffix(".cpp"), "model/step.cpp", "-Isrc", "-Imodel"
        run(folder, "g++", "-std=c++17", "-fno-exceptions", *options, *sources, "-o", "driver")
        self.path = folder / "driver"
        self.layout, self._parameters = self._layout(), None
        self.program = float(
            re.search(r"PROGRAM = (\d+)", (folder / "model/arm.hpp").read_text())[1]
        )

    def _layout(self):
        return Layout(Hosted(lc.Controller(self.model, **self.settings)._loop.config))

    def under(self, law):
        """The same program, with the parameters of another built-in law."""
        other = copy.copy(self)
        other.settings = {**self.settings, "law": law}
        layout = other._layout()
        assert layout.structure == self.layout.structure
        other._parameters = layout.values()
        return other

    @contextmanager
    def running(self, *, chained=False):
        with subprocess.Popen(self.path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            plugin = Plugin(process, self.layout)
            assert plugin.post(LOAD, self.settings["rate"])
            if self._parameters is not None:
                plugin.send(WRITE, 0, self._parameters)
            plugin.send(START, chained)
            yield plugin
        assert process.returncode == 0


class Plugin:
    """After a step it has a `report` and a `status`. Its items are the report's fields, by path."""

    def __init__(self, process, layout):
        self._process, self._fields = process, layout.fields
        report = "report", float, 1 + cells(layout, "guidance.").start
        self.answer = np.dtype([("figures", float, 2), report, ("status", "S400")])
        self.stamp, self.sent = 0.0, []

    def send(self, kind, *values):
        values = np.hstack(values).astype(float)
        self.sent.append(np.r_[kind, len(values), values].tobytes())
        self._process.stdin.write(self.sent[-1])

    def post(self, kind, values):
        """Whether it was accepted."""
        self.send(kind, values)
        return self._read(1) == b"\1"

    def _read(self, size):
        self._process.stdin.flush()
        return self._process.stdout.read(size)

    def __setitem__(self, path, values):
        self.send(WRITE, self._fields[path].place.start, np.ravel(values))

    def __getitem__(self, path):
        return self.report[1:][self._fields[path].place].reshape(self._fields[path].shape)

    def step(self, period, q, v, request=Event.NONE):
        self["inputs.q"], self["inputs.v"] = q, v
        self.stamp += period
        self.send(STEP, period, self.stamp, request)
        answer = np.frombuffer(self._read(self.answer.itemsize), self.answer)[0]
        assert answer["figures"][0] == 0  # allocations, and then seconds
        self.report, self.status = answer["report"], answer["status"].decode()
        rows = self["motors.command"]
        return lc.MotorCommand(*rows) if rows[0].any() else rows[4]


class Twin:
    """The Python controller, and a plugin that is told all that the controller's kernel is."""

    def __init__(self, build, plugin):
        self.controller = lc.Controller(build.model, **build.settings)
        self.plugin, self._program, self._loop = plugin, build.program, self.controller._loop
        self._guidance = guidance = Guidance(len(build.model.joint_names))
        guidance.is_new, guidance.sender, guidance.end = np.True_, 1.0, 1e9
        self._events, self._time, runs = [], 0.0, self._loop.config.machine.run
        obey, watch = runs[OBEY], runs[WATCH]
        runs[OBEY] = lambda: (self._events.append(self._loop.kernel.inputs.event.item()), obey())
        runs[WATCH] = lambda: (self._note(), watch())
        self.controller.engage()

    def _note(self):
        kernel, guidance = self._loop.kernel, self._guidance
        guidance.knots[0], guidance.knots[1:] = guidance.knots[1], kernel.inputs.reference
        guidance.effort, guidance.epoch = kernel.inputs.effort.copy(), kernel.changes.item() + 2
        vars(guidance.contact).update(
            {k: np.minimum(x, 1e12) for k, x in vars(kernel.contact).items()}
        )
        self._sent = [x for x in self._events if x != Event.MOVE] + [Event.MOVE] * (
            Event.MOVE in self._events
        )
        guidance.events[:] = [*self._sent, *[Event.NONE] * MOST_EVENTS][:MOST_EVENTS]
        self._events = []

    def step(self, t, q, v, effort):
        """Both commands. The plugin's time starts at zero."""
        expected, guidance = self.controller.step(t, q, v, effort), self._guidance
        if not self._loop.kernel.estimator.is_good:  # so that it was not watched
            self._note()
        guidance.start, guidance.spacing, self._time = self._time, t - self._time, t
        assert self.plugin.post(GUIDANCE, np.r_[self._program, Layout(guidance).values()])
        guidance.first_event += len(self._sent)
        self.plugin["inputs.measured_effort"] = self._loop.kernel.inputs.measured_effort
        return expected, self.plugin.step(guidance.spacing, q, v)
