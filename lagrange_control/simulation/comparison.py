"""Several laws on the same motion and the same flawed arms, one process for each core."""

import multiprocessing
import signal
import threading
import warnings
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from io import StringIO
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from lagrange_control.arrays import Array
from lagrange_control.control.controller import Controller
from lagrange_control.dynamics.compiled.compiler import cores
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import RunError
from lagrange_control.kernel.modes import Mode
from lagrange_control.progress import progress
from lagrange_control.simulation.plant import Plant
from lagrange_control.simulation.run import simulate
from lagrange_control.simulation.scenarios import Scenario
from lagrange_control.trajectory.trajectory import Trajectory


class Trial(NamedTuple):
    """One law in one scenario. The scenario's flaws go over `plant_settings`."""

    law: str
    scenario: Scenario
    motion: Trajectory
    model: Model
    settings: Mapping[str, Any]
    plant_model: Model
    plant_settings: Mapping[str, Any]

    def prepare(self) -> tuple[Plant, Controller]:
        """The arm at the motion's start, and a controller that is about to follow it."""
        controller = Controller(self.model, **{**self.settings, "law": self.law})
        controller.engage()
        controller.follow(self.motion)
        flaws = {**self.plant_settings, **self.scenario.flaws}
        # The scenario's flaws come on top of a geared arm's.
        if flaws.get("geared") or flaws.get("drive_kind"):
            geared = Plant(self.plant_model, **self.plant_settings).settings
            for name in flaws.keys() & {"hidden_friction", "hidden_damping"}:
                own = getattr(geared, name).resolve(self.model.joint_names)
                flaws[name] = own + self.scenario.flaws.get(name, 0.0)
            flaws["delay"] += geared.delay
        return Plant(self.plant_model, position=self.motion.positions[0], **flaws), controller


class Score(NamedTuple):
    """Figures over all joints and the whole run, in SI units. All are NaN if there is a `problem`.

    `effort` is the RMS torque. `chatter` is the RMS second difference of the command from cycle to
    cycle, which a smooth torque keeps near zero. `force` is the peak on the tool, in a world.
    """

    law: str
    scenario: str
    rms_error: float = np.nan
    peak_error: float = np.nan
    effort: float = np.nan
    chatter: float = np.nan
    problem: str | None = None
    force: float = np.nan


def score(trial: Trial) -> Score:
    """Run one trial to the end of its motion."""
    plant, controller = trial.prepare()
    names = trial.law, trial.scenario.name
    try:
        log = simulate(plant, controller, trial.motion.duration)
    except RunError as failure:
        return Score(*names, problem=str(failure))
    if (
        controller.mode is not Mode.ENGAGED
    ):  # its reference stopped too, so its errors would look too small
        return Score(*names, problem=controller.cause)
    channels = log.channels
    error = channels["reference_position"] - channels["position"]
    roughness = np.diff(channels["command"], 2, axis=0)
    peak = float(abs(error).max())
    wrench = log.external_wrench
    force = np.nan if wrench is None else float(np.linalg.norm(wrench[:, :3], axis=1).max())
    return Score(*names, _rms(error), peak, _rms(channels["effort"]), _rms(roughness), force=force)


def compare(trials: Sequence[Trial]) -> list[Score]:
    """The scores, in order. Bad settings raise before anything runs."""
    for trial in {trial.law: trial for trial in trials}.values():
        trial.prepare()
    # Forking a process with threads, as BLAS has, can hang.
    context = multiprocessing.get_context("spawn")
    # Workers inherit this, so that Ctrl-C while they start up prints no tracebacks.
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        pool = context.Pool(min(cores(), len(trials)), _start_worker)
    finally:
        signal.signal(signal.SIGINT, handler)
    with pool:
        return list(progress(pool.imap(_quiet_score, trials), "Comparing", len(trials)))


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends it
    tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which would then leak


def _quiet_score(trial: Trial) -> Score:
    """The parent has shown the warnings, and shows the progress."""
    with warnings.catch_warnings(), redirect_stderr(StringIO()):
        warnings.simplefilter("ignore")
        return score(trial)


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
