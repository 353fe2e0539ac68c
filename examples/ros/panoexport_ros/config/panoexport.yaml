# The node's parameters, at their defaults. Those behind a # have none.
/**:
  ros__parameters:
    # camera_height: 0.4         # metres from the floor to the lenses; needed, and never assumed
    # lenses: /path/lenses.yaml  # for a dual-fisheye camera
    # mask: /path/body.png       # black over the robot's own body
    # band: [-0.3, 0.1]          # the heights that count as obstacles, in metres from the camera
    # up: level                  # for a camera that never tilts
    use_imu: false
    beams: 360
    range_min: 0.25              # the robot's radius
    range_max: 30.0
    smooth: true
    timeout: 1.0
    device: auto
