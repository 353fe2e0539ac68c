"""The far end of the ROS tests. It runs under `.ci/with-ros`, and relays serialised messages to and from real topics.

Each request on stdin is a pickled (method, arguments), and each answer on stdout is the pickled result.
"""

import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections import deque

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from panoexport.apps.ros.node import message_class

PATIENCE = 60


class Bridge:
    def __init__(self):
        self.node = rclpy.create_node("bridge")
        self.publishers, self.subscriptions, self.inboxes = {}, {}, {}

    def spin_until(self, condition, seconds):
        deadline = time.monotonic() + seconds
        while not condition() and time.monotonic() < deadline:
            rclpy.spin_once(self.node, timeout_sec=0.02)
        return bool(condition())

    def start(self, command):
        self.output = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=self.output, stderr=self.output)

    def finish(self, interrupt):
        """The exit code of what was started, and all that it printed."""
        if interrupt:
            self.process.send_signal(signal.SIGINT)
        code = self.process.wait(PATIENCE)
        self.output.seek(0)
        return code, self.output.read()

    def publish(self, topic, type_name, data):
        if topic not in self.publishers:
            durability = DurabilityPolicy.TRANSIENT_LOCAL if topic == "/tf_static" else DurabilityPolicy.VOLATILE
            qos = QoSProfile(depth=100, durability=durability)
            self.publishers[topic] = self.node.create_publisher(message_class(type_name), topic, qos)
        publisher = self.publishers[topic]
        self.spin_until(lambda: publisher.get_subscription_count() or self.process.poll() is not None, PATIENCE)
        assert self.process.poll() is None, self.finish(interrupt=False)
        publisher.publish(data)

    def subscribe(self, topic, type_name):
        self.inboxes[topic] = inbox = deque()
        qos = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
        kind = message_class(type_name)
        self.subscriptions[topic] = self.node.create_subscription(
            kind, topic, lambda data: inbox.append(data), qos, raw=True
        )

    def take(self, topic, seconds):
        inbox = self.inboxes[topic]
        return inbox.popleft() if self.spin_until(lambda: inbox, seconds) else None

    def reliabilities(self, topic):
        """Of the node's ends of a topic."""
        ends = self.node.get_publishers_info_by_topic(topic) + self.node.get_subscriptions_info_by_topic(topic)
        return [end.qos_profile.reliability.name for end in ends if end.node_name != "bridge"]


if __name__ == "__main__":
    rclpy.init()
    bridge = Bridge()
    while sys.stdin.buffer.peek():
        method, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(getattr(bridge, method)(*arguments), sys.stdout.buffer)
        sys.stdout.buffer.flush()
