// A driver that is given a piece of a launch answers for the piece. A variant of the program answers for the whole.
#pragma once
#include <atomic>
#include <list>

#include "host/objects/launch.hpp"

namespace flotilla::split {

// One device's variant, which a thread of its own builds. That writes the other fields before it sets `ready`.
struct Variant {
    CommandRef ready;
    api::BuildRef build;
    std::string reason;  // why there is no build
    std::atomic<bool> failed = false;
};
using VariantRef = std::shared_ptr<const Variant>;

// What one participant of a launch runs.
struct PieceCode {
    api::KernelCode original;
    VariantRef variant;  // null if the original serves

    // Sets the call's program and kernel, once the variant is ready. Throws Error if that could not be built.
    void put_into(KernelCall& call) const;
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

// Gives a variant for each device, without waiting for the compiler.
std::vector<VariantRef> start_variants(const api::BuildRef& original, const Variants::Shape& shape,
                                       const std::vector<const api::Device*>& devices);

}  // namespace flotilla::split
