# Header-only, because distributions differ in whether they ship a library for it.
find_path(TOMLPLUSPLUS_INCLUDE_DIR toml++/toml.h REQUIRED)
target_include_directories(conebeam SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
target_sources(conebeam PRIVATE ${sources})

# Settings and reports take no time to speak of, and their templates are slow to optimise.
set_source_files_properties(options/table.cpp options/scan_toml.cpp report_json.cpp batch/ledger.cpp
  TARGET_DIRECTORY conebeam PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(report_json.cpp
  TARGET_DIRECTORY conebeam PROPERTIES COMPILE_DEFINITIONS CONEBEAM_VERSION="${PROJECT_VERSION}")
