#include "host/partitioner/sweep.hpp"

#include "host/partitioner/distribution.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

struct Part {
    RootId root{};
    Range touched;
    Range written;
};

std::vector<Part> parts_of(const Occurrence& launch) {
    std::vector<Part> parts;
    for (size_t i = 0; i < launch.roots.size(); ++i) {
        const Accesses& accesses = launch.shape->whole(roughly)->pieces.front().accesses[i];
        Part& part = parts.emplace_back(Part{launch.roots[i]});
        widen(part.written, accesses.may_write);
        widen(part.touched = part.written, accesses.may_read);
    }
    return parts;
}

}  // namespace

// The largest slice decides where a launch runs, so its root must be spread over the members and not copied to all.
std::optional<double> sweep_breadth(const Occurrence& launch, const Occurrence& before, const Planner& planner) {
    if (launch.shape == before.shape || launch.roots != before.roots || launch.roots.empty()) return std::nullopt;
    const std::vector<Part> now = parts_of(launch);
    const std::vector<Part> then = parts_of(before);
    bool advances = false;
    bool independent = true;
    for (size_t i = 0; i < now.size(); ++i) {
        advances = advances || (!now[i].written.empty() && !overlap(now[i].written, then[i].written));
        for (const Part& earlier : then)
            if (earlier.root == now[i].root &&
                (overlap(now[i].written, earlier.touched) || overlap(now[i].touched, earlier.written)))
                independent = false;
    }
    if (!advances) return std::nullopt;
    if (!independent) return 1;

    const Part largest = std::ranges::max(now, {}, [](const Part& part) { return part.touched.size(); });
    const uint64_t size = planner.storage().root(largest.root).shape.size;
    const Members& members = launch.shape->kernel().members;
    std::vector<uint64_t> held(members.size());
    uint64_t copies = 0;
    for (const Holding& holding : distribution_of(planner, members, largest.root, Range{0, size})) {
        held[holding.member] += holding.bytes.size();
        copies += holding.bytes.size();
    }
    if (copies < size / 2 || copies > size + size / 4) return 1;
    uint64_t step = size;
    for (const Part& part : now)
        if (!part.written.empty()) step = std::min({step, part.written.size(), largest.touched.size()});
    const uint64_t swept =
        std::min((launch.site->unawaited + std::max(launch.site->unawaited, launch.site->queued)) * step, copies);
    return std::max(1.0,
                    static_cast<double>(swept) / static_cast<double>(std::max<uint64_t>(std::ranges::max(held), 1)));
}

}  // namespace flotilla::partition
