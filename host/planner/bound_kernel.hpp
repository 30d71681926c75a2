#pragma once
#include "host/planner/mover.hpp"

namespace flotilla {

// A kernel whose bindings have their storage on a device.
struct BoundKernel {
    DeviceId device{};
    std::vector<Binding> bindings;
    Few<Operand, 4> inputs;            // for each binding
    Content before = Content::absent;  // see Step

    // Calls `visit(bytes, access)` for the bytes whose earlier uses it may have to wait for.
    template <class Visit>
    void visit_needs(Visit visit) const {
        for (size_t i = 0; i < bindings.size(); ++i) {
            const Region& written = bindings[i].accesses.may_write;
            if (!written.empty()) visit(inputs[i].with(written), Access::overwrite);
            visit(inputs[i], Access::read);
        }
    }

    // The same for its own uses, which later steps may have to wait for.
    template <class Visit>
    void visit_uses(Visit visit) const {
        for (size_t i = 0; i < bindings.size(); ++i) {
            const Operand& input = inputs[i];
            const Region& written = bindings[i].accesses.may_write;
            if (!written.empty()) {
                const Operand only_read = input.with(input.region - written);
                if (!only_read.region.empty()) visit(only_read, Access::read);
                visit(input.with(written), overlap(input.region, written) ? Access::read_write : Access::overwrite);
            } else if (!input.region.empty()) {
                visit(input, Access::read);
            } else {
                // The storage of an argument that it does not touch must stay all the same.
                visit(input.with(Range::sized(input.holder->extent.end, 1)), Access::read);
            }
        }
    }
};

}  // namespace flotilla
