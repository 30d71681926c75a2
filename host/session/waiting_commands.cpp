// Says why an application makes no progress.
#include "host/session/command_graph.hpp"

namespace flotilla {

namespace {

std::string command_title(const Command& command) {
    if (!command.lane && !command.submission.name.empty()) return std::string(command.submission.name);
    if (!command.lane) return text("user event {}, which is not set", command.number);
    return text("command {} ({} on device {})", command.number, command.submission.name,
                number(command.lane->options.device));
}

}  // namespace

// Every unfinished command has steps, or lies behind one that has or behind a user event.
std::vector<std::string> CommandGraph::describe_oldest(size_t count) const {
    struct Waiter {
        const Command* command = nullptr;
        const Command* oldest_awaited = nullptr;
    };
    std::map<uint64_t, Waiter> unfinished;
    owners_.for_each(
        [&](StepId, const Owner& owner) { unfinished[owner.command->number].command = owner.command.get(); });
    for (const CommandRef& event : awaited_user_events_) unfinished[event->number].command = event.get();

    std::vector<std::string> lines;
    for (const auto& [position, waiter] : unfinished) {
        if (lines.size() == count) break;
        const Command& command = *waiter.command;
        if (waiter.oldest_awaited != nullptr)
            lines.push_back(text("{} waits for {}", command_title(command), command_title(*waiter.oldest_awaited)));
        else if (command.lane) lines.push_back(command_title(command) + " is running");
        for (const Command::Dependent& later : command.dependents) {
            if (!later.command->edges[later.edge].pending) continue;
            Waiter& dependent = unfinished[later.command->number];
            if (dependent.oldest_awaited == nullptr) dependent = {later.command.get(), &command};
        }
    }
    return lines;
}

}  // namespace flotilla
