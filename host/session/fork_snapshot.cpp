#include "host/session/fork_snapshot.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/base/log.hpp"

namespace flotilla {

void ForkSnapshot::remove(Range addresses) {
    const auto [first, last] = mapped_.equal_range(addresses.begin);
    const auto found = std::find_if(first, last, [&](const auto& entry) { return entry.second == addresses.end; });
    if (found != last) mapped_.erase(found);
}

void ForkSnapshot::remove_all_in(Range addresses) {
    mapped_.erase(mapped_.lower_bound(addresses.begin), mapped_.lower_bound(addresses.end));
}

void ForkSnapshot::take() {
    const auto page = static_cast<uint64_t>(getpagesize());
    uint64_t copied_to = 0;
    for (const auto& [begin, end] : mapped_) {
        const Range pages{std::max(copied_to, round_down(begin, page)), round_up(end, page)};
        if (pages.end <= pages.begin) continue;
        copied_to = pages.end;
        void* bytes = mmap(nullptr, pages.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (bytes != MAP_FAILED) std::memcpy(bytes, pointer_to(pages.begin), pages.size());
        else log(LogLevel::notice, "there is no memory for a forked child's copy of {} mapped bytes", pages.size());
        copies_.push_back({pages, bytes != MAP_FAILED ? bytes : nullptr});
    }
}

// Without a copy, a crash is better than other bytes.
void ForkSnapshot::install() {
    for (const auto& [pages, bytes] : std::exchange(copies_, {})) {
        void* const place = pointer_to(pages.begin);
        if (bytes == nullptr ||
            mremap(bytes, pages.size(), pages.size(), MREMAP_MAYMOVE | MREMAP_FIXED, place) != place)
            mprotect(place, pages.size(), PROT_NONE);
    }
    mapped_.clear();
}

void ForkSnapshot::drop() {
    for (const auto& [pages, bytes] : std::exchange(copies_, {}))
        if (bytes != nullptr) munmap(bytes, pages.size());
}

}  // namespace flotilla
