# An element kernel lives beside its algorithm, in src/FOLDER/NAME_kernels.hpp, which ends with the
# list kernels::NAME_list. A device that cannot run the host's code gets one generated source, which
# hands every list to a function of that device. So adding a kernel takes no edit under src/device.

# Writes FILE into the current build folder. HEADER declares FUNCTION, which takes a KernelList.
function(conebeam_kernel_source file header function)
  file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src
    ${PROJECT_SOURCE_DIR}/src/*/*_kernels.hpp)
  set(includes "#include \"${header}\"\n")
  set(calls "")
  foreach(path IN LISTS headers)
    string(REGEX REPLACE ".*/(.*)_kernels.hpp" "\\1" name ${path})
    string(APPEND includes "#include \"${path}\"\n")
    string(APPEND calls "[[maybe_unused]] const bool has_${name} = ${function}(kernels::${name}_list{});\n")
  endforeach()
  file(CONFIGURE OUTPUT ${file} CONTENT "@includes@\nnamespace conebeam {\n@calls@}\n" @ONLY)
endfunction()
