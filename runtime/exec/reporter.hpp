// Collects a rank's news of steps and replays, so that what nobody seems to wait for goes as one message.
#pragma once
#include "runtime/protocol/messages.hpp"

namespace flotilla {

class Reporter {
public:
    // The longest that it holds news back.
    static constexpr Nanos batch_time = 200_us;

    void add(Outcome&& outcome, bool urgent) {
        if (outcome.is_news()) progress_.outcomes.push_back(std::move(outcome));
        else progress_.succeeded.push_back(outcome.step);
        hold(urgent);
    }
    void add(NodeId parent, Mark&& mark, bool urgent) {
        auto batch = std::ranges::find(marks_, parent, &std::pair<NodeId, msg::Marks>::first);
        if (batch == marks_.end()) batch = marks_.insert(batch, {parent, {}});
        batch->second.marks.push_back(std::move(mark));
        hold(urgent);
    }

    bool holds_news() const { return holds_; }

    // Calls `send(to, message)` for all that it holds if that is due, and tells whether it was.
    template <class Send>
    bool send_if_due(Nanos time, Send send) {
        if (!since_) since_ = time;
        if (!urgent_ && time - *since_ < batch_time) return false;
        progress_.sent = time;
        if (!progress_.succeeded.empty() || !progress_.outcomes.empty())
            send(NodeId::application, std::exchange(progress_, {}));
        for (auto& [parent, marks] : marks_) {
            marks.sent = time;
            send(parent, std::move(marks));
        }
        marks_.clear();
        since_.reset();
        holds_ = urgent_ = false;
        return true;
    }

private:
    void hold(bool urgent) {
        holds_ = true;
        urgent_ = urgent_ || urgent;
    }

    msg::Progress progress_;
    std::vector<std::pair<NodeId, msg::Marks>> marks_;
    std::optional<Nanos> since_;
    bool holds_ = false;
    bool urgent_ = false;
};

}  // namespace flotilla
