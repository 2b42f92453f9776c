find_package(pugixml REQUIRED)
find_package(ZLIB REQUIRED)
find_path(SIMPLEINI_INCLUDE_DIR SimpleIni.h REQUIRED)

target_sources(conebeam PRIVATE
  compound_file.cpp hdf5.cpp hdf5/frames.cpp hdf5/reader_process.cpp ini.cpp xml.cpp)
target_include_directories(conebeam SYSTEM PRIVATE ${SIMPLEINI_INCLUDE_DIR})
target_link_libraries(conebeam PRIVATE pugixml::pugixml ZLIB::ZLIB)

find_package(HDF5 1.10.5 QUIET COMPONENTS C)
if(NOT HDF5_FOUND)
  message(STATUS "No HDF5 (1.10.5 or newer): NXtomo and Data Exchange files will be refused")
  return()
endif()

# HDF5 runs in a separate program. It is installed beside the modules, where the library looks for
# it.
add_executable(conebeam_hdf5
  hdf5/reader/dataset.cpp hdf5/reader/fields.cpp hdf5/reader/main.cpp hdf5/reader/watchdog.cpp)
target_include_directories(conebeam_hdf5
  PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(conebeam_hdf5 PRIVATE HDF5::HDF5)
set_target_properties(conebeam_hdf5 PROPERTIES
  OUTPUT_NAME hdf5-reader
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/conebeam
  INSTALL_RPATH_USE_LINK_PATH ON)
set_property(GLOBAL APPEND PROPERTY conebeam_modules conebeam_hdf5)
install(TARGETS conebeam_hdf5 RUNTIME DESTINATION ${CMAKE_INSTALL_LIBDIR}/conebeam)
