// A root's bytes in memory of the program's own, which it reads and writes with no call. The planner knows only the
// root's mirror, and this carries bytes between the two. Guarded by the session's lock.
//
// The program's changes are found by comparing. Where a device may or may not write, the content is first kept as the
// *base*: what then differs from it in the mirror is the device's doing, and in the program's memory the host's.
#pragma once
#include <functional>

#include "host/session/written_pages.hpp"
#include "runtime/base/interval_map.hpp"
#include "runtime/base/region.hpp"
#include "runtime/exec/host_storage.hpp"

namespace flotilla {

class HostCopy {
public:
    // The offset of `memory` is an address, and its bytes are the root's in order. If `blank`, they are zeros so far.
    // `make_mirror` is called when the mirror is first needed, and owns it.
    HostCopy(const Box& memory, bool blank, std::function<std::byte*()> make_mirror);

    Range bytes() const { return {0, memory_.size()}; }
    Range addresses() const { return memory_.extent(); }
    // From the first of these bytes to the last.
    Range addresses_of(Range bytes) const { return {address_at(bytes.begin), address_at(bytes.end - 1) + 1}; }
    // At least those that lie at some of its addresses.
    Range bytes_at(Range part) const {
        return memory_.contiguous() ? Range::sized(part.begin - memory_.offset, part.size()) : bytes();
    }
    // Whether a box of addresses is just where a box of the root lies.
    bool lies_at(const Box& bytes, const Box& addresses) const;

    // Has Linux note the pages that are written, once comparing has cost more than that would.
    void allow_watching() { may_watch_ = true; }

    // All that the host has changed of the region since it was last published or delivered, with some bytes around.
    // Throws Error if there is no memory for the mirror.
    Region changes(const Region& wanted);
    // Copies from the program's memory to the mirror. No step may be using those bytes there.
    void publish(const Region& changed);
    // For published bytes that a device is about to write. Throws Error if there is no memory.
    void expect_writes(const Region& may_write, const Region& must_write);
    // Gives the program what devices have written of these bytes, which the mirror has got. Those that are `unsettled`
    // are to be written again.
    void deliver(const Region& bytes, const Region& unsettled);
    // In place of that, for bytes that cannot be had.
    void give_up(const Region& bytes);

private:
    // What has the content that the program's memory had when it was last published or delivered.
    enum class Known : uint8_t {
        nowhere,
        in_mirror,
        in_base,
        superseded,  // a device is certain to write it, so the host must leave it alone until that is delivered
    };

    uint64_t address_at(uint64_t byte) const;
    // Calls `visit(offset, memory, size)` for each run of the bytes that is contiguous in the program's memory,
    // perhaps on several threads.
    void for_each_run(Range bytes, const auto& visit) const;
    std::byte* mirror();
    // Changes what is known of those of the bytes that are known as `from`.
    void relabel(Range bytes, Known from, Known to);
    std::vector<Range> unwatched_parts(Range bytes);
    void compare(Range bytes, const std::byte* reference, std::vector<Range>& changed) const;
    void note_written(uint64_t size);
    void protect(std::span<const Range> parts);
    void overwrite(Range bytes, bool settled);
    void merge(Range bytes);

    Box memory_;
    std::function<std::byte*()> make_mirror_;
    std::byte* mirror_ = nullptr;
    std::unique_ptr<HostStorage> base_;
    IntervalMap<Known> known_;

    bool may_watch_ = false;
    uint64_t compared_in_vain_ = 0;
    bool host_writes_much_ = true;  // as the latest search for its changes found
    std::unique_ptr<WrittenPages> watch_;
    Region unpublished_;  // found changed, perhaps in pages that are watched by now
};

}  // namespace flotilla
