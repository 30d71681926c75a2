# All that building Flotilla and running its demo take, for a user with no root. conda and mamba read this too.
name: flotilla
channels: [conda-forge]
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.21
  - ninja
  - pkg-config
  - catch2
  - clangdev 19.*
  - llvmdev 19.*
  - cli11
  - fmt
  - libboost-devel
  - libhwloc >=2
  - libxml2-devel
  - zlib
  - nlohmann_json
  - ocl-icd
  - ocl-icd-system
  - opencl-headers
  - openmpi
  - pocl-cpu
