#include "scan.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kDegree = CV_PI / 180;
// What is within the robot's radius and further below the horizon than this is the camera's own mount.
constexpr float kMountLatitude = -20 * kDegree;
// A range is at most kSlack metres beyond what it would be if every point were nearer by kCaution times its error.
constexpr float kCaution = 3.5f, kSlack = 0.3f;
// Below this, doubt is mostly about the mount, and would raise the floor into the band.
constexpr float kSteepestDoubt = -45 * kDegree;

// The lowest and the highest points that count, in metres above the camera.
struct Band {
  float low, high;
};

float latitude_of(int row, int rows) { return (0.5 - (row + 0.5) / rows) * CV_PI; }

// [W] metres over the floor to each column's nearest point in the band.
std::vector<float> nearest_in_band(const cv::Mat1f& depth_m, Band band, float own_radius) {
  const int rows = depth_m.rows;
  cv::Mat1f heights(depth_m.size());
  for (int row = 0; row < rows; ++row) heights.row(row) = depth_m.row(row) * std::sin(latitude_of(row, rows));

  std::vector<float> nearest(depth_m.cols, kInfinity);
  for (int row = 0; row < rows; ++row) {
    const float latitude = latitude_of(row, rows);
    const float cosine = std::cos(latitude);
    for (int column = 0; column < depth_m.cols; ++column) {
      const float height = heights(row, column);
      const float reach = depth_m(row, column) * cosine;
      const bool inside = band.low <= height && height <= band.high;
      // A far wall can pass through a thin band between two rows. Then both of them count.
      const bool just_above = height > band.high && row + 1 < rows && heights(row + 1, column) < band.low;
      const bool just_below = height < band.low && row > 0 && heights(row - 1, column) > band.high;
      const bool is_mount = reach < own_radius && latitude < kMountLatitude;
      if ((inside || just_above || just_below) && !is_mount) nearest[column] = std::min(nearest[column], reach);
    }
  }
  return nearest;
}

// The depth with every point as near as the network's doubt allows.
cv::Mat1f depth_at_worst(const cv::Mat1f& depth_m, const cv::Mat1f& depth_error) {
  cv::Mat1f worst = depth_m.clone();
  for (int row = 0; row < worst.rows && latitude_of(row, worst.rows) > kSteepestDoubt; ++row) {
    for (int column = 0; column < worst.cols; ++column) {
      worst(row, column) *= std::exp(-kCaution * depth_error(row, column));
    }
  }
  return worst;
}

}  // namespace

std::vector<float> laser_scan(const cv::Mat1f& depth_m, const cv::Mat1f& depth_error, float camera_height,
                              const ScanOptions& options) {
  // From a fifth of the way up from the floor, which leaves room for depth error, to just above the camera.
  const Band band{-0.8f * camera_height, 0.1f};
  std::vector<float> nearest = nearest_in_band(depth_m, band, options.range_min);
  if (!depth_error.empty()) {
    const std::vector<float> at_worst = nearest_in_band(depth_at_worst(depth_m, depth_error), band, options.range_min);
    for (size_t column = 0; column < nearest.size(); ++column) {
      // Doubt alone puts nothing inside the robot.
      nearest[column] = std::min(nearest[column], std::max(at_worst[column] + kSlack, options.range_min));
    }
  }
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
