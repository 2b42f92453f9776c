find_package(TIFF 4.1 REQUIRED)
find_package(PNG 1.6 REQUIRED)
find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(STB_INCLUDE_DIR stb_easy_font.h PATH_SUFFIXES stb REQUIRED)
find_path(BLOSC_INCLUDE_DIR blosc.h REQUIRED)
find_library(BLOSC_LIBRARY blosc REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/dicom_gdcm.cpp$")
target_sources(conebeam PRIVATE ${sources})
target_include_directories(conebeam SYSTEM PRIVATE ${STB_INCLUDE_DIR} ${BLOSC_INCLUDE_DIR})
target_link_libraries(conebeam PRIVATE
  ${BLOSC_LIBRARY} JPEG::JPEG nlohmann_json::nlohmann_json PNG::PNG TIFF::TIFF ZLIB::ZLIB)

# GDCM's own CMake package fails or warns unless all its tools and bindings are installed too.
find_path(GDCM_INCLUDE_DIR gdcmReader.h PATH_SUFFIXES gdcm-3.0 gdcm-3.2)
if(GDCM_INCLUDE_DIR)
  conebeam_add_module(dicom dicom_gdcm.cpp)
  target_include_directories(conebeam_dicom SYSTEM PRIVATE ${GDCM_INCLUDE_DIR})
  foreach(part MSFF DSED Common)
    find_library(GDCM_${part}_LIBRARY gdcm${part} REQUIRED)
    target_link_libraries(conebeam_dicom PRIVATE ${GDCM_${part}_LIBRARY})
  endforeach()
else()
  message(STATUS "GDCM was not found: DICOM will not be written, nor its JPEG read")
endif()

find_path(CFITSIO_INCLUDE_DIR fitsio.h PATH_SUFFIXES cfitsio)
find_library(CFITSIO_LIBRARY cfitsio)
if(CFITSIO_INCLUDE_DIR AND CFITSIO_LIBRARY)
  conebeam_add_module(fits cfitsio/checks.cpp cfitsio/module.cpp)
  target_include_directories(conebeam_fits SYSTEM PRIVATE ${CFITSIO_INCLUDE_DIR})
  target_link_libraries(conebeam_fits PRIVATE ${CFITSIO_LIBRARY} ZLIB::ZLIB)
else()
  message(STATUS "CFITSIO was not found: FITS will not be read")
endif()

# A damaged file can name a colour past the end of its palette, which stb_image leaves unset.
set_source_files_properties(bmp.cpp TARGET_DIRECTORY conebeam
  PROPERTIES COMPILE_OPTIONS "-ftrivial-auto-var-init=zero;-Wno-unused-function")

# This code runs once for each volume, and the JSON library is slow to compile when fully optimised.
set_source_files_properties(zarr_metadata.cpp
  TARGET_DIRECTORY conebeam PROPERTIES COMPILE_OPTIONS -O1)
