"""A law that freezes its process in the middle of a cycle, once the file FREEZE_FLAG exists."""

import os
import signal
from pathlib import Path

from lagrange_control.kernel.laws.computed_torque import ComputedTorque


class Freezing(ComputedTorque):
    def torque(self, cycle):
        torque, flag = super().torque(cycle), Path(os.environ["FREEZE_FLAG"])
        if not flag.exists():
            return torque
        flag.unlink()
        os.kill(os.getpid(), signal.SIGSTOP)
        return torque + 20.0  # so that this outdated command shows, if it is ever sent
