#include "host/partitioner/partition.hpp"

#include "host/partitioner/distribution.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

uint32_t best_holder(const Division& whole, const Members& members, const Roots& roots, const Situation& situation) {
    Few<uint64_t, 16> held(members.size());
    for (size_t i = 0; i < roots.size(); ++i) {
        const Accesses& accesses = whole.pieces.front().accesses[i];
        if (!situation.planner.storage().has_root(roots[i])) continue;
        for (const Holding& holding :
             distribution_of(situation.planner, members, roots[i], accesses.may_read | accesses.may_write))
            held[holding.member] += holding.bytes.size();
    }
    // Where all have about as much, changing the member gains nothing.
    const uint32_t usual = situation.usual_member(members);
    const auto most = std::max_element(held.begin(), held.end());
    return *most > held[usual] + held[usual] / 8 ? static_cast<uint32_t>(most - held.begin()) : usual;
}

Plan local_plan(Shape& shape, const Roots& roots, const Situation& situation, Rounding rounding) {
    const Members& members = shape.kernel().members;
    const DivisionRef& whole = shape.whole(rounding);
    const uint32_t member = situation.stays_home(shape.kernel()) ? 0 : best_holder(*whole, members, roots, situation);
    // The gaps between its rows must be the member's own, or else become so.
    for (size_t i = 0; i < roots.size() && whole->rounded; ++i) {
        if (!situation.planner.storage().has_root(roots[i])) continue;
        const Accesses& accesses = whole->pieces.front().accesses[i];
        const Region touched = accesses.may_read | accesses.may_write;
        const uint64_t held = situation.planner.residency(roots[i], touched, members[member].device);
        if (held >= touched.size() - touched.size() / 8) continue;
        if (shape.whole()->further_blocks > most_changing_blocks) break;
        return local_plan(shape, roots, situation, exactly);
    }
    return {whole, member};
}

std::optional<Cut> following_cut(Shape& shape, uint32_t axis, const Roots& roots, const Situation& situation) {
    for (const Shape::Track& track : shape.tracks(axis)) {
        if (!situation.planner.storage().has_root(roots[track.binding])) continue;
        const Distribution bytes = distribution_of(situation.planner, shape.kernel().members, roots[track.binding],
                                                   reach_of(shape, axis, track));
        if (std::optional<Cut> cut = follow(shape, axis, track, bytes)) return cut;
    }
    return std::nullopt;
}

std::optional<Cut> tiles_cut(const Partition& partition, const Shape& shape) {
    std::vector<uint32_t> members;
    for (uint32_t i = 0; i < partition.weights.size(); ++i)
        if (partition.weights[i] > 0) members.push_back(i);
    if (shape.layers()[partition.axis] < partition.rows ||
        shape.layers()[partition.other_axis] < members.size() / partition.rows)
        return std::nullopt;
    return Cut::tiles(shape.layers(), partition.axis, partition.other_axis, partition.rows, members);
}

}  // namespace

Weights Situation::weights(const Members& members) const {
    Weights all;
    all.reserve(members.size());
    for (const Member& member : members)
        all.push_back(planner.available(member.device) ? member.nominal_speed() * speeds.of(member.device) : 0);
    if (std::ranges::max(all) == 0) all[usual_member(members)] = 1;
    return all;
}

uint32_t Situation::usual_member(const Members& members) const {
    auto found = planner.available(usual) ? std::ranges::find(members, usual, &Member::device) : members.end();
    if (found == members.end())
        found = std::ranges::find_if(members, [&](const Member& member) { return planner.available(member.device); });
    return found == members.end() ? 0 : static_cast<uint32_t>(found - members.begin());
}

bool Situation::stays_home(const Kernel& kernel) const {
    return kernel.has_variables || (kernel.may_have_variables && planner.available(kernel.members.front().device));
}

Plan plan_of(const Cut& cut, Shape& shape, Rounding rounding) {
    if (cut.pieces.size() > 1) return {shape.divide(cut, rounding)};
    return {shape.whole(rounding), cut.pieces.front().member};
}

std::optional<Plan> apply(const Partition& partition, Shape& shape, const Roots& roots, const Situation& situation,
                          Rounding rounding) {
    using enum Partition::Kind;
    const Kernel& kernel = shape.kernel();
    if (partition.kind == local) return local_plan(shape, roots, situation, rounding);
    if (partition.kind == gathered) {
        const bool promised = std::ranges::any_of(shape.bindings(), &Binding::promised);
        return Plan{promised ? shape.whole() : nullptr,
                    situation.stays_home(kernel) ? 0 : situation.usual_member(kernel.members)};
    }
    if (shape.layers()[partition.axis] < 2) return std::nullopt;
    const std::optional<Cut> cut =
        partition.kind == following ? following_cut(shape, partition.axis, roots, situation)
        : partition.kind == tiles
            ? tiles_cut(partition, shape)
            : Cut::blocks(partition.axis, apportion(shape.layers()[partition.axis], partition.weights));
    return cut ? std::optional(plan_of(*cut, shape, rounding)) : std::nullopt;
}

bool has_arguments(const Planner& planner, DeviceId device, const std::vector<Binding>& bindings, bool alone) {
    return std::ranges::all_of(bindings, [&](const Binding& binding) {
        const bool writes = !binding.accesses.may_write.empty();
        // What it writes to the program's own memory is brought back, so that must be no more than it has to be.
        if (writes && planner.storage().root(binding.root).shape.host_copy) return false;
        return !binding.promised && ((!writes && binding.accesses.may_read.empty()) ||
                                     planner.lies_on(binding.root, binding.view, device, writes && !alone));
    });
}

}  // namespace flotilla::partition
