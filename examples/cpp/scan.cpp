#include "scan.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kDegree = CV_PI / 180;
// What is within the robot's radius and further below the horizon than this is the camera's own mount.
constexpr float kMountLatitude = -20 * kDegree;
// By how many of its expected errors a point is brought nearer.
constexpr float kCaution = 1.5f;
// Below this, doubt is mostly about the mount, and would raise the floor into the band.
constexpr float kSteepestDoubt = -45 * kDegree;

// Both are [H, W] metres from the camera.
struct Points {
  cv::Mat1f height;
  cv::Mat1f reach;  // over the floor; infinite for the camera's own mount
};

Points cautious_points(const cv::Mat1f& depth_m, const cv::Mat1f& depth_error, float own_radius) {
  Points points{cv::Mat1f(depth_m.size()), cv::Mat1f(depth_m.size())};
  for (int row = 0; row < depth_m.rows; ++row) {
    const float latitude = (0.5 - (row + 0.5) / depth_m.rows) * CV_PI;
    const float sine = std::sin(latitude), cosine = std::cos(latitude);
    const bool has_doubt = !depth_error.empty() && latitude > kSteepestDoubt;
    for (int column = 0; column < depth_m.cols; ++column) {
      const float nearer = has_doubt ? std::exp(-kCaution * depth_error(row, column)) : 1;
      const float reach = depth_m(row, column) * cosine;
      const bool is_mount = reach < own_radius && latitude < kMountLatitude;
      points.height(row, column) = depth_m(row, column) * nearer * sine;
      // Doubt alone puts nothing inside the robot.
      points.reach(row, column) = is_mount ? kInfinity : std::max(reach * nearer, std::min(reach, own_radius));
    }
  }
  return points;
}

// [W] the reach of each column's nearest point whose height is from low to high.
std::vector<float> nearest_in_band(const Points& points, float low, float high) {
  const int rows = points.height.rows, columns = points.height.cols;
  std::vector<float> nearest(columns, kInfinity);
  for (int row = 0; row < rows; ++row) {
    for (int column = 0; column < columns; ++column) {
      const float height = points.height(row, column);
      const bool inside = low <= height && height <= high;
      // A far wall can pass through a thin band between two rows. Then both of them count.
      const bool just_above = height > high && row + 1 < rows && points.height(row + 1, column) < low;
      const bool just_below = height < low && row > 0 && points.height(row - 1, column) > high;
      if (inside || just_above || just_below) nearest[column] = std::min(nearest[column], points.reach(row, column));
    }
  }
  return nearest;
}

}  // namespace

std::vector<float> laser_scan(const cv::Mat1f& depth_m, const cv::Mat1f& depth_error, float camera_height,
                              const ScanOptions& options) {
  const Points points = cautious_points(depth_m, depth_error, options.range_min);
  // From a fifth of the way up from the floor, which leaves room for depth error, to just above the camera.
  std::vector<float> nearest = nearest_in_band(points, -0.8f * camera_height, 0.1f);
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
