<?xml version="1.0"?>
<!--
  A SCARA of 0.6 m reach, with figures typical of its class and of no one product.
  The links are solid cylinders. joint3 slides the quill down from the middle of its stroke.
-->
<robot name="scara">
  <link name="base_link">
    <visual>
      <origin xyz="0 0 0.01" rpy="0 0 0"/>
      <geometry>
        <box size="0.22 0.22 0.02"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 0 0.185" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.07" length="0.37"/>
      </geometry>
      <material name="colour_b8bdc2ff">
        <color rgba="0.72 0.74 0.76 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0.01" rpy="0 0 0"/>
      <geometry>
        <box size="0.22 0.22 0.02"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.185" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.07" length="0.37"/>
      </geometry>
    </collision>
  </link>
  <!-- robot_state_publisher's KDL allows no inertia on the root link. -->
  <joint name="base_link_inertia_joint" type="fixed">
    <parent link="base_link"/>
    <child link="base_link_inertia"/>
  </joint>
  <link name="base_link_inertia">
    <inertial>
      <origin xyz="0 0 0.2" rpy="0 0 0"/>
      <mass value="8"/>
      <inertia ixx="0.1165" ixy="0" ixz="0" iyy="0.1165" iyz="0" izz="0.0196"/>
    </inertial>
  </link>
  <joint name="joint1" type="revolute">
    <parent link="base_link"/>
    <child link="link1"/>
    <origin xyz="0 0 0.4" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.3" upper="2.3" effort="80" velocity="6"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0.175 0 0" rpy="0 0 0"/>
      <mass value="4"/>
      <inertia ixx="0.005" ixy="0" ixz="0" iyy="0.04333" iyz="0" izz="0.04333"/>
    </inertial>
    <visual>
      <origin xyz="0.175 0 0" rpy="0 0 0"/>
      <geometry>
        <box size="0.35 0.12 0.06"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 0 0" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.06"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.35 0 0" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.06"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0.175 0 0" rpy="0 0 0"/>
      <geometry>
        <box size="0.35 0.12 0.06"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.06"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.35 0 0" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.06"/>
      </geometry>
    </collision>
  </link>
  <joint name="joint2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0.35 0 0.06" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.5" upper="2.5" effort="40" velocity="8"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="0.125 0 0" rpy="0 0 0"/>
      <mass value="3"/>
      <inertia ixx="0.00375" ixy="0" ixz="0" iyy="0.0175" iyz="0" izz="0.0175"/>
    </inertial>
    <visual>
      <origin xyz="0.125 0 0" rpy="0 0 0"/>
      <geometry>
        <box size="0.25 0.1 0.06"/>
      </geometry>
      <material name="colour_3373bfff">
        <color rgba="0.2 0.45 0.75 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 0 0.03" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.055" length="0.12"/>
      </geometry>
      <material name="colour_3373bfff">
        <color rgba="0.2 0.45 0.75 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.25 0 0" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.05" length="0.06"/>
      </geometry>
      <material name="colour_3373bfff">
        <color rgba="0.2 0.45 0.75 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0.125 0 0" rpy="0 0 0"/>
      <geometry>
        <box size="0.25 0.1 0.06"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.03" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.055" length="0.12"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.25 0 0" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.05" length="0.06"/>
      </geometry>
    </collision>
  </link>
  <joint name="joint3" type="prismatic">
    <parent link="link2"/>
    <child link="link3"/>
    <origin xyz="0.25 0 -0.2" rpy="0 0 0"/>
    <axis xyz="0 0 -1"/>
    <limit lower="-0.1" upper="0.1" effort="150" velocity="1"/>
  </joint>
  <link name="link3">
    <inertial>
      <origin xyz="0 0 0.16" rpy="0 0 0"/>
      <mass value="0.8"/>
      <inertia ixx="0.008669" ixy="0" ixz="0" iyy="0.008669" iyz="0" izz="5.76e-05"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.18" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.012" length="0.36"/>
      </geometry>
      <material name="colour_b8bdc2ff">
        <color rgba="0.72 0.74 0.76 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0.18" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.012" length="0.36"/>
      </geometry>
    </collision>
  </link>
  <joint name="joint4" type="revolute">
    <parent link="link3"/>
    <child link="link4"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185307179586" upper="6.283185307179586" effort="5" velocity="12"/>
  </joint>
  <link name="link4">
    <inertial>
      <origin xyz="0 0 -0.015" rpy="0 0 0"/>
      <mass value="0.5"/>
      <inertia ixx="0.0002375" ixy="0" ixz="0" iyy="0.0002375" iyz="0" izz="0.0004"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.015" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.04" length="0.03"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.04 0 -0.015" rpy="0 0 0"/>
      <geometry>
        <box size="0.03 0.015 0.015"/>
      </geometry>
      <material name="colour_f28c26ff">
        <color rgba="0.95 0.55 0.15 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.015" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.04" length="0.03"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.04 0 -0.015" rpy="0 0 0"/>
      <geometry>
        <box size="0.03 0.015 0.015"/>
      </geometry>
    </collision>
  </link>
  <joint name="tool_joint" type="fixed">
    <parent link="link4"/>
    <child link="tool"/>
    <origin xyz="0 0 -0.03" rpy="0 0 0"/>
  </joint>
  <link name="tool"/>
</robot>
