<?xml version="1.0"?>
<!--
  A frictionless cart of 1 kg, with a uniform pole of 0.1 kg and 1 m on a hinge that has
  no motor. The cart slides along x. The angle is zero with the pole upright, and a positive
  angle tips it towards +x.
-->
<robot name="cart_pole">
  <link name="base_link">
    <visual>
      <origin xyz="0 0.2 0" rpy="0 0 0"/>
      <geometry>
        <box size="2.7 0.03 0.03"/>
      </geometry>
      <material name="colour_b8bdc2ff">
        <color rgba="0.72 0.74 0.76 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0.2 0" rpy="0 0 0"/>
      <geometry>
        <box size="2.7 0.03 0.03"/>
      </geometry>
    </collision>
  </link>
  <joint name="slider" type="prismatic">
    <parent link="base_link"/>
    <child link="cart"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="1 0 0"/>
    <limit lower="-1.2" upper="1.2" effort="30" velocity="5"/>
  </joint>
  <link name="cart">
    <inertial>
      <origin xyz="0 0.1 0" rpy="0 0 0"/>
      <mass value="1"/>
      <inertia ixx="0.0017" ixy="0" ixz="0" iyy="0.0056" iyz="0" izz="0.0056"/>
    </inertial>
    <visual>
      <origin xyz="0 0.1 0" rpy="0 0 0"/>
      <geometry>
        <box size="0.24 0.1 0.1"/>
      </geometry>
      <material name="colour_f28c26ff">
        <color rgba="0.95 0.55 0.15 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0.1 0" rpy="0 0 0"/>
      <geometry>
        <box size="0.24 0.1 0.1"/>
      </geometry>
    </collision>
  </link>
  <joint name="hinge" type="continuous">
    <parent link="cart"/>
    <child link="pole"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="0 1 0"/>
    <limit effort="0" velocity="20"/>
  </joint>
  <link name="pole">
    <inertial>
      <origin xyz="0 0 0.5" rpy="0 0 0"/>
      <mass value="0.1"/>
      <inertia ixx="0.008333333333333333" ixy="0" ixz="0" iyy="0.008333333333333333" iyz="0" izz="0.00001"/>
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
  <joint name="tool_joint" type="fixed">
    <parent link="pole"/>
    <child link="tool"/>
    <origin xyz="0 0 1" rpy="0 0 0"/>
  </joint>
  <link name="tool"/>
  <lagrange_control version="1.1">
    <joint name="hinge" passive="true"/>
  </lagrange_control>
</robot>
