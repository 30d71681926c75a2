// The addresses that this rank keeps free for one client's SVM. The progress loop owns it.
#pragma once
#include <map>

#include "runtime/exec/host_storage.hpp"

namespace flotilla {

class Reservations {
public:
    // False if this process has other plans for some of them.
    bool reserve(Range addresses) {
        expect(!addresses.empty(), "no addresses are to be reserved");
        const Range wide{addresses.begin - margin, addresses.end + margin};
        auto made = Reservation::make(wide, Reservation::Protection::reads_zeros);
        if (!made || made->addresses() != wide) return false;
        by_end_[addresses.end] = std::move(made);
        return true;
    }
    void release(Range addresses) { by_end_.erase(addresses.end); }

    // Throws ProtocolError unless they are reserved.
    std::unique_ptr<HostStorage> storage_at(uint64_t address, uint64_t size) const {
        const auto found = by_end_.upper_bound(address);
        expect(found != by_end_.end() && found->second->addresses().begin + margin <= address &&
                   size <= found->first - address,
               "an allocation lies outside the client's addresses");
        return std::make_unique<HostStorage>(found->second, Range::sized(address, size));
    }

private:
    // Kernels load a little outside their buffers. This is a whole number of pages on every system.
    static constexpr uint64_t margin = 64_KiB;

    std::map<uint64_t, std::shared_ptr<Reservation>> by_end_;
};

}  // namespace flotilla
