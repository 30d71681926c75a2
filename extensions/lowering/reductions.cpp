#include "extensions/lowering/reductions.hpp"

#include "extensions/lowering/schedule.hpp"

namespace flotilla::collectives {
namespace {

// Bytes at the same offset of every source, and where their reduction goes.
struct Share {
    size_t owner = 0;  // a position in the ring
    Range part;
    At result;
};

class Reducer : public Schedule {
public:
    Reducer(const Team& team, Ats src, const Reduction& reduction)
        : Schedule(team), team_(team), src_(src), reduction_(reduction) {}

    At slot(size_t member, uint64_t index) const {
        return {team_.members[member].scratch, index % Tuning::scratch_slots * team_.tuning.segment};
    }

    void combine(size_t member, At result, At left, At right, uint64_t size) {
        const Member& runner = team_.members[member];
        const std::array operands{result, left, right};
        Combination combination{size / reduction_.element_size};
        std::vector<Binding> bindings;
        for (uint32_t i = 0; i < operands.size(); ++i) {
            const Range touched = Range::sized(operands[i].offset, size);
            const Range view{round_down(touched.begin, runner.alignment), touched.end};
            combination.offsets[i] = touched.begin - view.begin;
            bindings.push_back(
                {i, operands[i].root, view, Accesses::of(touched, i == 0 ? Access::overwrite : Access::read)});
        }
        add(member, task::Launch{reduction_.kernel(runner.device, combination), std::move(bindings)});
    }

    // A binomial tree that ends in member 0, for at most a slot of bytes.
    void reduce_by_tree(At result, uint64_t size) {
        if (size == 0) return;
        const size_t count = team_.size();
        if (count == 1) return deliver(src_[0], result, size, 0);
        std::vector<At> partial(src_.begin(), src_.end());
        for (size_t gap = 1, round = 0; gap < count; gap *= 2, ++round) {
            for (size_t i = 0; i + gap < count; i += 2 * gap) {
                const At incoming = slot(i, 1 + round % (Tuning::scratch_slots - 1));
                const At next = 2 * gap >= count ? result : slot(i, 0);
                deliver(partial[i + gap], incoming, size, i);
                combine(i, next, partial[i], incoming, size);
                partial[i] = next;
            }
        }
    }

    // Each share goes once round the ring and ends at its owner, all of them in step. Consecutive calls use different
    // slots, so one's transfers overlap the other's kernels.
    void reduce_by_ring(const std::vector<Share>& shares) {
        const size_t count = team_.size();
        const auto visited = [&](const Share& share, size_t step) { return ring()[(share.owner + 1 + step) % count]; };
        const uint64_t first_slot = 2 * rings_++;
        std::vector<At> partial;
        for (const Share& share : shares) {
            partial.push_back(src_[visited(share, 0)] + share.part.begin);
            if (count == 1) deliver(partial.back(), share.result, share.part.size(), 0);
        }
        for (size_t step = 1; step < count; ++step) {
            for (size_t i = 0; i < shares.size(); ++i) {
                const size_t member = visited(shares[i], step);
                const At incoming = slot(member, first_slot + step % 2);
                deliver(partial[i], incoming, shares[i].part.size(), member);
                partial[i] = incoming;
            }
            // Only now, since a result may replace a source that one of those transfers reads.
            for (size_t i = 0; i < shares.size(); ++i) {
                const size_t member = visited(shares[i], step);
                const At result = step + 1 == count ? shares[i].result : partial[i];
                combine(member, result, partial[i], src_[member] + shares[i].part.begin, shares[i].part.size());
            }
        }
    }

    void scan_by_doubling(Ats dst, uint64_t size) {
        if (size == 0) return;
        std::vector<At> partial(src_.begin(), src_.end());
        for (size_t gap = 1, round = 0; gap < team_.size(); gap *= 2, ++round) {
            // Downwards, so that each member is read before it takes this round's step.
            for (size_t i = team_.size() - 1; i >= gap; --i) {
                deliver(partial[i - gap], slot(i, round), size, i);
                combine(i, dst[i], slot(i, round), partial[i], size);
                partial[i] = dst[i];
            }
        }
        deliver(src_[0], dst[0], size, 0);
    }

    void scan_by_chain(Ats dst, uint64_t size) {
        uint64_t index = 0;
        for (const Range part : segments(size, 4 * team_.size())) {
            deliver(src_[0] + part.begin, dst[0] + part.begin, part.size(), 0);
            for (size_t i = 1; i < team_.size(); ++i) {
                deliver(dst[i - 1] + part.begin, slot(i, index), part.size(), i);
                combine(i, dst[i] + part.begin, slot(i, index), src_[i] + part.begin, part.size());
            }
            ++index;
        }
    }

private:
    const Team& team_;
    Ats src_;
    const Reduction& reduction_;
    uint64_t rings_ = 0;
};

}  // namespace

std::vector<Task> reduce(const Team& team, Ats src, At dst, uint64_t elements, const Reduction& reduction) {
    Reducer reducer(team, src, reduction);
    const uint64_t size = elements * reduction.element_size;
    if (size <= team.tuning.small) {
        reducer.reduce_by_tree(dst, size);
        return reducer.take();
    }
    const std::vector<size_t>& ring = reducer.ring();
    const auto root = static_cast<size_t>(std::find(ring.begin(), ring.end(), 0) - ring.begin());
    for (const Range part : reducer.segments(size, 4 * team.size()))
        reducer.reduce_by_ring({{root, part, dst + part.begin}});
    return reducer.take();
}

// Each element is computed on one device and copied to the others. Recursive doubling would compute it on all of them,
// and devices of different kinds need not agree on the last bit.
std::vector<Task> all_reduce(const Team& team, Ats src, Ats dst, uint64_t elements, const Reduction& reduction) {
    Reducer reducer(team, src, reduction);
    const uint64_t size = elements * reduction.element_size;
    if (size <= team.tuning.small) {
        reducer.reduce_by_tree(dst[0], size);
        reducer.spread(dst[0], team.members[0].rank, dst, size, 1);
        return reducer.take();
    }
    const uint64_t block = round_up(elements, team.size()) / team.size() * reduction.element_size;
    for (const Range segment : reducer.segments(block, 2)) {
        std::vector<Share> shares;
        for (size_t owner = 0; owner < team.size(); ++owner) {
            const Range part = intersection(Range::sized(owner * block + segment.begin, segment.size()), {0, size});
            if (!part.empty()) shares.push_back({owner, part, dst[reducer.ring()[owner]] + part.begin});
        }
        reducer.reduce_by_ring(shares);
        for (const Share& share : shares) reducer.relay(share.owner, dst, share.part);
    }
    return reducer.take();
}

std::vector<Task> reduce_scatter(const Team& team, Ats src, Ats dst, uint64_t elements_each,
                                 const Reduction& reduction) {
    Reducer reducer(team, src, reduction);
    const uint64_t block = elements_each * reduction.element_size;
    if (team.size() > 2 && block * team.size() <= team.tuning.small) {
        const At whole = reducer.slot(0, 0);
        reducer.reduce_by_tree(whole, block * team.size());
        for (size_t i = 0; i < team.size(); ++i) reducer.deliver(whole + i * block, dst[i], block, i);
        return reducer.take();
    }
    for (const Range segment : reducer.segments(block, 2)) {
        std::vector<Share> shares;
        for (size_t owner = 0; owner < team.size(); ++owner) {
            const size_t member = reducer.ring()[owner];
            const Range part = Range::sized(member * block + segment.begin, segment.size());
            shares.push_back({owner, part, dst[member] + segment.begin});
        }
        reducer.reduce_by_ring(shares);
    }
    return reducer.take();
}

std::vector<Task> scan(const Team& team, Ats src, Ats dst, uint64_t elements, const Reduction& reduction) {
    Reducer reducer(team, src, reduction);
    const uint64_t size = elements * reduction.element_size;
    if (size <= team.tuning.small) reducer.scan_by_doubling(dst, size);
    else reducer.scan_by_chain(dst, size);
    return reducer.take();
}

}  // namespace flotilla::collectives
