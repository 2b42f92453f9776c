# The page's files become entries of a table of text, so that the program serves them itself.
set(page_files "")
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/page
  page/*.html page/*.css page/*.js page/*.svg)
foreach(file IN LISTS files)
  file(READ page/${file} text)
  string(APPEND page_files "{\"${file}\", R\"page(${text})page\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${file})
endforeach()
file(CONFIGURE OUTPUT page_files.inc CONTENT "@page_files@" @ONLY)
target_include_directories(conebeam PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(conebeam PRIVATE ${sources})

# The JSON library is slow to optimise, and its work here is slight.
set_source_files_properties(routes.cpp TARGET_DIRECTORY conebeam PROPERTIES COMPILE_OPTIONS -O0)

# cpp-httplib brings OpenSSL with it, so it is in a module that only the viewer loads.
find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(HTTPLIB QUIET IMPORTED_TARGET cpp-httplib)
endif()
if(NOT TARGET PkgConfig::HTTPLIB)
  find_package(httplib CONFIG QUIET)  # conda-forge has its header-only form.
endif()
if(TARGET PkgConfig::HTTPLIB OR TARGET httplib::httplib)
  conebeam_add_module(http httplib/server.cpp)
  target_link_libraries(conebeam_http
    PRIVATE $<IF:$<TARGET_EXISTS:PkgConfig::HTTPLIB>,PkgConfig::HTTPLIB,httplib::httplib>)
else()
  message(STATUS "cpp-httplib was not found: there will be no viewer")
endif()
