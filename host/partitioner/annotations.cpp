#include "host/partitioner/annotations.hpp"

#include "analysis/summary/describe.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::partition {
namespace {

// A check costs more than a launch.
constexpr uint32_t most_checks = 16;

// Where the bytes of `index` start in a buffer, or its size if that is past its end.
uint64_t start_of(const Slice& slice, uint64_t index, uint64_t size) {
    const uint64_t room = size - std::min(slice.first, size);
    return index > room / slice.stride ? size : size - room + index * slice.stride;
}

// What could not be bounded contradicts nothing: that is what annotations are for.
std::string contradiction(const Accesses& given, const analysis::ArgumentFootprint& seen, uint64_t origin,
                          bool certain) {
    const Region written = seen.unbounded_write && !given.may_write.empty() ? seen.must_write : seen.may_write;
    if (const Region stray = written - given.may_write; !stray.empty())
        return text("{} {} byte {}", analysis::describe(*seen.write), certain ? "writes" : "may write",
                    stray.hull().begin - origin);
    if (const Region stray = seen.may_read - given.inputs(); !stray.empty() && seen.unbounded_read == nullptr)
        return text("the kernel {} byte {}", certain ? "reads" : "may read", stray.hull().begin - origin);
    return {};
}

}  // namespace

Accesses accesses_of(const Slice& slice, Range view, Range indices) {
    const uint64_t begin = start_of(slice, indices.begin, view.size());
    const uint64_t end = start_of(slice, indices.end, view.size());
    const Range own{view.begin + begin, view.begin + end};
    Accesses accesses = Accesses::of(own, slice.access);
    accesses.may_read |= Range{own.begin - std::min(slice.halo_before, begin), own.begin};
    accesses.may_read |= Range::sized(own.end, std::min(slice.halo_after, view.size() - end));
    return accesses;
}

bool begins_within(const Slice& slice, uint64_t index, uint64_t size) { return start_of(slice, index, size) < size; }

void keep_within(analysis::ArgumentFootprint& use, const Region& bytes) {
    for (Region* region : {&use.may_read, &use.may_write, &use.must_write}) *region = *region & bytes;
    for (analysis::AtomicUpdate& update : use.atomics) update.bytes = update.bytes & bytes;
    for (analysis::Stores& some : use.stores) some.bytes = some.bytes & bytes;
}

void AnnotationCheck::check(const Shape& shape, const Cut& cut) {
    const Kernel& kernel = shape.kernel();
    const auto is_sliced = [&](size_t i) { return !shape.slices().empty() && shape.slices()[i]; };
    Few<size_t, 4> annotated;
    for (size_t i = 0; i < shape.bindings().size(); ++i)
        if ((is_sliced(i) || shape.bindings()[i].promised) && !told_.contains(shape.bindings()[i].argument))
            annotated.push_back(i);
    if (kernel.summaries.empty() || annotated.empty() || checks_ == most_checks) return;
    ++checks_;

    // The first, the second and the last piece stand for all.
    for (const size_t piece : std::set<size_t>{0, std::min<size_t>(1, cut.pieces.size() - 1), cut.pieces.size() - 1}) {
        const auto& [member, groups] = cut.pieces[piece];
        const analysis::Footprint certain = shape.footprint(member, groups, {.only_certain = true});
        const analysis::Footprint possible = shape.footprint(member, groups);
        for (const size_t i : annotated) {
            const Binding& binding = shape.bindings()[i];
            const char* const what = is_sliced(i) ? "slice" : "promise";
            Accesses given = shape.annotation(i, groups);
            const std::string mended = contradiction(given, certain.arguments[i], binding.view.begin, true);
            given.widen(accesses_of(certain.arguments[i]));
            const std::string open = contradiction(given, possible.arguments[i], binding.view.begin, false);
            if ((mended.empty() && open.empty()) || !told_.insert(binding.argument).second) continue;
            log(LogLevel::notice, "the {} for argument {} ({}) of kernel {} is too narrow: {}. {}", what,
                binding.argument, kernel.argument_name(binding.argument), kernel.name, open.empty() ? mended : open,
                open.empty() ? "Flotilla has widened it."
                             : "Whether that happens depends on the data; if it does, the result is wrong.");
        }
    }
}

}  // namespace flotilla::partition
