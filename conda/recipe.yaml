# The conda package: the command, the C++ library with its headers, and the Python package.
# docs/installing.md says how to build it with rattler-build.

context:
  version: 0.1.0
  with_cuda: ${{ cuda_compiler_version != "None" }}

package:
  name: conebeam
  version: ${{ version }}

source:
  path: ..

build:
  skip: not linux
  string: ${{ "cuda" if with_cuda else "cpu" }}_py${{ python | version_to_buildstring }}_h${{ hash }}
  script:
    file: build.sh
    env:
      CONEBEAM_CUDA: ${{ "ON" if with_cuda else "OFF" }}

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("cxx") }}
    - ${{ stdlib("c") }}
    - cmake
    - ninja
    - pkg-config
    - if: with_cuda
      then: ${{ compiler("cuda") }}
  # GDCM is left out, because conda-forge's package of it has no C++ headers. So this build neither
  # writes DICOM nor reads DICOM that is compressed as JPEG.
  host:
    - blosc
    - cereal
    - cfitsio
    - cli11
    - cpp-httplib
    - eigen 3.4.*
    - fmt
    - hdf5 1.14.*
    - libhwy
    - libiconv
    - libjpeg-turbo
    - libpng
    - libtiff
    - nanobind
    - nlohmann_json
    - ocl-icd
    - opencl-headers
    - openssl  # For cpp-httplib.
    - pugixml
    - python
    - tbb-devel
    - tomlplusplus
    - xraylib
    - zlib
    - zstd  # For cpp-httplib.
    - if: with_cuda
      then:
        - cuda-version ${{ cuda_compiler_version }}.*
        - cuda-cudart-static
        - cuda-nvtx-dev
        - libcufft-dev
  run:
    - numpy >=1.23
    - python
  ignore_run_exports:
    from_package:
      - cuda-nvtx-dev  # Its headers are all that is used.
      - xraylib  # Only the build calls it.

tests:
  - python:
      imports: [conebeam]
      pip_check: false
  - files:
      source: [scripts/try-installation]
    script:
      - python scripts/try-installation --no-dicom
  - files:
      source: [examples/]
    requirements:
      run: [cmake, ninja, '${{ compiler("cxx") }}']
    script:
      - cmake -G Ninja -S examples -B examples-build
      - cmake --build examples-build
      - examples-build/reconstruct_phantom

about:
  summary: Fast cone-beam CT reconstruction
  license: Apache-2.0
  license_file: [LICENSE, THIRD_PARTY.md, licences/]
