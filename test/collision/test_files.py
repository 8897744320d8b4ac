"""Meshes in their own units, and the pairs that an SRDF or an MJCF file lets touch."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial import ConvexHull

import lagrange_control as lc

pytestmark = pytest.mark.filterwarnings("ignore:.*limit")
CORNERS = np.array(list(product([0, 0.5], [-0.1, 0.1], [-0.1, 0.1])))
HULL = ConvexHull(CORNERS)
FACES = np.array(
    [x if np.linalg.det(CORNERS[x] - [0.2, 0, 0]) > 0 else x[::-1] for x in HULL.simplices]
)
COLLADA = """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset>{asset}</asset><library_geometries><geometry id="bar"><mesh>
<source id="corners"><float_array id="numbers" count="24">{corners}</float_array>
<technique_common><accessor source="#numbers" count="8" stride="3"><param name="X" type="float"/>
<param name="Y" type="float"/><param name="Z" type="float"/></accessor></technique_common></source>
<vertices id="points"><input semantic="POSITION" source="#corners"/></vertices>
<triangles count="12"><input semantic="VERTEX" source="#points" offset="0"/><p>{faces}</p>
</triangles></mesh></geometry></library_geometries><library_visual_scenes><visual_scene id="all">
<node><instance_geometry url="#bar"/></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#all"/></scene></COLLADA>"""


def lever(folder, asset="", metres=1.0, scale="1 1 1", faces=FACES, **scene):
    """A bar from x = 0 to 0.5 m, and a coarse ball that is fixed to it."""
    corners, faces = (" ".join(map(str, x.ravel())) for x in (CORNERS / metres, faces))
    (folder / "bar.dae").write_text(COLLADA.format(asset=asset, corners=corners, faces=faces))
    (folder / "lever.urdf").write_text(f"""<robot name="lever"><link name="base"/>
      <link name="bar"><inertial><mass value="1"/>
        <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
        <collision><geometry><mesh filename="bar.dae" scale="{scale}"/></geometry></collision>
      </link>
      <link name="ball"><collision><origin xyz="0 0 1"/>
        <geometry><sphere radius="0.2"/></geometry></collision></link>
      <joint name="pivot" type="continuous"><parent link="base"/><child link="bar"/></joint>
      <joint name="mount" type="fixed"><parent link="bar"/><child link="ball"/></joint></robot>""")
    return lc.load_robot(folder / "lever.urdf", **scene)


@pytest.mark.parametrize(
    ("asset", "metres"),
    [
        ("<up_axis>Y_UP</up_axis>", 1),
        ('<unit name="inch" meter="0.0254"/><up_axis>Z_UP</up_axis>', 0.0254),
        ('<unit meter="1e-3"/>', 0.001),
        ('<unit meter="0,01"/>', 0.01),
    ],
)
def test_a_collada_mesh_has_its_files_unit(tmp_path, asset, metres):
    robot = lever(tmp_path, asset, metres, boxes=[0.7, 0, 0, 0.2, 0.2, 0.2])
    assert lc.collisions(robot, [0], margin=0.3) == [("bar", "box 1", pytest.approx(0.1, abs=1e-5))]


@pytest.mark.parametrize("change", [{"scale": "1 -1 1"}, {"faces": FACES[:, ::-1]}])
def test_a_mirrored_or_inside_out_mesh_is_solid(tmp_path, change):
    assert lc.collisions(lever(tmp_path, **change, boxes=[0.25, 0, 0, 0.01, 0.01, 0.01]), [0])


def test_a_link_that_an_srdf_disables_by_default_may_touch_the_obstacles(tmp_path):
    (srdf := tmp_path / "a.srdf").write_text(
        '<robot><disable_default_collisions link="ball"/></robot>'
    )
    wall = [0.15, 0.05, 0.55, 0.1, 0.1, 1]
    assert {x.first for x in lc.collisions(lever(tmp_path, boxes=wall), [0])} == {"bar", "ball"}
    assert {x.first for x in lc.collisions(lever(tmp_path, boxes=wall, srdf=srdf), [0])} == {"bar"}


@pytest.mark.parametrize(
    ("first", "last", "contact", "touch"),
    [
        ((1, 1), (1, 1), "", True),
        ((1, 1), (1, 1), '<exclude body1="last" body2="first"/>', False),
        ((0, 0), (1, 1), "", False),
        ((2, 2), (1, 1), "", False),
        ((2, 0), (2, 0), "", False),
        ((2, 0), (0, 6), "", True),
        ((0, 0), (0, 0), '<pair geom1="last" geom2="first"/>', True),
        (
            (1, 1),
            (1, 1),
            '<pair geom1="first" geom2="last"/><exclude body1="first" body2="last"/>',
            True,
        ),
    ],
)
def test_an_mjcf_arm_has_mujocos_contacts(tmp_path, first, last, contact, touch):
    mujoco = pytest.importorskip("mujoco")
    bodies = ""
    for name, start, end, bits in [
        ("last", 0.2, 0.3, last),
        ("middle", 0.4, 0.2, (1, 1)),
        ("first", 0, 0.4, first),
    ]:
        masks = 'contype="{}" conaffinity="{}"'.format(*bits)
        rod = f'<geom name="{name}" type="capsule" size=".02" fromto="0 0 0 {end} 0 0" {masks}/>'
        bodies = (
            f'<body name="{name}" pos="{start} 0 0"><joint range="-130 130"/>{rod}{bodies}</body>'
        )
    (path := tmp_path / "arm.xml").write_text(
        f"<mujoco><worldbody>{bodies}</worldbody><contact>{contact}</contact></mujoco>"
    )
    robot, data = (
        lc.load_robot(path),
        mujoco.MjData(peer := mujoco.MjModel.from_xml_path(str(path))),
    )
    for q, expected in (([0, 2.2, 2.2], touch), ([0, 1, 1], False)):
        data.qpos = q
        mujoco.mj_forward(peer, data)
        assert bool(lc.collisions(robot, q)) == bool(data.ncon) == expected
