// What a command asks of the planner, in bytes of root memory objects. A sub-buffer or a buffer's image is only an
// offset here. Callers have checked every range against its root.
#pragma once
#include <memory>
#include <optional>
#include <variant>
#include <vector>

#include "runtime/base/region.hpp"
#include "runtime/protocol/kernels.hpp"

namespace flotilla {

// See residency_set.hpp. Whoever makes the roots chooses the numbers.
struct ResidencySetId {
    uint64_t owner = 0;
    uint32_t index = 0;

    auto operator<=>(const ResidencySetId&) const = default;
};
using ResidencySetIds = Few<ResidencySetId, 3>;

struct RootShape {
    uint64_t size = 0;
    std::optional<ImageShape> image;
    bool spanning = false;   // devices hold only the ranges that they use
    bool temporary = false;  // it lives for one command, which has not started by writing it
    uint32_t blocks = 0;     // for a buffer of the one device: into how many it is dealt, one for each member
    uint64_t address = 0;    // of SVM and USM, in the application and on each device that matches addresses
    std::optional<ResidencySetId> set;
    bool scratch = false;  // a temporary whose bytes are written before they are read, so they need not start as zeros
    bool host_copy = false;  // all that a command may write goes back to the host, once the program waits for it

    // A device holds all of it, once, or none.
    bool indivisible() const { return image || address != 0; }
    // Block `index` of `count` even ones.
    Range block(uint64_t index, uint64_t count) const {
        const auto start = [&](uint64_t i) { return i == count ? size : round_down(size / count * i, 256); };
        return {start(index), start(index + 1)};
    }
};

struct RootBox {
    RootId root{};
    Box box;
};

enum class Access : uint8_t {
    read,
    read_write,
    overwrite,  // every byte is written, none read
};

// What a kernel does with the bytes of one root.
struct Accesses {
    Region may_read;
    Region may_write;
    Region must_write;  // the part of `may_write` that is certainly written

    static Accesses of(const Region& region, Access access) {
        if (access == Access::overwrite) return {{}, region, region};
        return {region, access == Access::read ? Region() : region};
    }
    // Those whose present content the device must have: what may stay unwritten becomes its copy too.
    Region inputs() const { return may_read | (may_write - must_write); }
    void widen(const Accesses& more) {
        may_read |= more.may_read;
        may_write |= more.may_write;
    }
    bool operator==(const Accesses&) const = default;
};

// A root that a kernel's argument points into.
struct Binding {
    uint32_t argument = 0;  // an arg::Memory of the call
    RootId root{};
    Range view;             // what the argument spans; starts on the device's sub-buffer alignment
    Accesses accesses;      // within the view
    bool promised = false;  // the accesses are the program's own word
    bool hull = false;      // the view is only what a piece touches, so the device is not to hold all of the root
    // If there are any, the argument is just these ranges of the view, one after the other (see Holder).
    std::vector<Range> stretches;

    bool operator==(const Binding&) const = default;
};

// What a kernel may read and write besides its arguments, through pointers that are stored in memory.
struct IndirectAccess {
    std::vector<RootId> roots;
    ResidencySetIds sets;
};

namespace task {

// In a box of the application's memory, the offset is an address.
struct Read {
    RootBox from;
    Box to;
};
struct Write {
    Box from;
    RootBox to;
};
// Between any two of buffers and images. The regions have the same size and share no byte.
struct Copy {
    RootBox from;
    RootBox to;
    bool counted = false;  // see op::Send. The bytes that stay behind become undefined.
};
struct Fill {
    RootId root{};
    Range range;
    Bytes pattern;
};
struct FillImage {
    RootBox to;
    Range view;        // the image's bytes within the root
    ImageShape image;  // of type CL_MEM_OBJECT_IMAGE1D_BUFFER where the root is a buffer
    Size3 origin{};
    Size3 extent{};
    std::array<std::byte, 16> color{};
};
// Brings a region into the root's mirror in the application (see Root::mirror).
struct Map {
    RootBox region;
    Access access = Access::read;
};
struct Unmap {
    RootBox region;
    Access access = Access::read;  // of the map
};
struct Launch {
    KernelCall call;
    std::vector<Binding> bindings;
    std::shared_ptr<const IndirectAccess> indirect;  // a launch that has any runs whole
};
// The pieces of one launch. They all take their inputs before any writes, and no two may write the same byte.
struct Split {
    struct Piece {
        DeviceId device{};
        Launch launch;
    };
    std::vector<Piece> pieces;
};
// Makes a range valid on each device, through a pipelined tree; with no device, in the root's mirror.
struct Place {
    RootId root{};
    Range range;
    std::vector<DeviceId> devices;
    bool move = false;  // drop every other copy
    bool pin = false;
    bool unpin = false;
    bool discard = false;  // the content becomes undefined
};
struct Evict {
    RootId root{};
    Range range;
    bool discard = false;
};
// Copies bytes to the same places of another root, into the memory of the ranks that have them.
struct Keep {
    RootId from{};
    RootId to{};  // if it is the same, only the second copies are made
    Region bytes;
    bool twice = true;  // another rank gets them too
};

struct Marker {};

}  // namespace task

using Action = std::variant<task::Marker, task::Read, task::Write, task::Copy, task::Fill, task::FillImage, task::Map,
                            task::Unmap, task::Launch, task::Split, task::Place, task::Evict, task::Keep>;

// A command is one task, or several that give the result of running one after the other and overlap wherever their
// bytes allow. What a Write, Copy or Fill writes lands on `device`.
struct Task {
    DeviceId device{};
    Action action;
};

}  // namespace flotilla
