// Brings kernels into the form that the translation reads: no calls to the program's own functions, variables in
// registers, and loops with one way in and one way back.
#pragma once
#include <cstddef>
#include <map>
#include <set>

namespace llvm {
class Function;
}

namespace flotilla::analysis {

class Preparation {
public:
    // In instructions, with all calls inlined.
    static constexpr size_t largest_kernel = 100'000;

    // False if the kernel is larger than that, as one that is recursive is.
    bool prepare(llvm::Function& kernel);

private:
    size_t inlined_size(llvm::Function& function, int depth);

    std::map<const llvm::Function*, size_t> sizes_;
    std::set<const llvm::Function*> veiled_;
};

}  // namespace flotilla::analysis
