#include "host/session/written_pages.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>

#include "runtime/base/bytes.hpp"
#include "runtime/base/descriptor.hpp"

namespace flotilla {

namespace {

// From Linux 6.7's headers, which the build may not have: see its Documentation/admin-guide/mm/pagemap.rst.
constexpr int user_mode_only = 1;
constexpr uint64_t feature_wp_unpopulated = 1 << 13, feature_wp_async = 1 << 15;
constexpr uint64_t page_is_wp_allowed = 1, page_is_written = 2, page_is_present = 8;
struct PageRegion {
    uint64_t start, end, categories;
};
struct PagemapScan {
    uint64_t size, flags, start, end, walk_end, vec, vec_len, max_pages;
    uint64_t category_inverted, category_mask, category_anyof_mask, return_mask;
};
constexpr unsigned long pagemap_scan = _IOWR('f', 16, PagemapScan);

// Each may cut two of the process's 65,530 mappings.
constexpr size_t most_watches = 1024;

struct PageWatcher {
    Descriptor faults{syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | user_mode_only)};
    Descriptor pagemap{open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)};
    pid_t process = getpid();  // in a forked child, the descriptors are still about its parent's memory
    size_t watches = 0;

    // Null if there can be none. Never destroyed.
    static PageWatcher* instance() {
        static PageWatcher* const only = [] {
            auto made = std::make_unique<PageWatcher>();
            uffdio_api api{UFFD_API, feature_wp_async | feature_wp_unpopulated, 0};
            return made->pagemap && ioctl(made->faults.get(), UFFDIO_API, &api) == 0 ? made.release() : nullptr;
        }();
        return only != nullptr && only->process == getpid() ? only : nullptr;
    }
};

Range whole_pages(Range addresses) {
    const auto page = static_cast<uint64_t>(getpagesize());
    return {round_up(addresses.begin, page), round_down(addresses.end, page)};
}

// A network card or a GPU writes pinned pages behind the page tables' back. Pinning one counts as a write, so it is
// enough to protect none meanwhile. Not every driver counts its pages, but each has its device's file mapped.
// Another process may write the pages of a file or of shared memory, which have an inode.
bool others_may_write(Range pages) {
    std::ifstream status("/proc/self/status");
    uint64_t pinned = 1;
    for (std::string word; status >> word;)
        if (word == "VmPin:") status >> pinned;
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        const auto names = [&](const char* path) { return line.find(path) != std::string::npos; };
        if (names(" /dev/") && !names(" /dev/shm/") && !names(" /dev/zero")) return true;
        Range mapped;
        char dash = 0;
        std::string rights, offset, device, inode;
        std::istringstream(line) >> std::hex >> mapped.begin >> dash >> mapped.end >> rights >> offset >> device >>
            inode;
        if (inode != "0" && overlap(mapped, pages)) return true;
    }
    return pinned > 0;
}

}  // namespace

std::unique_ptr<WrittenPages> WrittenPages::watch(Range addresses) {
    PageWatcher* const watcher = PageWatcher::instance();
    const Range pages = whole_pages(addresses);
    if (watcher == nullptr || pages.empty() || watcher->watches == most_watches) return nullptr;
    uffdio_register request{{pages.begin, pages.size()}, UFFDIO_REGISTER_MODE_WP, 0};
    if (ioctl(watcher->faults.get(), UFFDIO_REGISTER, &request) != 0) return nullptr;
    ++watcher->watches;
    return std::unique_ptr<WrittenPages>(new WrittenPages(pages));
}

WrittenPages::~WrittenPages() {
    PageWatcher* const watcher = PageWatcher::instance();
    if (watcher == nullptr) return;
    uffdio_range range{pages_.begin, pages_.size()};
    ioctl(watcher->faults.get(), UFFDIO_UNREGISTER, &range);
    --watcher->watches;
}

// A page that is not present may have been dropped.
std::vector<Range> WrittenPages::suspects(Range addresses) const {
    const PageWatcher* const watcher = PageWatcher::instance();
    std::vector<Range> found;
    std::array<PageRegion, 256> clean{};
    for (Range left = intersection(whole_pages(addresses), pages_); watcher != nullptr && !left.empty();) {
        PagemapScan scan{.size = sizeof scan,
                         .start = left.begin,
                         .end = left.end,
                         .vec = reinterpret_cast<uintptr_t>(clean.data()),
                         .vec_len = clean.size(),
                         .category_inverted = page_is_written,
                         .category_mask = page_is_wp_allowed | page_is_written | page_is_present,
                         .return_mask = page_is_present};
        const int count = ioctl(watcher->pagemap.get(), pagemap_scan, &scan);
        if (count <= 0) break;
        for (const PageRegion& run : std::span(clean).first(static_cast<size_t>(count))) {
            if (run.start > addresses.begin) found.push_back({addresses.begin, run.start});
            addresses.begin = run.end;
        }
        left.begin = std::max(scan.walk_end, addresses.begin);
    }
    if (!addresses.empty()) found.push_back(addresses);
    return found;
}

bool WrittenPages::protect(std::span<const Range> addresses) const {
    const PageWatcher* const watcher = PageWatcher::instance();
    if (watcher == nullptr || others_may_write(pages_)) return false;
    return std::ranges::all_of(addresses, [&](Range part) {
        const Range pages = intersection(whole_pages(part), pages_);
        uffdio_writeprotect request{{pages.begin, pages.size()}, UFFDIO_WRITEPROTECT_MODE_WP};
        return pages.empty() || ioctl(watcher->faults.get(), UFFDIO_WRITEPROTECT, &request) == 0;
    });
}

void WrittenPages::expose(Range addresses) const {
    const PageWatcher* const watcher = PageWatcher::instance();
    const Range pages = intersection(whole_pages(addresses), pages_);
    uffdio_writeprotect request{{pages.begin, pages.size()}, 0};
    if (watcher != nullptr && !pages.empty()) ioctl(watcher->faults.get(), UFFDIO_WRITEPROTECT, &request);
}

}  // namespace flotilla
