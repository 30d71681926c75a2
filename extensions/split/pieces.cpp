#include "extensions/split/pieces.hpp"

#include <algorithm>

namespace flotilla::split {
namespace {

constexpr uint64_t largest_chosen_group = 256;
constexpr uint64_t layers_wanted_for_each = 32;

uint64_t largest_divisor(uint64_t number, uint64_t at_most) {
    uint64_t divisor = std::clamp<uint64_t>(at_most, 1, number);
    while (number % divisor != 0) --divisor;
    return divisor;
}

// Where the bytes of `index` start in a buffer, or its size if that is past its end.
uint64_t start_of(const api::Slice& slice, uint64_t index, uint64_t size) {
    const uint64_t room = size - std::min(slice.first, size);
    return index > room / slice.stride ? size : size - room + index * slice.stride;
}

void narrow(Binding& binding, const api::Slice& slice, Range indices) {
    const Range view = binding.view;
    const uint64_t begin = start_of(slice, indices.begin, view.size());
    const uint64_t end = start_of(slice, indices.end, view.size());
    const Range own{view.begin + begin, view.begin + end};
    binding.accesses = Accesses::of(own, slice.access);
    binding.accesses.may_read |= Range{own.begin - std::min(slice.halo_before, begin), own.begin};
    binding.accesses.may_read |= Range::sized(own.end, std::min(slice.halo_after, view.size() - end));
}

}  // namespace

Size3 choose_group(const api::Kernel& kernel, const api::Group& group, const api::NdRange& range) {
    uint64_t items = largest_chosen_group;
    Size3 most = range.global;
    most[range.dimensions - 1] /= layers_wanted_for_each * group.size();
    for (size_t i = 0; i < group.size(); ++i) {
        const api::Device& device = group[i].device();
        items = std::min(items, kernel.code_on(device).facts().group_size);
        for (size_t axis = 0; axis < 3; ++axis) most[axis] = std::min(most[axis], device.launch_limits().group[axis]);
    }
    Size3 local{};
    for (size_t axis = 0; axis < 3; ++axis) {
        local[axis] = largest_divisor(range.global[axis], std::min(most[axis], items));
        items /= local[axis];
    }
    return local;
}

void check_slices(const api::Kernel& kernel, const std::vector<Binding>& bindings, uint64_t indices,
                  uint64_t overhang) {
    for (const Binding& binding : bindings) {
        const std::optional<api::Slice>& slice = kernel.parameters()[binding.argument].slice;
        require(slice || binding.accesses.may_write.empty(), CL_INVALID_KERNEL_ARGS,
                "{} may write argument {}, which has no slice: give it one, or declare it const", kernel.name(),
                binding.argument);
        if (!slice) continue;
        const uint64_t size = binding.view.size();
        require(start_of(*slice, indices - std::min(overhang, indices), size) < size, CL_INVALID_VALUE,
                "the slice of argument {} gives {} indices {} bytes each from byte {}, but its buffer has {} bytes",
                binding.argument, indices, slice->stride, slice->first, size);
    }
}

Pieces::Pieces(const api::Kernel& kernel, std::vector<PieceCode> codes, const api::NdRange& range,
               std::vector<Binding> bindings)
    : whole_(api::kernel_call(kernel, codes.front().original, range)),
      codes_(std::move(codes)),
      bindings_(std::move(bindings)) {
    for (const Binding& binding : bindings_) slices_.push_back(kernel.parameters()[binding.argument].slice);
}

void Pieces::await_code(Submission& submission) const {
    for (const PieceCode& code : codes_)
        if (code.variant && (submission.waits.empty() || submission.waits.back() != code.variant->ready))
            submission.waits.push_back(code.variant->ready);
}

Workload Pieces::workload() const {
    const auto depth = static_cast<double>(whole_.local[axis()]);
    Workload workload{(whole_.global[axis()] - 1) / whole_.local[axis()] + 1, depth};
    for (uint32_t other = 0; other < axis(); ++other)
        workload.items_per_layer *= static_cast<double>(whole_.global[other]);
    for (const std::optional<api::Slice>& slice : slices_)
        if (slice && slice->access != Access::overwrite)
            workload.bytes_per_layer += depth * static_cast<double>(slice->stride);
    return workload;
}

std::vector<Task> Pieces::tasks(const Shares& shares) const {
    task::Split split;
    split.pieces.reserve(shares.size());
    Range indices;
    for (size_t i = 0; i < shares.size(); ++i) {
        if (shares[i] == 0) continue;
        indices = {indices.end, std::min(indices.end + shares[i] * whole_.local[axis()], whole_.global[axis()])};
        task::Launch piece{codes_[i].call_for(whole_, Range::sized(indices.begin / whole_.local[axis()], shares[i])),
                           bindings_};
        for (size_t b = 0; b < slices_.size(); ++b)
            if (const std::optional<api::Slice>& slice = slices_[b]) narrow(piece.bindings[b], *slice, indices);
        split.pieces.push_back({codes_[i].original.build->device().id(), std::move(piece)});
    }
    std::vector<Task> made;
    made.push_back({split.pieces.front().device, std::move(split)});
    return made;
}

}  // namespace flotilla::split
