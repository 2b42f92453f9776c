# Adds the licences of the system's shared libraries that a package bundles to the folder
# `licences`. The list `libraries` has the names of their files.

foreach(library IN LISTS libraries)
  execute_process(COMMAND dpkg-query --search */${library}
    OUTPUT_VARIABLE owner COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "^[^:]+" package ${owner})
  file(COPY_FILE /usr/share/doc/${package}/copyright ${licences}/${package})
endforeach()
