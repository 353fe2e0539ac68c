#include "scan.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
// What is within the robot's radius and further below the horizon than this is the camera's own mount.
constexpr float kMountLatitude = -20 * CV_PI / 180;

float latitude(int row, int rows) { return (0.5 - (row + 0.5) / rows) * CV_PI; }

// [W] distance over the floor to each column's nearest point whose height, relative to the camera, is low to high.
std::vector<float> nearest_in_band(const cv::Mat1f& depth_m, const cv::Mat1f& depth_error, float low, float high,
                                   float own_radius) {
  const int rows = depth_m.rows;
  cv::Mat1f heights(depth_m.size());
  for (int row = 0; row < rows; ++row) heights.row(row) = depth_m.row(row) * std::sin(latitude(row, rows));

  std::vector<float> nearest(depth_m.cols, kInfinity);
  for (int row = 0; row < rows; ++row) {
    const float row_latitude = latitude(row, rows);
    const float cosine = std::cos(row_latitude);
    for (int column = 0; column < depth_m.cols; ++column) {
      const float height = heights(row, column);
      // A far wall can pass through a thin band between two rows. Then both of them count.
      const bool just_above = height > high && row + 1 < rows && heights(row + 1, column) < low;
      const bool just_below = height < low && row > 0 && heights(row - 1, column) > high;
      if (!(low <= height && height <= high) && !just_above && !just_below) continue;

      float reach = depth_m(row, column) * cosine;
      if (reach < own_radius && row_latitude < kMountLatitude) continue;
      if (!depth_error.empty()) {
        // A point counts as nearer by its expected error, but doubt alone never puts it inside the robot.
        reach = std::max(reach * std::exp(-depth_error(row, column)), std::min(reach, own_radius));
      }
      nearest[column] = std::min(nearest[column], reach);
    }
  }
  return nearest;
}

}  // namespace

std::vector<float> laser_scan(const cv::Mat1f& depth_m, const cv::Mat1f& depth_error, float camera_height,
                              const ScanOptions& options) {
  // From a fifth of the way up from the floor, which leaves room for depth error, to just above the camera.
  std::vector<float> nearest = nearest_in_band(depth_m, depth_error, -0.8f * camera_height, 0.1f, options.range_min);
  std::reverse(nearest.begin(), nearest.end());  // a picture's columns run clockwise

  std::vector<float> ranges;
  const int columns = nearest.size();
  for (int beam = 0; beam < options.beams; ++beam) {
    const int first = beam * columns / options.beams;
    const int last = ((beam + 1) * columns - 1) / options.beams;
    const float range = *std::min_element(nearest.begin() + first, nearest.begin() + last + 1);
    ranges.push_back(range > options.range_max ? kInfinity : range < options.range_min ? -kInfinity : range);
  }
  return ranges;
}
