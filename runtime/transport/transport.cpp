#include "runtime/transport/transport.hpp"

#include <deque>
#include <list>
#include <unordered_map>

#include "runtime/base/log.hpp"
#include "runtime/link/silence.hpp"
#include "runtime/transport/outbox.hpp"

namespace flotilla {

namespace {

using Channel = Network::Channel;

uint32_t rank_of(NodeId node) { return node == NodeId::application || node == NodeId::host ? 0 : number(node); }

}  // namespace

struct Transport::State {
    struct Peer {
        uint32_t rank = 0;
        const Doorbell* doorbell = nullptr;
        Outbox outbox;
        FrameBuffer inbox;
        Acknowledgement received = 0;
        Acknowledgement told = 0;  // of those
        uint32_t requests = 0;
        uint32_t receiving = 0;  // messages, which are taken in the order that they were matched
        Nanos heard = 0;
        bool unflushed = false;
        bool watched = false;
        bool silent = false;
        bool abandoned = false;

        void ring() const {
            if (doorbell != nullptr) doorbell->ring();
        }
    };
    // Each payload follows a frame that announces it, so MPI's own ordering pairs them and every send is received.
    struct Request {
        enum Kind { send_frames, send_payload, receive_frames, receive_payload };
        Kind kind = send_frames;
        Peer* peer = nullptr;
        Bytes bytes;  // a message, or the body of a payload's frame
        Envelope envelope;
        std::shared_ptr<const void> memory;
        bool wanted = true;
        Network::Request handle{};
    };
    struct Breakage {
        uint32_t rank = 0;
        std::string how;
    };

    Network& network;
    Neighbours neighbours;
    Nanos timeout = 0;
    WakefulClock clock;
    uint32_t self = network.rank();
    uint32_t size = network.size();
    std::unordered_map<uint32_t, Peer> peers;  // those that this rank has had to do with
    std::vector<Peer*> unflushed;
    std::vector<Peer*> watched;
    std::list<Request> requests;
    std::list<Request> abandoned;  // MPI may still touch their memory
    std::vector<Breakage> unreported;
    Bytes own_frames;
    FrameBuffer own_inbox;
    std::deque<Lent> own_payloads;
    Nanos next_heartbeat = 0;
    bool in_burst = false;
    bool probe_failed = false;

    Peer& peer_of(uint32_t rank) {
        const auto [entry, is_new] = peers.try_emplace(rank);
        if (is_new) {
            entry->second.rank = rank;
            if (const auto near = neighbours.find(rank); near != neighbours.end())
                entry->second.doorbell = &near->second;
        }
        return entry->second;
    }

    bool exchanges_heartbeats(const Peer& peer) const { return self == 0 || peer.rank == 0; }

    bool owes_answer(const Peer& peer) const {
        return exchanges_heartbeats(peer) || peer.outbox.unacknowledged() > 0 || peer.requests > 0;
    }

    // Call it before anything new is expected of the peer: it is not to blame for its silence until now.
    void watch(Peer& peer) {
        if (!owes_answer(peer)) peer.heard = clock.elapsed();
        if (!std::exchange(peer.watched, true)) watched.push_back(&peer);
    }

    void mark_unflushed(Peer& peer) {
        if (!std::exchange(peer.unflushed, true)) unflushed.push_back(&peer);
    }

    Bytes* frames_for(uint32_t rank) {
        if (rank == self) return &own_frames;
        if (rank >= size) return nullptr;
        Peer& peer = peer_of(rank);
        if (peer.abandoned) return nullptr;
        mark_unflushed(peer);
        return &peer.outbox.frames();
    }

    // Its requests are set aside when they are next looked at.
    static void abandon(Peer& peer) {
        peer.abandoned = true;
        peer.outbox.discard();
    }

    // After a failure nobody knows what has arrived, so the link is of no more use.
    template <class Call>
    bool attempt(Peer& peer, Call call) {
        try {
            call();
            return true;
        } catch (const NetworkError& error) {
            if (!peer.abandoned) unreported.push_back({peer.rank, error.what()});
            abandon(peer);
            return false;
        }
    }

    bool is_done(const Request& request) {
        bool done = false;
        return attempt(*request.peer, [&] { done = network.done(request.handle); }) && done;
    }

    void keep(Request&& request) {
        if (request.peer->abandoned) return abandoned.push_back(std::move(request));
        watch(*request.peer);
        ++request.peer->requests;
        requests.push_back(std::move(request));
    }

    void send_payload(const Envelope& envelope, const Lent& from) {
        if (envelope.payload.size == 0) return;
        if (rank_of(envelope.to) == self) return own_payloads.push_back(from);
        Peer& peer = peer_of(rank_of(envelope.to));
        Request sent{Request::send_payload, &peer, {}, envelope, from};
        const ByteView bytes(from.get(), envelope.payload.size);
        attempt(peer, [&] { sent.handle = network.send(peer.rank, Channel::payloads, bytes); });
        keep(std::move(sent));
    }

    // With no frames it is only an acknowledgement, which is not acknowledged in turn.
    void send_message(Peer& peer, Bytes&& frames) {
        Request sent{Request::send_frames, &peer, std::move(frames)};
        append_acknowledgement(sent.bytes, peer.told = peer.received);
        const bool started = attempt(peer, [&] { sent.handle = network.send(peer.rank, Channel::frames, sent.bytes); });
        peer.ring();
        if (started && is_done(sent)) peer.outbox.recycle(std::move(sent.bytes));
        else keep(std::move(sent));
    }

    void flush(Peer& peer) {
        peer.unflushed = false;
        while (peer.outbox.can_send()) {
            watch(peer);
            send_message(peer, peer.outbox.next_message());
        }
        if (!peer.abandoned && peer.received - peer.told >= Outbox::window / 2) send_message(peer, {});
    }

    void receive_payload(Peer& peer, const Frame& frame, FrameHandler& handler) {
        const Payload& payload = frame.envelope.payload;
        const Landing landing = handler.landing(frame.envelope);
        const Landing memory =
            landing ? landing : landing_in(SharedMemory::create_private(payload.size), {payload.size});
        Request received{Request::receive_payload, &peer,  Bytes(frame.body.begin(), frame.body.end()),
                         frame.envelope,           memory, landing != nullptr};
        const ByteSpan into(memory.get(), payload.size);
        attempt(peer, [&] { received.handle = network.receive(peer.rank, Channel::payloads, into); });
        keep(std::move(received));
    }

    bool deliver_own_frames(FrameHandler& handler) {
        if (own_frames.empty()) return false;
        own_inbox.append(own_frames);
        own_frames.clear();
        while (const std::optional<Frame> frame = own_inbox.next()) {
            if (const Payload& payload = frame->envelope.payload; payload.size > 0) {
                const Landing memory = handler.landing(frame->envelope);
                if (memory) std::memcpy(memory.get(), own_payloads.front().get(), payload.size);
                own_payloads.pop_front();
                handler.drained(frame->envelope);
                if (!memory) continue;
            }
            handler.deliver(*frame);
        }
        return true;
    }

    void hear(Peer& peer, FrameHandler& handler) {
        peer.heard = clock.elapsed();
        if (std::exchange(peer.silent, false)) handler.answered(NodeId{peer.rank});
    }

    // Tells whether there was more than a heartbeat or an acknowledgement.
    bool take_message(Peer& peer, Bytes& message, FrameHandler& handler) {
        peer.outbox.acknowledge(take_acknowledgement(message));
        mark_unflushed(peer);
        if (message.empty()) return !peer.outbox.empty();
        ++peer.received;
        watch(peer);
        peer.inbox.append(message);
        bool any = false;
        while (const std::optional<Frame> frame = peer.inbox.next()) {
            if (frame->body.empty() || peer.abandoned) continue;
            any = true;
            if (frame->envelope.payload.size > 0) receive_payload(peer, *frame, handler);
            else handler.deliver(*frame);
        }
        return any;
    }

    // No rank is to blame for a failure here. If it lasts, they all fall silent.
    std::optional<Network::Arrival> next_arrival() {
        try {
            return network.probe(Channel::frames);
        } catch (const NetworkError& error) {
            if (!std::exchange(probe_failed, true)) log(LogLevel::notice, "rank {}: {}", self, error.what());
            return {};
        }
    }

    bool accept(const Network::Arrival& arrival, FrameHandler& handler) {
        Peer& peer = peer_of(arrival.from);
        if (!peer.abandoned) hear(peer, handler);
        Request message{Request::receive_frames, &peer, Bytes(arrival.size)};
        const bool started = attempt(peer, [&] { message.handle = network.accept(message.bytes); });
        if (started && peer.receiving == 0 && is_done(message))
            return !peer.abandoned && take_message(peer, message.bytes, handler);
        ++peer.receiving;
        keep(std::move(message));
        return false;
    }

    bool probe(FrameHandler& handler) {
        // A lone message is acted on at once. Only in a burst does it pay to look for more first.
        const int most = std::exchange(in_burst, false) ? 64 : 1;
        bool active = false;
        for (int round = 0, taken = 0; taken < most; ++round) {
            const std::optional<Network::Arrival> arrival = next_arrival();
            // Open MPI looks before it makes progress, so what has just come in shows only in a second call.
            if (!arrival && round == 0) continue;
            if (!arrival) break;
            ++taken;
            in_burst = true;
            active = accept(*arrival, handler) || active;
        }
        // A heartbeat may have hidden something.
        return active || (most == 1 && in_burst && probe(handler));
    }

    bool complete_requests(FrameHandler& handler) {
        std::list<Request> done;
        std::vector<const Peer*> blocked;
        for (auto next = requests.begin(); next != requests.end();) {
            const auto request = next++;
            const bool ordered = request->kind == Request::receive_frames;
            if (request->peer->abandoned) abandoned.splice(abandoned.end(), requests, request);
            else if (ordered && std::ranges::count(blocked, request->peer) > 0) continue;
            else if (is_done(*request)) done.splice(done.end(), requests, request);
            else if (ordered) blocked.push_back(request->peer);
        }
        for (const std::list<Request>* list : {&requests, &done})
            for (const Request& request : *list) request.peer->ring();
        for (Request& request : done) {
            Peer& peer = *request.peer;
            --peer.requests;
            if (peer.abandoned) continue;
            if (request.kind == Request::send_payload) {
                handler.drained(request.envelope);
            } else if (request.kind == Request::receive_payload) {
                hear(peer, handler);
                if (request.wanted) handler.deliver({request.envelope, request.bytes});
            } else if (request.kind == Request::receive_frames) {
                --peer.receiving;
                hear(peer, handler);
                take_message(peer, request.bytes, handler);
            }
        }
        return !done.empty();
    }

    void keep_watch(FrameHandler& handler) {
        const Nanos time = clock.elapsed();
        if (time < next_heartbeat) return;
        next_heartbeat = time + heartbeat_period(timeout);
        // The host rank judges first and tells the others. They only add links that it cannot see.
        const Nanos patience = self == 0 ? timeout * 7 / 10 : timeout * 9 / 10;
        for (Peer* peer : std::vector(watched)) {
            if (peer->abandoned) continue;
            if (exchanges_heartbeats(*peer) && peer->outbox.empty())
                append_frame(*frames_for(peer->rank), {}, ByteView());
            if (peer->told != peer->received && !peer->outbox.can_send()) send_message(*peer, {});
            if (owes_answer(*peer) && time - peer->heard >= patience && !std::exchange(peer->silent, true))
                handler.unreachable(NodeId{peer->rank}, "it has fallen silent");
        }
        std::erase_if(watched, [&](Peer* peer) {
            peer->watched = !peer->abandoned && (owes_answer(*peer) || peer->told != peer->received);
            return !peer->watched;
        });
    }
};

Transport::Transport(Network& network, Neighbours neighbours, Nanos timeout)
    : state_(new State{network, std::move(neighbours), timeout, WakefulClock(2 * heartbeat_period(timeout))}) {
    State& state = *state_;
    for (uint32_t rank = 0; rank < (state.self == 0 ? state.size : 1); ++rank)
        if (rank != state.self) state.watch(state.peer_of(rank));
}

Transport::~Transport() = default;

NodeId Transport::self() const { return NodeId{state_->self}; }
uint32_t Transport::size() const { return state_->size; }
bool Transport::rung_by_all() const { return state_->neighbours.size() + 1 == size(); }
bool Transport::shares_memory(NodeId rank) const { return rank == self() || state_->neighbours.contains(number(rank)); }
DoorbellName Transport::doorbell_of(NodeId rank) const {
    return rank == self() ? DoorbellName() : state_->neighbours.at(number(rank)).name();
}
bool Transport::in_flight() const { return !state_->requests.empty(); }

bool Transport::needs_polling() const {
    return std::ranges::any_of(state_->requests,
                               [](const auto& request) { return (request.envelope.payload.to & on_gpu) != 0; });
}

bool Transport::all_sent() const {
    return !in_flight() && std::ranges::all_of(state_->watched, [](const auto* peer) { return peer->outbox.empty(); });
}

void Transport::send(const Envelope& envelope, const Message& message, const Lent& bytes) {
    Bytes* frames = state_->frames_for(rank_of(envelope.to));
    if (frames == nullptr) return;
    append_frame(*frames, envelope, message);
    state_->send_payload(envelope, bytes);
}

void Transport::forward(const Envelope& envelope, ByteView body, const Lent& bytes) {
    Bytes* frames = state_->frames_for(rank_of(envelope.to));
    if (frames == nullptr) return;
    append_frame(*frames, envelope, body);
    state_->send_payload(envelope, bytes);
}

void Transport::flush() {
    for (State::Peer* peer : state_->unflushed) state_->flush(*peer);
    state_->unflushed.clear();
}

bool Transport::poll(FrameHandler& handler, Nanos time) {
    State& state = *state_;
    state.clock.advance(time);
    bool active = state.probe(handler);
    if (!state.requests.empty()) active = state.complete_requests(handler) || active;
    active = state.deliver_own_frames(handler) || active;
    state.keep_watch(handler);
    for (const auto& [rank, how] : std::exchange(state.unreported, {})) handler.unreachable(NodeId{rank}, how);
    return active;
}

Nanos Transport::silence(NodeId rank) const {
    return rank == self() ? 0 : state_->clock.elapsed() - state_->peers.at(number(rank)).heard;
}

void Transport::abandon(NodeId rank) {
    if (number(rank) < size() && rank != self()) State::abandon(state_->peer_of(number(rank)));
}

}  // namespace flotilla
