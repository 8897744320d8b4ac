"""Run the control laws through the same scenarios, and give their error, effort and chatter."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from lagrange_control.cli import options
from lagrange_control.cli.simulate import Bench, add_bench
from lagrange_control.control.registry import LAWS
from lagrange_control.errors import InputError, unknown
from lagrange_control.files import writing
from lagrange_control.logs.load import load_log
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.simulation.comparison import Trial, compare
from lagrange_control.simulation.scenarios import SCENARIOS, scenarios
from lagrange_control.trajectory.demo import demo_motion
from lagrange_control.trajectory.trajectory import Trajectory

_TRACKING_LAWS = [name for name, law in LAWS.items() if law.follows_trajectories]


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_robot(parser)
    add = parser.add_argument
    add("--laws", nargs="+", metavar="LAW", help=f"(default: {', '.join(_TRACKING_LAWS)})")
    add("--scenarios", nargs="+", metavar="NAME", help=f"(default: {', '.join(SCENARIOS)})")
    add("--trajectory", type=Path, metavar="CSV", help="the motion (default: the demo's)")
    add(
        "--payload", type=float, metavar="KG", help="the unknown payload (default: to suit the arm)"
    )
    add("--push", type=float, metavar="N", help="the push (default: to suit the arm)")
    options.add_output(parser, "the plot: a .png, .svg or .pdf", default="lagrange_compare.png")
    add_bench(parser)


def run(arguments: argparse.Namespace) -> int:
    from lagrange_control.report.comparison import plot_scores, table
    from lagrange_control.report.figures import check_format
    from lagrange_control.report.text import common_units

    check_format(output := arguments.output)
    bench = Bench(arguments, [output])
    trials = _trials(arguments, bench)
    scores = compare(trials)

    robot = bench.model.robot
    units = common_units(robot.coordinates)
    angle, torque = units.error, units.effort
    meanings = {trial.scenario.name: trial.scenario.meaning for trial in trials}
    if not arguments.json:
        print(table(scores, angle, torque), end="\n\n")
        print(*(f"{name}: {meaning}" for name, meaning in meanings.items()), sep="\n")
        for score in scores:
            if score.problem:
                print(f"{score.law} stopped in {score.scenario}: {score.problem}")
    with writing([output]):
        plot_scores(scores, output, angle, torque)
    if arguments.json:
        rows = [score._asdict() for score in scores]
        result = {"robot": robot.name, "scenarios": meanings, "scores": rows, "files": [output]}
        options.print_json(result)
    else:
        print(f"Wrote {output}")
    return 1 if all(score.problem for score in scores) else 0


def _trials(arguments: argparse.Namespace, bench: Bench) -> list[Trial]:
    if not arguments.trajectory:
        bench.prepare_demo_motion()
    model, controller = bench.model, bench.controller()
    settings = ControlSettings.pick(bench.controller_settings)
    plant_settings = PlantSettings.pick(bench.plant_settings)
    if arguments.trajectory:
        motion = Trajectory.from_log(load_log(arguments.trajectory).select(model.joint_names))
    else:
        motion = demo_motion(controller.loaded_model, bench.plant().position)
    if not motion.duration * controller.rate >= 3:
        raise InputError(f"The motion lasts {motion.duration:g} s, which is too short to score.")
    known = scenarios(
        controller.loaded_model,
        controller.settings,
        motion,
        rate=controller.rate,
        omega=float(controller.gains[0].min()) ** 0.5,
        payload=arguments.payload,
        push=arguments.push,
    )
    names = _chosen(arguments.scenarios, SCENARIOS)
    for name in names:
        if name not in known:
            raise InputError(unknown("scenario", name, known))
        PlantSettings().updated(known[name].flaws)
    return [
        Trial(law, known[name], motion, model, settings, bench.plant_model, plant_settings)
        for name in names
        for law in _chosen(arguments.laws, _TRACKING_LAWS)
    ]


def _chosen(words: Sequence[str] | None, default: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(options.split_list(words or ()) or default))
