// What Clang 15 to 22 spell in different ways.
#pragma once

#include <clang/AST/Attr.h>
#include <clang/AST/Decl.h>
#include <clang/Frontend/CompilerInstance.h>
#include <llvm/Support/VirtualFileSystem.h>

#include "analysis/versions/llvm.hpp"

namespace flotilla::analysis {

using MaybeFile = decltype(std::declval<clang::FileManager>().getOptionalFileRef(""));

inline bool is_kernel(const clang::FunctionDecl& function) {
#if LLVM_VERSION_MAJOR >= 21
    return function.hasAttr<clang::DeviceKernelAttr>();
#else
    return function.hasAttr<clang::OpenCLKernelAttr>();
#endif
}

// With the options that the compiler has now.
inline void report_to(clang::CompilerInstance& compiler, clang::DiagnosticConsumer& consumer,
                      [[maybe_unused]] llvm::vfs::FileSystem& files) {
#if LLVM_VERSION_MAJOR >= 22
    compiler.setVirtualFileSystem(&files);
    compiler.createDiagnostics(&consumer, false);
#elif LLVM_VERSION_MAJOR >= 20
    compiler.createDiagnostics(files, &consumer, false);
#else
    compiler.createDiagnostics(&consumer, false);
#endif
}

}  // namespace flotilla::analysis
