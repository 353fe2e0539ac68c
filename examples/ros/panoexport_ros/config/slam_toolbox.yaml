# slam_toolbox on the node's scan, which is less exact than a laser's. What is not named keeps its default.
slam_toolbox:
  ros__parameters:
    mode: mapping
    scan_topic: /scan
    map_frame: map
    odom_frame: odom
    base_frame: base_link
    resolution: 0.1                # finer cells would only draw the depth's noise
    max_laser_range: 6.0           # the error grows with distance
    minimum_travel_distance: 0.3
    minimum_travel_heading: 0.3
    transform_timeout: 0.5         # a scan carries its picture's stamp, so it is as late as the camera
    do_loop_closing: true
