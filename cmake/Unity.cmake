# With CMAKE_UNITY_BUILD, each folder of a target is compiled as one unit. Most of a small file's
# time goes to the headers that it shares with its neighbours, so this builds and lints in half the
# time. Names in anonymous namespaces must therefore be unique within a folder.

function(conebeam_unite_by_folder directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    list(FILTER sources EXCLUDE REGEX "/nanobind/")
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory})
      cmake_path(GET source PARENT_PATH folder)
      cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source}
        TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
    endforeach()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    conebeam_unite_by_folder(${child})
  endforeach()
endfunction()

conebeam_unite_by_folder(${PROJECT_SOURCE_DIR})

# These folders hold settings, messages and scanners' headers, which take no time to run. With less
# optimisation, they take half as long to compile.
foreach(group bench io io_scanners_vendors job job_batch job_options job_tools viewer)
  set_source_files_properties(
    ${PROJECT_BINARY_DIR}/CMakeFiles/conebeam.dir/Unity/unity_src_${group}_cxx.cxx
    PROPERTIES COMPILE_OPTIONS -O1)
endforeach()
