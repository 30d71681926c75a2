// The memory of other ranks' GPUs that this rank has leases on. A thread of its own gives each back when its owner
// asks, even while a driver holds the progress loop up. Only that loop calls it.
#pragma once

#include <set>
#include <thread>

#include "compute-node/driver/allocation.hpp"
#include "runtime/link/socket.hpp"

namespace flotilla {

class Imports {
public:
    // Throws Error.
    explicit Imports(const std::string& socket);
    Imports(const Imports&) = delete;
    ~Imports();

    // As a buffer of `device`, which keeps the lease. Throws Error if there is no such lease for that client, if the
    // driver refuses it, or if the owner's sample does not arrive whole.
    std::shared_ptr<const Allocation> open(NodeId owner, ClientId client, uint64_t memory, Device& device);

private:
    struct Leased {
        Descriptor connection;  // it is closed last
        LeaseTerms terms;
        Descriptor memory;
        std::map<const Device*, Allocation> buffers;
    };
    using LeasedRef = std::shared_ptr<Leased>;
    // A sample goes by its device's slot.
    using Key = std::tuple<NodeId, ClientId, uint64_t>;

    static Key key_of(const LeaseTerms& terms);
    void watch(int descriptor) const;
    std::vector<LeasedRef> take_news();
    LeasedRef find(const Key& key);
    static const Allocation& buffer_of(Leased& leased, Device& device);
    void check_link(const LeaseTerms& terms, Device& device);

    Listener listener_;
    Descriptor events_;
    Pipe stop_ = make_pipe();
    std::mutex mutex_;
    std::map<int, LeasedRef> by_connection_;
    std::map<Key, LeasedRef> by_key_;
    std::set<std::tuple<NodeId, DeviceSlot, const Device*>> checked_;
    std::thread thread_;
};

}  // namespace flotilla
