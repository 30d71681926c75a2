// A driver that is given a piece of a launch answers for the piece. A variant of the program answers for the whole.
#pragma once
#include <list>

#include "host/objects/launch.hpp"

namespace flotilla::split {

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

    // Null if it has not been built, or has made way for others.
    api::BuildRef find(const Shape& shape);
    void keep(const Shape& shape, api::BuildRef build);

private:
    bool asks_for_size_;
    bool asks_for_position_;

    std::mutex mutex_;
    std::list<std::pair<Shape, api::BuildRef>> builds_;  // the latest used first
};

// Waits for the compiler. Throws Error, with its log, if it fails.
std::vector<api::BuildRef> build_variant(const api::Build& original, const Variants::Shape& shape,
                                         const std::vector<const api::Device*>& devices);

}  // namespace flotilla::split
