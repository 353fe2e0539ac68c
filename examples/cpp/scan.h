// A planar range scan from a level depth panorama, by the same rule as Python's `Scene.laser_scan`.
#pragma once

#include <opencv2/core.hpp>
#include <vector>

struct ScanOptions {
  int beams = 360;
  float range_min = 0.25f;  // the robot's radius, in metres
  float range_max = 30.0f;
};

// Metres to the nearest obstacle in each direction, anticlockwise from straight behind. As in ROS's REP 117, a range
// is +inf where nothing is within range_max, and -inf where something is nearer than range_min.
//
// depth_m is [H, W] metres along each ray. depth_error is the network's output of that name, or empty.
std::vector<float> laser_scan(const cv::Mat1f& depth_m, const cv::Mat1f& depth_error, float camera_height,
                              const ScanOptions& options = {});
