"""xacro, and the packages that it and meshes point into."""

import pytest
from support.urdf_samples import ARM, extended, spoiled

import lagrange_control as lc
from lagrange_control.description import xacro as expand_xacro
from lagrange_control.description.load import robot_from_text
from lagrange_control.description.packages import resolve_mesh

HEAD = '<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">'
TOP = spoiled(
    '<robot name="arm">',
    HEAD + '<xacro:arg name="scale" default="1"/><xacro:include filename="INCLUDE"/>'
    "<gazebo><parameters>$(find not_installed)/gains.yaml</parameters></gazebo><!-- 90° -->",
    spoiled('"2.5"', '"${mass * $(arg scale)}"'),
)
PART = (
    HEAD + '<xacro:property name="mass" '
    "value=\"${xacro.load_yaml('package://parts/masses.yaml')['upper']}\"/></robot>"
)


def package(folder, name, files):
    manifest = {"package.xml": f"<package><name>{name}</name></package>"}
    for path, text in (manifest | files).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")
    return folder


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """Writes the top file into a clone whose folder is not named after its package."""
    for variable in ("AMENT_PREFIX_PATH", "ROS_PACKAGE_PATH"):
        monkeypatch.delenv(variable, raising=False)

    def build(include="$(find parts)/part.xacro", parts="ws/src/vendor/parts", text=TOP):
        package(tmp_path / parts, "parts", {"part.xacro": PART, "masses.yaml": "upper: 2.5"})
        files = {"urdf/arm.urdf.xacro": text.replace("INCLUDE", include), "meshes/a b.stl": ""}
        return package(tmp_path / "ws/src/Arm-main", "arm", files) / "urdf/arm.urdf.xacro"

    return build


@pytest.mark.parametrize("include", ["$(find parts)/part.xacro", "package://parts/part.xacro"])
def test_packages_are_found_without_ros(workspace, include):
    assert lc.load_robot(workspace(include)) == robot_from_text(ARM)


def test_packages_are_found_in_a_ros_install(workspace, tmp_path, monkeypatch):
    path = workspace(parts="install/share/parts")
    with pytest.raises(lc.RobotError, match=r"'parts' was not found.*ROS_PACKAGE_PATH"):
        lc.load_robot(path)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path / "ws/src"))
    assert lc.load_robot("package://arm/urdf/arm.urdf.xacro") == robot_from_text(ARM)


def test_arguments_apply_and_a_misspelt_one_warns(workspace):
    with pytest.warns(lc.LagrangeWarning, match="'scal'. Did you mean 'scale'"):
        robot = lc.load_robot(workspace(), xacro_arguments=["scale:=2", "scal:=3"])
    assert robot.link("upper").inertial.mass == 5


def test_a_xacro_is_read_in_its_own_encoding_under_any_name(workspace):
    source = workspace()
    path = source.with_name("arm.urdf")
    path.write_bytes(source.read_text(encoding="utf-8").encode("utf-16"))
    assert lc.load_robot(path) == robot_from_text(ARM)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (spoiled("mass *", "mas *", TOP), "'mas' is not defined"),
        (
            spoiled('<xacro:arg name="scale" default="1"/>', "", TOP),
            "argument scale.*--xacro NAME:=VALUE",
        ),
        (spoiled("0 1 0", "0 0 0", TOP), r"'shoulder', line \d+ of xacro's output"),
        (extended('<xacro:macro name="m"><xacro:m/></xacro:macro><xacro:m/>', TOP), "recursion"),
        (PART, "only defines macros"),
    ],
    ids=range(5),
)
def test_a_broken_xacro_names_the_cause(workspace, text, message):
    with pytest.raises(lc.RobotError, match=message):
        lc.load_robot(workspace(text=text))


def test_a_xacro_that_takes_too_long_is_stopped(workspace, monkeypatch):
    monkeypatch.setattr(expand_xacro, "MOST_SECONDS", 0.001)
    with pytest.raises(lc.RobotError, match="did not finish"):
        lc.load_robot(workspace())


def test_text_is_never_run_through_xacro():
    with pytest.raises(lc.RobotError, match="only files are run through xacro"):
        robot_from_text(TOP)


@pytest.mark.parametrize(
    "filename",
    [
        "package://arm/meshes/a b.stl",
        "package://old_name/meshes/a%20b.stl",
        "file://$(find arm)/meshes/a b.stl",
        "file://{}/meshes/a b.stl",
        "../meshes/a b.stl",
        "meshes\\a b.stl",
    ],
)
def test_a_mesh_is_found_however_it_is_written(workspace, filename):
    path = workspace()
    folder = path.parents[1]
    assert resolve_mesh(filename.format(folder), path) == (folder / "meshes/a b.stl").resolve()


@pytest.mark.parametrize("filename", ["package://arm/no.stl", "meshes", "x" * 5000, "a%00b", ""])
def test_a_missing_mesh_is_none(workspace, filename):
    assert resolve_mesh(filename, workspace()) is None
    assert resolve_mesh(filename, None) is None
