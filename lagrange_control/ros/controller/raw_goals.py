"""An action server that leaves its goals serialised. Like private_api.py, it uses rclpy's insides.

rclpy builds a Python object for each point of a goal, and competes with the control loop for the
interpreter all the while. It has no raw mode for actions. But it finds its converters as C
function pointers on a message's class, so a class of ours can have the request serialised instead.
"""

import ctypes
from typing import Any

import numpy as np
from rclpy.action import ActionServer
from rclpy.impl.implementation_singleton import rclpy_implementation as _rclpy

_POINTER = ctypes.c_void_p
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, _POINTER, _POINTER, _POINTER)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_ID = slice(4, 20)  # the goal's, after the encoding. Sixteen bytes shift no alignment.


class RawGoalServer(ActionServer):  # type: ignore[misc]
    """Its callbacks get an empty goal. `serialised` gives the real one."""

    _is_goal_request_ready: bool

    def __init__(self, node: Any, kind: Any, *arguments: Any, **options: Any) -> None:
        self._request = request = kind.Impl.SendGoalService.Request
        type(request).__import_type_support__()
        self._raw_goals: dict[int, bytes] = {}
        self._address, self._raw = 0, b""
        self._callbacks: list[Any] = []  # a capsule does not keep its function alive
        self._taker = _stand_in(
            _CREATE_ROS_MESSAGE=request._CREATE_ROS_MESSAGE,
            _DESTROY_ROS_MESSAGE=request._DESTROY_ROS_MESSAGE,
            _CONVERT_TO_PY=self._capsule(self._serialise, ctypes.py_object, _POINTER),
        )
        self._taken = _stand_in(
            _CREATE_ROS_MESSAGE=self._capsule(lambda: self._address, _POINTER),
            _DESTROY_ROS_MESSAGE=self._capsule(lambda _: None, None, _POINTER),
            _CONVERT_FROM_PY=self._capsule(lambda *_: True, ctypes.c_bool, _POINTER, _POINTER),
        )
        super().__init__(node, kind, *arguments, **options)

    def serialised(self, goal: Any) -> bytes:
        """The bytes of a goal that the goal callback was given. Ask once."""
        return self._raw_goals.pop(id(goal))

    def take_data(self) -> dict[str, Any]:
        has_goal, self._is_goal_request_ready = self._is_goal_request_ready, False
        data: dict[str, Any] = super().take_data()
        if has_goal:
            with self._lock:
                header, _ = self._handle.take_goal_request(self._taker)
            raw, self._raw = self._raw, b""
            if header is not None and raw:
                request = self._request()
                request.goal_id.uuid = np.frombuffer(raw[_ID], np.uint8).copy()
                self._raw_goals[id(request.goal)] = raw[: _ID.start] + raw[_ID.stop :]
                data["goal"] = header, request
        return data

    def _serialise(self, address: int) -> bool:
        self._address = address
        try:
            self._raw = _rclpy.rclpy_serialize(self._taken, self._request)
        except (MemoryError, RuntimeError):  # nothing may be raised into C
            self._raw = b""
        return True

    def _capsule(self, function: Any, *signature: Any) -> Any:
        self._callbacks.append(callback := ctypes.PYFUNCTYPE(*signature)(function))
        return _new_capsule(ctypes.cast(callback, _POINTER), None, None)


def _stand_in(**capsules: Any) -> Any:
    return type("Converters", (), capsules)()
