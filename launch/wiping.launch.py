"""A Panda wipes a tilted table at 10 N: ros2 launch lagrange_control wiping.launch.py rviz:=true"""

import sys

from launch.actions import ExecuteProcess

from lagrange_control.files import share_directory
from lagrange_control.ros import launching


def wiping(arguments):
    config = arguments["config"] or str(share_directory() / "config" / "wiping.yaml")
    nodes = launching.simulation({**arguments, "config": config, "robot": "panda", "demo": "false"})
    task = [sys.executable, str(share_directory() / "launch" / "wiping_task.py")]
    task += ["--ros-args", "-r", f"__ns:=/{arguments['namespace'].strip('/')}"]
    return [*nodes, ExecuteProcess(cmd=task, name="wiping", output="screen")]


def generate_launch_description():
    return launching.describe(
        wiping,
        rviz=("false", "Start rviz2."),
        geared=("false", "Give the plant rotors, friction, flexible gears, delay and noise."),
        lockstep=("false", "Step the plant once for each command, on /clock."),
        namespace=("sim", "Keeps the simulation away from a real driver's topics."),
    )
