#include <NvInfer.h>
#include <cuda_runtime_api.h>

#include <iostream>
#include <map>
#include <stdexcept>

#include "network.h"

namespace {

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(result));
}

template <typename T>
std::unique_ptr<T> own(T* pointer, const char* failure) {
  if (!pointer) throw std::runtime_error(failure);
  return std::unique_ptr<T>(pointer);
}

class Logger : public nvinfer1::ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kERROR) std::cerr << "TensorRT: " << message << '\n';
  }
};

class EngineNetwork : public Network {
 public:
  EngineNetwork(std::string_view model, const Card& card) : card_(card) {
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    stream_.reset(stream, cudaStreamDestroy);

    static Logger logger;  // TensorRT keeps one for the whole process
    runtime_ = own(nvinfer1::createInferRuntime(logger), "TensorRT did not start");
    engine_ = own(runtime_->deserializeCudaEngine(model.data(), model.size()),
                  "the engine does not load: build it on this GPU, with this version of TensorRT");
    context_ = own(engine_->createExecutionContext(), "TensorRT could not start the engine");
    // Every output needs memory, whether or not it is read.
    for (int index = 0; index < engine_->getNbIOTensors(); ++index) allocate(engine_->getIOTensorName(index));
  }

  Outputs run(Inputs& inputs) override {
    upload("image", inputs.image);
    if (card_.level) upload("rotation", inputs.rotation);
    if (!context_->enqueueV3(stream_.get())) throw std::runtime_error("TensorRT could not run the engine");
    const Outputs outputs{download("depth"), card_.has_depth_error ? download("depth_error") : cv::Mat1f()};
    check(cudaStreamSynchronize(stream_.get()));
    return outputs;
  }

 private:
  // Shapes are fixed. `image` is uint8, and every other tensor is float32 at any precision.
  void allocate(const char* name) {
    size_t bytes = engine_->getTensorDataType(name) == nvinfer1::DataType::kUINT8 ? 1 : sizeof(float);
    const nvinfer1::Dims shape = engine_->getTensorShape(name);
    for (int axis = 0; axis < shape.nbDims; ++axis) bytes *= shape.d[axis];

    void* address;
    check(cudaMalloc(&address, bytes));
    buffers_[name].reset(address, cudaFree);
    context_->setTensorAddress(name, address);
  }

  template <typename T>
  void upload(const char* name, const std::vector<T>& values) {
    const size_t bytes = values.size() * sizeof(T);
    check(cudaMemcpyAsync(buffers_.at(name).get(), values.data(), bytes, cudaMemcpyHostToDevice, stream_.get()));
  }

  cv::Mat1f download(const char* name) {
    cv::Mat1f values(card_.input_size);
    const size_t bytes = values.total() * sizeof(float);
    check(cudaMemcpyAsync(values.data, buffers_.at(name).get(), bytes, cudaMemcpyDeviceToHost, stream_.get()));
    return values;
  }

  // Members are destroyed from last to first, which is the order that TensorRT needs.
  Card card_;
  std::shared_ptr<CUstream_st> stream_;
  std::map<std::string, std::shared_ptr<void>> buffers_;
  std::unique_ptr<nvinfer1::IRuntime> runtime_;
  std::unique_ptr<nvinfer1::ICudaEngine> engine_;
  std::unique_ptr<nvinfer1::IExecutionContext> context_;
};

}  // namespace

std::unique_ptr<Network> open_engine(std::string_view model, const Card& card) {
  return std::make_unique<EngineNetwork>(model, card);
}
