# CPack runs this on the files of a package. For the archive, it adds the libraries that they need,
# and the licences of those libraries.

set(root ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
cmake_path(NORMAL_PATH root)
set(libraries)

if(CPACK_GENERATOR STREQUAL TGZ)
  file(GLOB library ${root}/lib*/libconebeam.so.${CPACK_PACKAGE_VERSION})
  cmake_path(GET library PARENT_PATH lib)
  set(bundled ${lib}/conebeam/bundled)
  file(GLOB modules ${lib}/conebeam/*.so)
  file(GLOB programs ${root}/bin/conebeam ${lib}/conebeam/hdf5-reader)

  # The C and C++ run-times, MPI, and what belongs to a GPU's driver have to be the host's own.
  file(GET_RUNTIME_DEPENDENCIES
    EXECUTABLES ${programs} LIBRARIES ${library} MODULES ${modules}
    PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|dl|gcc_s|m|pthread|resolv|rt|stdc\\+\\+)\\."
                        "^lib(conebeam|cufft|nvJitLink|OpenCL)\\."
    RESOLVED_DEPENDENCIES_VAR needed)

  function(add_rpath file)
    cmake_path(GET file PARENT_PATH folder)
    cmake_path(RELATIVE_PATH bundled BASE_DIRECTORY ${folder} OUTPUT_VARIABLE way)
    execute_process(COMMAND patchelf --print-rpath ${file}
      OUTPUT_VARIABLE old OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
    string(JOIN : new "$ORIGIN/${way}" ${old})
    execute_process(COMMAND patchelf --set-rpath ${new} ${file} COMMAND_ERROR_IS_FATAL ANY)
  endfunction()

  file(MAKE_DIRECTORY ${bundled})
  foreach(file IN LISTS needed)
    cmake_path(GET file FILENAME name)
    file(REAL_PATH ${file} real)
    file(COPY_FILE ${real} ${bundled}/${name})
    add_rpath(${bundled}/${name})

    cmake_path(GET real FILENAME real_name)
    list(APPEND libraries ${real_name})
  endforeach()
  foreach(file ${programs} ${library} ${modules})
    add_rpath(${file})
  endforeach()
endif()

set(licences ${root}/share/doc/conebeam/licences)
include(${CMAKE_CURRENT_LIST_DIR}/BundledLicences.cmake)
