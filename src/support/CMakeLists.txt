target_sources(conebeam PRIVATE cancel.cpp diagnostic.cpp fork.cpp host.cpp module.cpp
  prompt_release.cpp unnamed_file.cpp)
target_link_libraries(conebeam PRIVATE ${CMAKE_DL_LIBS})

# Adds the target conebeam_NAME, a module that is placed where module_symbol("NAME", ...) looks for
# it.
function(conebeam_add_module name)
  set(target conebeam_${name})
  add_library(${target} MODULE ${ARGN})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE conebeam fmt::fmt)
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/conebeam
    INSTALL_RPATH "$ORIGIN/.." INSTALL_RPATH_USE_LINK_PATH ON)
  set_property(GLOBAL APPEND PROPERTY conebeam_modules ${target})
  install(TARGETS ${target} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/conebeam)
endfunction()
