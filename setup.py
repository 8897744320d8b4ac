"""Packaging, for both colcon and pip."""

from pathlib import Path

from setuptools import find_packages, setup

PACKAGE = "lagrange_control"
MESSAGES = ["sensor-msgs", "trajectory-msgs", "std-srvs", "diagnostic-msgs"]
MESSAGES += ["visualization-msgs", "geometry-msgs"]


def ros_wheels(prefix: str, rclpy: str, messages: str) -> list[str]:
    """One distribution's rclpy and messages, which exist as wheels for Linux only."""
    pins = [f"{prefix}-rclpy[fastrtps]=={rclpy}"]
    pins += [f"{prefix}-{name}=={messages}" for name in MESSAGES]
    return [f'{pin}; sys_platform == "linux" and python_version < "3.14"' for pin in pins]


def shared_files() -> list[tuple[str, list[str]]]:
    """Launch files, configs and robots, in the folders where ROS looks for them."""
    files = [path for top in ("launch", "config", "urdf") for path in Path(top).rglob("*.*")]
    return [
        (f"share/{PACKAGE}/{path.parent.as_posix()}", [path.as_posix()])
        for path in sorted(files)
        if path.suffix != ".pyc"
    ]


EXTRAS = {
    "ros": ros_wheels("ros", "9.1.2", "5.5.1"),
    "ros-jazzy": ros_wheels("ros-jazzy", "7.1.6", "5.3.6"),
    "bags": ["rosbags>=0.11", 'backports.zstd; python_version < "3.14"'],
    "damiao": ["python-can>=4"],
    "franka": ['pylibfranka; sys_platform == "linux"'],
    "mjcf": ["mujoco>=3.3"],
    "view": ["viser>=1.1", "pycollada"],
    "test": ["pytest<8.4", "pytest-xdist", "hypothesis", "mujoco", "playwright", "casadi"],
    "lint": ["ruff", "mypy", "import-linter>=2.6", "types-PyYAML", "types-tqdm"],
}
EXTRAS["test"] += [*EXTRAS["damiao"], *EXTRAS["franka"], "franky-sim==1.0.4"]
EXTRAS["all"] = EXTRAS["ros"] + EXTRAS["bags"] + EXTRAS["view"]

setup(
    name=PACKAGE,
    version="0.3.0",
    description="Lagrangian dynamics from a URDF, and model-based torque control with them.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[PACKAGE, f"{PACKAGE}.*"]),
    package_data={"": ["py.typed", "*.c", "*.h", "*.in", "*.css", "*.js", "shell/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        *shared_files(),
    ],
    install_requires=[
        "filelock",
        "lxml",
        "matplotlib>=3.5",
        "numpy>=1.21",
        "pillow",
        "pin>=3.4",  # the first that comes with Coal
        "platformdirs",
        "pyyaml",
        "scipy>=1.8",
        "sympy>=1.9",
        "tqdm",
        "xacro",
    ],
    extras_require=EXTRAS,
    zip_safe=False,
    entry_points={
        "console_scripts": [
            f"lagrange = {PACKAGE}.cli.main:main",
            f"lagrange_controller = {PACKAGE}.ros.controller_node:main",
            f"lagrange_plant = {PACKAGE}.ros.plant_node:main",
            f"lagrange_watchdog = {PACKAGE}.ros.watchdog_node:main",
        ]
    },
)
