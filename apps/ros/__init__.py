"""ROS: a live node (`node`) and recorded bags (`bags`), which share `converter`. Only the node needs ROS itself."""
