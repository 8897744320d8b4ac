"""A simulated arm under control: ros2 launch lagrange_control sim.launch.py rviz:=true"""

from lagrange_control.ros import launching


def generate_launch_description():
    return launching.describe(
        launching.simulation,
        robot=("", "A URDF, xacro or table file, or a bundled name. Default: ur5."),
        rviz=("false", "Start rviz2."),
        demo=("false", "Play the demo motion."),
        geared=("false", "Give the plant rotors, friction, flexible gears, delay and noise."),
        lockstep=("false", "Step the plant once for each command, on /clock."),
        namespace=("sim", "Keeps the simulation away from a real driver's topics."),
    )
