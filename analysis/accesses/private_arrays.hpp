// Gives constant indices to the private arrays that addresses are computed from, so that they can be kept in registers.
#pragma once

namespace llvm {
class Function;
}

namespace flotilla::analysis {

// Unrolls one loop of constant length that counts through such an array. The loops must have one way in and one way
// back. It takes the instructions that it adds off `budget`, and is false if there is no such loop that fits.
bool unroll_indexing_loop(llvm::Function& kernel, unsigned& budget);

// Makes each access at a varying index of a short one a choice among its elements. False if there was none.
bool choose_among_elements(llvm::Function& kernel);

}  // namespace flotilla::analysis
