"""Run the controller and a simulated arm as ROS 2 nodes, and send them a motion.

The nodes stay on this computer, in a ROS domain of their own, so they cannot reach a real driver.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lagrange_control.cli import options, view
from lagrange_control.cli.simulate import Bench, add_options, balance, follow
from lagrange_control.ros.base.isolation import has_ros
from lagrange_control.simulation.run import conditions_of
from lagrange_control.trajectory.demo import demo_motion

_FAILURES = ("Refused", "Aborted", "Stopped")


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser, default="ur5")
    add_options(parser, "lagrange_demo")
    parser.add_argument("--view", action="store_true", help="then replay the run in a browser")


def run(arguments: argparse.Namespace) -> int:
    bench = Bench(arguments)
    bench.prepare_demo_motion()
    if bench.model.robot.passive_joints:
        print("It has passive joints, so the demo balances it in this process.", file=sys.stderr)
        status = balance(bench)
    elif has_ros():
        status = _over_ros(bench, arguments.robot)
    else:
        print("ROS 2 is not installed, so the demo runs in this process.", file=sys.stderr)
        status = follow(bench)
    if arguments.view:
        replay = {"log": arguments.output, "port": view.PORT, "no_browser": False}
        view.run(argparse.Namespace(**vars(arguments), **replay, live=None, topic=None))
    return status


def _over_ros(bench: Bench, robot: str) -> int:
    from lagrange_control.ros.tools.demo import run_demo

    # Building both here first reports bad settings before any process starts.
    twin, plant = bench.controller(), bench.plant()
    motion = demo_motion(twin.loaded_model, plant.position)
    both: dict[str, Any] = {
        "robot": str(Path(robot).resolve()) if Path(robot).exists() else robot,
        "joints": list(bench.model.joint_names),
    }
    # A busy desktop stalls the simulated arm as well as the controller, which does no harm.
    controller = {"profile": "simulation", "state_timeout": 1.0, **bench.controller_settings}
    print("Starting lagrange_plant and lagrange_controller.", file=sys.stderr)
    demo = run_demo({**controller, **both}, {**bench.plant_settings, **both}, motion, plant)
    figures = {
        "rate": demo.rate,
        "answered": demo.answered,
        "median_latency_ms": 1e3 * np.median(demo.latencies),
        "p99_latency_ms": 1e3 * np.percentile(demo.latencies, 99),
    }
    said = [line.partition("]: ")[2] for line in demo.complaints]
    log = replace(demo.log, conditions=conditions_of(twin))
    return bench.report(log, figures, " ".join(x for x in said if x.startswith(_FAILURES)))
