// Ranks in one process, over a network that delays requests, fails them, and has a fixed stock of buffers for each
// sender.
#pragma once
#include <deque>
#include <map>
#include <set>

#include "dice.hpp"
#include "runtime/transport/network.hpp"

namespace flotilla::test {

struct Fabric {
    struct Letter {
        uint32_t from = 0;
        Bytes bytes;
    };
    using Link = std::pair<uint32_t, uint32_t>;  // from, to

    uint32_t size = 0;
    Dice dice;
    size_t buffers = 100;  // a sender gets one back when its message is matched
    std::map<std::pair<uint32_t, Network::Channel>, std::deque<Letter>> mailboxes;
    std::map<uint32_t, size_t> buffers_in_use;
    std::map<Link, size_t> messages;  // ever sent
    std::set<Link> stalled;           // what is sent stays unseen
    std::set<Link> failing_calls;     // starting a request from the first rank to the second throws
    std::set<Link> failing_requests;  // a request of the first rank with the second ends in an error
};

class FakeNetwork : public Network {
public:
    FakeNetwork(Fabric& fabric, uint32_t rank) : fabric_(fabric), rank_(rank) {}

    uint32_t rank() const override { return rank_; }
    uint32_t size() const override { return fabric_.size; }

    Request send(uint32_t to, Channel channel, ByteView bytes) override {
        const Request request = start(to, {});
        ++fabric_.messages[{rank_, to}];
        if (fabric_.failing_requests.contains({rank_, to})) return request;
        // Out of buffers, Open MPI queues what is sent, to whomever.
        if (fabric_.buffers_in_use[rank_] == fabric_.buffers) return request;
        ++fabric_.buffers_in_use[rank_];
        fabric_.mailboxes[{to, channel}].push_back({rank_, Bytes(bytes.begin(), bytes.end())});
        return request;
    }

    Request receive(uint32_t from, Channel channel, ByteSpan into) override {
        // Its frame has come, and so it has been sent.
        return start(from, {.into = into, .bytes = take(channel, from).value().bytes});
    }

    std::optional<Arrival> probe(Channel channel) override {
        if (fabric_.dice.one_in(4)) return {};
        matched_ = take(channel, std::nullopt);
        return matched_ ? std::optional(Arrival{matched_->from, matched_->bytes.size()}) : std::nullopt;
    }

    Request accept(ByteSpan into) override {
        return start(matched_.value().from, {.into = into, .bytes = std::move(matched_.value().bytes)});
    }

    // Like MPI_Test, it frees a request that has failed, and takes a freed one for done.
    bool done(Request request) override {
        const auto found = pending_.find(request);
        if (found == pending_.end()) return true;
        if (fabric_.dice.one_in(2)) return false;
        const Pending ended = std::move(pending_.extract(found).mapped());
        if (fabric_.failing_requests.contains({rank_, ended.peer})) throw NetworkError("the request has failed");
        std::ranges::copy(ended.bytes, ended.into.begin());
        return true;
    }

    std::string gpu_obstacle() const override { return "it is a fake"; }
    void meet() override {}
    void leave() override {}

private:
    struct Pending {
        ByteSpan into;
        Bytes bytes;
        uint32_t peer = 0;
    };

    Request start(uint32_t peer, Pending pending) {
        if (fabric_.failing_calls.contains({rank_, peer})) throw NetworkError("the call has failed");
        pending.peer = peer;
        pending_[Request{++last_}] = std::move(pending);
        return Request{last_};
    }

    std::optional<Fabric::Letter> take(Channel channel, std::optional<uint32_t> from) {
        auto& mailbox = fabric_.mailboxes[{rank_, channel}];
        const auto found = std::ranges::find_if(mailbox, [&](const Fabric::Letter& letter) {
            return from ? letter.from == *from : !fabric_.stalled.contains({letter.from, rank_});
        });
        if (found == mailbox.end()) return {};
        Fabric::Letter letter = std::move(*found);
        mailbox.erase(found);
        --fabric_.buffers_in_use[letter.from];
        return letter;
    }

    Fabric& fabric_;
    uint32_t rank_;
    std::optional<Fabric::Letter> matched_;
    std::map<Request, Pending> pending_;
    uint64_t last_ = 0;
};

}  // namespace flotilla::test
