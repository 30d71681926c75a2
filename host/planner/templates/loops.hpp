// Finds the commands that a program repeats, records one more round of them, and has the later rounds replayed.
#pragma once
#include "host/planner/templates/assembly.hpp"
#include "host/planner/templates/replays.hpp"

namespace flotilla {

class Loops {
public:
    Loops(StepGraph& graph, Mover& mover, Storage& storage, TemplateOptions options)
        : graph_(graph), mover_(mover), storage_(storage), options_(options), replays_(graph, mover, storage) {}

    // How many commands have been planned or replayed, and whether one of those may still count towards a loop.
    uint64_t turn() const { return turn_; }
    bool remembers(uint64_t turn) const;

    // The next command's place in the round, if it is the expected one and can then be replayed.
    std::optional<uint32_t> expected() const;
    bool repeats(const Likeness& likeness);
    // For a command that it repeats. See Replays::replay.
    std::optional<Planned> replay(const Likeness& likeness, Variation&& variation,
                                  const Replays::Completion& completion);

    // Before any other command is lowered. Gives whether it is to be recorded, unless the loop is forgotten meanwhile.
    bool prepare(const Likeness& likeness);
    // Around its planning. `end` gives its place in the round if it was recorded.
    void begin(const CommandOrder& order);
    std::optional<uint32_t> end(const Planned& planned);
    // In between: whether this was asked for a command like it before, so that storage for it may pay.
    bool recurs();

    // Call it before anything reads the directories or uses. The loop may be recorded again.
    void stop();
    // The same, before anything but a command changes them or the storage, or a step ends otherwise than done.
    void forget();

    Replays& replays() { return replays_; }
    const Replays& replays() const { return replays_; }

private:
    // A loop that was left before its template had paid is given ever more time before the next.
    struct Setback {
        uint32_t count = 0;
        uint64_t until = 0;  // a turn
    };

    void remember(uint64_t signature);
    size_t look_for_loop();
    void give_up(bool paid);

    StepGraph& graph_;
    Mover& mover_;
    Storage& storage_;
    const TemplateOptions options_;
    Replays replays_;

    uint64_t turn_ = 0;
    std::vector<uint64_t> signatures_;  // of the latest commands
    uint64_t last_break_ = 0;           // these two are turns
    uint64_t next_look_ = 0;
    std::unordered_map<uint64_t, Setback> setbacks_;
    std::unordered_map<uint64_t, uint64_t> first_asked_;  // turns, by signature
    size_t last_period_ = 0;                              // of a template
    uint64_t planned_anew_ = 0;  // commands' worth of work, since the first template of that period

    size_t period_ = 0;  // zero unless a loop is recorded or replayed
    uint64_t loop_ = 0;  // a hash that is the same wherever its round begins
    std::vector<Recording> round_;
    std::optional<uint64_t> signature_;  // of the command in hand
    uint64_t storage_changes_ = 0;       // these two as the command in hand found them
    LinkMeter::Counts counts_;
};

}  // namespace flotilla
