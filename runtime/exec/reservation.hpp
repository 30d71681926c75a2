// Addresses that a process sets aside, so that an allocation can lie at the same ones in the application and on ranks.
#pragma once
#include <memory>

#include "runtime/base/bytes.hpp"
#include "runtime/base/ranges.hpp"

namespace flotilla {

inline uint64_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
inline std::byte* pointer_to(uint64_t address) {
    return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// In place of an address, for storage that kernels take pointers into and that may lie anywhere.
constexpr uint64_t any_address = 1;

// It reads as zeros, and takes a page of memory when that is first written. Any thread may use it.
class Reservation {
public:
    enum class Protection : uint8_t { none, read_write };

    // At the wanted addresses if they are free, and else wherever the system likes. Null if it has no room.
    static std::shared_ptr<Reservation> make(Range wanted, Protection protection);
    Reservation(const Reservation&) = delete;
    ~Reservation();

    Range addresses() const { return addresses_; }

    // Makes writable bytes zero, and gives their whole pages back.
    static void clear(Range addresses);
    // Puts inaccessible pages in the place of whatever was mapped over these.
    static void seal(Range addresses);

private:
    explicit Reservation(Range addresses) : addresses_(addresses) {}

    Range addresses_;
};

}  // namespace flotilla
