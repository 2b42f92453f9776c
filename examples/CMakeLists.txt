# This folder also builds on its own: against an installed conebeam or, with -DCONEBEAM_GIT=URL,
# against one that it fetches.

cmake_minimum_required(VERSION 3.22)
project(conebeam_examples LANGUAGES CXX)

if(NOT TARGET conebeam::conebeam AND CONEBEAM_GIT)
  include(FetchContent)
  FetchContent_Declare(conebeam GIT_REPOSITORY ${CONEBEAM_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(conebeam)
elseif(NOT TARGET conebeam::conebeam)
  find_package(conebeam REQUIRED)
endif()

foreach(example reconstruct_phantom run_job)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE conebeam::conebeam)
endforeach()
