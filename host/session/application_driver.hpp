// Runs the application's own steps, on its address space. Guarded by the session's lock.
#pragma once
#include "runtime/exec/memory_driver.hpp"
#include "runtime/exec/reservation.hpp"

namespace flotilla {

class ApplicationDriver : public MemoryDriver {
public:
    using MemoryDriver::MemoryDriver;

    // Ranks on this machine move bytes straight from and to such memory, wherever a command names an address in it.
    void offer(const SharedRef& memory, bool pinnable) { offered_[address_of(memory->data())] = {memory, pinnable}; }
    void withdraw(const SharedRef& memory) { offered_.erase(address_of(memory->data())); }
    // In a forked child, which would otherwise write to its parent's.
    void make_private() {
        for (const auto& [address, offer] : offered_) offer.memory->make_private();
    }

    Reach reach(const Location& location) override {
        const Block& block = location.blocks.front();
        auto memory = offered_.upper_bound(block.offset);
        if (location.blocks.size() > 1 || block.rows > 1 || memory == offered_.begin()) return {true};
        const auto& [address, offer] = *--memory;
        if (block.end() > address + offer.memory->size()) return {true};
        return {true, Window{offer.memory->name(), block.offset - address, offer.pinnable}};
    }

private:
    struct Offered {
        SharedRef memory;
        bool pinnable = false;
    };

    std::byte* base_of(const Location&) override { return nullptr; }

    std::map<uint64_t, Offered> offered_;
};

}  // namespace flotilla
