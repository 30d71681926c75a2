// Values that a loop changes by no fixed step, such as a cursor that turns at the end of a row. They are followed from
// the first round on, in *phases*: a round shows the steps, and induction over the domain proves how many rounds keep
// to them. So the effort goes by the turns and not by the rounds.
#include <algorithm>
#include <utility>

#include "analysis/summary/values.hpp"

namespace flotilla::analysis {

namespace {

constexpr size_t most_phases = 256;
// A part of an evaluation's, so that giving up here spoils no other access.
constexpr uint64_t most_following_effort = 80'000;

}  // namespace

// For its life, puts aside what is known of the present round of a loop and of the loops within it.
class Values::OtherRounds {
public:
    OtherRounds(Values& values, uint32_t index)
        : values_(values), loop_(values.outline_.loops[index]), worst_(values.worst_), effort_(values.effort_) {
        known_.reserve(loop_.varying.size());
        for (const NodeId id : loop_.varying) {
            known_.push_back(values.known_[id]);
            const Node& node = values.outline_.nodes[id];
            if (node.op != Op::counter) continue;
            counters_.emplace_back(node.number, values.counters_[node.number]);
            courses_.push_back(std::exchange(values.courses_[node.number], {.open = node.number == index}));
        }
        if (values.following_++ == 0)
            values.following_limit_ =
                effort_ + most_following_effort - std::min(values.following_effort_, most_following_effort);
    }
    OtherRounds(const OtherRounds&) = delete;

    ~OtherRounds() {
        // Backwards, so that the first of two notes on one thing counts.
        for (size_t i = known_.size(); i-- > 0;) values_.known_[loop_.varying[i]] = known_[i];
        for (size_t i = counters_.size(); i-- > 0;) {
            values_.counters_[counters_[i].first] = counters_[i].second;
            values_.courses_[counters_[i].first] = std::move(courses_[i]);
        }
        values_.worst_ = worst_;
        if (--values_.following_ == 0) values_.following_effort_ += values_.effort_ - effort_;
    }

private:
    Values& values_;
    const Loop& loop_;
    Fidelity worst_;
    uint64_t effort_;
    std::vector<Known> known_;
    Few<std::pair<uint64_t, Known>, 2> counters_;
    Few<Course, 2> courses_;
};

std::vector<Values::Phase>& Values::phases_of(const Node& of) {
    Course& course = courses_[of.a - 1];
    course.phases.resize(outline_.loops[of.a - 1].systems.size());
    return course.phases[of.b];
}

Form Values::recurrence(NodeId id) {
    const Node& of = outline_.nodes[id];
    const uint32_t index = of.a - 1;
    const Loop& loop = outline_.loops[index];
    const auto which =
        static_cast<size_t>(std::ranges::find(system_of(of), id, &Recurrence::value) - system_of(of).begin());
    courses_.resize(outline_.loops.size());
    if (courses_[index].open || (following_ > 0 && effort_ >= following_limit_)) return Form::unknown();
    const Form counter = integer(loop.counter, false);
    if (!counter.known()) return counter;
    const auto [least, most] = domain_.range(counter);
    if (most <= 0) return value(system_of(of)[which].first);
    if (!follow(of, most)) return Form::unknown();

    const std::vector<Phase>& phases = phases_of(of);
    const auto phase_of = [&](Wide round) {
        return std::ranges::partition_point(phases, [&](const Phase& one) { return one.begin + one.rounds <= round; });
    };
    const auto first = phase_of(least);
    const auto last = phase_of(most);
    if (first == phases.end()) return domain_.settled(phases.back().end[which]);
    if (!std::all_of(first, last, [&](const Phase& phase) { return phase.end[which].known(); })) return Form::unknown();
    const Form start = domain_.settled(first->start[which]);
    if (most == first->begin) return start;
    if (!first->steps.empty() && most <= first->begin + first->rounds)
        return start + (counter - first->begin) * first->steps[which];
    const Phase& middle = first[(last - first - 1) / 2];
    return ask(counter - (middle.begin + middle.rounds));
}

// False unless the loop's phases then cover so many rounds.
bool Values::follow(const Node& of, Wide rounds) {
    std::erase_if(phases_of(of), [&](const Phase& phase) { return !domain_.holds(phase.stamp); });
    const auto covered = [](const std::vector<Phase>& some) {
        return some.empty() ? 0 : some.back().begin + some.back().rounds;
    };
    if (covered(phases_of(of)) >= rounds) return true;
    std::vector<Phase> phases = std::exchange(phases_of(of), {});
    {
        const OtherRounds other(*this, of.a - 1);
        State state = phases.empty() ? State() : phases.back().end;
        if (phases.empty())
            for (const Recurrence& each : system_of(of)) state.push_back(value(each.first));
        while (covered(phases) < rounds && phases.size() < most_phases && effort_ < following_limit_) {
            std::optional<Phase> phase = phase_from(of, covered(phases), state, rounds - covered(phases));
            if (!phase) break;
            state = phases.emplace_back(std::move(*phase)).end;
        }
    }
    phases_of(of) = std::move(phases);
    return covered(phases_of(of)) >= rounds;
}

// Nothing if the domain must be cut first.
std::optional<Values::Phase> Values::phase_from(const Node& of, Wide begin, const State& start, Wide most_rounds) {
    Phase phase{begin, 1, start, {}, next_state(of, begin, start), domain_.stamp()};
    if (interrupted()) return std::nullopt;
    for (size_t i = 0; i < start.size(); ++i) {
        const unsigned bits = outline_.nodes[system_of(of)[i].value].bits;
        const bool stays_unknown = !start[i].known() && !phase.end[i].known();
        const Form step =
            stays_unknown ? 0 : domain_.settled(phase.end[i]).add(domain_.settled(start[i]), -1).wrap(bits);
        if (!step.is_constant()) {
            phase.steps.clear();
            return phase;
        }
        phase.steps.push_back(step.constant());
    }
    // Most phases last to the end, or else for one round.
    Wide too_many = most_rounds + 1;
    for (Wide tried = most_rounds; too_many > phase.rounds + 1;) {
        (keeps_its_steps(of, phase, tried) ? phase.rounds : too_many) = tried;
        tried = phase.rounds == 1 ? 2 : (phase.rounds + too_many) / 2;
    }
    for (size_t i = 0; i < start.size(); ++i) phase.end[i] = start[i] + Form(phase.steps[i]) * phase.rounds;
    return phase;
}

bool Values::keeps_its_steps(const Node& of, const Phase& phase, Wide rounds) {
    const Domain::Case any_round(domain_);
    const Form round = domain_.variable({0, rounds - 1});
    if (!round.known() || effort_ >= following_limit_) return false;
    State state;
    for (size_t i = 0; i < phase.start.size(); ++i) state.push_back(phase.start[i] + round * phase.steps[i]);
    const bool was_proving = std::exchange(proving_, true);
    const State next = next_state(of, round + phase.begin, state);
    proving_ = was_proving;
    for (size_t i = 0; i < state.size(); ++i) {
        const unsigned bits = outline_.nodes[system_of(of)[i].value].bits;
        const Form error = (domain_.settled(next[i]) - domain_.settled(state[i]) - phase.steps[i]).wrap(bits);
        if (phase.start[i].known() && (!error.is_constant() || error.constant() != 0)) return false;
    }
    return true;
}

Values::State Values::next_state(const Node& of, const Form& round, const State& state) {
    const uint32_t index = of.a - 1;
    const Loop& loop = outline_.loops[index];
    for (const NodeId id : loop.varying) {
        known_[id].stamp = Domain::never;
        const Node& node = outline_.nodes[id];
        if (node.op != Op::counter) continue;
        counters_[node.number].stamp = Domain::never;
        courses_[node.number].phases.clear();
    }
    set_counter(index, round);
    for (size_t i = 0; i < state.size(); ++i)
        if (state[i].known()) set(system_of(of)[i].value, state[i]);
    ++effort_;
    State next;
    for (const Recurrence& each : system_of(of)) next.push_back(value(each.next));
    return next;
}

}  // namespace flotilla::analysis
