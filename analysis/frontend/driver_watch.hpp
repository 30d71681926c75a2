// Watches Clang's preprocessor for whatever the driver's may do otherwise.
#pragma once
#include "analysis/frontend/frontend.hpp"

namespace clang {
class Preprocessor;
}

namespace flotilla::analysis {

// It also takes PoCL's renaming off the names that leave the preprocessor. Both references must outlive that.
void watch_for_driver(clang::Preprocessor& preprocessor, const Unit& unit, Assumptions& assumed);

}  // namespace flotilla::analysis
