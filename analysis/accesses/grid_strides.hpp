// Recognises kernels that are only `for (i = get_global_id(0); i < limit; i += get_global_size(0))`.
#pragma once

namespace llvm {
class Function;
}

namespace flotilla::analysis {

// Of a prepared kernel: whether all that it stores is stored in such loops, whose rounds hand nothing on, and whether
// it has no other use for its ids and sizes, nor requires any. Whether the limit stays the same is for the outline to
// say.
bool strides_by_grid(llvm::Function& kernel);

}  // namespace flotilla::analysis
