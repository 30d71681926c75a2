#include "analysis/accesses/slice.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace flotilla::analysis {

namespace {

constexpr size_t largest_sliced_graph = 200'000;
constexpr int most_sweeps = 64;
// An inspector must be quick to build.
constexpr size_t most_sliced_nodes = 2'000;
constexpr size_t most_noted_accesses = 256;
constexpr uint32_t coarsest_grain = 6;

bool is_integer_arithmetic(Op op) { return op >= Op::truncate && op <= Op::signed_less && op != Op::real_of; }

// Whether the result is no affine form, if these of the operands vary.
bool bends(Op op, bool first_varies, bool second_varies) {
    if (op >= Op::unsigned_divide && op <= Op::signed_shift_right) return second_varies;
    return (op == Op::multiply || (op >= Op::bit_and && op <= Op::bit_xor)) && first_varies && second_varies;
}

}  // namespace

void Slice::Facts::add(const Facts& more) {
    opaque |= more.opaque;
    of_items |= more.of_items;
    varies |= more.varies;
    vague |= more.vague;
    arrays |= more.arrays;
    loops |= more.loops;
}

Slice::Slice(const Flow& flow, const KernelSummary& kernel)
    : flow_(flow), graph_(flow.graph), kernel_(kernel), loops_(flow.loops.size()) {
    if (graph_.size() > largest_sliced_graph) return;
    for (const Stretch& stretch : flow.stretches)
        for (const Load& load : stretch.loads) loads_[load.value] = {&stretch, &load};
    for (uint32_t loop = 0; loop < flow.loops.size(); ++loop)
        for (const Carried& value : flow.loops[loop].carried) carried_[value.unknown] = {loop, &value};

    // What bounds a loop is known only once it is settled what is opaque.
    facts_.resize(graph_.size());
    if (!settle()) return;
    for (Facts& facts : facts_) facts = {facts.opaque};
    if (!settle()) return;
    choose_probes();
    if (index_arrays_.size() > Inspector::most_index_arrays || !mark_needed()) probes_.clear();
}

// A condition is defined only where it says which exit a loop's last round takes.
NodeId Slice::meaning(NodeId id) const {
    return graph_.bits(id) == 1 && graph_.defined(id) != id ? graph_.defined(id) : graph_.abbreviated(id);
}

const Conversion* Slice::conversion(NodeId id) const {
    const auto found = flow_.conversions.find(id);
    return found == flow_.conversions.end() ? nullptr : &found->second;
}

// Carried values depend on later nodes, so it takes several sweeps.
bool Slice::settle() {
    for (int sweep = 0; sweep < most_sweeps; ++sweep) {
        for (size_t loop = 0; loop < loops_.size(); ++loop) loops_[loop].end = end_of(flow_.loops[loop]);
        bool changed = false;
        for (NodeId id = 0; id < facts_.size(); ++id) {
            const Facts before = facts_[id];
            facts_[id].add(facts_of(id));
            changed |= facts_[id] != before;
        }
        if (!changed) return true;
    }
    return false;
}

Slice::Facts Slice::facts_of(NodeId id) const {
    const Node node = graph_[id];
    if (node.bits > 32 && node.bits != 64) return {.opaque = true};
    switch (node.op) {
        case Op::constant:
        case Op::argument:
        case Op::dimensions:
        case Op::global_offset:
        case Op::global_size:
        case Op::group_size:
            return {};
        case Op::local_size:
            return {.of_items = true};
        case Op::index:
            return {.of_items = true, .varies = true};
        case Op::unknown:
            return facts_of_unknown(id);
        default:
            if (node.op != Op::select && !is_integer_arithmetic(node.op)) return {.opaque = true};
    }
    Facts facts = facts_[node.a];
    if (operand_count(node.op) == 1) return facts;
    facts.vague |= bends(node.op, facts.varies, facts_[node.b].varies);
    facts.add(facts_[node.b]);
    if (node.op == Op::select) facts.add(facts_[node.c]);
    return facts;
}

Slice::Facts Slice::facts_of_unknown(NodeId id) const {
    Facts facts{.of_items = true, .varies = true, .vague = true};
    if (const auto found = loads_.find(id); found != loads_.end()) {
        const Load& load = *found->second.second;
        const ArgumentSummary& from = kernel_.arguments[load.argument];
        if (from.kind != ArgumentKind::buffer || from.written || load.argument >= 64) return {.opaque = true};
        facts.arrays = uint64_t{1} << load.argument;
        facts.add(facts_[load.offset]);
    } else if (const auto carried = carried_.find(id); carried != carried_.end()) {
        const auto [loop, value] = carried->second;
        facts.vague = graph_[graph_.defined(id)].op == Op::unknown;
        facts.loops = loop < 64 ? uint64_t{1} << loop : 0;
        for (const Facts& more : {facts_[value->first], facts_[value->next], loops_[loop].end}) facts.add(more);
    } else if (const NodeId whole = meaning(id); whole != none) {
        facts = facts_[whole];
        facts.vague |= whole == graph_.abbreviated(id);
    } else if (const Conversion* from_floats = conversion(id)) {
        for (const Conversion::Step& step : from_floats->steps)
            if (step.node != none) facts.add(facts_[step.node]);
    } else {
        return {.opaque = true};
    }
    return facts;
}

// Whether it can be known to be false. Adds the facts of the atoms that can be known.
bool Slice::can_fail(NodeId condition, std::map<NodeId, bool>& known, Facts& atoms) const {
    if (condition <= Graph::yes) return condition == Graph::no;
    if (const auto found = known.find(condition); found != known.end()) return found->second;
    const Node node = graph_[condition];
    const bool then = can_fail(node.b, known, atoms);
    const bool otherwise = can_fail(node.c, known, atoms);
    if (facts_[node.a].opaque) return known[condition] = then && otherwise;
    atoms.add(facts_[node.a]);
    return known[condition] = then || otherwise;
}

// A loop that other data may end counts to its bound. One that has no bound needs those data.
Slice::Facts Slice::end_of(const FlowLoop& loop) const {
    Facts end;
    bool bounded = false;
    for (const LoopTest& test : loop.solved.tests) {
        if (facts_[test.comparison].opaque) continue;
        end.add(facts_[test.comparison]);
        bounded = true;
    }
    if (bounded) return end;
    std::map<NodeId, bool> known;
    end.opaque = !can_fail(loop.repeats, known, end);
    end.vague = true;
    return end;
}

// What a loop leaves is known only if its last round is, as with a search for an index. `inside` has not been left.
uint64_t Slice::arrays_of_exits(uint64_t loops, uint32_t inside) const {
    Facts atoms;
    for (uint32_t loop = 0; loop < 64; ++loop)
        if (std::map<NodeId, bool> known; (loops >> loop & 1) != 0 && !flow_.lies_in(inside, loop))
            can_fail(flow_.loops[loop].repeats, known, atoms);
    return atoms.arrays;
}

void Slice::choose_probes() {
    std::map<std::pair<uint32_t, bool>, std::pair<Facts, uint32_t>> uses;
    for (const Stretch& stretch : flow_.stretches) {
        for (const auto& [condition, access] : stretch.accesses) {
            if (kernel_.arguments[access.argument].kind != ArgumentKind::buffer || condition == Graph::no) continue;
            auto& [facts, sizes] = uses[{access.argument, access.effect != Effect::read}];
            for (const NodeId id : {access.offset, access.count, access.stride})
                if (id != none) facts.add(facts_[id]);
            facts.arrays |= arrays_of_exits(facts_[access.offset].loops, stretch.loop);
            sizes |= access.size;
        }
    }
    for (uint32_t loop = 0; loop < std::min<size_t>(loops_.size(), 64); ++loop)
        if (const Facts& end = loops_[loop].end; !end.opaque && !end.vague) skimmed_ |= uint64_t{1} << loop;
    for (const auto& [use, found] : uses) {
        const auto& [facts, sizes] = found;
        if (facts.opaque || !facts.vague || probes_.size() == Inspector::most_probes) continue;
        const auto grain = std::min(static_cast<uint32_t>(std::countr_zero(sizes)), coarsest_grain);
        probes_.push_back({use.first, use.second, grain, facts.arrays});
        watched_ |= facts.arrays;
        skimmed_ &= ~facts.loops;
    }
    for (uint32_t argument = 0; argument < 64; ++argument)
        if ((watched_ >> argument & 1) != 0) index_arrays_.push_back(argument);
    for (Inspector::Probe& probe : probes_) probe.arrays = in_index_arrays(probe.arrays);
}

uint64_t Slice::in_index_arrays(uint64_t arguments) const {
    uint64_t arrays = 0;
    for (size_t array = 0; array < index_arrays_.size(); ++array)
        arrays |= (arguments >> index_arrays_[array] & 1) << array;
    return arrays;
}

std::optional<size_t> Slice::probe_of(const Access& access) const {
    for (size_t index = 0; index < probes_.size(); ++index)
        if (probes_[index].argument == access.argument && probes_[index].writes == (access.effect != Effect::read))
            return index;
    return std::nullopt;
}

size_t Slice::index_array_of(const Load& load) const {
    return static_cast<size_t>(std::ranges::find(index_arrays_, load.argument) - index_arrays_.begin());
}

void Slice::enter(uint32_t loop, std::vector<NodeId>& wanted) {
    for (; loop != none && !std::exchange(loops_[loop].entered, true); loop = flow_.loops[loop].parent)
        wanted.push_back(flow_.loops[loop].entered);
}

// Of a condition, it keeps the atoms that it can compute from the index arrays: a guard on the index itself is one.
void Slice::add_operands(NodeId id, std::vector<NodeId>& wanted) {
    const Node node = graph_[id];
    if (is_uniform(id) || (!computes(id) && !(node.op == Op::select && node.bits == 1))) return;
    const std::array operands{node.a, node.b, node.c};
    wanted.insert(wanted.end(), operands.begin(), operands.begin() + operand_count(node.op));
    if (const auto found = loads_.find(id); found != loads_.end()) {
        const auto [stretch, load] = found->second;
        wanted.insert(wanted.end(), {load->offset, stretch->condition});
        enter(stretch->loop, wanted);
    } else if (const auto carried = carried_.find(id); carried != carried_.end()) {
        const auto [loop, value] = carried->second;
        wanted.insert(wanted.end(), {value->first, value->next, flow_.loops[loop].repeats});
        loops_[loop].repeated = true;
        enter(loop, wanted);
    } else if (const Conversion* from_floats = conversion(id)) {
        for (const Conversion::Step& step : from_floats->steps) wanted.push_back(step.node);
    } else if (node.op == Op::unknown) {
        wanted.push_back(meaning(id));
    }
}

bool Slice::mark_needed() {
    std::vector<NodeId> wanted;
    size_t accesses = 0;
    for (const Stretch& stretch : flow_.stretches) {
        for (const auto& [condition, access] : stretch.accesses) {
            if (!probe_of(access)) continue;
            ++accesses;
            wanted.insert(wanted.end(), {condition, access.offset, access.count, access.stride});
            enter(stretch.loop, wanted);
        }
    }
    while (!wanted.empty() && needed_.size() <= most_sliced_nodes) {
        const NodeId id = wanted.back();
        wanted.pop_back();
        if (id != none && needed_.insert(id).second) add_operands(id, wanted);
    }
    return wanted.empty() && accesses <= most_noted_accesses;
}

}  // namespace flotilla::analysis
