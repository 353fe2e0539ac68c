// The model card: the JSON object that says what a panoexport file takes and gives. See docs/formats.md.
#pragma once

#include <opencv2/core.hpp>
#include <string>
#include <string_view>

struct Card {
  cv::Size input_size;     // of the network, and of its depth
  cv::Size graph_size;     // of the graph's `image` input
  std::string resize;      // the filter that the network was trained with
  std::string depth_kind;  // empty for a network that gives no depth
  int batch;
  bool has_depth_error;
  bool bgr;        // `image` is in OpenCV's channel order
  bool level;      // the graph has a `rotation` input
  bool stitches;   // `image` is a raw dual-fisheye frame
  bool is_engine;  // and not an ONNX file
};

// Finds the card in the bytes of an ONNX file or an engine. Both keep it as plain text.
Card read_card(std::string_view model);
