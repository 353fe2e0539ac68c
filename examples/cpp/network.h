// One interface to ONNX Runtime and to TensorRT. Make a network once, and run it on every frame.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "card.h"

struct Inputs {
  std::vector<uint8_t> image;   // [B, H, W, 3] at the card's graph_size
  std::vector<float> rotation;  // [B, 3, 3] from the level frame to the camera's; read only if the card has `level`
};

// Both are [H, W] in the level frame, for the first frame of the batch.
struct Outputs {
  cv::Mat1f depth;        // along the ray, in the unit that the card names
  cv::Mat1f depth_error;  // the expected error of log depth; empty for a network without it
};

class Network {
 public:
  virtual ~Network() = default;
  virtual Outputs run(Inputs& inputs) = 0;
};

// `model` is the bytes of the file, which may be freed afterwards.
std::unique_ptr<Network> open_onnx(std::string_view model, const Card& card);
std::unique_ptr<Network> open_engine(std::string_view model, const Card& card);
