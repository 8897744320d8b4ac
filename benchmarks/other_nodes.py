"""Counts the motions that the three nodes lose while 100 other nodes start and stop.

It takes over a minute, and needs rclpy and an otherwise idle computer.
"""

import os
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

NODES, INTERVAL = 100, 0.6  # and the seconds from one start to the next


def come_and_go(namespace):
    """Half of them subscribe to the states, and a fifth are killed. Forking saves the imports."""
    import rclpy.node
    from sensor_msgs.msg import JointState

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for number in range(NODES):
        if not os.fork():
            rclpy.init()
            node = rclpy.create_node(f"other_{number}", namespace=namespace)
            if number % 2:
                node.create_subscription(JointState, "joint_states", lambda _: None, 10)
            time.sleep(random.Random(number).uniform(0.5, 2))
            if number % 5 == 0:
                os.kill(os.getpid(), signal.SIGKILL)
            node.destroy_node()
            rclpy.shutdown()
            os._exit(0)
        time.sleep(INTERVAL)


def main():
    from support.closed_loop import POSE
    from support.ros_rig import Rig

    import lagrange_control as lc
    from lagrange_control.ros.base.isolation import child, isolate
    from lagrange_control.ros.base.process import ros_context

    isolate()
    with ros_context(), tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        rig.start("plant", initial_position=POSE.tolist(), rate=100)
        rig.start("watchdog", rate=100)
        rig.start("controller", rate=100)
        rig.said("Armed", "watchdog")
        rig.await_control()
        others = rig.enter_context(child([sys.executable, __file__, rig.namespace]))
        motions = lost = 0
        while others.poll() is None:
            rig.trigger("engage")
            before, motions = len(rig.output()), motions + 1
            rig.send(lc.Trajectory([2.0], [POSE + 0.3 * (motions % 2)]))
            time.sleep(2.2)
            errors = [line for line in rig.output()[before:].splitlines() if "[ERROR]" in line]
            lost += bool(errors)
            print(*errors[:1], end="\n" * bool(errors))
    print(f"Motions lost: {lost} of {motions}")


if __name__ == "__main__":
    come_and_go(sys.argv[1]) if sys.argv[1:] else main()
