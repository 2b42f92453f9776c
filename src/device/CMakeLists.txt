find_path(KISSFFT_INCLUDE_DIR kissfft/kissfft.hh REQUIRED)
target_include_directories(conebeam SYSTEM PRIVATE ${KISSFFT_INCLUDE_DIR})
target_sources(conebeam PRIVATE
  array_checks.cpp host_queue.cpp planar.cpp ray_pass.cpp registry.cpp device_group.cpp
  scratch.cpp reference/reference_device.cpp)

# Each back end's own CMakeLists.txt decides whether that back end can be built.
file(GLOB back_ends CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(file IN LISTS back_ends)
  cmake_path(GET file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
