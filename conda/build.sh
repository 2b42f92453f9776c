#!/usr/bin/env bash
# rattler-build runs this in a copy of the source, with the recipe's packages in $PREFIX.
set -euo pipefail

# Three header-only libraries come from Debian's packages, which scripts/install-packages installs.
# They are copied, so that none of the system's other headers reaches conda's compiler.
mkdir headers licences
cp -r /usr/include/{kissfft,stb,SimpleIni.h} headers/
for package in libkissfft-dev libsimpleini-dev libstb-dev; do
  cp "/usr/share/doc/$package/copyright" "licences/$package"
done

# conda's compiler package puts the prefix and the toolchain in CMAKE_ARGS.
read -ra conda_options <<<"$CMAKE_ARGS"
cmake --preset release "${conda_options[@]}" -DCMAKE_PREFIX_PATH="$PREFIX" \
  -DCONEBEAM_CUDA="$CONEBEAM_CUDA" -DCONEBEAM_MPI=OFF -DCONEBEAM_TESTS=OFF \
  -DCONEBEAM_PYTHON=ON -DPython_EXECUTABLE="$PYTHON" \
  -D{KISSFFT,SIMPLEINI}_INCLUDE_DIR="$PWD/headers" -DSTB_INCLUDE_DIR="$PWD/headers/stb"
cmake --build build --parallel "$CPU_COUNT" -- -k 0
cmake --install build --strip

# The Python package uses the library that the command uses.
mkdir -p "$SP_DIR/conebeam"
cp -r bindings/python/conebeam/. build/python/conebeam/_core*.so "$SP_DIR/conebeam/"

# The package holds code of these packages, so it carries their licences. They replace the texts
# that CMake installed, which belong to the system's copies of the libraries.
rm -rf "$PREFIX/share/doc/conebeam/licences"
compiled_in=(cereal cli11 cpp-httplib eigen nanobind nlohmann_json opencl-headers tomlplusplus
  xraylib)
[[ $CONEBEAM_CUDA == OFF ]] || compiled_in+=(cuda-cudart-static cuda-nvtx-dev)
for package in "${compiled_in[@]}"; do
  unpacked=$("$PYTHON" -c 'import json, sys; print(json.load(sys.stdin)["extracted_package_dir"])' \
    <"$PREFIX/conda-meta/$package"-[0-9]*.json)
  cp -r "$unpacked/info/licenses" "licences/$package"
done
cp -r licences "$PREFIX/share/doc/conebeam/"
