# Installs the licence of each library whose code is compiled in, from its headers or from a static
# library. BundledLicences.cmake adds those of the shared libraries that a package bundles, and
# scripts/check-licences checks that none is missing.

if(SKBUILD)
  set(licence_folder ${SKBUILD_METADATA_DIR}/licenses)
else()
  set(licence_folder ${CMAKE_INSTALL_DOCDIR}/licences)
endif()

# Installs, as NAME, a file that matches one of the patterns that follow. Earlier patterns win.
function(conebeam_install_licence name)
  foreach(pattern IN LISTS ARGN)
    file(GLOB matches ${pattern})
    if(matches)
      list(GET matches 0 text)
      file(REAL_PATH ${text} text)
      install(FILES ${text} DESTINATION ${licence_folder} RENAME ${name})
      return()
    endif()
  endforeach()
  message(STATUS "The licence of ${name} was not found: add it before you pass this build on")
endfunction()

# Installs, as NAME, the comment that opens HEADER, for a library that comes with no other text.
function(conebeam_install_notice name header)
  if(EXISTS ${header})
    file(READ ${header} text)
    string(FIND "${text}" "*/" end)
    string(SUBSTRING "${text}" 0 ${end} notice)
    file(CONFIGURE OUTPUT licences/${name} CONTENT "@notice@*/\n" @ONLY)
  endif()
  conebeam_install_licence(${name} ${PROJECT_BINARY_DIR}/licences/${name})
endfunction()

set(packages libcereal-dev libcli11-dev libeigen3-dev libfmt-dev libhwy-dev libkissfft-dev
  libpugixml-dev libsimpleini-dev libstb-dev libtbb-dev libtomlplusplus-dev libxrl-dev
  nlohmann-json3-dev zlib1g-dev)
if(TARGET conebeam_http)
  list(APPEND packages libcpp-httplib-dev)
endif()
if(TARGET conebeam_mpi)
  list(APPEND packages libopenmpi-dev)
endif()
if(TARGET conebeam_opencl)
  list(APPEND packages opencl-c-headers)
endif()
foreach(package IN LISTS packages)
  conebeam_install_licence(${package} /usr/share/doc/${package}/copyright)
endforeach()

# Debian's texts refer to these for the licences that many packages share.
if(EXISTS /usr/share/common-licenses)
  install(DIRECTORY /usr/share/common-licenses DESTINATION ${licence_folder})
endif()

if(TARGET _core)
  conebeam_install_licence(nanobind ${nanobind_DIR}/../../nanobind-*.dist-info/licenses/LICENSE)
  conebeam_install_notice(robin-map ${nanobind_DIR}/../ext/robin_map/include/tsl/robin_map.h)
endif()

if(TARGET conebeam_cuda)
  set(CONEBEAM_CUDA_LICENCE "" CACHE FILEPATH "The CUDA toolkit's EULA, if it is not found")
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit)
  # The text's place depends on what installed the toolkit: NVIDIA's installer, pip or apt.
  conebeam_install_licence(cuda-runtime ${CONEBEAM_CUDA_LICENCE}
    ${toolkit}/EULA.txt
    ${toolkit}/*/nvidia_cuda_runtime-*.dist-info/licenses/License.txt
    ${toolkit}/../../nvidia_cuda_runtime-*.dist-info/licenses/License.txt
    /usr/share/doc/cuda-cudart-*/copyright
    /usr/share/doc/nvidia-cuda-dev/copyright)
  conebeam_install_notice(nvtx ${toolkit}/include/nvtx3/nvToolsExt.h)
endif()
