// Follows sizes and offsets through local memory.
#pragma once

namespace llvm {
class Function;
}

namespace flotilla::analysis {

// Where all that is ever stored to a place in local memory is one value, which is the same for the whole work-group,
// loads from there are replaced by that value. They could give no other, unless they read what was never written.
// The kernel's arguments must be those of a launch: no other kernel may call it. False if nothing has changed.
bool forward_local_values(llvm::Function& kernel);

}  // namespace flotilla::analysis
