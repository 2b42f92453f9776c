conebeam_kernel_source(kernel_names.cpp device/standin/card.hpp standin::enlist)
target_sources(conebeam PRIVATE
  card.cpp standin_device.cpp ${CMAKE_CURRENT_BINARY_DIR}/kernel_names.cpp)
