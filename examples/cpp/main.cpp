// panoscan MODEL PICTURE CAMERA_HEIGHT: prints a level panorama's laser scan, one "degrees metres" to a line.

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <sstream>
#include <stdexcept>

#include "network.h"
#include "scan.h"

namespace {

std::string read_file(const std::string& path) {
  std::ostringstream bytes;
  if (!(bytes << std::ifstream(path, std::ios::binary).rdbuf())) throw std::runtime_error(path + " cannot be read");
  return bytes.str();
}

cv::Mat read_picture(const std::string& path) {
  std::string bytes = read_file(path);
  const cv::Mat picture = cv::imdecode(cv::Mat(1, bytes.size(), CV_8U, bytes.data()), cv::IMREAD_COLOR);
  if (picture.empty()) throw std::runtime_error(path + " is not a picture");
  return picture;
}

float parse_height(const char* text) {
  char* end;
  const float metres = std::strtof(text, &end);
  if (*end || !(0.01f <= metres && metres <= 20)) throw std::runtime_error("the height must be 0.01 to 20 metres");
  return metres;
}

float metres_per_unit(const Card& card, float camera_height) {
  if (card.depth_kind == "metres") return 1;
  if (card.depth_kind == "camera-heights") return camera_height;
  throw std::runtime_error("this example needs a model whose depth is in metres or in camera heights");
}

std::unique_ptr<Network> open_network(std::string_view model, const Card& card) {
#ifdef WITH_TENSORRT
  if (card.is_engine) return open_engine(model, card);
#endif
#ifdef WITH_ONNXRUNTIME
  if (!card.is_engine) return open_onnx(model, card);
#endif
  const std::string option = card.is_engine ? "WITH_TENSORRT" : "WITH_ONNXRUNTIME";
  throw std::runtime_error("this model needs a build with -D" + option + "=ON");
}

// A BGR picture at the graph's size, by the filter that the network was trained with.
cv::Mat fit_to_graph(const cv::Mat& picture, const Card& card) {
  if (picture.size() == card.graph_size) return picture;
  if (card.stitches) throw std::runtime_error("the frame is not of the size that the model's lenses were given");
  if (std::abs(picture.cols - 2 * picture.rows) > 1) throw std::runtime_error("a panorama is twice as wide as tall");
  if (card.resize != "area" && card.resize != "opencv-bicubic") {
    throw std::runtime_error("OpenCV has no " + card.resize + " filter: export with --input-size at this size");
  }
  cv::Mat resized;
  cv::resize(picture, resized, card.graph_size, 0, 0, card.resize == "area" ? cv::INTER_AREA : cv::INTER_CUBIC);
  return resized;
}

// The graph scales and normalises the pixels itself.
Inputs make_inputs(const cv::Mat& picture, const Card& card) {
  cv::Mat frame = fit_to_graph(picture, card).clone();
  if (!card.bgr) cv::cvtColor(frame, frame, cv::COLOR_BGR2RGB);
  Inputs inputs;
  for (int row = 0; row < card.batch; ++row) {
    inputs.image.insert(inputs.image.end(), frame.datastart, frame.dataend);
    inputs.rotation.insert(inputs.rotation.end(), {1, 0, 0, 0, 1, 0, 0, 0, 1});  // a level camera
  }
  return inputs;
}

void print_scan(const std::string& model_path, const std::string& picture_path, float camera_height) {
  const std::string model = read_file(model_path);
  const Card card = read_card(model);
  const float scale = metres_per_unit(card, camera_height);
  Inputs inputs = make_inputs(read_picture(picture_path), card);

  const Outputs outputs = open_network(model, card)->run(inputs);
  if (!cv::checkRange(outputs.depth)) throw std::runtime_error("the network's depth holds NaN or infinity");

  const std::vector<float> ranges = laser_scan(outputs.depth * scale, outputs.depth_error, camera_height);
  for (size_t beam = 0; beam < ranges.size(); ++beam) {
    std::printf("%.2f %.4f\n", 360 * (beam + 0.5) / ranges.size() - 180, ranges[beam]);
  }
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count != 4) throw std::runtime_error("usage: panoscan MODEL PICTURE CAMERA_HEIGHT");
    print_scan(arguments[1], arguments[2], parse_height(arguments[3]));
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    std::cerr << "Error: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
