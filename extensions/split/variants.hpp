// A driver that is given a piece of a launch answers for the piece. A variant of the program answers for the whole.
// The analysis gives one for all launches. Where it cannot, one is built with the launch's offset and size in it.
#pragma once
#include <atomic>
#include <list>

#include "host/objects/launch.hpp"
#include "host/objects/piece.hpp"

namespace flotilla::split {

// One device's variant, which a thread of its own builds. That writes the other fields before it sets `ready`.
struct Variant {
    CommandRef ready;
    api::BuildRef build;  // null if the analysis has made it needless
    std::string reason;   // why it failed
    std::atomic<bool> failed = false;
};
using VariantRef = std::shared_ptr<const Variant>;

// What one participant of a launch runs.
struct PieceCode {
    api::KernelCode original;
    VariantRef variant;  // null if there is nothing to wait for

    // Whether the program as it is, or the analysis's variant of it, can run pieces that are cut along the axis.
    bool runs(const KernelCall& whole, uint32_t axis) const;
    // The call for such a piece, once the variant is ready. Throws Error if that could not be built.
    KernelCall call_for(const KernelCall& whole, uint32_t axis, const analysis::Groups& groups) const;
};

// The variants of one program on one device. They depend on the whole launch and never on a share, so shares change
// without a build. Any thread may use it.
class Variants {
public:
    // What a variant has compiled in. The size is zero if the source never asks for it.
    struct Shape {
        uint32_t axis = 0;
        uint64_t offset = 0;
        uint64_t size = 0;

        bool operator==(const Shape&) const = default;
    };

    explicit Variants(const api::Origin& origin);

    // Nothing if the source cannot tell a piece from the whole, so that the program serves as it is.
    std::optional<Shape> shape_of(const api::NdRange& range) const;

    // Null if it has not been started, has failed or has made way for others.
    VariantRef find(const Shape& shape);
    void keep(const Shape& shape, VariantRef variant);

private:
    bool asks_for_size_;
    bool asks_for_position_;

    std::mutex mutex_;
    std::list<std::pair<Shape, VariantRef>> variants_;  // the latest used first
};

// Whether the analysis has already given all that the kernel needs for pieces of this shape.
bool is_served(const api::KernelCode& code, const Variants::Shape& shape);

// Gives a variant for each build of one origin, without waiting for the compiler.
std::vector<VariantRef> start_variants(const std::vector<api::BuildRef>& originals, const Variants::Shape& shape);

}  // namespace flotilla::split
