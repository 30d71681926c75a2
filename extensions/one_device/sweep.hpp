// A kernel that is launched for one slice of a buffer after another, with no wait in between. Its launches run side by
// side if each runs whole on the member that has its slice, and then nothing moves. Any thread may use it.
#pragma once
#include <mutex>

#include "host/planner/planner.hpp"

namespace flotilla::one_device {

class Sweep {
public:
    // When a launch is enqueued; `accesses` go with its bindings. It is `queued` if the one before has not completed.
    void note(const std::vector<Binding>& bindings, std::span<const Accesses> accesses, bool queued);

    // How many members such launches would keep busy, if as many are to come as there have been.
    double breadth(const Planner& planner) const;

private:
    struct Slice {
        RootId root{};
        Range touched;
        Range written;
    };

    mutable std::mutex mutex_;
    std::vector<Slice> last_;
    uint64_t length_ = 0;  // of the latest run of launches that each share no written byte with the one before
};

}  // namespace flotilla::one_device
