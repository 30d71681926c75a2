#include "runtime/mpi/transport.hpp"

#include <mpi.h>

#include <deque>
#include <list>

#include "runtime/link/silence.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {

namespace {

// Each payload follows a frame that announces it, so MPI's own ordering pairs them and every send is received.
enum Tag { frames_tag, payload_tag };

constexpr size_t largest_piece = 1_MiB;

uint32_t rank_of(NodeId node) { return node == NodeId::application || node == NodeId::host ? 0 : number(node); }

// A request that fails has a dead peer, which heartbeats will tell.
bool test(MPI_Request& request) {
    int done = 0;
    return MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done != 0;
}

struct Introduction {
    std::string machine;
    DoorbellName doorbell;
};

std::vector<std::optional<Doorbell>> find_neighbours(const World& world, const Introduction& own) {
    std::vector<std::optional<Doorbell>> doorbells;
    std::vector<NodeId> reached;
    for (const Bytes& bytes : world.all_gather(wire::encode(own))) {
        const auto other = wire::decode<Introduction>(bytes);
        const bool near = !own.machine.empty() && other.machine == own.machine;
        doorbells.push_back(near ? Doorbell::open(other.doorbell) : std::nullopt);
        if (doorbells.back()) reached.push_back(NodeId{static_cast<uint32_t>(doorbells.size() - 1)});
    }
    const std::vector<Bytes> all_reached = world.all_gather(wire::encode(reached));
    for (const NodeId rank : reached) {
        const auto theirs = wire::decode<std::vector<NodeId>>(all_reached[number(rank)]);
        if (!std::binary_search(theirs.begin(), theirs.end(), world.rank())) doorbells[number(rank)].reset();
    }
    return doorbells;
}

}  // namespace

struct Transport::State {
    struct Request {
        enum Kind { send_frames, send_payload, receive_frames, receive_payload };
        Kind kind = send_frames;
        uint32_t peer = 0;
        Bytes bytes;  // frames, or the body of a payload's frame
        Envelope envelope;
        SharedRef memory;
        bool wanted = true;
        MPI_Request request = MPI_REQUEST_NULL;
    };
    struct Peer {
        std::optional<Doorbell> doorbell;
        Bytes outbox;
        FrameBuffer inbox;
        uint32_t receiving = 0;  // pieces of frames, which are taken in the order that they were matched
        bool watched = false;
        bool silent = false;
        bool abandoned = false;
        Nanos heard = 0;
    };

    uint32_t self = 0;
    Nanos timeout = 0;
    WakefulClock clock;
    std::vector<Peer> peers;
    std::vector<uint32_t> unflushed;
    std::vector<uint32_t> watched;
    std::list<Request> requests;
    std::list<Request> abandoned;  // MPI may still touch their memory
    std::deque<SharedRef> own_payloads;
    Nanos next_heartbeat = 0;
    bool rung_by_all = true;
    bool in_burst = false;

    void watch(uint32_t rank) {
        if (rank == self || std::exchange(peers[rank].watched, true)) return;
        peers[rank].heard = clock.elapsed();
        watched.push_back(rank);
    }

    Bytes* outbox(uint32_t rank) {
        if (rank >= peers.size() || peers[rank].abandoned) return nullptr;
        if (peers[rank].outbox.empty()) unflushed.push_back(rank);
        watch(rank);
        return &peers[rank].outbox;
    }

    void send_payload(const Envelope& envelope, const SharedRef& staging) {
        if (envelope.payload.size == 0) return;
        const uint32_t rank = rank_of(envelope.to);
        if (rank == self) return own_payloads.push_back(staging);
        Request& sent = requests.emplace_back(Request{Request::send_payload, rank, {}, envelope, staging});
        MPI_Isend(staging->data() + envelope.payload.from, static_cast<int>(envelope.payload.size), MPI_BYTE,
                  static_cast<int>(rank), payload_tag, MPI_COMM_WORLD, &sent.request);
    }

    void send_frames(uint32_t rank, Bytes&& frames) {
        Request sent{Request::send_frames, rank, std::move(frames)};
        MPI_Isend(sent.bytes.data(), static_cast<int>(sent.bytes.size()), MPI_BYTE, static_cast<int>(rank), frames_tag,
                  MPI_COMM_WORLD, &sent.request);
        if (peers[rank].doorbell) peers[rank].doorbell->ring();
        if (!test(sent.request)) return requests.push_back(std::move(sent));
        if (sent.bytes.capacity() > 64_KiB || !peers[rank].outbox.empty()) return;
        sent.bytes.clear();
        peers[rank].outbox = std::move(sent.bytes);
    }

    void receive_payload(uint32_t rank, const Frame& frame, FrameHandler& handler) {
        const Envelope& envelope = frame.envelope;
        const Payload& payload = envelope.payload;
        SharedRef memory = handler.landing(envelope);
        const bool wanted = memory && uint64_t{payload.to} + payload.size <= memory->size();
        if (rank == self) {
            if (wanted)
                std::memcpy(memory->data() + payload.to, own_payloads.front()->data() + payload.from, payload.size);
            own_payloads.pop_front();
            handler.drained(envelope);
            if (wanted) handler.deliver(frame);
            return;
        }
        if (!wanted) memory = SharedMemory::create_private(payload.size);
        Request& received = requests.emplace_back(Request{
            Request::receive_payload, rank, Bytes(frame.body.begin(), frame.body.end()), envelope, memory, wanted});
        MPI_Irecv(memory->data() + (wanted ? payload.to : 0), static_cast<int>(payload.size), MPI_BYTE,
                  static_cast<int>(rank), payload_tag, MPI_COMM_WORLD, &received.request);
    }

    // Tells whether there was more than a heartbeat.
    bool deliver_frames(uint32_t rank, FrameHandler& handler) {
        Peer& peer = peers[rank];
        peer.heard = clock.elapsed();
        watch(rank);
        bool any = false;
        while (const std::optional<Frame> frame = peer.inbox.next()) {
            if (frame->body.empty() || peer.abandoned) continue;
            any = true;
            if (frame->envelope.payload.size > 0) receive_payload(rank, *frame, handler);
            else handler.deliver(*frame);
        }
        return any;
    }

    bool probe(FrameHandler& handler) {
        // A lone message is acted on at once. Only in a burst does it pay to look for more first.
        const int most = std::exchange(in_burst, false) ? 64 : 1;
        bool active = false;
        for (int round = 0, taken = 0; taken < most; ++round) {
            int found = 0;
            MPI_Message message = MPI_MESSAGE_NULL;
            MPI_Status status;
            MPI_Improbe(MPI_ANY_SOURCE, frames_tag, MPI_COMM_WORLD, &found, &message, &status);
            // Open MPI looks before it makes progress, so what has just come in shows only in a second call.
            if (found == 0 && round == 0) continue;
            if (found == 0) break;
            ++taken;
            in_burst = true;
            int size = 0;
            MPI_Get_count(&status, MPI_BYTE, &size);
            const auto rank = static_cast<uint32_t>(status.MPI_SOURCE);
            Request piece{Request::receive_frames, rank, Bytes(static_cast<size_t>(size))};
            MPI_Imrecv(piece.bytes.data(), size, MPI_BYTE, &message, &piece.request);
            if (peers[rank].receiving == 0 && test(piece.request)) {
                peers[rank].inbox.append(piece.bytes);
                active = deliver_frames(rank, handler) || active;
            } else {
                ++peers[rank].receiving;
                (peers[rank].abandoned ? abandoned : requests).push_back(std::move(piece));
            }
        }
        // A heartbeat may have hidden something.
        return active || (most == 1 && in_burst && probe(handler));
    }

    bool complete_requests(FrameHandler& handler) {
        std::list<Request> done;
        std::vector<uint32_t> blocked;
        for (auto next = requests.begin(); next != requests.end();) {
            const auto request = next++;
            const bool ordered = request->kind == Request::receive_frames;
            if (ordered && std::find(blocked.begin(), blocked.end(), request->peer) != blocked.end()) continue;
            if (test(request->request)) done.splice(done.end(), requests, request);
            else if (ordered) blocked.push_back(request->peer);
        }
        for (const std::list<Request>* list : {&requests, &done})
            for (const Request& request : *list)
                if (peers[request.peer].doorbell) peers[request.peer].doorbell->ring();
        for (const Request& request : done) {
            if (peers[request.peer].abandoned) continue;
            if (request.kind == Request::send_payload) {
                handler.drained(request.envelope);
            } else if (request.kind == Request::receive_payload && request.wanted) {
                handler.deliver({request.envelope, request.bytes});
            } else if (request.kind == Request::receive_frames) {
                --peers[request.peer].receiving;
                peers[request.peer].inbox.append(request.bytes);
                deliver_frames(request.peer, handler);
            }
        }
        return !done.empty();
    }

    void keep_watch(FrameHandler& handler) {
        const Nanos time = clock.advance(now());
        if (time < next_heartbeat) return;
        next_heartbeat = time + heartbeat_period(timeout);
        for (size_t i = 0; i < watched.size(); ++i) {
            const uint32_t rank = watched[i];
            if (Bytes* frames = outbox(rank); frames != nullptr && frames->empty())
                append_frame(*frames, {}, ByteView());
            // The host rank judges first and tells the others. They only add links that it cannot see.
            const Nanos patience = self == 0 ? timeout * 7 / 10 : timeout * 9 / 10;
            Peer& peer = peers[rank];
            if (peer.abandoned || time - peer.heard < patience || std::exchange(peer.silent, true)) continue;
            handler.fell_silent(NodeId{rank});
        }
    }
};

Transport::Transport(const World& world, const Doorbell& doorbell, const std::string& machine, Nanos timeout)
    : state_(new State{number(world.rank()), timeout, WakefulClock(2 * heartbeat_period(timeout))}) {
    State& state = *state_;
    for (std::optional<Doorbell>& bell : find_neighbours(world, {machine, doorbell.name()})) {
        state.rung_by_all = state.rung_by_all && (bell || state.peers.size() == state.self);
        state.peers.push_back({std::move(bell)});
    }
    state.clock.advance(now());
    for (uint32_t rank = 0; rank < (state.self == 0 ? world.size() : 1); ++rank) state.watch(rank);
}

Transport::~Transport() = default;

NodeId Transport::self() const { return NodeId{state_->self}; }
uint32_t Transport::size() const { return static_cast<uint32_t>(state_->peers.size()); }
bool Transport::in_flight() const { return !state_->requests.empty(); }
bool Transport::rung_by_all() const { return state_->rung_by_all; }

bool Transport::shares_memory(NodeId rank) const {
    return rank == self() || (number(rank) < size() && state_->peers[number(rank)].doorbell);
}

void Transport::send(const Envelope& envelope, const Message& message, const SharedRef& staging) {
    Bytes* frames = state_->outbox(rank_of(envelope.to));
    if (frames == nullptr) return;
    append_frame(*frames, envelope, message);
    state_->send_payload(envelope, staging);
}

void Transport::forward(const Envelope& envelope, ByteView body, const SharedRef& staging) {
    Bytes* frames = state_->outbox(rank_of(envelope.to));
    if (frames == nullptr) return;
    append_frame(*frames, envelope, body);
    state_->send_payload(envelope, staging);
}

void Transport::flush() {
    State& state = *state_;
    for (const uint32_t rank : state.unflushed) {
        if (rank == state.self || state.peers[rank].outbox.empty()) continue;
        Bytes frames = std::exchange(state.peers[rank].outbox, {});
        if (frames.size() <= largest_piece) {
            state.send_frames(rank, std::move(frames));
            continue;
        }
        for (size_t sent = 0; sent < frames.size(); sent += largest_piece)
            state.send_frames(rank, copy_of(&frames[sent], std::min(largest_piece, frames.size() - sent)));
    }
    state.unflushed.clear();
}

bool Transport::poll(FrameHandler& handler) {
    State& state = *state_;
    bool active = state.probe(handler);
    if (!state.requests.empty()) active = state.complete_requests(handler) || active;
    if (State::Peer& own = state.peers[state.self]; !own.outbox.empty()) {
        own.inbox.append(own.outbox);
        own.outbox.clear();
        active = state.deliver_frames(state.self, handler) || active;
    }
    state.keep_watch(handler);
    return active;
}

Nanos Transport::silence(NodeId rank) const {
    return rank == self() ? 0 : state_->clock.elapsed() - state_->peers.at(number(rank)).heard;
}

void Transport::abandon(NodeId rank) {
    State& state = *state_;
    if (number(rank) >= size() || rank == self()) return;
    state.peers[number(rank)].abandoned = true;
    state.peers[number(rank)].outbox.clear();
    for (auto next = state.requests.begin(); next != state.requests.end();) {
        const auto request = next++;
        if (request->peer == number(rank)) state.abandoned.splice(state.abandoned.end(), state.requests, request);
    }
}

}  // namespace flotilla
