# Installs the command, the library and its headers, for find_package(conebeam).

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/conebeam)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(conebeam_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")

install(TARGETS conebeam_cli)
install(TARGETS conebeam EXPORT conebeamTargets)
if(SKBUILD)
  return()
endif()
install(DIRECTORY include/conebeam bindings/itk/conebeam TYPE INCLUDE)
install(FILES CHANGELOG.md CITATION.cff CONTRIBUTING.md LICENSE README.md THIRD_PARTY.md TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(EXPORT conebeamTargets NAMESPACE conebeam:: DESTINATION ${package_dir})

write_basic_package_version_file(conebeamConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/conebeamConfig.cmake ${PROJECT_BINARY_DIR}/conebeamConfigVersion.cmake
  DESTINATION ${package_dir})
