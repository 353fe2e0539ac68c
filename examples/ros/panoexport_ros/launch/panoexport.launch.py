"""ros2 launch panoexport_ros panoexport.launch.py image:=/pano/image_raw camera_height:=0.4"""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch_ros.actions import Node

SHARE = Path(get_package_share_directory("panoexport_ros"))

#: Each argument's default and description. One that is left empty keeps the value in `params_file`.
ARGUMENTS = {
    "model": ("panolite", "An engine, an ONNX file, or a built-in model's name"),
    "image": ("image", "The camera's topic"),
    "imu": ("", "An Imu topic to level by"),
    "camera_height": ("", "Metres from the floor to the lenses"),
    "lenses": ("", "A dual-fisheye camera's lens file"),
    "mask": ("", "A picture that is black over the robot's own body"),
    "smooth": ("", "false to make each scan from its own picture alone, as suits mapping"),
    "params_file": (str(SHARE / "config/panoexport.yaml"), "The node's other parameters"),
    "use_sim_time": ("false", "Follow /clock, as in a simulation"),
    "rviz": ("false", "Open RViz too"),
}


def is_true(text: str) -> bool:
    return text.lower() in ("true", "1")


def nodes(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    clock = {"use_sim_time": is_true(given["use_sim_time"])}
    overrides = {name: given[name] for name in ("lenses", "mask") if given[name]}
    remappings = [("image", given["image"])]
    if given["camera_height"]:
        overrides["camera_height"] = float(given["camera_height"])
    if given["smooth"]:
        overrides["smooth"] = is_true(given["smooth"])
    if given["imu"]:
        overrides["use_imu"] = True
        remappings.append(("imu", given["imu"]))
    panoexport = Node(
        package="panoexport_ros",
        executable="node",
        arguments=[given["model"]],
        parameters=[given["params_file"], overrides | clock],
        remappings=remappings,
        output="screen",
    )
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        arguments=["-d", str(SHARE / "rviz/panoexport.rviz")],
        parameters=[clock],
        condition=IfCondition(given["rviz"]),
    )
    return [panoexport, rviz]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])
