"""Controller and watchdog for a running driver: … hardware.launch.py profile:=ur"""

from lagrange_control.ros import launching


def generate_launch_description():
    return launching.describe(
        launching.hardware,
        profile=("", "The kind of driver. It must be given, here or in the config file."),
        robot=("", "A robot file. Default: the driver's robot_description topic."),
        namespace=("", "The driver's namespace."),
        controller=("true", "Start the controller."),
        watchdog=("true", "Start the watchdog."),
        use_sim_time=("false", "Follow /clock, as with Gazebo, MuJoCo or Isaac Sim."),
    )
