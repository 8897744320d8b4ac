"""Builds the core of a generated ros2_control package, and records Python runs to replay on it."""

import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import lagrange_control as lc
from lagrange_control.kernel.modes import Event
from lagrange_control.plugin.package import package_files
from support.generated_code import WARNINGS, run

START, STEP, EVENT, CONFIGURE, COMMAND = range(5)
SANITIZED = ["-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
SANITIZED += ["-D_GLIBCXX_ASSERTIONS"]


class Core:
    """The program of plugin_core.cpp, for one arm. Without exceptions, nothing in it can throw."""

    def __init__(self, folder, robot, settings, flags=SANITIZED):
        for name, lines in package_files(robot, settings, "test").items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text("\n".join([*lines, ""]), encoding="utf-8")
        folder /= "test_controller"
        flags = [*flags, *WARNINGS, "-Werror", "-ffp-contract=off", "-Icore", "-Imodel"]
        run(folder, "gcc", *flags, "-c", "model/arm_dynamics.c", "model/added_dynamics.c")
        sources = Path(__file__).with_suffix(".cpp"), "arm_dynamics.o", "added_dynamics.o"
        run(folder, "g++", "-std=c++17", "-fno-exceptions", *flags, *sources, "-o", "driver")
        self.program, self.size = folder / "driver", len(robot.joint_names)
        numbers = [("command", float, self.size), ("allocations", float), ("seconds", float)]
        self.answer = np.dtype([*numbers, ("status", "S400")])

    def row(self, kind, number=0.0, *vectors, payload=(0.0,) * 10):
        """The vectors are q, v, and the reference's q, v and a. Those left out are NaN."""
        rest = np.full((5 - len(vectors)) * self.size, np.nan)
        return np.hstack([kind, number, *vectors, rest, payload]).astype(float).tobytes()

    def replay(self, rows):
        done = subprocess.run(self.program, input=b"".join(rows), capture_output=True, timeout=300)
        assert done.returncode == 0, done.stderr.decode()[:3000]
        return np.frombuffer(done.stdout, self.answer)

    @contextmanager
    def running(self, *, chained):
        """A function that takes a row's arguments, and gives a step's command and status."""
        pipe = subprocess.PIPE
        with subprocess.Popen(self.program, stdin=pipe, stdout=pipe) as process:

            def send(kind, *arguments, **payload):
                process.stdin.write(self.row(kind, *arguments, **payload))
                if kind != STEP:
                    return None
                process.stdin.flush()
                answer = np.frombuffer(process.stdout.read(self.answer.itemsize), self.answer)[0]
                assert answer["allocations"] == 0
                return answer["command"], answer["status"].decode()

            send(START, chained)
            yield send
        assert process.returncode == 0


class Recorder:
    """The Python controller, and the rows that give the core the same run."""

    def __init__(self, core, model, settings):
        self.core, self.controller = core, lc.Controller(model, **settings)
        self.controller.engage()
        self.rows, self.commands, self.modes = [core.row(START, True)], [], []
        self.causes = set()

    def step(self, t, q, v):
        self.commands.append(self.controller.step(t, q, v))
        cycle = self.controller.cycle
        self.rows.append(self.core.row(STEP, t, q, v, cycle.q_d, cycle.v_d, cycle.a_d))
        self.modes.append(str(self.controller.mode))
        self.causes.add(self.controller.cause)
        return self.commands[-1]

    def request(self, name):
        getattr(self.controller, name)()
        self.rows.append(self.core.row(EVENT, Event[name.upper()].value))

    def configure(self, **changes):
        self.controller.configure(**changes)
        now = self.controller.settings
        omega = now.natural_frequency.resolve(self.controller.joint_names, np.nan)
        payload = now.payload_mass, *now.payload_center, *now.payload_inertia
        self.rows.append(self.core.row(CONFIGURE, 0.0, omega, payload=payload))
