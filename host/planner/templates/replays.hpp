// Replays the commands of a template. The steps of a replay get their numbers, but the planner keeps nothing for most
// of them: the directories and uses learn of replays when the loop ends, and never of rounds that are done by then.
#pragma once
#include <deque>

#include "host/planner/storage.hpp"
#include "host/planner/templates/template.hpp"

namespace flotilla {

// For the ranks. The first of a template has its parts sent ahead of it.
struct Announcement {
    size_t steps_before = 0;  // of the graph's output
    std::shared_ptr<Template> of;
    uint32_t position = 0;
    msg::Replay replay;

    const Template::Command& command() const { return of->commands[position]; }
};

class Replays {
public:
    // Gives the step that ends when the latest command at a position has completed, or none if that is so already.
    using Completion = std::function<StepId(uint32_t position)>;

    Replays(StepGraph& graph, Mover& mover, Storage& storage) : graph_(graph), mover_(mover), storage_(storage) {}

    // `recorded` are the steps of the round that it was made from.
    void open(std::shared_ptr<Template> made, std::vector<StepId> recorded);
    bool is_open() const { return template_ != nullptr; }
    uint32_t position() const { return position_; }
    const Likeness& expected() const { return template_->commands[position_].likeness; }

    // Of the expected command. Nothing, with nothing changed, if it would need steps that the template lacks.
    std::optional<Planned> replay(uint64_t address, Variation&& variation, const Completion& completion);
    // Tells the directories and uses of all replays, and gives how many there were.
    uint64_t close();

    // Whether all steps of the replay are known to the graph, and not only those that commands may wait for.
    bool is_spelt_out(StepId first) const { return !template_ || first < first_step_; }

    uint64_t count() const { return count_; }
    // Since the caller last emptied this.
    std::vector<Announcement>& announcements() { return announcements_; }

private:
    struct Replay {
        StepId first{};
        FateRef writes;
    };

    const Template::Command& command_of(size_t index) const {
        return template_->commands[index % template_->commands.size()];
    }
    bool is_running(size_t index) const { return graph_.running(command_of(index).mark(unrecorded_[index].first)); }
    void drop_finished_rounds();
    void spell_out(size_t index);

    StepGraph& graph_;
    Mover& mover_;
    Storage& storage_;
    std::shared_ptr<Template> template_;
    uint32_t position_ = 0;
    StepId first_step_{};
    StepId last_on_ranks_{};         // when it was opened
    std::vector<StepId> recorded_;   // less some that have ended
    std::deque<Replay> unrecorded_;  // from the start of a round on
    size_t finished_ = 0;            // at their front
    uint64_t count_ = 0;
    std::vector<Announcement> announcements_;
};

}  // namespace flotilla
