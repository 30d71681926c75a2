#include "host/rank/control_desk.hpp"

#include "host/rank/sharing.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/base/link_sample.hpp"
#include "runtime/base/log.hpp"

namespace flotilla {

namespace {

const char* type_name(cl_device_type type) {
    if ((type & CL_DEVICE_TYPE_GPU) != 0) return "gpu";
    return (type & CL_DEVICE_TYPE_CPU) != 0 ? "cpu" : "accelerator";
}

}  // namespace

void ControlDesk::handle(Client& client, const control::Request& request) {
    const ClientId id = client.id;
    if (const auto* asked = std::get_if<control::GetOverview>(&request)) {
        const bool list = asked->list_waiting;
        census_.take(list ? Purpose::waiting : Purpose::load, [this, id, list] { reply(id, overview(list)); });
    } else if (std::holds_alternative<control::GetReport>(request)) {
        census_.take(Purpose::traffic, [this, id] { reply(id, report(id)); });
    } else if (const auto* job = std::get_if<control::OpenJob>(&request)) {
        const auto same = [&](const auto& waiting) { return waiting.first == id; };
        expect(!roster_.jobs.contains(id) && std::none_of(waiting_jobs_.begin(), waiting_jobs_.end(), same),
               "a connection can open only one job");
        waiting_jobs_.emplace_back(id, *job);
        census_.take(Purpose::load, [this] { place_waiting_jobs(); });
    } else if (std::holds_alternative<control::MeasureLinks>(request)) {
        LinkSurvey& survey = surveys_.emplace_back(LinkSurvey{id});
        for (const auto& [from, to] : sample_links(roster_.cluster.machines))
            survey.pairs.emplace_back(NodeId{from}, NodeId{to});
        if (surveys_.size() == 1) probe_next_link();
    }
}

void ControlDesk::reply(ClientId to, control::Reply reply) const {
    if (Client* client = roster_.find(to)) client->tell(msg::Controlled{std::move(reply)});
}

void ControlDesk::rank_lost(NodeId rank) {
    census_.rank_lost(rank);
    if (surveys_.empty()) return;
    const auto [from, to] = surveys_.front().pairs.front();
    if (from == rank || to == rank) handle(msg::LinkProbed{{from, to}});
}

void ControlDesk::client_came_or_went() {
    std::erase_if(waiting_jobs_, [this](const auto& waiting) { return roster_.find(waiting.first) == nullptr; });
    renew_leases();
    census_.settle();
    if (!waiting_jobs_.empty()) census_.take(Purpose::load, [this] { place_waiting_jobs(); });
}

void ControlDesk::tick() {
    census_.settle();
    const auto applications = std::count_if(roster_.clients.begin(), roster_.clients.end(),
                                            [](const auto& entry) { return entry.second->is_application(); });
    if (census_.in_progress() || (applications < 2 && waiting_jobs_.empty())) return;
    census_.take(Purpose::load, [this] {
        renew_leases();
        place_waiting_jobs();
    });
}

control::Overview ControlDesk::overview(bool list_waiting) const {
    control::Overview overview;
    for (const DeviceFacts& facts : roster_.cluster.devices) {
        control::DeviceState device{
            facts.rank,  facts.machine,         facts.name,    facts.platform, type_name(facts.type),
            facts.cores, facts.compute_units(), facts.capacity};
        device.speed = roster_.cluster.speeds[overview.devices.size()];
        device.available = !roster_.lost.contains(facts.rank);
        if (const auto census = census_.ranks().find(facts.rank); census != census_.ranks().end()) {
            for (const msg::ClientLoad& load : census->second.clients) {
                device.used += load.devices.at(number(facts.slot)).used;
                device.queued += load.devices.at(number(facts.slot)).kernels;
            }
        }
        overview.devices.push_back(std::move(device));
    }
    for (const auto& [id, job] : roster_.jobs)
        for (const DeviceId device : job.devices)
            overview.devices[number(device)].jobs += job.request.devices > 0 ? 1 : 0;

    std::map<ClientId, control::ClientState> clients;
    for (const auto& [id, client] : roster_.clients) {
        if (!client->is_application()) continue;
        clients[id] = {id, client->job, client->pid, client->program};
        if (list_waiting) clients[id].waiting = census_.waiting_in(*client);
    }
    for (const auto& [rank, census] : census_.ranks()) {
        for (const msg::ClientLoad& load : census.clients) {
            const auto client = clients.find(load.client);
            if (client == clients.end()) continue;
            for (const msg::DeviceLoad& device : load.devices) client->second.used += device.used;
            client->second.queued += load.steps;
        }
    }
    for (auto& [id, client] : clients) overview.clients.push_back(std::move(client));
    return overview;
}

control::Report ControlDesk::report(ClientId job) const {
    control::Report report{std::vector<control::Traffic>(roster_.transport.size())};
    for (const auto& [rank, census] : census_.ranks()) {
        const auto traffic = census.jobs.find(job);
        if (job == roster_.recorder) report.ranks[number(rank)] = census.total;
        else if (traffic != census.jobs.end()) report.ranks[number(rank)] = traffic->second;
    }
    if (const auto found = roster_.jobs.find(job); found != roster_.jobs.end()) {
        report.spans = found->second.spans;
        report.dropped_spans = found->second.dropped_spans;
        report.violations = found->second.violations;
        report.bytes_spilled = found->second.bytes_spilled;
        for (const auto& [name, kernel] : found->second.kernels) report.kernels.push_back(kernel);
        for (const auto& [id, loop] : found->second.loops) report.loops.push_back(loop);
        for (const auto& [id, forecasts] : found->second.forecasts) {
            report.forecasts.resize(std::max(report.forecasts.size(), forecasts.size()));
            for (size_t i = 0; i < forecasts.size(); ++i) report.forecasts[i].add(forecasts[i]);
        }
    }
    return report;
}

void ControlDesk::print_waiting() {
    census_.take(Purpose::waiting, [this] {
        const control::Overview state = overview(true);
        if (state.clients.empty()) write_log_line("no program is using OpenCL");
        for (const control::ClientState& client : state.clients) {
            write_log_line(text("{} (process {}) has {} unfinished steps", client.program, client.pid, client.queued));
            for (const std::string& line : client.waiting) write_log_line("  " + line);
        }
    });
}

void ControlDesk::place_waiting_jobs() {
    if (waiting_jobs_.empty()) return;
    std::vector<control::DeviceState> devices = overview(false).devices;
    for (const auto& [id, job] : roster_.jobs) {
        for (const DeviceId device : job.devices) {
            uint64_t unused = job.request.memory;
            for (const auto& [client_id, client] : roster_.clients)
                if (unused > 0 && client->job == id) unused -= std::min(unused, census_.used_by(client_id, device));
            devices[number(device)].used += unused;
        }
    }
    // Nobody takes memory that an earlier job is waiting for.
    bool memory_awaited = false;
    for (auto& [id, request] : std::exchange(waiting_jobs_, {})) {
        Client& client = *roster_.find(id);
        try {
            auto chosen = choose_devices(devices, request);
            if (!chosen || (memory_awaited && request.memory > 0)) {
                memory_awaited = memory_awaited || request.memory > 0;
                waiting_jobs_.emplace_back(id, request);
                continue;
            }
            for (const DeviceId device : *chosen) {
                devices[number(device)].used += request.memory;
                devices[number(device)].jobs += request.devices > 0 ? 1 : 0;
            }
            open_job(client, request, std::move(*chosen));
        } catch (const Error& error) {
            client.refuse(error.what());
        }
    }
}

void ControlDesk::open_job(Client& client, const control::OpenJob& request, std::vector<DeviceId> devices) {
    reply(client.id, control::JobOpened{client.id, devices});
    if (request.whole_pool) roster_.recorder = client.id;
    roster_.jobs[client.id] = {request, std::move(devices)};
}

void ControlDesk::handle(Client& client, const msg::Lease& needed) {
    for (const DeviceId device : client.devices) {
        const DeviceFacts& facts = roster_.cluster.devices[number(device)];
        if (facts.rank == needed.rank && facts.slot == needed.device) client.needs[device] = needed.bytes;
    }
    if (needed.bytes > 0) census_.take(Purpose::load, [this] { renew_leases(); });
}

void ControlDesk::renew_leases() {
    std::map<DeviceId, std::vector<Client*>> users;
    for (const auto& [id, client] : roster_.clients)
        for (const DeviceId device : client->devices) users[device].push_back(client);
    for (const auto& [device, clients] : users) {
        const DeviceFacts& facts = roster_.cluster.devices[number(device)];
        std::vector<Tenant> tenants;
        std::set<ClientId> jobs;
        for (Client* client : clients) {
            const auto job = roster_.jobs.find(client->job);
            const bool first_of_job = job != roster_.jobs.end() && jobs.insert(client->job).second;
            tenants.push_back({census_.used_by(client->id, device), first_of_job ? job->second.request.memory : 0,
                               client->needs[device]});
        }
        const std::vector<uint64_t> leases = divide_memory(facts.capacity, tenants);
        const bool room_wanted = std::ranges::any_of(tenants, [](const Tenant& tenant) { return tenant.needed > 0; });
        for (size_t i = 0; i < clients.size(); ++i) {
            uint64_t& lease = clients[i]->leases.try_emplace(device, facts.capacity).first->second;
            // One command may have taken it above its lease since it was told.
            if (std::exchange(lease, leases[i]) != leases[i] || (room_wanted && tenants[i].used > lease))
                clients[i]->tell(msg::Lease{facts.rank, facts.slot, lease});
        }
    }
}

void ControlDesk::probe_next_link() {
    while (!surveys_.empty()) {
        LinkSurvey& survey = surveys_.front();
        for (; !survey.pairs.empty(); survey.pairs.pop_front()) {
            const auto [from, to] = survey.pairs.front();
            if (!roster_.lost.contains(from) && !roster_.lost.contains(to))
                return roster_.tell_rank(from, ClientId::none, msg::ProbeLink{to});
            survey.speeds.links.push_back({from, to});
        }
        reply(survey.asker, std::move(survey.speeds));
        surveys_.pop_front();
    }
}

void ControlDesk::handle(const msg::Violation& violation) {
    const auto job = roster_.jobs.find(violation.job);
    if (job != roster_.jobs.end() && job->second.violations.count++ == 0)
        job->second.violations.first = violation.reason;
}

void ControlDesk::handle(const Client& client, const msg::Tallies& tallies) {
    for (const ClientId id : std::set{client.job, roster_.recorder}) {
        const auto job = roster_.jobs.find(id);
        if (job == roster_.jobs.end() || !job->second.request.tally) continue;
        job->second.bytes_spilled += tallies.bytes_spilled;
        auto& kernels = job->second.kernels;
        for (const control::KernelTally& more : tallies.kernels) {
            if (kernels.size() == limits::tallied_kernels && !kernels.contains(more.name)) continue;
            kernels[more.name].add(more);
        }
        if (!tallies.forecasts.empty() && id == client.job) job->second.forecasts[client.id] = tallies.forecasts;
        auto& loops = job->second.loops;
        for (const control::LoopTally& loop : tallies.loops)
            if (loops.size() < limits::tallied_loops || loops.contains({client.id, loop.id}))
                loops[{client.id, loop.id}] = loop;
    }
}

void ControlDesk::handle(const msg::LinkProbed& probed) {
    if (surveys_.empty() || surveys_.front().pairs.front() != std::pair(probed.speed.from, probed.speed.to)) return;
    surveys_.front().speeds.links.push_back(probed.speed);
    surveys_.front().pairs.pop_front();
    probe_next_link();
}

}  // namespace flotilla
