#include "host/session/lowering.hpp"

#include "host/planner/planner.hpp"

namespace flotilla {

Workspace::~Workspace() {
    for (const RootId root : temporaries_) planner_.storage().release_root(root);
}

RootId Workspace::temporary(uint64_t size) {
    return temporaries_.emplace_back(
        planner_.storage().create_root({.size = size, .spanning = true, .temporary = true}));
}

}  // namespace flotilla
