<?xml version="1.0"?>
<!--
  A Universal Robots UR5 (CB series), with the joint names and zero pose of its ROS driver.
  Figures are those of Universal Robots' own package, Universal_Robots_ROS2_Description: masses and
  centres of mass from config/ur5/physical_parameters.yaml (commit 3426d67), and ranges, speeds and
  torques from config/ur5/joint_limits.yaml (commit 8ef39b3). As there, the elbow is cut to half a
  turn each way, where it meets the arm. The lengths agree with ur5_robot.urdf in Gepetto's
  example-robot-data (commit 39aa943).
  The base's mass and all inertia tensors are estimates: solid cylinders of each link's size.
  Rotor inertia and friction are left out. Identify them before driving a real arm.
-->
<robot name="ur5">
  <link name="base_link">
    <visual>
      <origin xyz="0 0 0.012" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.075" length="0.024"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0.012" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.075" length="0.024"/>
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
      <origin xyz="0 0 0.012" rpy="0 0 0"/>
      <mass value="4"/>
      <inertia ixx="0.005817" ixy="0" ixz="0" iyy="0.005817" iyz="0" izz="0.01125"/>
    </inertial>
  </link>
  <joint name="shoulder_pan_joint" type="revolute">
    <parent link="base_link"/>
    <child link="shoulder_link"/>
    <origin xyz="0 0 0.089159" rpy="0 0 3.141592653589793"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185307179586" upper="6.283185307179586" effort="150" velocity="3.141592653589793"/>
  </joint>
  <link name="shoulder_link">
    <inertial>
      <origin xyz="0 -0.00193 -0.02561" rpy="0 0 0"/>
      <mass value="3.7"/>
      <inertia ixx="0.01027" ixy="0" ixz="0" iyy="0.01027" iyz="0" izz="0.00666"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.13"/>
      </geometry>
      <material name="colour_7dadccff">
        <color rgba="0.49 0.68 0.8 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 -0.035 0" rpy="0 1.5707963267948966 -1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.058" length="0.07"/>
      </geometry>
      <material name="colour_b8bdc2ff">
        <color rgba="0.72 0.74 0.76 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.13"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 -0.035 0" rpy="0 1.5707963267948966 -1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.058" length="0.07"/>
      </geometry>
    </collision>
  </link>
  <joint name="shoulder_lift_joint" type="revolute">
    <parent link="shoulder_link"/>
    <child link="upper_arm_link"/>
    <origin xyz="0 0 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185307179586" upper="6.283185307179586" effort="150" velocity="3.141592653589793"/>
  </joint>
  <link name="upper_arm_link">
    <inertial>
      <origin xyz="-0.2125 0 0.11336" rpy="0 0 0"/>
      <mass value="8.393"/>
      <inertia ixx="0.01511" ixy="0" ixz="0" iyy="0.2153" iyz="0" izz="0.2153"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.135" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.13"/>
      </geometry>
      <material name="colour_7dadccff">
        <color rgba="0.49 0.68 0.8 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="-0.2125 0 0.136" rpy="0 1.5707963267948966 3.141592653589793"/>
      <geometry>
        <cylinder radius="0.043" length="0.425"/>
      </geometry>
      <material name="colour_b8bdc2ff">
        <color rgba="0.72 0.74 0.76 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="-0.425 0 0.135" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.13"/>
      </geometry>
      <material name="colour_7dadccff">
        <color rgba="0.49 0.68 0.8 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0.135" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.13"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="-0.2125 0 0.136" rpy="0 1.5707963267948966 3.141592653589793"/>
      <geometry>
        <cylinder radius="0.043" length="0.425"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="-0.425 0 0.135" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.13"/>
      </geometry>
    </collision>
  </link>
  <joint name="elbow_joint" type="revolute">
    <parent link="upper_arm_link"/>
    <child link="forearm_link"/>
    <origin xyz="-0.425 0 0" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.141592653589793" upper="3.141592653589793" effort="150" velocity="3.141592653589793"/>
  </joint>
  <link name="forearm_link">
    <inertial>
      <origin xyz="-0.24225 0 0.0265" rpy="0 0 0"/>
      <mass value="2.33"/>
      <inertia ixx="0.001864" ixy="0" ixz="0" iyy="0.04755" iyz="0" izz="0.04755"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.02" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.056" length="0.1"/>
      </geometry>
      <material name="colour_b8bdc2ff">
        <color rgba="0.72 0.74 0.76 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="-0.196125 0 0.016" rpy="0 1.5707963267948966 3.141592653589793"/>
      <geometry>
        <cylinder radius="0.037" length="0.39225"/>
      </geometry>
      <material name="colour_b8bdc2ff">
        <color rgba="0.72 0.74 0.76 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="-0.39225 0 0.011" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.039" length="0.102"/>
      </geometry>
      <material name="colour_7dadccff">
        <color rgba="0.49 0.68 0.8 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0.02" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.056" length="0.1"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="-0.196125 0 0.016" rpy="0 1.5707963267948966 3.141592653589793"/>
      <geometry>
        <cylinder radius="0.037" length="0.39225"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="-0.39225 0 0.011" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.039" length="0.102"/>
      </geometry>
    </collision>
  </link>
  <joint name="wrist_1_joint" type="revolute">
    <parent link="forearm_link"/>
    <child link="wrist_1_link"/>
    <origin xyz="-0.39225 0 0.10915" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185307179586" upper="6.283185307179586" effort="28" velocity="3.141592653589793"/>
  </joint>
  <link name="wrist_1_link">
    <inertial>
      <origin xyz="0 -0.01634 -0.0018" rpy="0 0 0"/>
      <mass value="1.219"/>
      <inertia ixx="0.00195" ixy="0" ixz="0" iyy="0.0009752" iyz="0" izz="0.00195"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0235" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.037" length="0.047"/>
      </geometry>
      <material name="colour_b8bdc2ff">
        <color rgba="0.72 0.74 0.76 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 0.0035 0" rpy="0 1.5707963267948966 -1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.039" length="0.103"/>
      </geometry>
      <material name="colour_7dadccff">
        <color rgba="0.49 0.68 0.8 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.0235" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.037" length="0.047"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0.0035 0" rpy="0 1.5707963267948966 -1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.039" length="0.103"/>
      </geometry>
    </collision>
  </link>
  <joint name="wrist_2_joint" type="revolute">
    <parent link="wrist_1_link"/>
    <child link="wrist_2_link"/>
    <origin xyz="0 -0.09465 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185307179586" upper="6.283185307179586" effort="28" velocity="3.141592653589793"/>
  </joint>
  <link name="wrist_2_link">
    <inertial>
      <origin xyz="0 0.01634 -0.0018" rpy="0 0 0"/>
      <mass value="1.219"/>
      <inertia ixx="0.00195" ixy="0" ixz="0" iyy="0.0009752" iyz="0" izz="0.00195"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0235" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.037" length="0.047"/>
      </geometry>
      <material name="colour_b8bdc2ff">
        <color rgba="0.72 0.74 0.76 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 -0.0035 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.039" length="0.103"/>
      </geometry>
      <material name="colour_7dadccff">
        <color rgba="0.49 0.68 0.8 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.0235" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.037" length="0.047"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 -0.0035 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.039" length="0.103"/>
      </geometry>
    </collision>
  </link>
  <joint name="wrist_3_joint" type="revolute">
    <parent link="wrist_2_link"/>
    <child link="wrist_3_link"/>
    <origin xyz="0 0.0823 0" rpy="-1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.283185307179586" upper="6.283185307179586" effort="28" velocity="3.141592653589793"/>
  </joint>
  <link name="wrist_3_link">
    <inertial>
      <origin xyz="0 0 -0.001159" rpy="0 0 0"/>
      <mass value="0.1879"/>
      <inertia ixx="8.524e-05" ixy="0" ixz="0" iyy="8.524e-05" iyz="0" izz="0.0001321"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.0175" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.0375" length="0.035"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.0175" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.0375" length="0.035"/>
      </geometry>
    </collision>
  </link>
  <joint name="tool_joint" type="fixed">
    <parent link="wrist_3_link"/>
    <child link="tool0"/>
    <origin xyz="0 0 0" rpy="0 0 0"/>
  </joint>
  <link name="tool0"/>
</robot>
