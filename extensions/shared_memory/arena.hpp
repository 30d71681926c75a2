// Deals out addresses that are set aside in the application and on every rank whose device matches addresses. It is
// never destroyed, and any thread may use it.
#pragma once
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "runtime/exec/reservation.hpp"

namespace flotilla::api {

class Arena {
public:
    // The addresses go back with the last owner.
    using Lease = std::shared_ptr<const Range>;

    // For memory that the application reads and writes, and for that which it must not.
    static Arena& open();
    static Arena& sealed();

    // Throws CL_OUT_OF_HOST_MEMORY. It may wait for the ranks.
    Lease take(uint64_t size, uint64_t alignment);
    // Whether some of them are this arena's, dealt out or not.
    bool overlaps(Range addresses) { return reservation_of(addresses) != nullptr; }

private:
    explicit Arena(Reservation::Protection protection) : protection_(protection) {}

    std::optional<Range> take_free(uint64_t size, uint64_t alignment);
    Reservation* reservation_of(Range addresses);
    void give_back(Range addresses);
    void add_free(Range addresses);
    void remove_free(Range addresses);
    std::shared_ptr<Reservation> reserve(uint64_t least) const;

    const Reservation::Protection protection_;
    std::mutex growth_mutex_;
    uint64_t reserved_ = 0;

    std::mutex mutex_;
    std::vector<std::shared_ptr<Reservation>> reservations_;
    std::map<uint64_t, uint64_t> free_ends_;                // by their begin
    std::set<std::pair<uint64_t, uint64_t>> free_by_size_;  // with their begin
};

}  // namespace flotilla::api
