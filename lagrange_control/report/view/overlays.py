"""What a replay draws beside the arm: the ghost, the tool's paths and the contact force."""

import numpy as np

from lagrange_control.arrays import Array
from lagrange_control.report.replay import Replay
from lagrange_control.report.skeleton import FORCE, FORCE_LENGTH, GHOST, TRAIL, reach, rgb_bytes
from lagrange_control.report.view.scene import Arm
from lagrange_control.report.view.server import View

_MOST_PATH_POINTS = 20_000
_PATH_RESOLUTION = 0.003  # of the reach
_VISIBLE_ERROR = 0.1  # of the reach: how far the tool's worst error moves the ghost by default
_MOST_JOINT_OFFSET = 1.0  # rad or m
_FACTORS = [step * 10**power for power in range(6) for step in (1, 2, 5)]


class Overlays:
    """The ghost stands at q + factor × (reference − q), so that a small error can be seen."""

    def __init__(self, view: View, replay: Replay) -> None:
        self._view, self._replay = view, replay
        self._reach = reach(replay.robot)
        count = min(int(200 * replay.duration) + 2, _MOST_PATH_POINTS)
        peaks = [curve.peak()[0] for curve in replay.errors.values()]
        self._times = np.union1d(np.linspace(replay.start, replay.end, count), peaks)
        self.paths = view.scene.add_frame("/paths", show_axes=False)
        self._add_path("/paths/actual", replay.position(self._times), TRAIL)

        self.factor, self.factors = 1, [1]
        self.ghost = None
        if replay.errors:
            self.ghost = Arm(view.scene, view.model, view.meshes, "/ghost", ghost=True)
            fitting = self._fitting_factor()
            self.factors = [x for x in _FACTORS if x <= 10 * fitting]
            self.magnify(fitting)
        poses = self._times[np.linspace(0, len(self._times) - 1, 100).astype(int)]
        view.look_at(np.vstack([replay.position(poses), self._magnified(poses)]))
        self._force = view.scene.add_line_segments(
            "/force", np.zeros((1, 2, 3)), rgb_bytes(FORCE), thickness=6.0, thickness_units="screen"
        )

    def magnify(self, factor: int) -> None:
        self.factor = factor
        self._add_path("/paths/reference", self._magnified(self._times), GHOST)

    def show(self, time: float) -> None:
        replay, q = self._replay, self._replay.position(time)
        if self.ghost is not None:
            self.ghost.show(self._magnified(np.array(time)))
        scale = FORCE_LENGTH * self._reach / (replay.largest_force or np.inf)
        ends = self._view.tool.position(q) - np.outer([0, scale], replay.force(time))
        self._force.visible = bool(scale and np.isfinite(ends).all())
        if self._force.visible:
            self._force.points = ends[None].astype(np.float32)

    def _magnified(self, times: Array) -> Array:
        q, reference = self._replay.position(times), self._replay.reference(times)
        return reference if self.factor == 1 else q + self.factor * (reference - q)

    def _fitting_factor(self) -> int:
        tool, replay = self._view.tool, self._replay
        q, reference = replay.position(self._times), replay.reference(self._times)
        distance = np.linalg.norm(tool.position(reference) - tool.position(q), axis=1)
        share = max(
            np.nan_to_num(distance).max() / (_VISIBLE_ERROR * self._reach),
            np.nan_to_num(abs(reference - q)).max() / _MOST_JOINT_OFFSET,
        )
        return max((x for x in _FACTORS if 0 < x * share <= 1), default=1)

    def _add_path(self, name: str, positions: Array, rgba: tuple[float, ...]) -> None:
        points = self._view.tool.position(positions)
        # Segments are slow to draw without a GPU, so keep only those that go somewhere.
        cells = np.floor(points / (_PATH_RESOLUTION * self._reach))
        points = points[(np.diff(cells, axis=0, prepend=np.inf) != 0).any(axis=1)]
        segments = np.stack([points[:-1], points[1:]], axis=1)
        known = segments[np.isfinite(segments).all(axis=(1, 2))]
        self._view.scene.add_line_segments(
            name, known, rgb_bytes(rgba), thickness=2.0, thickness_units="screen"
        )
