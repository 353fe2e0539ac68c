"""ROS's timestamps, kept as whole nanoseconds because a float would round them."""

from typing import Any

SECOND = 10**9


def stamp_of(message: Any) -> int:
    stamp = message.header.stamp
    return stamp.sec * SECOND + stamp.nanosec
