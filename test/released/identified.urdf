<?xml version="1.0"?>
<!--
  The textbook's frictionless two-link arm: point masses of 2 and 1 kg at the ends of
  massless links of 0.5 and 0.4 m.
  It moves in the xz plane. Each angle is relative to the link before, the first to the
  horizontal +x, and a positive angle lifts the link.
-->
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
  </link>
  <joint name="joint1" type="continuous">
    <parent link="base_link"/>
    <child link="link1"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit effort="60" velocity="10"/>
    <dynamics damping="1.171911306521935" friction="1.1154568772845914" armature="0.11814659296746324"/>
  </joint>
  <link name="link1">
    <inertial>
      <origin xyz="0.5000628261671809 -2.336286917695113e-18 -0.0068516299765157915" rpy="0 0 0"/>
      <mass value="2.476321137298583"/>
      <inertia ixx="0.002551791593545667" ixy="7.316334237434702e-16" ixz="4.830099694114881e-07" iyy="0.0025518402802700013" iyz="-5.866304244403502e-19" izz="0.0025000486867250427"/>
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
  </link>
  <joint name="joint2" type="continuous">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0.5 0 0" rpy="0 0 0"/>
    <axis xyz="0 -1 0"/>
    <limit effort="20" velocity="10"/>
    <dynamics damping="0.34493740406506357" friction="0.2645621842679212" armature="0.03526400413098254"/>
  </joint>
  <link name="link2">
    <inertial>
      <origin xyz="0.39972155534324755 2.562643947964227e-18 -0.0021162182724051713" rpy="0 0 0"/>
      <mass value="1.1584984995589707"/>
      <inertia ixx="0.0012513879857931835" ixy="2.336793299944888e-16" ixz="-3.136452927795467e-07" iyy="0.0012504295535570864" iyz="-2.708477392034937e-19" izz="0.0012490415677641198"/>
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
  </link>
  <joint name="tool_joint" type="fixed">
    <parent link="link2"/>
    <child link="tool"/>
    <origin xyz="0.4 0 0" rpy="0 0 0"/>
  </joint>
  <link name="tool"/>
  <lagrange_control version="1">
    <gravity xyz="0.5 0 -9.8"/>
    <friction sliding_speed="0.02"/>
    <joint name="joint1" torque_offset="0.2966933576855848"/>
    <joint name="joint2" torque_offset="0.09215583473533331"/>
    <coupling name="coupling1" armature="0.050304047901275586" damping="0.29990958361629044" friction="0.40061499911968">
      <joint name="joint1" ratio="1"/>
      <joint name="joint2" ratio="-2"/>
    </coupling>
  </lagrange_control>
</robot>
