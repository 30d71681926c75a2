#include "compute-node/node/compute_node.hpp"

#include "compute-node/node/link_probe.hpp"
#include "compute-node/node/tenancy.hpp"

namespace flotilla {

namespace {

constexpr Nanos tidy_period = 250_ms;

}  // namespace

struct ComputeNode::State {
    Mailbox& mailbox;
    Hardware hardware;
    LinkProbe probe;
    TransferTuning tuning;
    MemoryLedger ledger;
    FrameBuffer inbox;
    std::map<ClientId, std::unique_ptr<Tenancy>> tenancies;
    std::vector<std::unique_ptr<Tenancy>> leaving;
    std::map<ClientId, control::Traffic> job_traffic;  // of clients that have left
    control::Traffic past_traffic;                     // of them all
    std::vector<NodeId> lost;
    ClientId last_opened{};
    Nanos next_tidy = 0;
    bool wants_staging = true;  // for the next client
    std::optional<msg::Shutdown> shutdown;

    // Null for a client that has left. Clients are opened in the order of their ids.
    Tenancy* tenancy(ClientId client) {
        if (const auto found = tenancies.find(client); found != tenancies.end()) return found->second.get();
        if (client <= last_opened) return nullptr;
        auto& made = tenancies[client] = std::make_unique<Tenancy>(client, hardware, ledger, mailbox, tuning);
        for (const NodeId rank : lost) made->lose(rank);
        return made.get();
    }

    void close(ClientId client) {
        auto entry = tenancies.extract(client);
        if (entry.empty()) return;
        if (const auto job = job_traffic.find(entry.mapped()->job()); job != job_traffic.end())
            job->second.add(entry.mapped()->traffic());
        past_traffic.add(entry.mapped()->traffic());
        mailbox.forget(client);
        leaving.push_back(std::move(entry.mapped()));
        wants_staging = true;
    }

    // Whatever a client makes go wrong ends that client alone.
    template <class Action>
    void on_behalf_of(ClientId client, Action action) {
        try {
            action();
        } catch (const std::exception& error) {
            mailbox.send(client, NodeId::host, msg::Expel{text("rank {}: {}", number(mailbox.self()), error.what())});
            close(client);
        }
    }

    template <class Action>
    void for_each_tenancy(Action action) {
        for (auto next = tenancies.begin(); next != tenancies.end();) {
            const auto entry = next++;
            on_behalf_of(entry->first, [&] { action(*entry->second); });
        }
    }

    void answer_census(const msg::TakeCensus& request) {
        msg::Census census{request.id, {}, job_traffic, past_traffic};
        for (const auto& [client, stay] : tenancies) {
            census.clients.push_back(stay->load(request.list_waiting));
            census.jobs[stay->job()].add(stay->traffic());
            census.total.add(stay->traffic());
        }
        mailbox.send(ClientId::none, NodeId::host, census);
    }

    void lose(NodeId rank) {
        if (rank == mailbox.self()) shutdown = {false};
        lost.push_back(rank);
        mailbox.abandon(rank);
        for_each_tenancy([&](Tenancy& stay) { stay.lose(rank); });
    }

    void obey_host(ClientId client, const Message& message) {
        if (const auto* opened = std::get_if<msg::ClientOpened>(&message)) {
            tenancy(client)->open(*opened);
            last_opened = client;
            job_traffic.try_emplace(opened->job);
        } else if (std::holds_alternative<msg::ClientClosed>(message)) {
            close(client);
        } else if (std::holds_alternative<msg::Echo>(message)) {
            if (Tenancy* stay = tenancy(client)) stay->text_passed();
        } else if (std::holds_alternative<msg::JobClosed>(message)) {
            job_traffic.erase(client);
        } else if (const auto* request = std::get_if<msg::TakeCensus>(&message)) {
            answer_census(*request);
        } else if (const auto* loss = std::get_if<msg::Lost>(&message)) {
            lose(loss->rank);
        } else if (const auto* link = std::get_if<msg::ProbeLink>(&message)) {
            probe.start(link->peer);
        } else if (const auto* end = std::get_if<msg::Shutdown>(&message)) {
            shutdown = *end;
        }
    }

    void handle(const Frame& frame) {
        const Envelope& envelope = frame.envelope;
        if (envelope.from == NodeId::host) {
            obey_host(envelope.client, frame.decode());
        } else if (envelope.client == ClientId::none) {
            const Message message = frame.decode();
            if (const auto* echo = std::get_if<msg::Echo>(&message)) probe.handle(envelope.from, *echo);
        } else if (Tenancy* stay = tenancy(envelope.client)) {
            on_behalf_of(envelope.client, [&] {
                Message message = frame.decode();
                stay->handle(envelope.from, message);
            });
        }
    }

    void tidy() {
        const Nanos time = now();
        if (time < next_tidy) return;
        next_tidy = time + tidy_period;
        for (const auto& [client, stay] : tenancies) stay->tidy();
        for (Device& device : hardware.devices) device.tidy();
        try {
            if (std::exchange(wants_staging, false)) hardware.prepare_staging();
        } catch (const Error& error) {
            log(LogLevel::error, "no staging memory is ready for the next client: {}", error.what());
        }
    }
};

ComputeNode::ComputeNode(std::span<const NativeDevice> devices, Mailbox& mailbox, const Doorbell& doorbell,
                         const Options& options, std::future<SharedRef> first_staging)
    : state_(new State{mailbox,
                       Hardware(devices, doorbell, !options.network_only, std::move(first_staging), options.gpu_direct),
                       LinkProbe(mailbox), TransferTuning::for_links(options.links)}) {}

ComputeNode::~ComputeNode() = default;

bool ComputeNode::poll() {
    State& state = *state_;
    bool active = false;
    state.mailbox.collect(state.inbox);
    for (std::optional<Frame> frame; !state.shutdown && (frame = state.inbox.next()); active = true)
        state.handle(*frame);
    state.for_each_tenancy([&](Tenancy& stay) { active = stay.receive() || active; });
    if (active) state.for_each_tenancy([](Tenancy& stay) { stay.start_ready(); });
    for (Device& device : state.hardware.devices) active = device.streams().poll() || active;
    active = state.hardware.copy_pool.poll() || active;
    state.for_each_tenancy([&](Tenancy& stay) { active = stay.poll() || active; });
    std::erase_if(state.leaving, [](const auto& stay) { return stay->wind_down(); });
    if (!active) state.tidy();
    return active;
}

bool ComputeNode::needs_cores() const {
    auto& devices = state_->hardware.devices;
    return std::any_of(devices.begin(), devices.end(),
                       [](Device& device) { return device.facts().is_cpu() && device.streams().busy_for_long(); });
}

bool ComputeNode::arm() {
    State& state = *state_;
    bool rings = std::none_of(state.tenancies.begin(), state.tenancies.end(),
                              [](const auto& entry) { return entry.second->holds_news(); });
    for (Device& device : state.hardware.devices) {
        // A GPU driver's callbacks come later than a nap ends, and from a thread that spins.
        if (device.facts().is_cpu()) device.streams().ring_when_done(state.hardware.doorbell);
        else if (!device.streams().idle()) rings = false;
    }
    return rings;
}

void ComputeNode::enter_thread() const {
    for (Device& device : state_->hardware.devices) device.exporter().enter_thread();
}

std::optional<msg::Shutdown> ComputeNode::shutdown() const { return state_->shutdown; }

}  // namespace flotilla
