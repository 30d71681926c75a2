#include "launcher/job/cluster.hpp"

#include <sys/un.h>

#include <random>

#include "launcher/job/loaders.hpp"
#include "launcher/mpi/site.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/settings.hpp"

namespace flotilla::launcher {

namespace {

// An abstract name leaves nothing behind.
std::string private_socket() {
    std::random_device random;
    return text("@flotilla-{:08x}{:08x}", random(), random());
}

}  // namespace

std::string absolute_socket(const std::string& socket) {
    if (socket.empty()) refuse("the socket's name is empty");
    std::string name = socket.starts_with('@') ? socket : std::filesystem::absolute(socket).string();
    constexpr size_t longest = sizeof(sockaddr_un::sun_path) - 1;
    if (name.size() > longest) refuse("the socket's path is longer than the system's {} bytes: {}", longest, name);
    return name;
}

ControlClient connect_to_pool(const std::string& socket) {
    auto client = ControlClient::connect(absolute_socket(socket));
    if (!client) refuse("no pool listens at {}; `flotilla serve --socket {}` starts one", socket, socket);
    return std::move(*client);
}

Cluster::Cluster(Keeper& keeper, const ClusterOptions& options) : keeper_(keeper) {
    if (!options.pool.empty()) {
        socket_ = absolute_socket(options.pool);
        client_ = connect_to_pool(options.pool);
        devices_ = ask(control::GetOverview{}).devices;
        return;
    }
    socket_ = options.listen.empty() ? private_socket() : absolute_socket(options.listen);
    ranks_ = std::make_unique<Ranks>(keeper, options, socket_);
    wait_until_ready();
    ranks_->mark_ready();
}

void Cluster::wait_until_ready() {
    Nanos deadline = now() + start_up_limit;
    for (std::optional<std::string> failure;; keeper_.check_signals()) {
        ranks_->read_output();
        // The host rank may know better why a rank ended, so it gets a moment to say so.
        if (auto latest = ranks_->start_failure()) failure = std::move(latest);
        if (failure) deadline = std::min(deadline, now() + 300_ms);
        try {
            if (!client_ && (client_ = ControlClient::connect(socket_))) send(control::GetOverview{});
            if (auto reply = client_ ? client_->poll() : std::nullopt) {
                devices_ = std::get<control::Overview>(*reply).devices;
                return;
            }
        } catch (const Error&) {
            ranks_->mark_stopping();
            if (!client_ || !client_->closed() || !ranks_->host_rank_died()) throw;
            refuse("{}", ranks_->start_failure().value_or("the host rank has died"));
        }
        if (now() > deadline) {
            if (failure) refuse("{}", *failure);
            refuse(
                "the ranks were not ready after {} s: check that ssh reaches each machine without a password, and "
                "that no firewall stands between them",
                start_up_limit / 1000_ms);
        }
        keeper_.sleep({ranks_->descriptor(), client_ ? client_->descriptor() : -1}, client_ ? 100_ms : 4_ms);
    }
}

Cluster::~Cluster() {
    if (!ranks_) return;
    try {
        send(control::Stop{});
        ranks_->mark_stopping();
    } catch (const Error&) {  // the host rank has gone already
    }
    ranks_.reset();
}

std::optional<control::Reply> Cluster::poll() {
    try {
        return client_->poll();
    } catch (const Error& error) {
        const std::string cause = ranks_ && client_->closed() ? ranks_->cause_of_end() : "";
        if (cause.empty()) throw;
        fail(error.status(), "{}: {}", error.what(), cause);
    }
}

std::optional<control::Reply> Cluster::wait(std::vector<int> descriptors) {
    if (auto reply = poll()) return reply;
    descriptors.push_back(client_->descriptor());
    if (ranks_) descriptors.push_back(ranks_->descriptor());
    keeper_.sleep(descriptors, 100_ms);
    if (ranks_) pass_deaths_on();
    return poll();
}

// The host rank would otherwise learn of them only by their silence.
void Cluster::pass_deaths_on() {
    ranks_->read_output();
    try {
        for (const RankDeath& death : ranks_->take_deaths())
            if (death.rank.value_or(0) != 0) send(control::RankDied{NodeId{*death.rank}, "it " + death.how});
    } catch (const Error&) {  // the host rank has gone too, as the next poll tells
    }
}

bool Cluster::was_stopped() {
    // A frozen host rank still has its socket.
    return !ranks_->host_rank_died() && !ControlClient::connect(socket_);
}

Environment Cluster::program_environment(ClientId job) {
    if (!environment_) {
        environment_ = own_environment();
        show_flotilla(*environment_, keeper_.scratch());
        // The ranks of an MPI program that use a pool stay what they are.
        if (ranks_ && site_launch(*environment_)) forget_rank_identity(*environment_);
        (*environment_)[settings::socket.name] = socket_;
    }
    Environment environment = *environment_;
    environment[settings::job.name] = std::to_string(number(job));
    return environment;
}

}  // namespace flotilla::launcher
