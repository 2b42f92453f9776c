find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_executable(conebeam_cli
  batch.cpp
  bench.cpp
  calibrate.cpp
  console.cpp
  devices.cpp
  info.cpp
  interrupt.cpp
  json.cpp
  main.cpp
  reconstruct.cpp
  rtkfdk/files.cpp
  rtkfdk/flags.cpp
  rtkfdk/projections.cpp
  rtkfdk/rtkfdk.cpp
  rtkfdk/volume.cpp
  simulate.cpp
  stats.cpp
  stitch.cpp
  tools.cpp
  view.cpp
  volume_commands.cpp)
set_target_properties(conebeam_cli PROPERTIES OUTPUT_NAME conebeam)
target_compile_definitions(conebeam_cli PRIVATE CONEBEAM_VERSION="${PROJECT_VERSION}")
target_include_directories(conebeam_cli PRIVATE .)
target_link_libraries(conebeam_cli
  PRIVATE conebeam CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json TBB::tbb ${CMAKE_DL_LIBS})
add_subdirectory(rabbitct)

# Under this name the command is `conebeam rtkfdk`, for scripts that take the path of one program.
set(rtkfdk_link $<TARGET_FILE_DIR:conebeam_cli>/conebeam-rtkfdk)
add_custom_command(TARGET conebeam_cli POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink conebeam ${rtkfdk_link})
if(NOT SKBUILD)
  install(FILES ${rtkfdk_link} TYPE BIN)
endif()

get_property(modules GLOBAL PROPERTY conebeam_modules)
foreach(module IN LISTS modules)
  add_dependencies(conebeam_cli ${module})
endforeach()

# These run once, and their libraries are slow to optimise.
set_source_files_properties(json.cpp main.cpp volume_commands.cpp PROPERTIES COMPILE_OPTIONS -O0)
