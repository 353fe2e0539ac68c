#include <onnxruntime_cxx_api.h>

#include <cstdlib>

#include "network.h"

namespace {

Ort::SessionOptions session_options() {
  Ort::SessionOptions options;
  // Run an INT8 file's Q/DQ pairs as they are written, which is what TensorRT computes.
  options.AddConfigEntry("session.disable_quant_qdq", "1");
  return options;
}

template <typename T>
Ort::Value tensor_over(std::vector<T>& values, const std::vector<int64_t>& shape) {
  const auto host = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor<T>(host, values.data(), values.size(), shape.data(), shape.size());
}

class OnnxNetwork : public Network {
 public:
  OnnxNetwork(std::string_view model, const Card& card)
      : card_(card), session_(environment_, model.data(), model.size(), session_options()) {}

  Outputs run(Inputs& inputs) override {
    std::vector<Ort::Value> tensors;
    tensors.push_back(tensor_over(inputs.image, {card_.batch, card_.graph_size.height, card_.graph_size.width, 3}));
    if (card_.level) tensors.push_back(tensor_over(inputs.rotation, {card_.batch, 3, 3}));

    const char* input_names[] = {"image", "rotation"};
    const char* output_names[] = {"depth", "depth_error"};
    const size_t count = card_.has_depth_error ? 2 : 1;
    auto values = session_.Run(Ort::RunOptions(), input_names, tensors.data(), tensors.size(), output_names, count);
    return {copy_of(values[0]), card_.has_depth_error ? copy_of(values[1]) : cv::Mat1f()};
  }

 private:
  cv::Mat1f copy_of(Ort::Value& value) const {
    return cv::Mat1f(card_.input_size.height, card_.input_size.width, value.GetTensorMutableData<float>()).clone();
  }

  Card card_;
  Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR, "panoscan"};
  Ort::Session session_;
};

}  // namespace

std::unique_ptr<Network> open_onnx(std::string_view model, const Card& card) {
  // Recent builds report their use to Microsoft unless this is set before they start.
  setenv("ORT_DISABLE_TELEMETRY", "1", /*overwrite=*/0);
  return std::make_unique<OnnxNetwork>(model, card);
}
