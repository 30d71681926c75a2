#include "runtime/exec/reservation.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

namespace flotilla {

namespace {

constexpr int unbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
// Each run of writable units is a mapping, and Linux gives a process 65,530 of those.
constexpr uint64_t commit_unit = 2_MiB;

// Makes writable bytes zero, and gives their whole pages back.
void clear_bytes(Range addresses) {
    const auto page = static_cast<uint64_t>(getpagesize());
    const auto zero = [](Range part) { std::memset(pointer_to(part.begin), 0, part.size()); };
    const Range pages{round_up(addresses.begin, page), round_down(addresses.end, page)};
    // Locked pages cannot be given back.
    if (pages.empty() || madvise(pointer_to(pages.begin), pages.size(), MADV_DONTNEED) != 0) return zero(addresses);
    zero({addresses.begin, pages.begin});
    zero({pages.end, addresses.end});
}

}  // namespace

std::shared_ptr<Reservation> Reservation::make(Range wanted, Protection protection) {
    const int rights = protection == Protection::none ? PROT_NONE : PROT_READ;
    void* mapped = mmap(pointer_to(wanted.begin), wanted.size(), rights, unbacked, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    return std::shared_ptr<Reservation>(new Reservation(Range::sized(address_of(mapped), wanted.size()), rights));
}

Reservation::~Reservation() { munmap(pointer_to(addresses_.begin), addresses_.size()); }

bool Reservation::commit(Range part) {
    const Range units =
        intersection({round_down(part.begin, commit_unit), round_up(part.end, commit_unit)}, addresses_);
    const std::lock_guard lock(mutex_);
    if (const auto [run, writable] = writable_.run_at(units.begin); !writable || !run.contains(units)) {
        if (mprotect(pointer_to(units.begin), units.size(), PROT_READ | PROT_WRITE) != 0) return false;
        writable_.update(units, [](bool& now) { now = true; });
    }
    // A dangling pointer may have written there.
    clear_bytes(part);
    return true;
}

// Only a new mapping takes back the system's promise.
void Reservation::decommit(Range part) {
    clear_bytes(part);
    const Range units{round_up(part.begin, commit_unit), round_down(part.end, commit_unit)};
    if (units.empty()) return;
    const std::lock_guard lock(mutex_);
    if (mmap(pointer_to(units.begin), units.size(), rights_, unbacked | MAP_FIXED, -1, 0) != MAP_FAILED)
        writable_.update(units, [](bool& now) { now = false; });
}

}  // namespace flotilla
