#include "host/partitioner/tables.hpp"

#include "host/partitioner/candidates.hpp"
#include "host/partitioner/costs.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

constexpr uint64_t largest_table = 64_KiB;
constexpr uint64_t word_size = sizeof(int32_t);
// A shorter launch would lose more by waiting for the reading than it can gain.
constexpr double least_time = 200_us;
constexpr uint32_t most_whole_in_a_row = 8;

std::vector<Binding> tables_of(const Launch& launch) {
    const analysis::KernelSummary& summary = *launch.kernel().summaries.front();
    std::vector<Binding> tables;
    for (const Binding& binding : launch.whole.bindings) {
        const uint64_t start = std::get<arg::Memory>(launch.whole.call.arguments[binding.argument]).start;
        if (summary.arguments[binding.argument].looked_up && binding.view.size() >= word_size &&
            binding.view.size() <= largest_table && start % word_size == 0 && !writes_to(launch, binding))
            tables.push_back({binding.argument, binding.root, binding.view});
    }
    return tables;
}

// With the launch's present bounds, and the cut that suits it best.
DivisionRef division_of(const Tables::Request& request) {
    const auto& [launch, site, situation, by_cost, checks_access] = request;
    Shape& shape = *site.shape_of(launch, situation.planner, checks_access);
    const Partition widest = widest_partition(shape, Weights(launch.kernel().members.size(), 1), exactly);
    return shape.divide(Cut::blocks(widest.axis, apportion(shape.layers()[widest.axis], widest.weights)));
}

bool writes_apart(const Division& division) { return division.mergeable && division.merges.empty(); }

// Where much is read by several pieces, an inspection does better.
bool is_apart(const Division& division) {
    uint64_t sum = 0;
    uint64_t used = 0;
    for (size_t binding = 0; binding < division.pieces.front().accesses.size(); ++binding) {
        Region all;
        uint64_t own = 0;
        for (const Division::Piece& piece : division.pieces) {
            const Region touched = piece.accesses[binding].may_read | piece.accesses[binding].may_write;
            own += touched.size();
            all |= touched;
        }
        if (all.size() <= largest_table) continue;
        sum += own;
        used += all.size();
    }
    return writes_apart(division) && sum <= used + used / 8;
}

bool lies_within(const Launch::Bounds& inner, const Launch::Bounds& outer) {
    return inner.argument == outer.argument && inner.words.least >= outer.words.least &&
           inner.words.most <= outer.words.most;
}

}  // namespace

class Tables::Reading : public Pass {
public:
    Reading(std::vector<Binding> tables, DeviceId device) : tables_(std::move(tables)), device_(device) {}

    bool serves(const std::vector<Binding>& tables) const { return tables == tables_ && !watch_->tripped; }
    bool has_ended() const { return ended_; }
    const WatchRef& watch() const { return watch_; }
    // None if it has failed.
    const std::vector<Launch::Bounds>& bounds() const { return bounds_; }

    std::vector<Task> tasks(Workspace&) override {
        std::vector<Task> reads;
        for (const Binding& table : tables_) {
            const uint64_t size = round_down(table.view.size(), word_size);
            const auto address = reinterpret_cast<uintptr_t>(words_.emplace_back(size / word_size).data());
            reads.push_back({device_, task::Read{{table.root, Box::of(Range::sized(table.view.begin, size))},
                                                 Box::of(Range::sized(address, size))}});
        }
        return reads;
    }

    void planned(const Planner& planner) override {
        for (const Binding& table : tables_) planner.watch(table.root, table.view, watch_);
    }

    void end_pass(bool done) override {
        ended_ = true;
        for (size_t i = 0; done && i < tables_.size(); ++i) {
            const auto [least, most] = std::ranges::minmax(words_[i]);
            // A load just past its end finds a zero.
            bounds_.push_back({tables_[i].argument, {std::min(least, 0), std::max(most, 0)}});
        }
        words_.clear();
    }

private:
    const std::vector<Binding> tables_;
    const DeviceId device_;
    const WatchRef watch_ = std::make_shared<Watch>();
    std::vector<std::vector<int32_t>> words_;
    std::vector<Launch::Bounds> bounds_;
    bool ended_ = false;
};

// Whether the pieces' writes overlap, but would not if the tables had only zeros.
bool Tables::is_promising(const Request& request, const std::vector<Binding>& tables) {
    const auto& [launch, site, situation, by_cost, checks_access] = request;
    if (promising_) return true;
    Shape& shape = *site.shape_of(launch, situation.planner, checks_access);
    if (by_cost && whole_guess(shape, {}) * site.timings.factor(Timings::whole) < least_time) return false;
    if (writes_apart(*division_of(request))) return false;
    for (const Binding& table : tables) launch.bounds.push_back({table.argument});
    promising_ = is_apart(*division_of(request));
    launch.bounds.clear();
    return promising_;
}

Tables::Answer Tables::pause(const Site& site) {
    paused_until_ = site.launches + (uint64_t{4} << std::min(3 * pauses_++, 30U));
    promising_ = false;
    whole_in_a_row_ = 0;
    return {};
}

Tables::Answer Tables::ask(const Request& request) {
    const auto& [launch, site, situation, by_cost, checks_access] = request;
    if (site.launches < paused_until_) return {};
    std::vector<Binding> tables = tables_of(launch);
    if (tables.empty() || !is_promising(request, tables)) return pause(site);
    if (!reading_ || !reading_->serves(tables)) {
        if (launch.passes++ >= most_passes_for_a_launch) return {};
        const Members& members = launch.kernel().members;
        reading_ = std::make_shared<Reading>(std::move(tables), members[situation.usual_member(members)].device);
        return {.pass = reading_};
    }
    if (!reading_->has_ended()) {
        const TicketRef pass = pass_.lock();
        return {.after = pass ? pass->command : std::weak_ptr<Command>()};
    }
    if (reading_->bounds().empty()) {
        reading_.reset();
        return pause(site);
    }
    // Wider bounds that have served keep the plans that were made for them.
    const bool known = std::ranges::equal(reading_->bounds(), bounds_, lies_within);
    launch.bounds = known ? bounds_ : reading_->bounds();
    if (!known && !is_apart(*division_of(request))) {
        launch.bounds.clear();
        return pause(site);
    }
    bounds_ = launch.bounds;
    return {reading_->watch()};
}

void Tables::used_for(const Plan& plan, const Site& site) {
    whole_in_a_row_ = plan.is_whole() ? whole_in_a_row_ + 1 : 0;
    if (whole_in_a_row_ == most_whole_in_a_row) pause(site);
}

}  // namespace flotilla::partition
