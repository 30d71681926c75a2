#include "host/planner/workspace.hpp"

#include "host/planner/planner.hpp"
#include "runtime/exec/reservation.hpp"

namespace flotilla {

Workspace::~Workspace() {
    for (const RootId root : temporaries_) planner_.release_temporary(root);
}

RootId Workspace::temporary(uint64_t size, Start start) {
    return temporaries_.emplace_back(planner_.create_temporary(
        {.size = size, .spanning = true, .temporary = true, .scratch = start == Start::anything}));
}

RootId Workspace::temporary_like(RootId root, Start start) {
    const RootShape& like = planner().storage().root(root).shape;
    if (!like.indivisible()) return temporary(like.size, start);
    return temporaries_.emplace_back(planner_.create_temporary(
        {.size = like.size, .image = like.image, .temporary = true, .address = like.image ? 0 : any_address}));
}

}  // namespace flotilla
