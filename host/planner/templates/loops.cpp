#include "host/planner/templates/loops.hpp"

#include <numeric>

#include "host/planner/period.hpp"
#include "runtime/base/log.hpp"

namespace flotilla {

namespace {

constexpr size_t signatures_kept = 2 * longest_period + 16;
// A look takes about as long as planning a command.
constexpr uint64_t longest_between_looks = 64;
// Recording and rehearsing a round cost about as much as planning this many.
constexpr uint64_t rounds_that_pay = 3;
constexpr uint32_t most_setbacks_counted = 6;
constexpr size_t most_loops_with_setbacks = 256;

uint64_t signature_of(const Likeness& likeness) {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(likeness.key.data()), likeness.key.size()});
}

}  // namespace

bool Loops::remembers(uint64_t turn) const { return turn_ - turn <= std::min(signatures_.size(), longest_period); }

std::optional<uint32_t> Loops::expected() const {
    if (replays_.is_open()) return replays_.position();
    return period_ > 0 && round_.size() == period_ ? std::optional(0U) : std::nullopt;
}

// The template is made only now that the loop is seen to go on.
bool Loops::repeats(const Likeness& likeness) {
    if (replays_.is_open()) return likeness.key == replays_.expected().key;
    if (!expected() || likeness.key != round_.front().likeness.key) return false;
    std::vector<StepId> recorded;
    for (const Recording& command : round_)
        for (const Journal::Emitted& step : command.journal.steps) recorded.push_back(step.step);
    std::optional<Rehearsed> rehearsed = rehearse(round_, graph_, mover_);
    std::shared_ptr<Template> made = rehearsed ? assemble(round_, std::move(*rehearsed), storage_, options_) : nullptr;
    round_.clear();
    if (!made) {
        give_up(false);
        return false;
    }
    if (std::exchange(last_period_, period_) != period_) planned_anew_ = 0;
    planned_anew_ += rounds_that_pay * period_;
    replays_.open(std::move(made), std::move(recorded));
    return true;
}

std::optional<Planned> Loops::replay(const Likeness& likeness, Variation&& variation,
                                     const Replays::Completion& completion) {
    if (!replays_.is_open()) return std::nullopt;
    std::optional<Planned> planned = replays_.replay(likeness.address, std::move(variation), completion);
    if (planned) remember(signatures_[signatures_.size() - period_]);
    return planned;
}

void Loops::remember(uint64_t signature) {
    if (signatures_.size() == 2 * signatures_kept)
        signatures_.erase(signatures_.begin(), signatures_.begin() + signatures_kept);
    signatures_.push_back(signature);
    ++turn_;
}

size_t Loops::look_for_loop() {
    if (turn_ < next_look_) return 0;
    next_look_ = turn_ + std::min(1 + (turn_ - last_break_) / 8, longest_between_looks);
    const auto round_in = [&](uint64_t latest) {
        const std::span<const uint64_t> recent =
            std::span(signatures_).last(std::min<uint64_t>(signatures_.size(), latest));
        return recent.last(find_period(recent).commands);
    };
    std::span<const uint64_t> round = round_in(signatures_kept);
    // An outer loop takes over only once starting its inner one again has cost as much as planning one outer round.
    if (round.size() > last_period_ && planned_anew_ < round.size())
        round = round_in(std::min<uint64_t>(turn_ - last_break_, round.size()));
    loop_ = std::accumulate(round.begin(), round.end(), uint64_t{0});
    const auto setback = setbacks_.find(loop_);
    return setback != setbacks_.end() && turn_ < setback->second.until ? 0 : round.size();
}

bool Loops::prepare(const Likeness& likeness) {
    stop();
    signature_ = signature_of(likeness);
    const auto follows = [&](size_t period) { return signature_ == signatures_[signatures_.size() - period]; };
    if (period_ > 0 && (round_.size() == period_ || !follows(period_))) give_up(false);
    if (const size_t found = period_ == 0 ? look_for_loop() : 0; found > 0 && follows(found)) period_ = found;
    return period_ > 0;
}

void Loops::begin(const CommandOrder& order) {
    storage_changes_ = storage_.changes();
    if (order.likeness == nullptr) {
        ++turn_;
        signature_.reset();
        return forget();
    }
    remember(signature_.value());
    ++planned_anew_;
    if (period_ == 0) return;
    counts_ = mover_.meter().counts();
    round_.push_back({*order.likeness, order.device, order.fence, Journal(graph_.next())});
    graph_.set_journal(&round_.back().journal);
}

std::optional<uint32_t> Loops::end(const Planned& planned) {
    graph_.set_journal(nullptr);
    if (storage_.changes() != storage_changes_) forget();
    if (round_.empty()) return std::nullopt;
    Recording& recording = round_.back();
    recording.final = planned.final;
    recording.order = planned.order;
    recording.writes = planned.writes != nullptr;
    recording.counts = mover_.meter().counts().since(counts_);
    return static_cast<uint32_t>(round_.size() - 1);
}

bool Loops::recurs() {
    if (!signature_) return false;
    if (first_asked_.size() == signatures_kept) first_asked_.clear();
    return first_asked_.try_emplace(*signature_, turn_).first->second < turn_;
}

void Loops::give_up(bool paid) {
    if (paid) {
        setbacks_.erase(loop_);
    } else {
        if (setbacks_.size() == most_loops_with_setbacks) setbacks_.clear();
        Setback& setback = setbacks_[loop_];
        setback.until = turn_ + period_ * ((uint64_t{1} << setback.count) - 1);
        setback.count = std::min(setback.count + 1, most_setbacks_counted);
    }
    round_.clear();
    period_ = 0;
    last_break_ = next_look_ = turn_;
}

void Loops::stop() {
    if (!replays_.is_open()) return;
    const uint64_t count = replays_.close();
    log(LogLevel::debug, "{} commands of a loop were replayed, in rounds of {}", count, period_);
    give_up(count >= rounds_that_pay * period_);
}

void Loops::forget() {
    stop();
    if (period_ > 0) give_up(false);
    signatures_.clear();
    last_break_ = next_look_ = turn_;
}

}  // namespace flotilla
