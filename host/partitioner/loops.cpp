#include "host/partitioner/loops.hpp"

#include <numeric>
#include <set>

#include "host/planner/period.hpp"

namespace flotilla::partition {
namespace {

// Enough for two of the longest rounds.
constexpr size_t commands_kept = 2 * longest_period + 16;
constexpr size_t most_known_loops = 256;
constexpr size_t most_patience = 16;
constexpr size_t nearby = 64;

}  // namespace

const LoopRef& History::loop_of(uint64_t signature) const {
    if (current_ && current_->has(signature)) return current_;
    return outer_ && outer_->has(signature) ? outer_ : rest_;
}

const LoopRef& History::add(uint64_t signature, Occurrence command, double expected) {
    if (outer_ && loop_of(signature) == outer_) current_ = std::exchange(outer_, nullptr);
    // A short loop needs no long memory of its launches, only of their signatures.
    const size_t kept =
        current_ && !outer_ && strays_ == 0 && since_look_ > nearby ? 2 * current_->commands + nearby : commands_kept;
    commands_.emplace_back(std::move(command), expected);
    while (commands_.size() > std::min(kept, commands_kept)) commands_.pop_front();
    if (signatures_.size() == 2 * commands_kept)
        signatures_.erase(signatures_.begin(), signatures_.begin() + commands_kept);
    signatures_.push_back(signature);

    Loop& loop = *loop_of(signature);
    ++loop.seen;
    loop.elapsed += expected;
    ++since_look_;
    if (loop.id == 0) ++strays_;
    // Some of a loop's commands may go on alone, with no stray to tell of it.
    else if (signature != signatures_[signatures_.size() - 1 - loop.commands]) ++out_of_turn_;
    if (strays_ > 0 ? since_look_ >= patience_
                    : out_of_turn_ > 2 * loop.commands || since_look_ >= 4 * std::max(loop.commands, nearby))
        look_for_loop();
    return loop_of(signature);
}

void History::look_for_loop() {
    const std::span<const uint64_t> recent = std::span(signatures_).last(std::min(signatures_.size(), commands_kept));
    const auto [period, explained] = find_period(recent, current_ ? current_->commands : longest_period);
    const std::span<const uint64_t> round = recent.last(period);
    const uint64_t hash = std::accumulate(round.begin(), round.end(), uint64_t{period});
    since_look_ = out_of_turn_ = 0;
    if (period == 0) {
        patience_ = std::min(patience_ + (signatures_.size() % 8 == 0 ? 1 : 0), most_patience);
        return;
    }
    strays_ = 0;
    // After a stray, a long loop's inner ones are the first to have come twice again.
    const auto is_current = [&](uint64_t signature) { return current_->has(signature); };
    if (current_ && period < current_->commands && explained <= current_->commands &&
        std::ranges::all_of(round, is_current))
        return;
    if (known_.size() == most_known_loops && !known_.contains(hash)) known_.clear();
    LoopRef& loop = known_[hash];
    if (!loop) {
        patience_ = 1;
        loop = std::make_shared<Loop>(
            Loop{++last_id_, period, period, 0, {round.begin(), round.end()}, explained, explained});
        std::ranges::sort(loop->signatures);
        std::set<const Site*> sites;
        for (size_t back = 1; back <= std::min(explained, commands_.size()); ++back) {
            const auto& [command, expected] = commands_[commands_.size() - back];
            loop->elapsed += expected;
            if (command.site) sites.insert(command.site.get());
            if (command.site && back <= period) loop->family += command.shape->kernel().identity();
        }
        loop->sites = sites.size();
    }
    if (current_ && current_->commands > period && (!outer_ || outer_->commands < current_->commands))
        outer_ = current_;
    if (outer_ && (outer_->commands <= period || explained > outer_->commands)) outer_ = nullptr;
    current_ = loop;
}

std::vector<const Occurrence*> History::latest(size_t count) const {
    std::vector<const Occurrence*> found;
    for (size_t back = std::min(count, commands_.size()); back > 0; --back)
        found.push_back(&commands_[commands_.size() - back].first);
    return found;
}

const Occurrence* History::latest_of(const Site& site) const {
    for (size_t back = 1; back <= std::min(nearby, commands_.size()); ++back)
        if (const Occurrence& command = commands_[commands_.size() - back].first; command.site.get() == &site)
            return &command;
    return nullptr;
}

}  // namespace flotilla::partition
