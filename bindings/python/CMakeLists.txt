find_package(Python 3.10 REQUIRED
  COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# nanobind's own sources are compiled here too, and are not ours to warn of.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS
  core/geometry.cpp core/jobs.cpp core/methods.cpp core/module.cpp core/operators.cpp
  core/scans.cpp core/threads.cpp core/volumes.cpp)
target_compile_options(_core PRIVATE ${warnings})
target_compile_definitions(_core PRIVATE CONEBEAM_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE conebeam)

# With build/python on its path, Python finds the package as it stands in the source tree.
set(package ${PROJECT_BINARY_DIR}/python/conebeam)
set_target_properties(_core PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN/lib")
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/conebeam conebeam/*.py)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/conebeam/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION .)
  install(FILES _conebeam_command.py DESTINATION ${SKBUILD_PLATLIB_DIR})
  # A wheel holds no links, and finds cuFFT among NVIDIA's own packages.
  set_property(TARGET conebeam PROPERTY VERSION)
  set_property(TARGET conebeam PROPERTY SOVERSION)
  if(TARGET conebeam_cuda)
    set_property(TARGET conebeam_cuda APPEND PROPERTY INSTALL_RPATH
      "$ORIGIN/../../../nvidia/cu13/lib" "$ORIGIN/../../../nvidia/cufft/lib")
  endif()
endif()
