// What a kernel's declaration tells of its images.
#pragma once
#include <llvm/IR/Argument.h>

#include "analysis/summary/summary.hpp"

namespace flotilla::analysis {

// Without typedefs.
std::string_view type_name_of(const llvm::Argument& argument);

ImageType image_type_named(std::string_view name);

}  // namespace flotilla::analysis
