"""`ros`: a live ROS 2 node."""

from functools import partial
from typing import TYPE_CHECKING

import click

from .common import arch_option, open_model

if TYPE_CHECKING:
    from panoexport.runtime.description import Arch

_ROS_PACKAGES = "diagnostic_msgs", "rcl_interfaces", "rclpy", "sensor_msgs", "tf2_msgs", "visualization_msgs"


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("model")
@click.argument("ros_arguments", metavar="[--ros-args ...]", nargs=-1, type=click.UNPROCESSED)
@arch_option
def ros(model: str, ros_arguments: tuple[str, ...], arch: "Arch") -> None:
    """A ROS 2 node that turns a 360-degree camera's images into scans, clouds and depth.

    Its settings are ROS parameters, and it listens to the topic `image`:

    \b
      panoexport ros panolite --ros-args -p camera_height:=0.4 -r image:=/pano/image_raw
    """
    if model.startswith("-") or (ros_arguments and ros_arguments[0] != "--ros-args"):
        raise click.UsageError("give MODEL, then settings as ROS parameters: --ros-args -p camera_height:=0.4")
    try:
        from panoexport.apps.ros import node

        node.run(partial(open_model, model, arch=arch), ros_arguments)
    except ModuleNotFoundError as error:
        if error.name is None or not error.name.startswith(_ROS_PACKAGES):
            raise
        raise click.ClickException(
            f"this needs ROS 2's {error.name}: run `source /opt/ros/DISTRO/setup.bash`, and use that ROS's Python"
        ) from error


COMMANDS = [ros]
