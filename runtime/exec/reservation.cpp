#include "runtime/exec/reservation.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <tuple>

namespace flotilla {

namespace {

constexpr int unbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

}  // namespace

std::shared_ptr<Reservation> Reservation::make(Range wanted, Protection protection) {
    const int rights = protection == Protection::none ? PROT_NONE : PROT_READ | PROT_WRITE;
    void* mapped = mmap(pointer_to(wanted.begin), wanted.size(), rights, unbacked, -1, 0);
    if (mapped == MAP_FAILED) return nullptr;
    return std::shared_ptr<Reservation>(new Reservation(Range::sized(address_of(mapped), wanted.size())));
}

Reservation::~Reservation() { munmap(pointer_to(addresses_.begin), addresses_.size()); }

void Reservation::clear(Range addresses) {
    const auto page = static_cast<uint64_t>(getpagesize());
    const auto zero = [](Range part) { std::memset(pointer_to(part.begin), 0, part.size()); };
    const Range pages{round_up(addresses.begin, page), round_down(addresses.end, page)};
    // Locked pages cannot be given back.
    if (pages.empty() || madvise(pointer_to(pages.begin), pages.size(), MADV_DONTNEED) != 0) return zero(addresses);
    zero({addresses.begin, pages.begin});
    zero({pages.end, addresses.end});
}

void Reservation::seal(Range addresses) {
    std::ignore = mmap(pointer_to(addresses.begin), addresses.size(), PROT_NONE, unbacked | MAP_FIXED, -1, 0);
}

}  // namespace flotilla
