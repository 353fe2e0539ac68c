#include "card.h"

#include <nlohmann/json.hpp>
#include <sstream>
#include <stdexcept>

namespace {

constexpr std::string_view kMark = "{\"panoexport_format\": ";
constexpr size_t kMaxBytes = 4096;
constexpr int kNewestFormat = 2;

cv::Size size_of(const nlohmann::json& pair) { return {pair.at(0).get<int>(), pair.at(1).get<int>()}; }

// Format 1 says in a sentence what later formats name.
std::string depth_kind_of(const std::string& stored) {
  if (stored == "depth along the ray, in metres") return "metres";
  if (stored == "depth along the ray, in camera heights") return "camera-heights";
  return stored;
}

}  // namespace

Card read_card(std::string_view model) {
  const size_t start = model.find(kMark);
  if (start == std::string_view::npos) throw std::runtime_error("the model has no panoexport card");

  nlohmann::json json;
  std::istringstream text{std::string(model.substr(start, kMaxBytes))};
  text >> json;  // stops at the object's end
  if (json.at("panoexport_format") > kNewestFormat) throw std::runtime_error("the card is newer than this program");

  Card card;
  card.input_size = size_of(json.at("input_size"));
  card.graph_size = json["frame_size"].is_null() ? card.input_size : size_of(json["frame_size"]);
  card.resize = json.at("resize");
  card.depth_kind = depth_kind_of(json.at("outputs").value("depth", ""));
  card.batch = json.at("batch");
  card.has_depth_error = json.at("outputs").contains("depth_error");
  card.bgr = json.value("bgr", false);
  card.level = json.at("level");
  card.stitches = !json["lenses"].is_null();
  card.is_engine = !json["gpu"].is_null();
  return card;
}
