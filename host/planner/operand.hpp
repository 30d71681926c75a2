#pragma once
#include "host/planner/directory.hpp"

namespace flotilla {

// Bytes at one holder that a step reads or writes: of a root, or with no directory, of the application's own memory.
struct Operand {
    RootId root{};
    Directory* directory = nullptr;
    Holder* holder = nullptr;
    Region region;
    bool temporary = false;  // see RootShape

    Operand with(Region other) const { return {root, directory, holder, std::move(other), temporary}; }
    Operand at(Holder* other) const { return {root, directory, other, region, temporary}; }
    // Whether they belong to a root that outlives the command.
    bool lasts() const { return directory != nullptr && !temporary; }
};

// For copies of one region, each with the step that brings it.
using Arrivals = Few<std::pair<Holder*, StepId>, 1>;

}  // namespace flotilla
