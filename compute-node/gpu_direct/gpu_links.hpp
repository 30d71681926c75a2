// What a rank knows of its links to other GPUs, for all its clients. The progress loop owns it.
#pragma once

#include "compute-node/gpu_direct/imports.hpp"
#include "compute-node/gpu_direct/race.hpp"

namespace flotilla {

struct GpuLinks {
    struct Peer {
        Lessee lessee;
        std::string not_to;  // why bytes no longer go from GPU to GPU that way
        std::string not_from;
    };
    // Links between machines are taken as alike, and go by the host rank's id. Then whether the sender packs, and the
    // power of two of the size.
    using Kind = std::tuple<NodeId, bool, int>;

    control::GpuDirect mode = control::GpuDirect::off;
    std::optional<Imports> imports;
    std::map<NodeId, Peer> peers;
    std::map<Kind, Race> races;
};

}  // namespace flotilla
