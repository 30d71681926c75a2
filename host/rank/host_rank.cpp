#include "host/rank/host_rank.hpp"

#include "runtime/base/limits.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/version.hpp"
#include "runtime/exec/staging.hpp"
#include "runtime/link/silence.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {

namespace {

constexpr Nanos first_caller_patience = 60'000_ms;
constexpr Nanos recorder_patience = 30'000_ms;
constexpr Nanos hello_patience = 10'000_ms;

}  // namespace

HostRank::HostRank(Transport& transport, const Listener& listener, Cluster cluster, Options options)
    : listener_(listener),
      roster_{transport, std::move(cluster)},
      options_(options),
      arbiter_(transport.size(), options.timeout) {
    if (!options.pool) give_up_at_ = now() + first_caller_patience;
}

void HostRank::deliver(const Frame& frame) {
    const Envelope& envelope = frame.envelope;
    Client* client = roster_.find(envelope.client);
    if (envelope.to == NodeId::application) {
        if (client != nullptr) client->link.forward(envelope, frame.body);
        return;
    }
    Message message = frame.decode();
    if (auto* census = std::get_if<msg::Census>(&message)) census_.hear_rank(envelope.from, std::move(*census));
    else if (std::holds_alternative<msg::Echo>(message))
        roster_.tell_rank(envelope.from, envelope.client, msg::Echo{true});
    else if (const auto* probed = std::get_if<msg::LinkProbed>(&message)) desk_.handle(*probed);
    else if (const auto* violation = std::get_if<msg::Violation>(&message)) desk_.handle(*violation);
    else if (const auto* report = std::get_if<msg::Unreachable>(&message)) hear_report(envelope.from, *report);
    else if (const auto* needed = std::get_if<msg::Lease>(&message); needed != nullptr && client != nullptr)
        desk_.handle(*client, *needed);
    else if (const auto* bad = std::get_if<msg::Expel>(&message); bad != nullptr && client != nullptr) {
        // A rank cannot tell a client that has just exited from one that names memory which is not there.
        client->link.check_socket();
        if (!client->link.closed()) expel(*client, bad->reason);
    }
}

Landing HostRank::landing(const Envelope& envelope) {
    const Client* client = roster_.find(envelope.client);
    return client != nullptr ? landing_in(client->link.staging(), envelope.payload) : nullptr;
}

void HostRank::drained(const Envelope& envelope) {
    if (Client* client = roster_.find(envelope.client)) client->tell(msg::Drained{envelope.payload.from});
}

void HostRank::hear_report(NodeId by, const msg::Unreachable& report) {
    if (report.withdrawn) return arbiter_.withdraw(by, report.rank);
    if (const auto witness = arbiter_.report(by, report.rank, clock_.advance(now())))
        for (const NodeId rank : {by, report.rank}) roster_.tell_rank(rank, ClientId::none, msg::ProbeLink{*witness});
}

std::string HostRank::describe_loss(NodeId rank, const std::string& how) const {
    return text("rank {} on {} is lost: {}", number(rank), roster_.cluster.machines.at(number(rank)), how);
}

// Of memory that a rank on this machine keeps for as long as it lives.
std::optional<SharedName> HostRank::local_name(NodeId rank) const {
    if (rank == roster_.transport.self() || !roster_.transport.shares_memory(rank)) return {};
    return roster_.transport.doorbell_of(rank).flag;
}

void HostRank::look_for_deaths() {
    for (NodeId rank{}; number(rank) < roster_.transport.size(); next_id(rank))
        if (const auto name = local_name(rank); name && SharedMemory::is_gone(*name)) lose(rank, "it has ended");
}

// A rank on this machine has the programs' memory mapped. Were it only frozen, it could write there long after.
void HostRank::lose(NodeId rank, const std::string& how) {
    const auto same = [&](const DyingRank& dying) { return dying.lost.rank == rank; };
    if (stopped_ || rank == roster_.transport.self() || roster_.lost.contains(rank) ||
        std::ranges::any_of(dying_, same))
        return;
    const msg::Lost lost{rank, describe_loss(rank, how)};
    const std::optional<SharedName> name = local_name(rank);
    if (!name || !SharedMemory::kill_owner(*name)) return announce(lost);
    // One that is stuck in the kernel may never end, but runs no more code of its own.
    dying_.push_back({lost, *name, now() + options_.timeout / 5});
}

void HostRank::announce_losses(Nanos time) {
    std::erase_if(dying_, [&](const DyingRank& dying) {
        const bool ended = SharedMemory::is_gone(dying.memory) || time > dying.deadline;
        if (ended) announce(dying.lost);
        return ended;
    });
}

void HostRank::announce(const msg::Lost& lost) {
    const NodeId rank = lost.rank;
    log(LogLevel::notice, "{}", lost.reason);
    roster_.lost[rank] = lost.reason;
    // The rank itself is told too, so that it ends if it was only frozen.
    roster_.tell_ranks(ClientId::none, lost);
    roster_.transport.flush();
    roster_.transport.abandon(rank);
    for (Client& client : connections_)
        if (client.is_application()) client.tell(lost);
    arbiter_.rank_lost(rank);
    desk_.rank_lost(rank);
}

std::vector<pollfd> HostRank::sockets() const {
    std::vector<pollfd> all;
    for (const Client& client : connections_) all.push_back(client.link.interest());
    all.push_back({listener_.descriptor(), POLLIN, 0});
    return all;
}

void HostRank::check_sockets() {
    std::vector<pollfd> all = sockets();
    if (::poll(all.data(), all.size(), 0) <= 0) return;
    auto socket = all.begin();
    for (Client& client : connections_) client.socket_ready = (socket++)->revents != 0;
    if (socket->revents == 0) return;
    for (Listener::Caller caller; (caller = listener_.accept()).socket;) {
        Client& client =
            connections_.emplace_back(Client{Link(std::move(caller.socket)), static_cast<uint32_t>(caller.pid), now()});
        if (!caller.same_user) expel(client, "this pool belongs to another user");
        else if (connections_.size() > limits::clients)
            expel(client, text("at most {} clients are served", limits::clients));
    }
}

void HostRank::tick(Nanos time) {
    next_tick_ = time + heartbeat_period(options_.timeout);
    for (Client& client : connections_) {
        if (client.role != Client::Role::unknown && client.link.backlog() == 0) client.tell(msg::Alive{});
        client.memory.sweep();
        if (client.role == Client::Role::unknown && time - client.connected > hello_patience)
            expel(client, "it did not say hello");
    }
    if (const auto verdict = arbiter_.verdict(clock_.advance(time))) lose(verdict->rank, verdict->reason);
    // Where Flotilla has started the ranks, their guards tell it, and why.
    if (options_.launched_by_site) look_for_deaths();
    desk_.tick();
    if ((give_up_at_ && time > *give_up_at_) || (stop_at_ && time > *stop_at_)) stop();
}

bool HostRank::poll() {
    // System calls stay off the path of a command.
    if (const Nanos time = now(); time >= next_socket_check_) {
        next_socket_check_ = time + 1_ms;
        check_sockets();
        announce_losses(time);
        if (time >= next_tick_) tick(time);
    }
    bool active = false;
    for (auto client = connections_.begin(); client != connections_.end();) {
        active = serve(*client) || active;
        if (!client->dismissed && !client->link.closed()) {
            ++client;
            continue;
        }
        remove(*client);
        client = connections_.erase(client);
        active = true;
    }
    return active;
}

bool HostRank::serve(Client& client) {
    Link& link = client.link;
    const bool socket_ready = std::exchange(client.socket_ready, false);
    if (client.dismissed || (!socket_ready && !client.is_application())) return false;
    try {
        if (socket_ready) link.check_socket();
        // One read a round, so that no client can keep the others waiting.
        const bool active = link.read();
        client.socket_ready = active && !link.shared();
        for (std::optional<Frame> frame; !client.dismissed && (frame = link.next());) handle(client, *frame);
        return active;
    } catch (const std::exception& error) {
        expel(client, error.what());
        return true;
    }
}

void HostRank::handle(Client& client, const Frame& frame) {
    const Envelope& envelope = frame.envelope;
    if (envelope.to != NodeId::host) {
        expect(client.is_application(), "only an attached application can send to a rank");
        expect(number(envelope.to) < roster_.transport.size(), "there is no rank {}", number(envelope.to));
        expect(!frame.body.empty() && envelope.payload.size <= slot_size, "a frame has a senseless size");
        return roster_.transport.forward({client.id, NodeId::application, envelope.to, envelope.payload}, frame.body,
                                         staged(client.link.staging(), envelope.payload));
    }
    Message message = frame.decode();
    const auto* hello = std::get_if<msg::Hello>(&message);
    const auto* request = std::get_if<msg::Control>(&message);
    const auto* spans = std::get_if<msg::Spans>(&message);
    const auto* tallies = std::get_if<msg::Tallies>(&message);
    const auto* violation = std::get_if<msg::Violation>(&message);
    auto* census = std::get_if<msg::Census>(&message);
    if (hello != nullptr && client.role == Client::Role::unknown) {
        greet(client, *hello);
    } else if (request != nullptr && client.role == Client::Role::control) {
        expect(client.link.backlog() <= limits::frame_size, "it does not read its replies");
        if (std::holds_alternative<control::Stop>(request->request)) ask_to_stop(client);
        else if (const auto* died = std::get_if<control::RankDied>(&request->request)) hear_of_death(*died);
        else desk_.handle(client, request->request);
    } else if (const auto* lend = std::get_if<msg::Lend>(&message); lend != nullptr && client.is_application()) {
        send_lent(client, *lend);
    } else if (census != nullptr && client.is_application()) {
        census_.hear_application(client, std::move(*census));
    } else if (tallies != nullptr && client.is_application()) {
        desk_.handle(client, *tallies);
    } else if (violation != nullptr && client.is_application()) {
        desk_.handle(msg::Violation{client.job, violation->reason});
    } else {
        expect(spans != nullptr && client.is_application(), "a message of kind {} is out of place", message.index());
        keep_spans(client, spans->spans);
    }
}

void HostRank::send_lent(Client& client, const msg::Lend& lend) const {
    expect(number(lend.to) < roster_.transport.size(), "there is no rank {}", number(lend.to));
    expect(lend.part.begin < lend.part.end && lend.part.size() <= slot_size, "a frame has a senseless size");
    const Envelope envelope{
        client.id, NodeId::application, lend.to, {static_cast<uint32_t>(lend.part.size()), no_slot, lend.slot}};
    const uint64_t offset = lend.source.offset + lend.part.begin;
    const SharedRef memory = client.memory.open({lend.source.memory, offset}, lend.part.size());
    roster_.transport.send(envelope, msg::Filled{lend.receive, lend.part.begin}, Lent(memory, memory->data() + offset));
}

void HostRank::hear_of_death(const control::RankDied& died) {
    expect(number(died.rank) < roster_.transport.size(), "there is no rank {}", number(died.rank));
    lose(died.rank, died.how);
}

void HostRank::ask_to_stop(Client& client) {
    client.tell(msg::Controlled{control::Done{}});
    Client* recorder = roster_.find(roster_.recorder);
    if (recorder == nullptr || recorder == &client) return stop();
    if (stop_at_) return;
    stop_at_ = now() + recorder_patience;
    recorder->tell(msg::Controlled{control::Done{}});
}

void HostRank::greet(Client& client, const msg::Hello& hello) {
    if (hello.version != build_name())
        return expel(
            client,
            text("the host rank is Flotilla {}, which cannot serve version {}: use the same build on both sides",
                 build_name(), hello.version));
    give_up_at_.reset();
    msg::Welcome welcome{.timeout = options_.timeout, .links = roster_.cluster.links};
    if (hello.details.empty()) {
        client.role = Client::Role::control;
        roster_.clients[client.id = next_id(last_client_)] = &client;
        return client.tell(welcome);
    }
    attach(client, wire::decode<msg::Attach>(hello.details), welcome);
}

void HostRank::attach(Client& client, const msg::Attach& attach, msg::Welcome& welcome) {
    std::optional<control::GpuDirect> gpu_direct;
    if (attach.job == ClientId::none) {
        for (uint32_t device = 0; device < roster_.cluster.devices.size(); ++device)
            client.devices.push_back(DeviceId{device});
    } else {
        const auto job = roster_.jobs.find(attach.job);
        if (job == roster_.jobs.end()) return client.refuse("the run that started this program has ended");
        client.devices = job->second.devices;
        welcome.trace = job->second.request.trace;
        welcome.check_access = job->second.request.check_access;
        welcome.tally = job->second.request.tally;
        welcome.one_device = job->second.request.one_device;
        gpu_direct = job->second.request.gpu_direct;
    }
    if (const auto recorder = roster_.jobs.find(roster_.recorder); recorder != roster_.jobs.end()) {
        welcome.trace = welcome.trace || recorder->second.request.trace;
        welcome.tally = welcome.tally || recorder->second.request.tally;
    }
    const SharedRef rings = SharedMemory::open(attach.rings);
    const SharedRef staging = SharedMemory::open(attach.staging);
    welcome.shared = rings && staging;
    for (const DeviceId device : client.devices) {
        const DeviceFacts& facts = welcome.devices.emplace_back(roster_.cluster.devices[number(device)]);
        if (welcome.shared && roster_.transport.shares_memory(facts.rank))
            welcome.neighbours[facts.rank] = roster_.transport.doorbell_of(facts.rank);
    }
    client.tell(welcome);
    if (welcome.shared) client.link.use_rings(rings, Link::End::rank);
    client.link.use_staging(welcome.shared ? staging : SharedMemory::create_private(staging_size));

    client.role = Client::Role::application;
    client.job = attach.job;
    client.program = attach.program.substr(0, 256);
    roster_.clients[client.id = next_id(last_client_)] = &client;
    roster_.tell_ranks(client.id, msg::ClientOpened{client.job, welcome.shared, gpu_direct});
    for (const auto& [rank, reason] : roster_.lost) client.tell(msg::Lost{rank, reason});
    desk_.client_came_or_went();
}

void HostRank::keep_spans(const Client& client, const std::vector<control::Span>& spans) {
    for (const ClientId id : {client.job, roster_.recorder}) {
        const auto found = roster_.jobs.find(id);
        if (found == roster_.jobs.end() || !found->second.request.trace) continue;
        Job& job = found->second;
        for (const control::Span& span : spans) {
            if (job.spans.size() < limits::trace_spans) job.spans.emplace_back(span).client = client.id;
            else ++job.dropped_spans;
        }
    }
}

void HostRank::expel(Client& client, const std::string& reason) {
    if (client.dismissed) return;
    log(LogLevel::notice, "closing the connection of process {}: {}", client.pid, reason);
    client.refuse(reason);
}

void HostRank::remove(Client& client) {
    client.link.flush();
    if (roster_.clients.erase(client.id) == 0) return;
    if (client.is_application()) roster_.tell_ranks(client.id, msg::ClientClosed{});
    if (const auto job = roster_.jobs.extract(client.id)) {
        roster_.tell_ranks(client.id, msg::JobClosed{});
        if (job.mapped().request.stop_on_close) stop();
    }
    desk_.client_came_or_went();
}

void HostRank::flush() {
    for (Client& client : connections_) client.link.flush();
}

std::vector<pollfd> HostRank::arm() {
    for (Client& client : connections_) client.link.arm();
    return sockets();
}

void HostRank::disarm() {
    for (Client& client : connections_) client.link.disarm();
    next_socket_check_ = 0;
}

bool HostRank::backlogged() const {
    return !dying_.empty() || std::any_of(connections_.begin(), connections_.end(), [](const Client& client) {
        return client.link.shared() && client.link.backlog() > 0;
    });
}

void HostRank::stop() {
    if (stopped_) return;
    if (options_.launched_by_site) look_for_deaths();
    announce_losses(std::numeric_limits<Nanos>::max());
    stopped_ = true;
    // A site's launcher ends the job for a dead rank sooner than the timeout would name it.
    for (NodeId rank{}; options_.launched_by_site && number(rank) < roster_.transport.size(); next_id(rank))
        if (!roster_.lost.contains(rank) && roster_.transport.silence(rank) > 3 * heartbeat_period(options_.timeout))
            log(LogLevel::notice, "{}", describe_loss(rank, "it was silent when the job was ended"));
    roster_.tell_ranks(ClientId::none, msg::Shutdown{roster_.lost.empty()});
}

void refuse_first_caller(const Listener& listener, const std::string& reason) {
    constexpr int patience = first_caller_patience / 1_ms;
    pollfd calling{listener.descriptor(), POLLIN, 0};
    poll(&calling, 1, patience);
    Client client{Link(listener.accept().socket)};
    client.refuse(reason);
    client.link.flush();
    // Closing first, with its hello unread, would reset the connection.
    for (pollfd socket = client.link.interest(); socket.fd >= 0 && poll(&socket, 1, 1000) > 0 && client.link.read();)
        continue;
}

}  // namespace flotilla
