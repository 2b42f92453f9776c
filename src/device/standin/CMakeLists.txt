conebeam_kernel_source(kernel_names.cpp device/standin/card.hpp standin::register_kernels)
target_sources(conebeam PRIVATE
  card.cpp standin_device.cpp ${CMAKE_CURRENT_BINARY_DIR}/kernel_names.cpp)
