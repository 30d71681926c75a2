// Which pages of the program's memory have been written, as Linux 6.7 and later tell any user. The kernel itself notes
// the first write to a protected page and lets it go on, also in a system call, so the program notices nothing.
// Guarded by the session's lock.
#pragma once
#include <memory>
#include <span>
#include <vector>

#include "runtime/base/ranges.hpp"

namespace flotilla {

class WrittenPages {
public:
    // For the whole pages among these addresses, which no other may watch. Null if Linux cannot do it.
    static std::unique_ptr<WrittenPages> watch(Range addresses);
    WrittenPages(const WrittenPages&) = delete;
    ~WrittenPages();

    // In ascending order, all of the addresses but those that are certainly as they were when they were protected.
    std::vector<Range> suspects(Range addresses) const;
    // False if it may not, since something might write them that Linux does not see.
    bool protect(std::span<const Range> addresses) const;
    // Makes suspects of the whole pages among these addresses, which spares their next writes a fault each.
    void expose(Range addresses) const;

private:
    explicit WrittenPages(Range pages) : pages_(pages) {}

    Range pages_;
};

}  // namespace flotilla
