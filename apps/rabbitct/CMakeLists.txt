add_library(rabbitct_tuned_algorithm OBJECT tuned.cpp)
set_target_properties(rabbitct_tuned_algorithm PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(rabbitct_tuned_algorithm PUBLIC conebeam fmt::fmt TBB::tbb)

target_sources(conebeam_cli PRIVATE
  benchmark_run.cpp data_file.cpp open_module.cpp results.cpp runner.cpp simulation.cpp)
target_link_libraries(conebeam_cli PRIVATE rabbitct_tuned_algorithm)

add_library(rabbitct_baseline MODULE baseline_module.cpp)
target_include_directories(rabbitct_baseline PRIVATE ${PROJECT_SOURCE_DIR}/include)

add_library(rabbitct_tuned MODULE tuned_module.cpp)
target_link_libraries(rabbitct_tuned PRIVATE rabbitct_tuned_algorithm)
# A runner may close the module while the library's idle threads still need its code.
target_link_options(rabbitct_tuned PRIVATE LINKER:-z,nodelete)

set_target_properties(rabbitct_baseline rabbitct_tuned PROPERTIES
  PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/conebeam
  INSTALL_RPATH "$ORIGIN/..")
install(TARGETS rabbitct_baseline rabbitct_tuned
  LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/conebeam)
