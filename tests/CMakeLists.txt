find_package(GTest REQUIRED)
include(GoogleTest)

# One program for each folder, from all of its *_test.cpp files.
file(GLOB test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
foreach(source IN LISTS test_sources)
  cmake_path(GET source PARENT_PATH folder)
  set(program ${folder}_tests)
  if(NOT TARGET ${program})
    add_executable(${program})
    target_include_directories(${program} PRIVATE . ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${program} PRIVATE conebeam Eigen3::Eigen fmt::fmt TBB::tbb GTest::gmock_main)
    target_compile_options(${program} PRIVATE -O1)
    if(NOT folder STREQUAL devices)
      # The cases depend on the devices of the machine that runs them.
      gtest_discover_tests(${program} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
    endif()
  endif()
  target_sources(${program} PRIVATE ${source})
endforeach()

# Most of the devices' many cases take less time than opening the devices, so they share processes.
foreach(shard RANGE 7)
  add_test(NAME Devices.Shard${shard} COMMAND devices_tests)
  set_tests_properties(Devices.Shard${shard} PROPERTIES
    ENVIRONMENT "GTEST_TOTAL_SHARDS=8;GTEST_SHARD_INDEX=${shard}" COST 100)
endforeach()

# Without libFuzzer it is only compiled, so that it keeps up with the library.
if(CONEBEAM_FUZZ)
  add_executable(fuzz fuzz/target.cpp ${PROJECT_SOURCE_DIR}/apps/rabbitct/data_file.cpp)
  target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_library(fuzz OBJECT fuzz/target.cpp)
endif()
target_include_directories(fuzz PRIVATE ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(fuzz PRIVATE conebeam fmt::fmt TBB::tbb)
