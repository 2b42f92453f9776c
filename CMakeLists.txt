cmake_minimum_required(VERSION 3.22)
project(conebeam VERSION 0.1.0 DESCRIPTION "Cone-beam CT reconstruction" LANGUAGES C CXX)

option(CONEBEAM_CUDA "Build the CUDA back end, if there is a toolkit" ON)
option(CONEBEAM_OPENCL "Build the OpenCL back end, if there are headers and a loader" ON)
option(CONEBEAM_TESTS "Build the tests, benchmarks and examples" ${PROJECT_IS_TOP_LEVEL})
option(CONEBEAM_PYTHON "Build the Python package, which needs nanobind" OFF)
option(CONEBEAM_FUZZ "Instrument the parsers for libFuzzer, which needs Clang" OFF)
option(CONEBEAM_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  # A parent project that has no build type would leave the kernels unoptimised.
  add_compile_options(-O3)
endif()

include(GNUInstallDirs)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Designated initialisers leave out the fields that keep their defaults, and GCC 12 takes nested
# ones for uninitialised.
set(warnings -Wall -Wextra -Wshadow -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>
    $<$<BOOL:${CONEBEAM_WERROR}>:-Werror>)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${warnings}>")
if(CONEBEAM_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link
    -fsanitize-coverage-allowlist=${PROJECT_SOURCE_DIR}/tests/fuzz/instrumented.txt)
endif()

find_package(cereal REQUIRED)
find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(TBB REQUIRED)

# The code includes {fmt}'s headers as versions 9 and 10 divide them. Later versions moved fmt::join
# and fmt::format, and this header brings both.
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  target_compile_options(fmt::fmt
    INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include fmt/ranges.h>")
endif()

add_library(conebeam SHARED)
add_library(conebeam::conebeam ALIAS conebeam)
target_compile_features(conebeam PUBLIC cxx_std_20)
target_include_directories(conebeam
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
         $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/bindings/itk>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
target_link_libraries(conebeam PRIVATE cereal::cereal Eigen3::Eigen fmt::fmt TBB::tbb)
# This makes it an error to include the few parts of Eigen that are under the LGPL.
target_compile_definitions(conebeam PRIVATE EIGEN_MPL2_ONLY)
# Without errno and floating-point traps, loops over sqrt and comparisons vectorise.
target_compile_options(conebeam PRIVATE -fno-math-errno -fno-trapping-math)
set_target_properties(conebeam PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

include(cmake/Kernels.cmake)
foreach(part support geometry scan phantom io device run run/cluster views fbp solve bench volume
             morphometry register stitch calibrate align physics metal motion breathing job viewer)
  add_subdirectory(src/${part})
endforeach()
add_subdirectory(apps)
include(cmake/Install.cmake)
if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(cmake/Package.cmake)
endif()
if(CONEBEAM_PYTHON)
  add_subdirectory(bindings/python)
endif()
include(cmake/Licences.cmake)

if(CONEBEAM_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()

include(cmake/Unity.cmake)
