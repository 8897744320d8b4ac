"""Run the control laws through the same scenarios, and give their error, effort and chatter."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from lagrange_control.cli import options
from lagrange_control.control.controller import Controller
from lagrange_control.control.registry import LAWS
from lagrange_control.description.load import load_robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import InputError, unknown
from lagrange_control.files import check_outputs, writing
from lagrange_control.logs.load import load_log
from lagrange_control.settings.catalog import all_settings, plant_values
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.plant import PlantSettings
from lagrange_control.settings.robot import RobotSettings
from lagrange_control.simulation.comparison import Trial, compare
from lagrange_control.simulation.plant import Plant
from lagrange_control.simulation.scenarios import SCENARIOS, scenarios
from lagrange_control.trajectory.demo import demo_motion, demo_start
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
    add("--rate", metavar="HZ", help="the control rate (default: 1000)")
    add("--backend", help="pinocchio or compiled (default: pinocchio)")
    options.add_output(parser, "the plot: a .png, .svg or .pdf", default="lagrange_compare.png")
    options.add_json(parser)
    options.add_geared(parser)


def run(arguments: argparse.Namespace) -> int:
    from lagrange_control.report.comparison import plot_scores, table
    from lagrange_control.report.plots import FORMATS

    output = arguments.output
    if output.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot draw {output}: its name must end in one of {', '.join(FORMATS)}.")
    check_outputs([output], [arguments.robot, arguments.config, arguments.trajectory])
    trials = _trials(arguments)
    scores = compare(trials)

    robot = trials[0].model.robot
    slides = {joint.kind == "prismatic" for joint in robot.coordinates}
    angle = " or ".join(("mrad", "mm")[kind] for kind in sorted(slides))
    torque = " or ".join(("N·m", "N")[kind] for kind in sorted(slides))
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


def _trials(arguments: argparse.Namespace) -> list[Trial]:
    flags = {name: x for name in ("rate", "backend") if (x := getattr(arguments, name)) is not None}
    ours = {**options.settings_from(arguments), **flags}
    theirs = plant_values(ours, {**options.settings_from(arguments, options.PLANT), **flags})
    robot, plant_robot = (
        load_robot(arguments.robot, **RobotSettings.pick(values)) for values in (ours, theirs)
    )
    model = Model(robot, backend=all_settings(ours).backend)
    plant_model = model.with_robot(plant_robot)
    settings, plant_settings = ControlSettings.pick(ours), PlantSettings.pick(theirs)

    controller = Controller(model, **settings)
    if arguments.trajectory:
        given = load_log(arguments.trajectory).select(model.joint_names)
        motion = Trajectory.from_log(given)
    else:
        plant = Plant(plant_model, **plant_settings, **demo_start(robot, plant_settings))
        motion = demo_motion(controller.loaded_model, plant.position)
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
        Trial(law, known[name], motion, model, settings, plant_model, plant_settings)
        for name in names
        for law in _chosen(arguments.laws, _TRACKING_LAWS)
    ]


def _chosen(words: Sequence[str] | None, default: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(options.split_list(words or ()) or default))
