# The classic kernels are built whenever the CUDA back end is, which has already found the compiler.

find_package(CUDAToolkit 12 REQUIRED)
enable_language(CUDA)

add_executable(ladder kernels.cu main.cpp measure.cpp workload.cpp
  ${PROJECT_SOURCE_DIR}/src/device/cuda/runtime.cpp)
add_dependencies(ladder conebeam_cuda)
target_include_directories(ladder PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(ladder PRIVATE conebeam fmt::fmt TBB::tbb CUDA::cudart_static)
target_compile_options(ladder PRIVATE
  $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo $<$<BOOL:${CONEBEAM_WERROR}>:--Werror=all-warnings>>)
# Before 3.25.2, CMake knows no C++20 flag for nvcc.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
# Machine code for Hopper, and PTX for every other card.
set_target_properties(ladder PROPERTIES
  CUDA_ARCHITECTURES "90-real;75-virtual" CUDA_STANDARD 20 CUDA_EXTENSIONS OFF)
