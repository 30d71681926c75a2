// Addresses that a process sets aside, so that an allocation can lie at the same ones in the application and on ranks.
#pragma once
#include <memory>
#include <mutex>

#include "runtime/base/bytes.hpp"
#include "runtime/base/interval_map.hpp"

namespace flotilla {

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
inline std::byte* pointer_to(uint64_t address) {
    return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// In place of an address, for storage that kernels take pointers into and that may lie anywhere.
constexpr uint64_t any_address = 1;

// Strict overcommit and `ulimit -d` count all that is writable, so only the parts that are in use are. Any thread may
// use it.
class Reservation {
public:
    enum class Protection : uint8_t { none, reads_zeros };

    // At the wanted addresses if they are free, and else wherever the system likes. Null if it has no room.
    static std::shared_ptr<Reservation> make(Range wanted, Protection protection);
    Reservation(const Reservation&) = delete;
    ~Reservation();

    Range addresses() const { return addresses_; }

    // Makes some of the addresses writable zeros, which take a page of memory when that is first written. False if the
    // system will not promise that much.
    bool commit(Range part);
    // Gives back the memory of a part that was committed.
    void decommit(Range part);

private:
    Reservation(Range addresses, int rights) : addresses_(addresses), rights_(rights) {}

    Range addresses_;
    int rights_;  // of what is not writable
    std::mutex mutex_;
    IntervalMap<bool> writable_;
};

}  // namespace flotilla
