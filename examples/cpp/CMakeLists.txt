cmake_minimum_required(VERSION 3.18)
project(panoscan CXX)

option(WITH_ONNXRUNTIME "Run ONNX files on the CPU" ON)
option(WITH_TENSORRT "Run TensorRT engines" OFF)

find_package(OpenCV REQUIRED COMPONENTS core imgcodecs imgproc)
find_package(nlohmann_json REQUIRED)

add_executable(panoscan main.cpp card.cpp scan.cpp)
target_compile_features(panoscan PRIVATE cxx_std_17)
target_link_libraries(panoscan PRIVATE ${OpenCV_LIBS} nlohmann_json::nlohmann_json)

# Both libraries also come as plain archives, so they are found by their files. Name the folder in CMAKE_PREFIX_PATH.
if(WITH_ONNXRUNTIME)
  find_path(ONNXRUNTIME_INCLUDE onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
  find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)
  target_sources(panoscan PRIVATE onnxruntime_network.cpp)
  target_compile_definitions(panoscan PRIVATE WITH_ONNXRUNTIME)
  target_include_directories(panoscan SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE})
  target_link_libraries(panoscan PRIVATE ${ONNXRUNTIME_LIBRARY})
endif()

if(WITH_TENSORRT)
  find_package(CUDAToolkit REQUIRED)
  find_path(TENSORRT_INCLUDE NvInfer.h REQUIRED)
  find_library(TENSORRT_LIBRARY NAMES nvinfer tensorrt_rtx REQUIRED)
  target_sources(panoscan PRIVATE tensorrt_network.cpp)
  target_compile_definitions(panoscan PRIVATE WITH_TENSORRT)
  target_include_directories(panoscan SYSTEM PRIVATE ${TENSORRT_INCLUDE})
  target_link_libraries(panoscan PRIVATE ${TENSORRT_LIBRARY} CUDA::cudart)
endif()
