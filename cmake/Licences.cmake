# Fills the folder `licences` with the texts of the code that is compiled in, and of the Debian
# `packages` whose libraries are bundled.

set(compiled_in libcli11-dev libkissfft-dev libsimpleini-dev libstb-dev libtomlplusplus-dev
  nlohmann-json3-dev)

file(MAKE_DIRECTORY ${licences})
foreach(package IN LISTS compiled_in packages)
  file(COPY_FILE /usr/share/doc/${package}/copyright ${licences}/${package})
endforeach()
if(packages)
  file(COPY /usr/share/common-licenses DESTINATION ${licences})  # Those above refer to these.
endif()
