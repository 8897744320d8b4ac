"""A colcon package for one arm: the C++ beside this file, and that arm's numbers and dynamics."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lagrange_control import __version__
from lagrange_control.codegen.functions import friction_functions
from lagrange_control.codegen.languages import c
from lagrange_control.codegen.languages.syntax import Files
from lagrange_control.codegen.program import Program
from lagrange_control.control.arm import DEFAULT_RATE, loaded_robot, tool_link
from lagrange_control.control.config import Config, build_config
from lagrange_control.description.robot import Robot
from lagrange_control.dynamics.model import Model
from lagrange_control.errors import SettingError
from lagrange_control.plugin.arm_header import arm_header
from lagrange_control.plugin.controllers_yaml import controllers_yaml
from lagrange_control.plugin.core_headers import constants_header, modes_header
from lagrange_control.plugin.description_header import description_header
from lagrange_control.plugin.supported import require_supported
from lagrange_control.settings.control import ControlSettings
from lagrange_control.settings.nodes import NodeSettings
from lagrange_control.settings.profiles import PROFILES, group_under_profile, under_profile
from lagrange_control.symbolic.names import MARK, identifier

_HERE = Path(__file__).parent
_PACKAGE, _CONTROLLER = "arm_controller", "effort_controller"  # as the sources have them
_COMMENTS = {".hpp": "// {}", ".cpp": "// {}", ".txt": "# {}", ".yaml": "# {}"}


def package_files(robot: Robot, values: Mapping[str, Any], name: str | None = None) -> Files:
    """Each file's lines, by its path from the folder that is to hold the package."""
    if not values.get("profile"):
        raise SettingError(
            "Set `profile`, since a wrong guess doubles gravity on a real arm. Choose from: "
            f"{', '.join(PROFILES)}."
        )
    settings = group_under_profile(ControlSettings, ControlSettings.pick(values))
    require_supported(robot, settings)
    config = build_config(Model(robot), settings, settings.rate or DEFAULT_RATE)
    package = f"{identifier(robot.name if name is None else name).lower()}_controller"
    # The plugin takes the name of the forward controller that it replaces.
    topic = NodeSettings().updated(NodeSettings.pick(under_profile(values))).command_topic
    controller = identifier(Path(topic).parent.name or _CONTROLLER)

    def source(path: Path) -> list[str]:
        text = path.read_text(encoding="utf-8").replace(_CONTROLLER, controller)
        return text.replace(_PACKAGE, package).splitlines()

    files = {f"core/{path.name}": source(path) for path in sorted(_HERE.glob("core/*.hpp"))}
    files |= {f"src/{path.name}": source(path) for path in sorted(_HERE.glob("shell/*pp"))}
    files |= {path.stem: source(path) for path in sorted(_HERE.glob("shell/*.in"))}
    files |= {
        "core/constants.hpp": constants_header(package),
        "core/modes.hpp": modes_header(package),
        "model/arm.hpp": arm_header(package, config),
        "model/description.hpp": description_header(package, robot),
        "config/controllers.yaml": controllers_yaml(config, package, controller),
    }
    files = {path: [_mark(path), *lines] for path, lines in files.items()}
    files |= _dynamics(robot, config)
    return {f"{package}/{path}": lines for path, lines in files.items()}


def _mark(path: str) -> str:
    return _COMMENTS.get(Path(path).suffix, "<!-- {} -->").format(f"{MARK} {__version__}.")


def _dynamics(robot: Robot, config: Config) -> Files:
    """Ours, with the payload as an argument, and the gravity that the arm adds itself."""
    bare = loaded_robot(robot, config.settings, payload=False)
    ours = Program(bare, name="arm", payload=tool_link(robot, config.settings))
    ours.functions |= {each.name: each for each in friction_functions(config.tuning.drives)}
    loaded = [f"{name}_with_payload" for name in ("mass_matrix", "gravity", "inverse_dynamics")]
    arm_model = config.limits.arm_model
    added = Program(bare if arm_model is None else arm_model.robot, name="added")
    files: Files = {}
    for program, names in ((ours, [*loaded, "friction_with_load"]), (added, ["gravity"])):
        program.only = names
        files |= {f"model/{x}": lines for x, lines in c.files(program).items() if "_dynamics" in x}
    return files
