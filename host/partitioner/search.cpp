#include "host/partitioner/search.hpp"

#include <cmath>
#include <numeric>
#include <set>

#include "host/partitioner/candidates.hpp"
#include "host/partitioner/distribution.hpp"
#include "host/planner/planner.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::partition {
namespace {

constexpr size_t most_producers = 8;
constexpr size_t most_aligned_candidates = 24;
constexpr size_t sites_to_start_from = 3;
constexpr int most_passes = 4;
constexpr uint64_t least_roaming_bytes = 256_KiB;
// A new plan moves bytes that the model may not see.
constexpr double least_gain = 0.05;

constexpr double effort_of_a_footprint = 5_us;
constexpr double effort_of_a_block = 300;

const Accesses& whole_accesses(const Occurrence& launch, size_t binding) {
    return launch.shape->whole(launch.site->rounding_for_trials())->pieces.front().accesses[binding];
}

// Partly, as a wall does, or else so far that nothing earlier counts.
bool covers(const Region& written, const Region& read) {
    return written.size() >= read.size() / 2 &&
           intersection(written.hull(), read.hull()).size() >= read.hull().size() - read.hull().size() / 8;
}

bool is_used(std::span<const Occurrence* const> commands, RootId root) {
    return std::ranges::any_of(commands, [&](const Occurrence* command) {
        return command->target == root || std::ranges::count(command->roots, root) > 0;
    });
}

}  // namespace

Search::Search(const Situation& situation, std::span<const Occurrence* const> history, size_t round,
               double rounds_ahead)
    : situation_(situation), rounds_ahead_(rounds_ahead) {
    for (const Occurrence* launch : history.last(round))
        if (launch->site) sites_[index_of(*launch)].launches.push_back(launch);
    for (Variable& variable : sites_) {
        const Site& site = *variable.site;
        if (site.has_partition) variable.candidates.push_back({site.partition});
        // A sweep's launches have nothing to do with the bytes of the round before.
        if (site.sweep && site.has_partition && history.size() > 1) continue;
        for (Partition& partition : candidates_for(site, *variable.launches.back()->shape, situation))
            variable.candidates.push_back({std::move(partition)});
    }
    std::set<RootId> fetched;
    for (size_t at = history.size() - round; at < history.size(); ++at) {
        const Occurrence& launch = *history[at];
        for (size_t i = 0; launch.site && i < launch.roots.size(); ++i) {
            const Port input{&launch, index_of(launch), i};
            if (situation.planner.storage().has_root(launch.roots[i]) &&
                !launch.shape->bindings()[i].accesses.inputs().empty() &&
                (fetched.insert(launch.roots[i]).second || history.size() == 1)) {
                Variable& variable = sites_[input.site];
                const bool fresh = history.size() > 1 && !is_used(history.first(at), launch.roots[i]);
                (fresh ? variable.fresh_inputs : variable.first_inputs).push_back(input);
            }
            trace(history.first(at), input);
        }
    }
}

size_t Search::index_of(const Occurrence& launch) {
    auto found = std::ranges::find(sites_, launch.site.get(), &Variable::site);
    if (found == sites_.end()) found = sites_.insert(sites_.end(), {launch.site.get()});
    return static_cast<size_t>(found - sites_.begin());
}

// Goes back to the launches that wrote the input. Writes and fills leave bytes where they are wanted.
void Search::trace(std::span<const Occurrence* const> earlier, const Port& consumer) {
    if (earlier.empty()) return;
    const Region read = whole_accesses(*consumer.launch, consumer.binding).inputs();
    Flow flow{.consumer = consumer, .bytes = static_cast<double>(read.size())};
    RootId root = consumer.launch->roots[consumer.binding];
    bool found = read.empty();
    for (size_t at = earlier.size(); at-- > 0 && !found && flow.producers.size() < most_producers;) {
        const Occurrence& before = *earlier[at];
        if (before.target == root && covers(before.written, read)) {
            root = before.source;
            found = root == RootId::none;
        }
        const auto site = std::ranges::find(sites_, before.site.get(), &Variable::site);
        for (size_t i = 0; site != sites_.end() && i < before.roots.size(); ++i) {
            if (before.roots[i] != root) continue;
            const Port port{&before, static_cast<size_t>(site - sites_.begin()), i};
            const Accesses& accesses = whole_accesses(before, i);
            if (accesses.may_write.empty() && flow.producers.empty() && !flow.reader && covers(accesses.may_read, read))
                flow.reader = port;
            if (!overlap(accesses.may_write.hull(), read.hull())) continue;
            flow.producers.push_back(port);
            found = found || covers(accesses.may_write, read);
        }
    }
    if (flow.producers.empty()) return;

    const auto same_port = [](const Port& a, const Port& b) {
        return a.launch->shape == b.launch->shape && a.binding == b.binding;
    };
    for (const size_t index : sites_[consumer.site].flows) {
        Flow& other = flows_[index];
        if (same_port(other.consumer, consumer) && std::ranges::equal(other.producers, flow.producers, same_port) &&
            other.reader.has_value() == flow.reader.has_value() &&
            (!flow.reader || same_port(*other.reader, *flow.reader)))
            return void(++other.times);
    }
    std::set<size_t> concerned{consumer.site, flow.reader.value_or(consumer).site};
    for (const Port& producer : flow.producers) concerned.insert(producer.site);
    for (const size_t site : concerned) sites_[site].flows.push_back(flows_.size());
    flows_.push_back(std::move(flow));
}

const Search::Trial& Search::trial(size_t site, size_t candidate, const Occurrence& launch) {
    const Site& state = *sites_[site].site;
    Candidate& tried = sites_[site].candidates[candidate];
    KnownShape& shape = *launch.shape;
    if (const auto found = std::ranges::find(tried.trials, &shape, &Trial::shape); found != tried.trials.end())
        return *found;
    Trial made{&shape};
    // A cut that was aligned with another launch's is not to be had from where the bytes lie.
    if (candidate == 0 && state.has_partition && state.loop != 0 && shape.era == state.era &&
        !tried.partition.is_whole() && shape.choice.kind == tried.partition.kind)
        made.plan = shape.choice.plan;
    else if (tried.partition.is_whole() || !why_only_whole(shape))
        made.plan = apply(tried.partition, shape, launch.roots, situation_, state.rounding_for_trials());
    const bool runs = made.plan && can_run(state, shape, *made.plan, situation_.planner);
    made.time = runs ? partition::time_of(state, shape, *made.plan, situation_) : HUGE_VAL;
    if (runs && tried.partition.kind == Partition::Kind::local) made.time /= state.sweep.value_or(1);
    effort_ += effort_of_a_footprint * static_cast<double>(made.plan ? made.plan->pieces() : 2);
    return tried.trials.emplace_back(std::move(made));
}

double Search::own_time(size_t site, size_t candidate) {
    const Variable& variable = sites_[site];
    std::optional<double>& known = sites_[site].candidates[candidate].time;
    if (known) return *known;
    double time = 0;
    for (const Occurrence* launch : variable.launches) time += trial(site, candidate, *launch).time;
    if (time == HUGE_VAL) return known.emplace(time);

    const auto time_to_fetch = [&](const std::vector<Port>& inputs) {
        Traffic traffic(situation_.planner, variable.launches.front()->shape->kernel().members);
        for (const Port& input : inputs)
            traffic.fetch(*input.launch->shape, *trial(site, candidate, *input.launch).plan, input.binding,
                          input.launch->roots[input.binding]);
        effort_ += effort_of_a_block * static_cast<double>(traffic.effort());
        return traffic.time(*variable.site);
    };
    // A sweep needs other bytes each time, but is gathered only once.
    const bool gathers =
        variable.site->sweep && variable.candidates[candidate].partition.kind == Partition::Kind::gathered;
    const double rounds = std::max(rounds_ahead_, gathers ? static_cast<double>(variable.site->launches) : 0);
    return known.emplace(time + time_to_fetch(variable.first_inputs) / rounds + time_to_fetch(variable.fresh_inputs));
}

bool Search::roams() const {
    return std::ranges::any_of(sites_, [](const Variable& variable) {
        return std::ranges::any_of(variable.fresh_inputs, [](const Port& input) {
            return input.launch->shape->bindings()[input.binding].view.size() >= least_roaming_bytes;
        });
    });
}

// A site that is undecided costs nothing.
double Search::flow_time(Flow& flow, const Choices& choices) {
    if (choices[flow.consumer.site] == undecided) return 0;
    Few<size_t, 4> key{choices[flow.consumer.site], choices[flow.reader.value_or(flow.consumer).site]};
    for (const Port& producer : flow.producers) key.push_back(choices[producer.site]);
    const auto [known, is_new] = flow.known_times.try_emplace(key, 0);
    if (!is_new) return known->second;

    const auto use_of = [&](const Port& port) -> std::optional<Traffic::Use> {
        if (choices[port.site] == undecided) return std::nullopt;
        const std::optional<Plan>& plan = trial(port.site, choices[port.site], *port.launch).plan;
        return plan ? std::optional<Traffic::Use>({*port.launch->shape, *plan, port.binding}) : std::nullopt;
    };
    const std::optional<Traffic::Use> consumer = use_of(flow.consumer);
    if (!consumer) return 0;
    Traffic from_producers(situation_.planner, consumer->shape.kernel().members);
    Traffic after_reader = from_producers;
    for (const Port& port : flow.producers)
        if (const std::optional<Traffic::Use> producer = use_of(port)) from_producers.pass_on(*producer, *consumer);
    double time = from_producers.time(*sites_[flow.consumer.site].site);
    if (const auto reader = flow.reader && time > 0 ? use_of(*flow.reader) : std::nullopt) {
        after_reader.add_to(*reader, *consumer);
        time = std::min(time, after_reader.time(*sites_[flow.consumer.site].site));
    }
    effort_ += effort_of_a_block * static_cast<double>(from_producers.effort() + after_reader.effort());
    return known->second = time * flow.times;
}

// All that depends on the site's choice, or some of it if that is past `bound` already.
double Search::local_time(size_t site, const Choices& choices, double bound) {
    double time = own_time(site, choices[site]);
    for (auto flow = sites_[site].flows.begin(); flow != sites_[site].flows.end() && time < bound; ++flow)
        time += flow_time(flows_[*flow], choices);
    return time;
}

double Search::time_of(const Choices& choices) {
    double time = 0;
    for (size_t site = 0; site < sites_.size(); ++site) time += own_time(site, choices[site]);
    for (auto flow = flows_.begin(); flow != flows_.end() && time < HUGE_VAL; ++flow) time += flow_time(*flow, choices);
    return time;
}

// Offers the site the cuts that line up with the launch that it exchanges the most bytes with.
void Search::add_aligned(size_t site, const Choices& choices) {
    Variable& variable = sites_[site];
    std::optional<std::pair<Port, Port>> heaviest;  // its own port, and the other's
    double most = 0;
    for (const size_t index : variable.flows) {
        const Flow& flow = flows_[index];
        const bool consumes = flow.consumer.site == site;
        for (const Port& producer : flow.producers) {
            const Port& other = consumes ? producer : flow.consumer;
            if (other.site == site || (!consumes && producer.site != site) || choices[other.site] == undecided)
                continue;
            const std::optional<Plan>& plan = trial(other.site, choices[other.site], *other.launch).plan;
            const auto written =
                static_cast<double>(whole_accesses(*producer.launch, producer.binding).may_write.size());
            const double bytes = std::min(flow.bytes, written) * flow.times;
            if (!plan || plan->is_whole() || bytes <= most) continue;
            most = bytes;
            heaviest = {consumes ? flow.consumer : producer, other};
        }
    }
    if (!heaviest || variable.candidates.size() == 1 || variable.candidates.size() >= most_aligned_candidates) return;
    const auto& [own, other] = *heaviest;
    Shape& shape = *own.launch->shape;
    if (why_only_whole(shape) || shape.kernel().members.size() != other.launch->shape->kernel().members.size()) return;
    const Plan theirs = *trial(other.site, choices[other.site], *other.launch).plan;
    for (uint32_t axis = shape.dimensions(); axis-- > 0;) {
        const std::vector<Shape::Track>& tracks = shape.tracks(axis);
        const auto track = std::ranges::find(tracks, own.binding, &Shape::Track::binding);
        if (track == tracks.end()) continue;
        const std::optional<Cut> cut =
            follow(shape, axis, *track,
                   distribution_of(*other.launch->shape, theirs, other.binding, reach_of(shape, axis, *track)));
        const auto has_it = [&](const Candidate& candidate) {
            const auto tried = std::ranges::find(candidate.trials, &shape, &Trial::shape);
            return tried != candidate.trials.end() && tried->plan && tried->plan->division &&
                   tried->plan->division->cut == *cut;
        };
        if (!cut || cut->pieces.size() < 2 || std::ranges::any_of(variable.candidates, has_it)) continue;
        const Plan plan = plan_of(*cut, shape, variable.site->rounding_for_trials());
        const bool runs = can_run(*variable.site, shape, plan, situation_.planner);
        const double time = runs ? partition::time_of(*variable.site, shape, plan, situation_) : HUGE_VAL;
        effort_ += effort_of_a_footprint * static_cast<double>(plan.pieces());
        variable.candidates.push_back({{Partition::Kind::following, axis}, {{&shape, plan, time}}});
    }
}

// Gives whether that changed anything.
bool Search::choose(size_t site, Choices& choices) {
    add_aligned(site, choices);
    const size_t before = choices[site];
    size_t best = before == undecided ? 0 : before;
    choices[site] = best;
    double least = local_time(site, choices, HUGE_VAL);
    for (size_t candidate = 0; candidate < sites_[site].candidates.size(); ++candidate) {
        choices[site] = candidate;
        const double time = candidate == best ? least : local_time(site, choices, least);
        if (time >= 0.999 * least) continue;
        least = time;
        best = candidate;
    }
    return (choices[site] = best) != before;
}

Search::Choices Search::improved(Choices choices) {
    for (int pass = 0, changes = 1; pass < most_passes && changes > 0; ++pass) {
        changes = 0;
        for (size_t site = 0; site < sites_.size(); ++site) changes += choose(site, choices) ? 1 : 0;
        if (sites_.size() == 1) break;
    }
    return choices;
}

// One site's choice decides its neighbours', and theirs the next. No single change gets from rows to columns.
Search::Choices Search::spread_from(size_t site, size_t candidate) {
    Choices choices(sites_.size(), undecided);
    choices[site] = candidate;
    std::deque<size_t> reached{site};
    const auto reach = [&](size_t next) {
        if (choices[next] != undecided) return;
        choose(next, choices);
        reached.push_back(next);
    };
    for (size_t rest = 0; rest < sites_.size(); reach(rest++)) {
        for (; !reached.empty(); reached.pop_front()) {
            for (const size_t index : sites_[reached.front()].flows) {
                const Flow& flow = flows_[index];
                // Having read the same bytes before gives a launch nothing to line up with.
                if (flow.consumer.site != reached.front() &&
                    std::ranges::count(flow.producers, reached.front(), &Port::site) == 0)
                    continue;
                reach(flow.consumer.site);
                for (const Port& producer : flow.producers) reach(producer.site);
            }
        }
    }
    return choices;
}

Search::Choices Search::best(double budget) {
    const Choices present(sites_.size(), 0);
    Choices best = improved(present);
    double least = time_of(best);
    const auto consider = [&](const Choices& start) {
        Choices found = improved(start);
        const double time = time_of(found);
        if (time >= least) return;
        least = time;
        best = std::move(found);
    };
    if (sites_.size() > 1) {
        // Where two launches disagree at the greatest cost, either might set the cut for all.
        const auto time = [&](Flow& flow) { return flow_time(flow, best); };
        if (const auto worst = std::ranges::max_element(flows_, {}, time);
            worst != flows_.end() && time(*worst) > least_gain * least) {
            const Choices first = best;
            for (const size_t site : std::set{worst->consumer.site, worst->producers.front().site})
                consider(spread_from(site, first[site]));
        }

        Choices together = present;
        for (size_t site = 0; site < sites_.size(); ++site)
            for (size_t i = 0; i < candidates(site); ++i)
                if (sites_[site].candidates[i].partition.kind == Partition::Kind::gathered) together[site] = i;
        consider(together);

        std::vector<size_t> longest(sites_.size());
        std::iota(longest.begin(), longest.end(), 0);
        std::ranges::stable_sort(longest, std::greater(), [&](size_t site) { return own_time(site, together[site]); });
        longest.resize(std::min(longest.size(), sites_to_start_from));
        // On many members the budget is spent by now, and the loop would keep whatever cut its sites agree on.
        bool any_start = false;
        for (const size_t site : longest) {
            for (size_t i = 0, count = candidates(site); i < count && (effort_ < budget || !any_start); ++i) {
                const Partition::Kind kind = sites_[site].candidates[i].partition.kind;
                if ((kind != Partition::Kind::blocks && kind != Partition::Kind::tiles) || own_time(site, i) >= least)
                    continue;
                consider(spread_from(site, i));
                any_start = any_start || i > 0;  // the first is the present one
            }
        }
    }
    const bool has_choices = std::ranges::all_of(sites_, [](const Variable& each) { return each.site->has_partition; });
    return has_choices && least > (1 - least_gain) * time_of(present) ? present : best;
}

LimitRef Search::why_whole(size_t site) {
    static const LimitRef side_by_side =
        limit_of("its launches run side by side instead, each on the member that has its bytes");
    static const LimitRef too_short = limit_of("it is too short to gain from being split");
    static const LimitRef too_far = limit_of("moving its bytes would cost more than splitting gains");
    const Variable& variable = sites_[site];
    const Site& state = *variable.site;
    KnownShape& shape = *variable.launches.back()->shape;
    if (LimitRef only = why_only_whole(shape)) return only;
    const Weights weights = situation_.weights(shape.kernel().members);
    if (std::ranges::count(weights, 0.0) + 1 == std::ssize(weights)) return why_it_cannot_run(state, {});

    const Trial* quickest = nullptr;
    for (const Candidate& candidate : variable.candidates)
        for (const Trial& tried : candidate.trials)
            if (tried.shape == &shape && tried.plan && !tried.plan->is_whole() &&
                (!quickest || tried.time < quickest->time))
                quickest = &tried;
    if (quickest != nullptr && quickest->time == HUGE_VAL) return why_it_cannot_run(state, *quickest->plan);
    if (quickest != nullptr && quickest->plan->division->overlap)
        return continued(*quickest->plan->division->overlap, "and merging would cost more than splitting gains");
    if (state.sweep.value_or(1) > 1) return side_by_side;
    if (quickest == nullptr || quickest->time >= partition::time_of(state, shape, {shape.whole(roughly)}, situation_))
        return too_short;
    const LimitRef& replication = quickest->plan->division->replication;
    return replication ? continued(*replication, "which would cost more than splitting gains") : too_far;
}

void Search::tell(size_t site, Choices choices) {
    const Occurrence& last = *sites_[site].launches.back();
    const size_t chosen = choices[site];
    std::string weighed;
    for (size_t& each = choices[site] = 0; each < candidates(site); ++each)
        if (const std::optional<Plan>& plan = trial(site, each, last).plan)
            weighed += text("\n  {} {}: {:.0f} us", each == chosen ? '*' : ' ',
                            plan->division ? describe(*plan) : "gathered", local_time(site, choices, HUGE_VAL) / 1_us);
    log(LogLevel::debug, "launch {} of {}, with {} work-groups and {} other sites:{}", sites_[site].site->launches,
        last.shape->kernel().name, last.shape->groups(), sites_.size() - 1, weighed);
}

void Search::commit(const Choices& choices, uint64_t loop) {
    for (size_t index = 0; index < sites_.size(); ++index) {
        Variable& variable = sites_[index];
        Site& site = *variable.site;
        if (variable.candidates.size() == 1) continue;
        const Candidate& chosen = variable.candidates[choices[index]];
        const Occurrence& last = *variable.launches.back();
        const Trial& latest = trial(index, choices[index], last);
        if (latest.time == HUGE_VAL) continue;
        if (logs(LogLevel::debug)) tell(index, choices);
        site.limit = latest.plan->is_whole() ? why_whole(index) : nullptr;
        site.partition = chosen.partition;
        site.has_partition = true;
        site.rounding = roughly;
        site.guess = whole_guess(*last.shape, *latest.plan);
        site.factor = site.timings.factor(Timings::way_of(*latest.plan));
        site.expected = latest.time;
        site.loop = loop;
        ++site.era;
        for (const Occurrence* launch : variable.launches) {
            const Trial& tried = *std::ranges::find(chosen.trials, launch->shape.get(), &Trial::shape);
            if (tried.time == HUGE_VAL) continue;
            launch->shape->choice = {chosen.partition.kind, *tried.plan, site.limit};
            launch->shape->era = site.era;
        }
    }
}

}  // namespace flotilla::partition
