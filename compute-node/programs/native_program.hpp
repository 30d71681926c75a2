// The driver's compiler and linker. These calls are slow, and any thread may make them.
#pragma once
#include "compute-node/programs/program_service.hpp"
#include "runtime/protocol/programs.hpp"

namespace flotilla {

// It never changes once it is made, but for the arguments that the progress loop sets on its kernels.
struct NativeProgram {
    Native<cl_program> handle;
    std::vector<NativeKernel> kernels;
};

using NativePrograms = std::map<ProgramId, std::shared_ptr<const NativeProgram>>;

// Fills `made`. `inputs` has the programs that a link names. Throws Error where there is no log to give.
programs::Built make_program(const NativeDevice& device, const programs::Make& order, const NativePrograms& inputs,
                             NativeProgram& made);

// Each throws Error if the driver refuses.
Native<cl_program> program_from_il(const NativeDevice& device, const programs::Source& source);
Bytes binary_of(const NativeProgram& program);
Bytes sub_group_info(const NativeDevice& device, cl_kernel kernel, const programs::GetSubGroupInfo& question);

}  // namespace flotilla
