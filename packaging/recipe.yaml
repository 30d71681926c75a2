# rattler-build build --recipe packaging/recipe.yaml --channel conda-forge
package:
  name: flotilla
  version: 0.1.0

source:
  path: ..

build:
  number: 0
  skip: not linux
  script:
    - cmake -S . -B build-conda -G Ninja ${CMAKE_ARGS} -DCMAKE_INSTALL_PREFIX="${PREFIX}" -DFLOTILLA_TESTS=OFF
      -DFLOTILLA_LLVM_CONFIG="${PREFIX}/bin/llvm-config" -DMPI_C_COMPILER="${PREFIX}/bin/mpicc"
    - cmake --build build-conda --parallel "${CPU_COUNT}" --target installed-parts
    - cmake --install build-conda

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - cmake >=3.21
    - ninja
    - pkg-config
  host:
    - clangdev ${{ llvm }}.*
    - llvmdev ${{ llvm }}.*
    - libclang-cpp ${{ llvm }}.*
    - cli11
    - fmt
    - libboost-devel
    - libhwloc >=2
    # hwloc.pc names these.
    - libxml2-devel
    - zlib
    - nlohmann_json
    - ocl-icd
    - opencl-headers
    - openmpi ${{ openmpi }}.*
    # Not linked, but it has the solver pick an hwloc that PoCL can be installed beside.
    - pocl-cpu
  run:
    # It shows the environment's loader the machine's own drivers.
    - ocl-icd-system
  # None of their libraries is linked.
  ignore_run_exports:
    from_package: [fmt, libboost-devel, libxml2-devel, zlib, pocl-cpu]

tests:
  - script:
      - flotilla run -n 2 --device-type cpu --one-device --split always --stats stats.json -- flotilla-example 128 20 none
      - grep 'split_launches.. *[1-9]' stats.json
    requirements:
      run: [pocl-cpu]

about:
  summary: Every GPU of a cluster as one OpenCL device
  license: Apache-2.0
  license_file: LICENSE
