# The OpenCL back end is a module, so that one installation runs with and without a loader.

if(NOT CONEBEAM_OPENCL)
  return()
endif()
find_package(OpenCL 1.2 QUIET)
if(NOT OpenCL_FOUND)
  message(STATUS "No OpenCL headers and loader: building without OpenCL")
  return()
endif()

# Drivers compile the kernels at run time, from this text. `half` is a member of HelicalWindow but a
# type in OpenCL C. No kernel uses that type, so a macro renames the member.
set(kernel_source "#define half half_member\n")
foreach(file signal.cl ../portable.hpp ../measured_row.hpp ../row_corrections.hpp ../ray_weights.hpp
             ../plate_rows.hpp ../helical_weight.hpp ../helical_tiles.hpp
             filtered.cl filter.cl backproject.cl helical.cl convolve.cl)
  file(READ ${file} text)
  string(APPEND kernel_source "#line 1 \"${file}\"\n${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
file(CONFIGURE OUTPUT kernel_source.inc CONTENT "R\"cl(@kernel_source@)cl\"\n" @ONLY)

conebeam_add_module(opencl
  backprojector.cpp card.cpp fdk.cpp filter.cpp opencl_device.cpp opencl_queue.cpp runtime.cpp)
target_include_directories(conebeam_opencl PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(conebeam_opencl PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(conebeam_opencl PRIVATE TBB::tbb OpenCL::OpenCL)
