# The CUDA back end is a module, so that one installation runs with and without a driver.

if(NOT CONEBEAM_CUDA)
  return()
endif()
find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND)
  message(STATUS "No CUDA toolkit (12 or newer): building for the CPU alone")
  return()
endif()
if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # These are Turing, Ampere and Ada, and Hopper with PTX for later cards. CUDA 12.8 adds both
  # Blackwells.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
  endif()
endif()
enable_language(CUDA)

conebeam_kernel_source(element_kernels.cu device/cuda/element_kernels.cuh cuda::compile)
file(GLOB cuda_sources CONFIGURE_DEPENDS *.cpp *.cu)
conebeam_add_module(cuda ${cuda_sources} ${CMAKE_CURRENT_BINARY_DIR}/element_kernels.cu)
target_link_libraries(conebeam_cuda PRIVATE TBB::tbb CUDA::cudart_static CUDA::cufft ${CMAKE_DL_LIBS})
target_compile_options(conebeam_cuda PRIVATE
  $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr -lineinfo
    $<$<BOOL:${CONEBEAM_WERROR}>:--Werror=all-warnings>>)
# A helical weight takes a dozen divisions, and need not be exact to the last bit.
set_source_files_properties(direct.cu helical.cu PROPERTIES COMPILE_OPTIONS --use_fast_math)
# Before 3.25.2, CMake knows no C++20 flag for nvcc.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set_target_properties(conebeam_cuda PROPERTIES CUDA_STANDARD 20 CUDA_EXTENSIONS OFF)
