<?xml version="1.0"?>
<!--
  A Franka Emika Panda without its hand, with the joint names of its ROS driver.
  Limits and inertias: Franka's own package, franka_ros, in franka_description/robots/:
  panda/joint_limits.yaml (commit b2a62ff) and common/inertial.yaml (commit c11f000). The inertias
  are not official: that file credits them to the identification by Gaz, Cognetti, Oliva,
  Robuffo Giordano and De Luca. The lengths agree with panda.urdf in Gepetto's example-robot-data
  (commit 39aa943).
  Rotor inertia and friction are left out. panda_link8 is the flange.
  The collision shapes are primitives that approximate the links.
-->
<robot name="panda">
  <link name="panda_link0">
    <visual>
      <origin xyz="-0.04 0 0.025" rpy="0 0 0"/>
      <geometry>
        <box size="0.22 0.18 0.05"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 0 0.0915" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.065" length="0.083"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 0 0.138" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.01"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="-0.04 0 0.025" rpy="0 0 0"/>
      <geometry>
        <box size="0.22 0.18 0.05"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.0915" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.065" length="0.083"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.138" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.01"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="-0.07 0 0.075" rpy="0 0 0"/>
      <geometry>
        <box size="0.1 0.14 0.07"/>
      </geometry>
    </collision>
  </link>
  <joint name="panda_joint1" type="revolute">
    <parent link="panda_link0"/>
    <child link="panda_link1"/>
    <origin xyz="0 0 0.333" rpy="0 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.8973" upper="2.8973" effort="87" velocity="2.175"/>
  </joint>
  <link name="panda_link1">
    <inertial>
      <origin xyz="0.003875 0.002081 -0.04762" rpy="0 0 0"/>
      <mass value="4.970684"/>
      <inertia ixx="0.70337" ixy="-0.000139" ixz="0.006772" iyy="0.70661" iyz="0.019169" izz="0.009117"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.115" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.058" length="0.15"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 -0.055 0" rpy="0 1.5707963267948966 -1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.06" length="0.11"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.115" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.058" length="0.15"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 -0.055 0" rpy="0 1.5707963267948966 -1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.06" length="0.11"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 -0.04 -0.07" rpy="0.5 0 0"/>
      <geometry>
        <cylinder radius="0.055" length="0.14"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 -0.075 0" rpy="0 0 0"/>
      <geometry>
        <sphere radius="0.056"/>
      </geometry>
    </collision>
  </link>
  <joint name="panda_joint2" type="revolute">
    <parent link="panda_link1"/>
    <child link="panda_link2"/>
    <origin xyz="0 0 0" rpy="-1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.7628" upper="1.7628" effort="87" velocity="2.175"/>
  </joint>
  <link name="panda_link2">
    <inertial>
      <origin xyz="-0.003141 -0.02872 0.003495" rpy="0 0 0"/>
      <mass value="0.646926"/>
      <inertia ixx="0.007962" ixy="-0.003925" ixz="0.010254" iyy="0.02811" iyz="0.000704" izz="0.025995"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.055" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.11"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 -0.115 0" rpy="0 1.5707963267948966 -1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.058" length="0.15"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 -0.195 0" rpy="0 1.5707963267948966 -1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.059" length="0.01"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0.055" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.06" length="0.11"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 -0.115 0" rpy="0 1.5707963267948966 -1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.058" length="0.15"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 -0.195 0" rpy="0 1.5707963267948966 -1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.059" length="0.01"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 -0.07 0.04" rpy="-1.07 0 0"/>
      <geometry>
        <cylinder radius="0.055" length="0.14"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.075" rpy="0 0 0"/>
      <geometry>
        <sphere radius="0.056"/>
      </geometry>
    </collision>
  </link>
  <joint name="panda_joint3" type="revolute">
    <parent link="panda_link2"/>
    <child link="panda_link3"/>
    <origin xyz="0 -0.316 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.8973" upper="2.8973" effort="87" velocity="2.175"/>
  </joint>
  <link name="panda_link3">
    <inertial>
      <origin xyz="0.027518 0.039252 -0.066502" rpy="0 0 0"/>
      <mass value="3.228604"/>
      <inertia ixx="0.037242" ixy="-0.004761" ixz="-0.011396" iyy="0.036155" iyz="-0.012805" izz="0.01083"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.088" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.055" length="0.056"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.04125 0.02 -0.035" rpy="0 0.9187245519482897 0.4514530915525543"/>
      <geometry>
        <cylinder radius="0.05" length="0.115353"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.0825 0.05 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.054" length="0.1"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.088" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.055" length="0.056"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.04125 0.02 -0.035" rpy="0 0.9187245519482897 0.4514530915525543"/>
      <geometry>
        <cylinder radius="0.05" length="0.115353"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.0825 0.05 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.054" length="0.1"/>
      </geometry>
    </collision>
  </link>
  <joint name="panda_joint4" type="revolute">
    <parent link="panda_link3"/>
    <child link="panda_link4"/>
    <origin xyz="0.0825 0 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.0718" upper="-0.0698" effort="87" velocity="2.175"/>
  </joint>
  <link name="panda_link4">
    <inertial>
      <origin xyz="-0.05317 0.104419 0.027454" rpy="0 0 0"/>
      <mass value="3.587895"/>
      <inertia ixx="0.025853" ixy="0.007796" ixz="-0.001332" iyy="0.019552" iyz="0.008641" izz="0.028323"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.05" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.054" length="0.1"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="-0.04125 0.035 0.02" rpy="0 1.9249135754592226 2.437978870810341"/>
      <geometry>
        <cylinder radius="0.05" length="0.115353"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="-0.0825 0.0875 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.055" length="0.055"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="-0.0825 0.12 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.056" length="0.01"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0.05" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.054" length="0.1"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="-0.04125 0.035 0.02" rpy="0 1.9249135754592226 2.437978870810341"/>
      <geometry>
        <cylinder radius="0.05" length="0.115353"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="-0.0825 0.0875 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.055" length="0.055"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="-0.0825 0.12 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.056" length="0.01"/>
      </geometry>
    </collision>
  </link>
  <joint name="panda_joint5" type="revolute">
    <parent link="panda_link4"/>
    <child link="panda_link5"/>
    <origin xyz="-0.0825 0.384 0" rpy="-1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.8973" upper="2.8973" effort="12" velocity="2.61"/>
  </joint>
  <link name="panda_link5">
    <inertial>
      <origin xyz="-0.011953 0.041065 -0.038437" rpy="0 0 0"/>
      <mass value="1.225946"/>
      <inertia ixx="0.035549" ixy="-0.002117" ixz="-0.004037" iyy="0.029474" iyz="0.000229" izz="0.008627"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.2245" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.054" length="0.069"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 0.05 -0.1" rpy="0 0.29145679447786704 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.03" length="0.208806"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 0.07 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.047" length="0.08"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 -0.2245" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.054" length="0.069"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0.05 -0.1" rpy="0 0.29145679447786704 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.03" length="0.208806"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0.07 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.047" length="0.08"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0.038 -0.112" rpy="-0.3 0 0"/>
      <geometry>
        <cylinder radius="0.056" length="0.23"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0.076 0" rpy="0 0 0"/>
      <geometry>
        <sphere radius="0.055"/>
      </geometry>
    </collision>
  </link>
  <joint name="panda_joint6" type="revolute">
    <parent link="panda_link5"/>
    <child link="panda_link6"/>
    <origin xyz="0 0 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.0175" upper="3.7525" effort="12" velocity="2.61"/>
  </joint>
  <link name="panda_link6">
    <inertial>
      <origin xyz="0.060149 -0.014117 -0.010517" rpy="0 0 0"/>
      <mass value="1.666555"/>
      <inertia ixx="0.001964" ixy="0.000109" ixz="-0.001158" iyy="0.004354" iyz="0.000341" izz="0.005433"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.0075" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.046" length="0.075"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.044 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry>
        <cylinder radius="0.038" length="0.088"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0.088 0.005 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.043" length="0.11"/>
      </geometry>
      <material name="colour_edededff">
        <color rgba="0.93 0.93 0.93 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0.0075" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.046" length="0.075"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.044 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry>
        <cylinder radius="0.038" length="0.088"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.088 0.005 0" rpy="0 1.5707963267948966 1.5707963267948966"/>
      <geometry>
        <cylinder radius="0.043" length="0.11"/>
      </geometry>
    </collision>
  </link>
  <joint name="panda_joint7" type="revolute">
    <parent link="panda_link6"/>
    <child link="panda_link7"/>
    <origin xyz="0.088 0 0" rpy="1.5707963267948966 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.8973" upper="2.8973" effort="12" velocity="2.61"/>
  </joint>
  <link name="panda_link7">
    <inertial>
      <origin xyz="0.010517 -0.004252 0.061597" rpy="0 0 0"/>
      <mass value="0.735522"/>
      <inertia ixx="0.012516" ixy="-0.000428" ixz="-0.001196" iyy="0.010027" iyz="-0.000741" izz="0.004815"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.07" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.044" length="0.04"/>
      </geometry>
      <material name="colour_b8bdc2ff">
        <color rgba="0.72 0.74 0.76 1"/>
      </material>
    </visual>
    <visual>
      <origin xyz="0 0 0.0985" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.0315" length="0.017"/>
      </geometry>
      <material name="colour_33363bff">
        <color rgba="0.2 0.21 0.23 1"/>
      </material>
    </visual>
    <collision>
      <origin xyz="0 0 0.07" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.044" length="0.04"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0.0985" rpy="0 0 0"/>
      <geometry>
        <cylinder radius="0.0315" length="0.017"/>
      </geometry>
    </collision>
    <collision>
      <origin xyz="0.038 0.038 0.085" rpy="0 0 0.7853981633974483"/>
      <geometry>
        <box size="0.075 0.06 0.03"/>
      </geometry>
    </collision>
  </link>
  <joint name="panda_joint8" type="fixed">
    <parent link="panda_link7"/>
    <child link="panda_link8"/>
    <origin xyz="0 0 0.107" rpy="0 0 0"/>
  </joint>
  <link name="panda_link8"/>
</robot>
