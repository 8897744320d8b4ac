<?xml version="1.0"?>
<!--
  A frictionless acrobot: uniform rods of 1 kg each, 1 m and 2 m long, with a motor at the
  elbow and none at the shoulder. It moves in the xz plane. Both angles are zero with the rods
  upright, and a positive angle tips a rod towards +x.
-->
<robot name="acrobot">
  <link name="base_link">
    <visual>
      <origin xyz="0 0.1 0" rpy="0 0 0"/>
      <geometry>
        <box size="0.2 0.02 0.2"/>
      </geometry>
      <material name="colour_b8bdc2ff">
        <color rgba="0.72 0.74 0.76 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0.1 0" rpy="0 0 0"/>
      <geometry>
        <box size="0.2 0.02 0.2"/>
      </geometry>
    </collision>
  </link>
  <joint name="shoulder" type="continuous">
    <parent link="base_link"/>
    <child link="upper"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit effort="0" velocity="20"/>
  </joint>
  <link name="upper">
    <inertial>
      <origin xyz="0 0 0.5" rpy="0 0 0"/>
      <mass value="1"/>
      <inertia ixx="0.08333333333333333" ixy="0" ixz="0" iyy="0.08333333333333333" iyz="0" izz="0.0001"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="1.5707963267948966 0 0"/>
      <geometry>
        <cylinder radius="0.03" length="0.08"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 0 0.5" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.015" length="1"/>
      </geometry>
      <material name="colour_3373bfff">
        <color rgba="0.2 0.45 0.75 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0.5" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.015" length="1"/>
      </geometry>
    </collision>
  </link>
  <joint name="elbow" type="continuous">
    <parent link="upper"/>
    <child link="lower"/>
    <origin xyz="0 -0.05 1" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit effort="40" velocity="20"/>
  </joint>
  <link name="lower">
    <inertial>
      <origin xyz="0 0 1" rpy="0 0 0"/>
      <mass value="1"/>
      <inertia ixx="0.3333333333333333" ixy="0" ixz="0" iyy="0.3333333333333333" iyz="0" izz="0.0001"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="1.5707963267948966 0 0"/>
      <geometry>
        <cylinder radius="0.03" length="0.08"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 0 1" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.015" length="2"/>
      </geometry>
      <material name="colour_f28c26ff">
        <color rgba="0.95 0.55 0.15 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 1" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.015" length="2"/>
      </geometry>
    </collision>
  </link>
  <joint name="tool_joint" type="fixed">
    <parent link="lower"/>
    <child link="tool"/>
    <origin xyz="0 0 2" rpy="0 0 0"/>
  </joint>
  <link name="tool"/>
  <lagrange_control version="1.1">
    <joint name="shoulder" passive="true"/>
  </lagrange_control>
</robot>
