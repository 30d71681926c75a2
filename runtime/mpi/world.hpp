// This process's membership of the MPI job. There is one, and one thread at a time calls MPI.
#pragma once
#include "runtime/base/bytes.hpp"
#include "runtime/base/ids.hpp"

namespace flotilla {

class World {
public:
    World();
    World(const World&) = delete;

    NodeId rank() const { return rank_; }
    uint32_t size() const { return size_; }

    // Collective: every rank's contribution, in rank order. It sleeps while it waits for slower ranks.
    std::vector<Bytes> all_gather(const Bytes& contribution) const;

    // Collective. It can hang once a rank has been lost, so it is not the destructor.
    static void finalize();

private:
    NodeId rank_{};
    uint32_t size_ = 0;
};

}  // namespace flotilla
