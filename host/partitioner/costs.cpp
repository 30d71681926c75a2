#include "host/partitioner/costs.hpp"

#include <cmath>
#include <set>

#include "host/partitioner/merge_costs.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

// For one compute unit.
struct Rates {
    double operation = 0;
    double byte = 0;
};
constexpr Rates cpu_rates{0.35, 0.1};
constexpr Rates gpu_rates{0.01, 0.02};

constexpr double split_latency = 15_us;
constexpr double transfer_latency = 10_us;
constexpr double planning_a_block = 3_us;
constexpr double planning_a_row = 250;
// Its footprint is worked out, and the member that has those bytes may be asleep.
constexpr double running_where_bytes_lie = 8_us;
// In bytes' worth: a short row costs a transfer a call of its own, and a kernel the cache lines around it.
constexpr double packing_a_row = 256;
constexpr double wasted_a_row = 64;
// The link's speed is that of one transfer alone, but all members share a machine's memory or its network card.
constexpr double contention = 2;

// What footprints cost beyond plain ranges, if no launch is like the one before: staircases and columns then leave the
// directory with ever more bands.
double planning_of_new(const Division& division) {
    const auto further = static_cast<double>(division.further_blocks);
    const double usual = static_cast<double>(most_changing_blocks * division.pieces.size());
    return planning_a_block * std::max(further - static_cast<double>(2 * division.pieces.size()), 0.0) *
               std::max(1.0, further / usual) +
           planning_a_row * static_cast<double>(division.strided_rows);
}

const Merge* merge_of(const Traffic::Use& use) {
    const std::vector<Binding>& bindings = use.shape.bindings();
    return use.plan.division ? use.plan.division->merge_of(bindings[use.binding].root, bindings) : nullptr;
}

struct Share {
    DeviceId device{};
    Region bytes;
    Range hull;
};

Few<Share, 16> shares_of(const Traffic::Use& use, bool written) {
    const Members& members = use.shape.kernel().members;
    Few<Share, 16> shares;
    if (const Merge* merge = merge_of(use)) {
        for (const Merge::Copy& copy : merge->copies)
            if (const Region bytes = (written ? copy.outputs : copy.inputs) | copy.owned; !bytes.empty())
                shares.push_back({members[copy.member].device, bytes, bytes.hull()});
        return shares;
    }
    for (size_t piece = 0; piece < use.plan.pieces(); ++piece) {
        const Accesses& accesses = use.shape.accesses(use.plan, piece, use.binding);
        Region bytes = written ? accesses.may_write : accesses.inputs();
        const Range hull = bytes.hull();
        if (!bytes.empty()) shares.push_back({members[use.plan.member_of(piece)].device, std::move(bytes), hull});
    }
    return shares;
}

bool are_shared(const Few<Share, 16>& shares) {
    return shares.size() > 2 && shares.front().bytes == shares.back().bytes;
}

// What each of `count` small transfers counts for, if all go to one member. Many go by a tree, and are not put on a GPU
// one by one (host/planner/relays.cpp).
double share_if_gathered(size_t count, double bytes, const Members& members) {
    const auto all = static_cast<double>(count);
    return bytes > Mover::small_transfer ? 1 : std::min(1.0, ((members.front().cpu ? 16 : 2) + std::log2(all)) / all);
}

// A transfer packs its rows one by one, which is as if it had so many more bytes.
double weight_of(const Block& block) {
    return static_cast<double>(block.size()) + packing_a_row * static_cast<double>(block.rows);
}

double weight_of(const Region& region) {
    double sum = 0;
    for (const Block& block : region.blocks()) sum += weight_of(block);
    return sum;
}

}  // namespace

double guess(const analysis::Work& work, uint64_t groups, const Member& member) {
    const Rates& rates = member.cpu ? cpu_rates : gpu_rates;
    const uint64_t units = std::clamp<uint64_t>(member.units, 1, std::max<uint64_t>(groups, 1));
    return (work.operations * rates.operation + (work.loaded + work.stored) * rates.byte) / static_cast<double>(units);
}

double guess(Shape& shape, const Plan& plan, size_t piece) {
    const Member& member = shape.kernel().members[plan.member_of(piece)];
    if (!plan.division) return guess(shape.work(), shape.groups(), member);
    const Division::Piece& part = plan.division->pieces[piece];
    const uint64_t row = plan.division->interleaved_row;
    if (row == 0) return guess(part.work, part.groups, member);
    const double waste = std::min(1 + wasted_a_row / static_cast<double>(row), 16.0);
    return 1.1 * guess({part.work.operations, part.work.loaded * waste, part.work.stored * waste}, part.groups, member);
}

double whole_guess(Shape& shape, const Plan& plan) {
    analysis::Work all = plan.division ? analysis::Work() : shape.work();
    for (size_t piece = 0; plan.division && piece < plan.pieces(); ++piece) {
        const analysis::Work& work = plan.division->pieces[piece].work;
        all = {all.operations + work.operations, all.loaded + work.loaded, all.stored + work.stored};
    }
    return guess(all, shape.groups(), shape.kernel().members.front());
}

double link_speed(const Planner& planner, const Members& members) {
    const auto machine = [&](const Member& member) { return planner.storage().device(member.device).site.machine; };
    return planner.meter().speed(machine(members.front()) != machine(members.back()));
}

double time_of(const Site& site, Shape& shape, const Plan& plan, const Situation& situation) {
    const Members& members = shape.kernel().members;
    Few<double, 16> busy(members.size());
    const double factor = site.timings.factor(Timings::way_of(plan));
    for (size_t piece = 0; piece < plan.pieces(); ++piece) {
        const uint32_t member = plan.member_of(piece);
        busy[member] +=
            empty_command + guess(shape, plan, piece) * factor / situation.speeds.of(members[member].device);
    }
    const double longest = *std::max_element(busy.begin(), busy.end());
    if (!plan.division) return longest;
    double planning = site.varies() ? planning_of_new(*plan.division) : 0;
    if (plan.is_whole()) return longest + running_where_bytes_lie + planning;

    // A kernel that is quicker than its summary says is taken to write less, too.
    const MergeCosts merging =
        merge_costs(*plan.division, link_speed(situation.planner, members), std::min(factor, 1.0));
    planning += site.planning_a_piece * (static_cast<double>(plan.pieces()) + merging.tasks);
    // A program that does not wait has each launch planned while the one before runs.
    return (site.unawaited > 0 ? std::max(longest, planning) + planning / 8 : longest + planning) +
           split_latency * (1 + merging.stages) + merging.longest;
}

void Traffic::add(std::optional<DeviceId> from, DeviceId to, double bytes, double transfers, bool shared) {
    const Storage& storage = planner_.storage();
    const bool far =
        storage.device(to).site.machine != storage.device(from.value_or(members_.front().device)).site.machine;
    const double time = transfers * transfer_latency + contention * bytes / planner_.meter().speed(far);
    const auto charge = [&](auto& times, size_t index) {
        if (times.size() <= index) times.resize(index + 1);
        times[index] += time;
    };
    charge(receiving_, number(to));
    if (from) between_members_ += bytes;
    if (!shared) charge(sending_, from ? number(*from) + 1 : 0);
    transfers_ += shared ? 2 * transfers / static_cast<double>(members_.size()) : transfers;
}

void Traffic::fetch(const Shape& shape, const Plan& plan, size_t binding, RootId root) {
    const Few<Share, 16> inputs = shares_of({shape, plan, binding}, false);
    const bool shared = are_shared(inputs);
    for (const Share& input : inputs) {
        Few<std::pair<std::optional<DeviceId>, double>, 16> others;
        double own = 0;
        double elsewhere = 0;
        planner_.visit_copies(root, input.bytes, [&](const Block& part, std::optional<DeviceId> holder) {
            ++effort_;
            (holder == input.device ? own : elsewhere) += static_cast<double>(part.size());
            if (holder == input.device) return;
            auto found = std::ranges::find_if(others, [&](const auto& other) { return other.first == holder; });
            if (found == others.end()) found = others.insert(others.end(), {holder, 0});
            found->second += weight_of(part);
        });
        // Of bytes that have several copies, each holder sends its part.
        const double missing = std::min(static_cast<double>(input.bytes.size()) - own, elsewhere);
        if (missing <= 0) continue;
        for (const auto& [holder, bytes] : others)
            add(holder, input.device, bytes * missing / elsewhere,
                missing / elsewhere *
                    (shared || inputs.size() == 1 ? share_if_gathered(others.size(), bytes, members_) : 1),
                shared);
    }
}

void Traffic::pass_on(const Use& producer, const Use& consumer) {
    const Few<Share, 16> outputs = shares_of(producer, true);
    const Few<Share, 16> inputs = shares_of(consumer, false);
    const bool shared = are_shared(inputs);
    effort_ += inputs.size() * (1 + outputs.size() / 16);
    for (const Share& input : inputs) {
        for (const Share& output : outputs) {
            if (output.device == input.device || !overlap(output.hull, input.hull)) continue;
            effort_ += output.bytes.blocks().size() + input.bytes.blocks().size();
            const double bytes = weight_of(output.bytes & input.bytes);
            if (bytes > 0)
                add(output.device, input.device, bytes,
                    shared || inputs.size() == 1 ? share_if_gathered(outputs.size(), bytes, members_) : 1, shared);
        }
    }
}

void Traffic::add_to(const Use& reader, const Use& consumer) {
    const Few<Share, 16> brought = shares_of(reader, false);
    for (const Share& input : shares_of(consumer, false)) {
        Region lacking = input.bytes;
        for (const Share& there : brought)
            if (there.device == input.device) lacking = lacking - there.bytes;
        effort_ += input.bytes.blocks().size();
        if (!lacking.empty()) add(std::nullopt, input.device, weight_of(lacking), 1, false);
    }
}

void Traffic::share_out(const Use& use) {
    const Members& members = use.shape.kernel().members;
    const bool shared = are_shared(shares_of(use, false));
    Region earlier;
    for (size_t piece = 0; piece < use.plan.pieces(); ++piece) {
        const Accesses& accesses = use.shape.accesses(use.plan, piece, use.binding);
        const Region touched = accesses.may_read | accesses.may_write;
        if (const Region both = touched & earlier; !both.empty())
            add(members[use.plan.member_of(piece - 1)].device, members[use.plan.member_of(piece)].device,
                weight_of(both), 1, shared);
        earlier |= touched;
    }
}

double Traffic::time(const Site& site) const {
    double longest = 0;
    for (const double time : receiving_) longest = std::max(longest, time);
    for (const double time : sending_) longest = std::max(longest, time);
    if (longest > 0) longest += static_cast<double>(planner_.meter().latency());
    return longest + transfers_ * site.planning_a_piece / (site.unawaited > 0 ? 2 : 1);
}

}  // namespace flotilla::partition
