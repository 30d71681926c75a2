#include "analysis/summary/evaluate.hpp"

#include "analysis/summary/pixels.hpp"
#include "analysis/summary/touches.hpp"
#include "analysis/summary/values.hpp"
#include "runtime/base/error.hpp"

namespace flotilla::analysis {

namespace {

// A few milliseconds' worth, in nodes computed, cases visited and accesses made.
constexpr uint64_t most_effort = 200'000;
constexpr size_t most_touches = 8192;

// For the estimate of the work, where the data decide.
constexpr double usual_rounds = 16;

using Items = std::array<Interval, 3>;

// Walks the blocks of an outline, case by case.
class Evaluation {
public:
    Evaluation(const KernelSummary& kernel, const Launch& launch, const Items& items, const Cycle& cycle, Detail detail)
        : outline_(kernel.outline),
          indices_(indices_of(launch, items, cycle)),
          within_(cycle.period == 0 ? Form(0) : items[cycle.axis].most - indices_[cycle.axis]),
          values_(outline_, launch, indices_, domain_),
          touches_(kernel, launch, detail),
          pixels_(kernel, launch, domain_, values_, touches_) {}

    // Nothing if it takes too long.
    std::optional<Footprint> run() {
        domain_.where(within_, [&] { visit_blocks(0, static_cast<uint32_t>(outline_.blocks.size()), true); });
        if (exhausted()) return std::nullopt;
        return Footprint{touches_.footprints(), work_};
    }

private:
    using Countdowns = Few<std::optional<Countdown>, 2>;

    // A cycle has a variable for its rounds, the last of which may reach past the items.
    std::array<Form, 3> indices_of(const Launch& launch, const Items& items, const Cycle& cycle) {
        std::array<Form, 3> indices;
        for (size_t d = 0; d < 3; ++d) {
            if (cycle.period == 0 || d != cycle.axis) {
                indices[d] = domain_.variable(items[d], Domain::Kind::counted);
                continue;
            }
            const Wide pitch = Wide{cycle.period} * launch.local[d];
            indices[d] =
                domain_.variable({0, (items[d].count() - 1) / pitch}, Domain::Kind::counted) * pitch + items[d].least;
            indices[d].add(domain_.variable({0, Wide{cycle.width} * launch.local[d] - 1}, Domain::Kind::counted));
        }
        return indices;
    }

    bool exhausted() {
        exhausted_ |= values_.effort() + domain_.cases() + steps_ > most_effort || touches_.size() > most_touches ||
                      !domain_.may_nest();
        return exhausted_;
    }

    void visit_blocks(uint32_t begin, uint32_t end, bool certain) {
        for (uint32_t index = begin; index < end && !exhausted(); index = outline_.blocks[index].end) {
            ++steps_;
            const CodeBlock& block = outline_.blocks[index];
            const auto body = [&] { visit_body(index, certain && block.certain); };
            const auto round = [&] { values_.assume(block.condition, true, body); };
            if (block.loop == none) round();
            else visit_loop(block, round);
        }
    }

    void visit_body(uint32_t index, bool certain) {
        const CodeBlock& block = outline_.blocks[index];
        const double points = domain_.points();
        work_.operations += points * block.work.operations;
        work_.loaded += points * block.work.loaded;
        work_.stored += points * block.work.stored;

        // Loops come first: an access may ask for a counter's last value, which must not be remembered within the loop.
        visit_blocks(index + 1, block.end, certain);
        for (auto access = block.accesses.begin(); access != block.accesses.end() && !exhausted();) {
            // Accesses share what they compute, until one has made variables of its own.
            const Domain::Case shared(domain_);
            const uint32_t variables = domain_.variables();
            do visit_access(*access++, certain);
            while (access != block.accesses.end() && domain_.variables() == variables && !exhausted());
        }
    }

    void visit_access(const Access& access, bool certain) {
        ++steps_;
        if (pixels_.is_to_image(access)) return pixels_.add(access, certain);
        const Form offset = values_.integer(access.offset, true);
        const Form count = access.count == none ? 1 : values_.integer(access.count, false);
        const Form stride = access.count == none ? 0 : values_.integer(access.stride, false);
        if (values_.interrupted()) return values_.split([&] { visit_access(access, certain); });
        if (!count.known() || !stride.is_constant()) return touches_.add_anywhere(access);
        const Repeat runs{stride.constant(), domain_.range(count).most};
        if (!Domain::widest.contains({0, std::max(runs.pitch, runs.count)})) return touches_.add_anywhere(access);
        if (runs.count > 0) touches_.add(access, domain_, offset, runs, certain && count.is_constant());
    }

    // Visits the rounds that reach the block.
    void visit_loop(const CodeBlock& block, Then then) {
        const Domain::Case inside(domain_);
        const Loop& loop = outline_.loops[block.loop];
        Countdowns counts;
        for (const LoopTest& test : loop.tests) counts.push_back(values_.countdown(test));
        if (values_.interrupted()) return values_.split([&] { visit_loop(block, then); });

        const Form counter = make_counter(counts);
        values_.set_counter(block.loop, counter);
        if (!counter.known()) {
            domain_.guess(usual_rounds);
            return then();
        }
        if (!loop.complete || counts.empty()) domain_.guess(1);
        apply_tests(block, counts, 0, counter, then);
    }

    Form make_counter(const Countdowns& counts) {
        Wide most = power_of_two(64);
        const Countdown* plain = nullptr;  // the first that does not depend on data
        for (const auto& count : counts) {
            if (!count) continue;
            most = std::min(most, std::max<Wide>(floor_divide(domain_.range(count->slack).most, count->pace) + 1, 0));
            if (!plain && !domain_.is_opaque(count->slack)) plain = &*count;
        }
        if (!plain) {
            const Form counter = domain_.variable({0, most});
            if (counter.known()) domain_.guess(2 * std::min(static_cast<double>(most), usual_rounds));
            return counter;
        }
        // In `for (j = i; j < n; ++j)`, addresses make a rectangle in i and j, but not in i and the round.
        if (plain->pace == 1 && !plain->slack.is_constant() && !plain->start.is_constant() &&
            !domain_.is_opaque(plain->start)) {
            const Form start = plain->start * plain->direction;
            const Interval starts = domain_.range(start);
            const Form position = domain_.variable({starts.least, starts.most + most}, Domain::Kind::counted);
            return position - start;
        }
        return domain_.variable({0, most}, Domain::Kind::counted);
    }

    void apply_tests(const CodeBlock& block, const Countdowns& counts, size_t index, const Form& counter, Then then) {
        if (index == counts.size()) return domain_.where(counter, then);
        const auto next = [&] { apply_tests(block, counts, index + 1, counter, then); };
        if (!counts[index]) {
            domain_.guess(1);
            return next();
        }
        const LoopTest& test = outline_.loops[block.loop].tests[index];
        const Countdown& count = *counts[index];
        if (block.passed >> index & 1) {
            return domain_.where(count.slack - counter * count.pace, [&] {
                values_.set(test.comparison, test.outcome ? 1 : 0);
                next();
            });
        }
        // The block comes before the test, so it runs in the first round, and in each after one that passed.
        const Form earlier = count.slack + count.pace;
        domain_.where(earlier, [&] { domain_.where(earlier - counter * count.pace, next); });
        domain_.where(-earlier - 1, [&] { domain_.where(-counter, next); });
    }

    const Outline& outline_;
    Domain domain_;
    const std::array<Form, 3> indices_;
    const Form within_;  // not negative for the work-items that the launch has
    Values values_;
    Touches touches_;
    Pixels pixels_;
    Work work_;
    uint64_t steps_ = 0;
    bool exhausted_ = false;
};

Footprint everything(const KernelSummary& kernel, const Launch& launch, double items, Detail detail) {
    Footprint footprint;
    Touches touches(kernel, launch, detail);
    for (const CodeBlock& block : kernel.outline.blocks) {
        const double points = block.loop == none ? items : items * usual_rounds;
        footprint.work.operations += points * block.work.operations;
        footprint.work.loaded += points * block.work.loaded;
        footprint.work.stored += points * block.work.stored;
        for (const Access& access : block.accesses) touches.add_anywhere(access);
    }
    footprint.arguments = touches.footprints();
    return footprint;
}

}  // namespace

void ArgumentFootprint::shift(uint64_t bytes) {
    for (Region* region : {&may_read, &may_write, &must_write}) *region = region->shifted(bytes);
    for (AtomicUpdate& update : atomics) update.bytes = update.bytes.shifted(bytes);
    for (Stores& some : stores) {
        some.bytes = some.bytes.shifted(bytes);
        some.grid.phase = (some.grid.phase + bytes) % some.grid.pitch;
    }
}

uint64_t Groups::count(const std::array<uint64_t, 3>& all) const {
    uint64_t product = 1;
    for (size_t d = 0; d < 3; ++d) {
        const uint64_t layers = all[d] * (d == cycle.axis ? cycle.split : 1);
        const uint64_t along = std::min(end[d], layers) - std::min(begin[d], layers);
        product *= cycle.period != 0 && d == cycle.axis ? cycle.count(along) : along;
    }
    return product;
}

Footprint evaluate(const KernelSummary& kernel, Launch launch, const Groups& groups, Detail detail) {
    launch.local[groups.cycle.axis] /= groups.cycle.split;
    require(launch.arguments.size() == kernel.arguments.size() && launch.dimensions <= 3, CL_INVALID_VALUE,
            "the launch does not fit the summary of kernel {}", kernel.name);
    Items items{};
    double item_count = 1;
    bool plain = true;
    for (size_t d = 0; d < launch.dimensions; ++d) {
        // Whatever is past the launch is clipped, so nothing is lost by keeping the products small.
        const auto first_item = [&](uint64_t group) {
            const uint64_t local = launch.local[d];
            return group > launch.global[d] / local ? launch.global[d] : group * local;
        };
        const bool all = launch.local[d] == 0;
        items[d] = {all ? 0 : first_item(groups.begin[d]),
                    Wide{all ? launch.global[d] : first_item(groups.end[d])} - 1};
        if (items[d].count() <= 0) return {std::vector<ArgumentFootprint>(kernel.arguments.size())};
        item_count *= static_cast<double>(items[d].count());
        // NVIDIA's driver cuts an offset to 32 bits, and others do not.
        plain &= launch.offset[d] <= UINT32_MAX && Domain::widest.contains(items[d]);
    }
    if (plain) {
        if (auto footprint = Evaluation(kernel, launch, items, groups.cycle, detail).run())
            return std::move(*footprint);
    }
    if (const Cycle& cycle = groups.cycle; cycle.period != 0)
        item_count *= static_cast<double>(cycle.width) / static_cast<double>(cycle.period);
    return everything(kernel, launch, item_count, detail);
}

}  // namespace flotilla::analysis
