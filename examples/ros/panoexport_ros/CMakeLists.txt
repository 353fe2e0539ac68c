cmake_minimum_required(VERSION 3.16)
project(panoexport_ros NONE)

find_package(ament_cmake REQUIRED)

install(PROGRAMS scripts/node DESTINATION lib/${PROJECT_NAME})
install(DIRECTORY config launch rviz DESTINATION share/${PROJECT_NAME})

ament_package()
