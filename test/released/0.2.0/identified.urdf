<?xml version="1.0"?>
<robot name="two_link">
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
    <limit effort="60" velocity="10"/>
    <dynamics damping="0" friction="0.5" armature="0.03"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0.5 0 0" rpy="0 0 0"/>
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
      <origin xyz="0.25 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry>
        <cylinder radius="0.015" length="0.5"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.5 0 0" rpy="0 0 0"/>
      <geometry>
        <sphere radius="0.063"/>
      </geometry>
    </collision>
  </link>
  <joint name="joint2" type="continuous">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0.5 0 0" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit effort="20" velocity="10"/>
    <dynamics damping="0" friction="0.2" armature="0"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="0.4 0 0" rpy="0 0 0"/>
      <mass value="1"/>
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
      <origin xyz="0.2 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry>
        <cylinder radius="0.015" length="0.4"/>
      </geometry>
      <material name="colour_3373bfff">
        <color rgba="0.2 0.45 0.75 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.4 0 0" rpy="0 0 0"/>
      <geometry>
        <sphere radius="0.05"/>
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
      <origin xyz="0.2 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry>
        <cylinder radius="0.015" length="0.4"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.4 0 0" rpy="0 0 0"/>
      <geometry>
        <sphere radius="0.05"/>
      </geometry>
    </collision>
  </link>
  <joint name="tool_joint" type="fixed">
    <parent link="link2"/>
    <child link="tool"/>
    <origin xyz="0.4 0 0" rpy="0 0 0"/>
  </joint>
  <link name="tool"/>
  <lagrange_control version="1.1">
    <joint name="joint1" load_friction="0.1"/>
    <joint name="joint2" passive="true"/>
  </lagrange_control>
</robot>
