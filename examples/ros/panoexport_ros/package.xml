<?xml version="1.0"?>
<package format="3">
  <name>panoexport_ros</name>
  <version>0.1.0</version>
  <description>Launches panoexport, which turns a 360-degree camera's images into scans, clouds and depth.</description>
  <!-- The format demands an address, and the project has none. -->
  <maintainer email="none@example.invalid">panoexport</maintainer>
  <license>MIT</license>

  <buildtool_depend>ament_cmake</buildtool_depend>

  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <export>
    <build_type>ament_cmake</build_type>
  </export>
</package>
