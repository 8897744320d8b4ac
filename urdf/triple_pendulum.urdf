<?xml version="1.0"?>
<!--
  A frictionless triple pendulum: point masses of 2, 1.5 and 0.8 kg at the ends of
  massless links of 0.7, 0.5 and 0.3 m.
  It moves in the xz plane. Each angle is relative to the link before, the first to the
  horizontal +x, and a positive angle lifts the link.
-->
<robot name="triple_pendulum">
  <link name="base_link">
    <visual>
      <origin xyz="0 0.08 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.035" length="0.08"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 0.13 0" rpy="0 0 0"/>
      <geometry>
        <box size="0.2 0.02 0.2"/>
      </geometry>
      <material name="colour_b8bdc2ff">
        <color rgba="0.72 0.74 0.76 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0.08 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.035" length="0.08"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0.13 0" rpy="0 0 0"/>
      <geometry>
        <box size="0.2 0.02 0.2"/>
      </geometry>
    </collision>
  </link>
  <joint name="joint1" type="continuous">
    <parent link="base_link"/>
    <child link="link1"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit effort="150" velocity="10"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0.7 0 0" rpy="0 0 0"/>
      <mass value="2"/>
      <inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.025" length="0.08"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.35 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry>
        <cylinder radius="0.015" length="0.7"/>
      </geometry>
      <material name="colour_3373bfff">
        <color rgba="0.2 0.45 0.75 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.7 0 0" rpy="0 0 0"/>
      <geometry>
        <sphere radius="0.063"/>
      </geometry>
      <material name="colour_f28c26ff">
        <color rgba="0.95 0.55 0.15 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.025" length="0.08"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.35 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry>
        <cylinder radius="0.015" length="0.7"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.7 0 0" rpy="0 0 0"/>
      <geometry>
        <sphere radius="0.063"/>
      </geometry>
    </collision>
  </link>
  <joint name="joint2" type="continuous">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0.7 0 0" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit effort="50" velocity="10"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="0.5 0 0" rpy="0 0 0"/>
      <mass value="1.5"/>
      <inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.025" length="0.08"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.25 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry>
        <cylinder radius="0.015" length="0.5"/>
      </geometry>
      <material name="colour_3373bfff">
        <color rgba="0.2 0.45 0.75 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.5 0 0" rpy="0 0 0"/>
      <geometry>
        <sphere radius="0.057"/>
      </geometry>
      <material name="colour_f28c26ff">
        <color rgba="0.95 0.55 0.15 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.025" length="0.08"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.25 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry>
        <cylinder radius="0.015" length="0.5"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.5 0 0" rpy="0 0 0"/>
      <geometry>
        <sphere radius="0.057"/>
      </geometry>
    </collision>
  </link>
  <joint name="joint3" type="continuous">
    <parent link="link2"/>
    <child link="link3"/>
    <origin xyz="0.5 0 0" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit effort="15" velocity="10"/>
  </joint>
  <link name="link3">
    <inertial>
      <origin xyz="0.3 0 0" rpy="0 0 0"/>
      <mass value="0.8"/>
      <inertia ixx="0" ixy="0" ixz="0" iyy="0" iyz="0" izz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.025" length="0.08"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.15 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry>
        <cylinder radius="0.015" length="0.3"/>
      </geometry>
      <material name="colour_3373bfff">
        <color rgba="0.2 0.45 0.75 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.3 0 0" rpy="0 0 0"/>
      <geometry>
        <sphere radius="0.046"/>
      </geometry>
      <material name="colour_f28c26ff">
        <color rgba="0.95 0.55 0.15 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.025" length="0.08"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.15 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry>
        <cylinder radius="0.015" length="0.3"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.3 0 0" rpy="0 0 0"/>
      <geometry>
        <sphere radius="0.046"/>
      </geometry>
    </collision>
  </link>
  <joint name="tool_joint" type="fixed">
    <parent link="link3"/>
    <child link="tool"/>
    <origin xyz="0.3 0 0" rpy="0 0 0"/>
  </joint>
  <link name="tool"/>
</robot>
