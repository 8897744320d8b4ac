"""Keeps a node off Fast DDS's shared memory, which stalls while other nodes start and stop."""

import contextlib
import os
from collections.abc import Iterator

from lagrange_control.files import share_directory

_TRANSPORTS, _RANGE = "FASTDDS_BUILTIN_TRANSPORTS", "ROS_AUTOMATIC_DISCOVERY_RANGE"
_FILES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_LOCAL_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
_OWN_DISCOVERY = ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER", "ROS_LOCALHOST_ONLY")


@contextlib.contextmanager
def without_shared_memory() -> Iterator[None]:
    """Start ROS and make the first node in this block. A user's own set-up is left alone."""
    get = os.environ.get
    if any(map(get, (_TRANSPORTS, *_FILES))) or any(map(os.path.exists, _LOCAL_FILES)):
        yield
        return
    os.environ[_TRANSPORTS] = "UDPv4"
    if get(_RANGE) != "LOCALHOST" or any(map(get, _OWN_DISCOVERY)) or not _is_fast_dds():
        yield
        return
    # Under that range rmw_fastrtps adds shared memory itself, whatever the variable says.
    path = share_directory() / "config" / "fastdds_localhost.xml"
    os.environ.update({_RANGE: "SYSTEM_DEFAULT", _FILES[0]: str(path)})
    try:
        yield
    finally:
        os.environ[_RANGE] = "LOCALHOST"
        del os.environ[_FILES[0]]


def _is_fast_dds() -> bool:
    from rclpy.utilities import get_rmw_implementation_identifier

    return "fastrtps" in get_rmw_implementation_identifier()
