import os
import subprocess
import sys
from unittest import mock

import pytest

from lagrange_control.ros.base.isolation import has_ros, isolate

SCRIPT = """
import queue, threading, time, rclpy
from sensor_msgs.msg import JointState
from lagrange_control import InputError
from lagrange_control.ros.base import qos
from lagrange_control.ros.tools.client import listening

try:
    with listening("joint states", print):
        pass
except InputError:
    print("refused")

heard = queue.Queue()
with listening("states", lambda names, q: heard.put((list(names), list(q)))) as topic:
    publisher = rclpy.create_node("arm").create_publisher(JointState, topic, qos.best_effort(1))
    while heard.empty():
        publisher.publish(JointState(name=["a"], position=[0.5]))
        time.sleep(0.02)
print(topic, heard.get(), threading.active_count())
"""


@pytest.mark.ros
@pytest.mark.skipif(not has_ros(), reason="rclpy is not installed")
def test_a_best_effort_publisher_is_heard_and_no_thread_is_left():
    with mock.patch.dict(os.environ):
        isolate()
        output = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True, timeout=90)
    assert output.splitlines()[-2:] == ["refused", "/states (['a'], [0.5]) 1"]
