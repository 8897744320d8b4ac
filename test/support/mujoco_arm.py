"""MuJoCo as the arm: an independent plant, built by MuJoCo's own URDF parser."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest

import lagrange_control as lc


class MujocoArm:
    """Torque-driven, with no contacts. `payload` is a point mass at the origin of `tool`."""

    def __init__(self, robot, position, *, payload=0.0, tool=None):
        self.mujoco = mujoco = pytest.importorskip("mujoco")
        root = ET.fromstring(robot.urdf)
        for link in root.iter("link"):
            for shape in link.findall("visual") + link.findall("collision"):
                link.remove(shape)
        self.tool = tool or robot.tip
        if payload:
            moments = 'ixx="1e-9" iyy="1e-9" izz="1e-9" ixy="0" ixz="0" iyz="0"'
            inertial = f'<inertial><mass value="{payload}"/><inertia {moments}/></inertial>'
            root.append(ET.fromstring(f'<link name="payload">{inertial}</link>'))
            ends = f'<parent link="{self.tool}"/><child link="payload"/>'
            root.append(ET.fromstring(f'<joint name="payload" type="fixed">{ends}</joint>'))
        root.append(ET.fromstring('<mujoco><compiler fusestatic="false"/></mujoco>'))
        self.model = mujoco.MjModel.from_xml_string(ET.tostring(root, encoding="unicode"))
        self.model.opt.timestep = 0.0005
        self.model.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        self.data = mujoco.MjData(self.model)
        self.order = [self.model.joint(name).dofadr[0] for name in robot.joint_names]
        self.model.dof_armature[self.order] = robot.values("armature")
        self.data.qpos[self.order] = position

    @property
    def state(self):
        return self.data.qpos[self.order], self.data.qvel[self.order]

    def step(self, tau, duration):
        self.data.qfrc_applied[self.order] = tau
        steps = round(duration / self.model.opt.timestep)
        self.mujoco.mj_step(self.model, self.data, nstep=steps)


def swing(center, *, duration, amplitude=0.3, frequency=0.5):
    """Every joint swings ±amplitude about `center`, from rest at the bottom of the swing."""
    t = np.linspace(0, duration, round(100 * duration) + 1)[:, None]
    w, each = 2 * np.pi * frequency, amplitude * np.ones(len(center))
    q = center - each * np.cos(w * t)
    return lc.Trajectory(t[:, 0], q, each * w * np.sin(w * t), each * w * w * np.cos(w * t))


def tracking_errors(arm, controller, duration, *, late=True):
    """The error in every cycle, with each command acting one cycle late."""
    errors, waiting = [], None
    for cycle in range(round(duration * controller.rate)):
        command = controller.step(cycle / controller.rate, *arm.state)
        arm.step(waiting if late and waiting is not None else command, 1 / controller.rate)
        errors.append(controller.cycle.e)
        waiting = command
    return np.array(errors)
