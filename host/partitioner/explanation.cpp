#include "host/partitioner/explanation.hpp"

#include <bit>
#include <boost/container_hash/hash.hpp>

#include "host/partitioner/candidates.hpp"
#include "host/partitioner/costs.hpp"
#include "host/partitioner/merge_costs.hpp"

namespace flotilla::partition {
namespace {

control::Reason reason_of(const Kernel& kernel, const LimitRef& limit) {
    if (!limit) return {};
    return {limit->text, limit->place.line != 0 && kernel.quote ? kernel.quote(limit->place) : ""};
}

// The plan that it ran with, or else the one that --split always would choose.
std::optional<Plan> pieces_to_explain(const Ticket& ticket) {
    if (ticket.plan.pieces() > 1) return ticket.plan;
    Shape& shape = *ticket.shape;
    const size_t members = shape.kernel().members.size();
    if (ticket.target != Launch::Target::one_device || members < 2 || why_only_whole(shape)) return std::nullopt;
    const Rounding rounding = ticket.site->rounding_for_trials();
    const Partition widest = widest_partition(shape, Weights(members, 1), rounding);
    const Plan plan =
        plan_of(Cut::blocks(widest.axis, apportion(shape.layers()[widest.axis], widest.weights)), shape, rounding);
    return plan.pieces() > 1 && plan.division->mergeable ? std::optional(plan) : std::nullopt;
}

class Sharing {
public:
    Sharing(const Site& site, Shape& shape, const Plan& plan, const Situation& situation)
        : site_(site), shape_(shape), plan_(plan), division_(*plan.division), situation_(situation) {
        const Cut::Piece& middle = division_.cut.pieces[plan.pieces() / 2];
        if (!shape.kernel().summaries.empty())
            analysed_ = shape.footprint(middle.member, middle.groups, {.rounded = division_.rounding});
        analysed_.arguments.resize(shape.bindings().size());
    }

    control::ArgumentShare of(size_t index) const {
        const Binding& binding = shape_.bindings()[index];
        control::ArgumentShare share{.name = std::string(shape_.kernel().argument_name(binding.argument)),
                                     .bytes = binding.view.size()};
        if (share.name.empty()) share.name = text("argument {}", binding.argument);
        std::vector<Block> blocks;
        uint64_t sum = 0;
        for (const Division::Piece& piece : division_.pieces) {
            const Accesses& accesses = piece.accesses[index];
            const Region touched = accesses.may_read | accesses.may_write;
            blocks.insert(blocks.end(), touched.blocks().begin(), touched.blocks().end());
            sum += touched.size();
            share.in_a_piece = std::max(share.in_a_piece, touched.size());
            share.written = share.written || !accesses.may_write.empty();
        }
        const uint64_t used = Region::union_of(blocks).size();
        if (const Merge* merge = division_.merge_of(binding.root, shape_.bindings()); merge != nullptr && share.written)
            add_merge(share, *merge, analysed_.arguments[index]);
        else add_copies(share, index, used, sum);
        return share;
    }

private:
    // The pieces touch `used` bytes, and `sum` if each counts its own.
    void add_copies(control::ArgumentShare& share, size_t index, uint64_t used, uint64_t sum) const {
        const bool replicated = share.in_a_piece >= used - used / 16 && 2 * sum >= 3 * used;
        const bool inspected = shape_.pattern() && shape_.pattern()->tells_of(shape_.bindings()[index].argument);
        share.sharing = used == 0 ? "unused" : replicated ? "replicated" : inspected ? "inspected" : "cut";
        share.moved = sum - used;
        Traffic traffic(situation_.planner, shape_.kernel().members);
        traffic.share_out({shape_, plan_, index});
        share.cost = static_cast<Nanos>(traffic.time(site_));
        if (const analysis::Place* place = analysed_.arguments[index].unbounded_read; place != nullptr && replicated)
            share.reason = reason_of(shape_.kernel(), limit_of("each piece may read any part of it", place));
    }

    void add_merge(control::ArgumentShare& share, const Merge& merge, const analysis::ArgumentFootprint& use) const {
        const bool appended =
            std::ranges::any_of(merge.parts, [](const Merge::Part& part) { return part.join.has_value(); });
        share.sharing = appended && use.atomics.empty() ? "appended" : "merged";
        share.moved = most_merged_bytes(merge);
        const auto time_with = [&](std::vector<Merge> merges) {
            auto changed = std::make_shared<Division>(division_);
            changed->merges = std::move(merges);
            return time_of(site_, shape_, {changed, 0, plan_.layout}, situation_);
        };
        share.cost = static_cast<Nanos>(time_with({merge}) - time_with({}));
        const LimitRef why = !use.atomics.empty() ? limit_of("work-groups update the same bytes", use.atomics[0].place)
                             : appended
                                 ? limit_of("each piece appends to a list of its own, and those are joined", use.write)
                             : use.unbounded_write ? limit_of("it may write anywhere in it", use.write)
                                                   : limit_of("work-groups may write the same bytes", use.write);
        share.reason = reason_of(shape_.kernel(), why);
    }

    const Site& site_;
    Shape& shape_;
    const Plan& plan_;
    const Division& division_;
    const Situation& situation_;
    analysis::Footprint analysed_;  // of a piece in the middle
};

}  // namespace

uint64_t plan_id_of(const Ticket& ticket) {
    const Shape& shape = *ticket.shape;
    size_t id = ticket.kernel->identity();
    const auto add = [&](uint64_t value) { boost::hash_combine(id, value * 0x9E3779B97F4A7C15); };
    add(Timings::way_of(ticket.plan));
    add(ticket.plan.is_whole() ? 0 : ticket.plan.division->merges.size());
    for (uint32_t axis = 0; axis < shape.dimensions(); ++axis) add(std::bit_width(shape.global()[axis] - 1));
    for (const Binding& binding : shape.bindings()) add(std::bit_width(binding.view.size()));
    return id;
}

control::Explanation explain(const Ticket& ticket, const Situation& situation) {
    Shape& shape = *ticket.shape;
    const Site& site = *ticket.site;
    control::Explanation told{.global = {shape.global().begin(), shape.global().begin() + shape.dimensions()},
                              .local = {shape.local().begin(), shape.local().begin() + shape.dimensions()},
                              .split = ticket.plan.pieces() > 1};
    if (!told.split) told.reason = reason_of(shape.kernel(), ticket.limit);
    const std::optional<Plan> plan = pieces_to_explain(ticket);
    if (!plan) return told;
    told.cut = describe(*plan);
    told.whole_time =
        static_cast<Nanos>(empty_command + whole_guess(shape, *plan) * site.timings.factor(Timings::whole));
    told.split_time = static_cast<Nanos>(time_of(site, shape, *plan, situation));
    const Sharing sharing(site, shape, *plan, situation);
    for (size_t i = 0; i < shape.bindings().size(); ++i) told.arguments.push_back(sharing.of(i));
    return told;
}

}  // namespace flotilla::partition
