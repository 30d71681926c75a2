# What recipe.yaml is built with. glibc 2.28 is RHEL 8's.
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
c_compiler_version: ["14"]
cxx_compiler_version: ["14"]
llvm: ["19"]
openmpi: ["5"]
