# Nav2 costmap layers that take the node's scan. Merge them into the robot's own nav2_params.yaml.
local_costmap:
  local_costmap:
    ros__parameters:
      plugins: [obstacle_layer, inflation_layer]
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        observation_sources: panorama
        panorama:
          topic: /scan
          data_type: LaserScan
          marking: true
          clearing: true
          inf_is_valid: true         # +inf clears cells; NaN, which is unseen, never does
          max_obstacle_height: 2.0   # must be above the camera; the default of 0 drops the whole scan
          obstacle_max_range: 3.0    # the error grows with distance, so only near obstacles are marked
          raytrace_max_range: 3.5
          expected_update_rate: 0.5  # in seconds: after that long with no scan, the costmap is out of date
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.7
        cost_scaling_factor: 3.0

global_costmap:
  global_costmap:
    ros__parameters:
      plugins: [static_layer, obstacle_layer, inflation_layer]
      static_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_subscribe_transient_local: true
      obstacle_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        observation_sources: panorama
        panorama:
          topic: /scan
          data_type: LaserScan
          marking: true
          clearing: true
          inf_is_valid: true
          max_obstacle_height: 2.0
          obstacle_max_range: 3.0
          raytrace_max_range: 3.5
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 0.7
        cost_scaling_factor: 3.0
