#include "launcher/job/ranks.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "launcher/job/placement.hpp"
#include "launcher/job/rank_command.hpp"
#include "launcher/mpi/rank_program.hpp"
#include "launcher/mpi/settings.hpp"
#include "launcher/mpi/site.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

std::string obstacle_with(const SiteLaunch& launch, const ClusterOptions& options) {
    if (std::string obstacle = obstacle_to(launch, own_environment(), options.mpi); !obstacle.empty()) return obstacle;
    const char* launcher = launch.mpirun ? "mpirun" : "srun";
    if (options.ranks != 0 && options.ranks != std::max(launch.size - 1, 1U))
        return text("-n {} needs {} processes, as one is the host rank, but {} started {}", options.ranks,
                    options.ranks + 1, launcher, launch.size);
    if (!options.hostfile.empty() || !options.mpirun.empty() || !options.mpirun_arguments.empty())
        return text("--hostfile, --mpirun and --mpirun-arg do not apply, since {} has started the ranks already",
                    launcher);
    return {};
}

}  // namespace

void become_compute_rank_if_launched(const ClusterOptions& options) {
    const auto launch = site_launch(own_environment());
    if (!launch || !options.pool.empty()) return;
    if (const std::string obstacle = obstacle_with(*launch, options); !obstacle.empty()) {
        if (launch->rank == 0) refuse("{}", obstacle);
        sleep(1);  // an earlier exit could have the launcher kill rank 0 before it has spoken
        exit_like({.code = exit_failed});
    }
    if (launch->rank != 0) guard_for_site(rank_command(options, {"--launched-by-site"}), launch->rank);
}

Ranks::Ranks(Keeper& keeper, const ClusterOptions& options, const std::string& socket)
    : keeper_(keeper),
      starter_(site_launch(own_environment()) ? std::nullopt : std::make_optional<Starter>(keeper, options)),
      site_mpirun_(launcher_of(options.mpi.library, options.mpi.mpirun)),
      output_(starter_ ? starter_->mpirun() : *site_mpirun_, options.timeout),
      log_transport_(options.log_transport) {
    Arguments extra{"--socket=" + socket, "--segments=" + keeper.shared_memory().string()};
    if (starter_) {
        hosts_ = place_ranks(*starter_, options);
        start(starter_->ranks(hosts_, extra), true);
        return;
    }
    extra.emplace_back("--launched-by-site");
    Command command = rank_command(options, extra);
    command.keep_descriptors = true;
    start(command, log_transport_);
}

void Ranks::start(Command command, bool read_its_output) {
    log(LogLevel::debug, "starting {}", join(command.arguments, " "));
    Descriptor written;
    if (read_its_output) {
        Pipe ends = make_pipe();
        pipe_ = std::move(ends.in);
        written = std::move(ends.out);
        fcntl(pipe_.get(), F_SETFL, O_NONBLOCK);
        command.output = command.errors = written.get();
    }
    try {
        process_ = keeper_.start(command);
    } catch (const CannotExecute& error) {
        refuse("{}", error.what());  // 126 and 127 are about the user's program
    }
}

Ranks::~Ranks() {
    output_.expect_end();
    read_output();
    // The site's launcher takes a rank that skips MPI_Finalize for a failure of the job.
    if (stopping_) wait_for_end(hosts_.empty() ? longest_finalize : output_.deaths().empty() ? 1000_ms : 200_ms);
    keeper_.signal(process_, end_signal);
    keeper_.signal(process_, SIGCONT);
    wait_for_end(hosts_.empty() ? 200_ms : 1000_ms);
    keeper_.signal(process_, SIGKILL);
    if (!ready_) (starter_ ? starter_->mpirun() : *site_mpirun_).clear_failed_start();
}

void Ranks::wait_for_end(Nanos limit) {
    for (const Nanos deadline = now() + limit; !keeper_.exit_of(process_) && now() < deadline; read_output())
        keeper_.sleep({descriptor()}, deadline - now());
}

void Ranks::read_output() {
    std::array<char, 4096> block{};
    while (pipe_) {
        const long size = read(pipe_.get(), block.data(), block.size());
        if (size < 0) break;
        if (size == 0) pipe_ = {};
        const std::string_view bytes(block.data(), static_cast<size_t>(size));
        output_.take(bytes);
        if (log_transport_) transport_log_ += bytes;
    }
    if ((ready_ && !log_transport_) || logs(LogLevel::debug)) std::fputs(output_.lines_to_show(now()).c_str(), stderr);
}

void Ranks::mark_ready() {
    ready_ = true;
    read_output();
}

std::string Ranks::machine_of(uint32_t rank) const {
    for (const Host& host : hosts_) {
        if (rank < host.slots) return host.name == "localhost" ? machine_name() : host.name;
        rank -= host.slots;
    }
    return "an unknown machine";
}

std::string Ranks::transport() {
    read_output();
    return transport_in(transport_log_);
}

std::optional<std::string> Ranks::start_failure() {
    const std::string complaint = output_.complaint();
    const std::string detail = complaint.empty() ? "" : ": " + complaint;
    if (!output_.deaths().empty()) {
        const RankDeath& first = output_.deaths().front();
        const std::string who = first.rank ? text("rank {} on {}", *first.rank, machine_of(*first.rank)) : "a rank";
        return text("{} {} before the job was ready{}", who, first.how, detail);
    }
    if (const auto rank = output_.frozen_rank())
        return text("rank {} on {} fell silent before the job was ready", *rank, machine_of(*rank));
    if (hosts_.size() > 1 && now() > next_look_) {
        next_look_ = now() + 250_ms;
        if (starter_->mpirun().waits_in_vain(process_)) return "mpirun cannot reach every machine" + detail;
    }
    if (const auto exit = keeper_.exit_of(process_))
        return text("{} ended with {} before the job was ready{}", hosts_.empty() ? "the host rank" : "mpirun",
                    exit->describe(), detail);
    return {};
}

std::vector<RankDeath> Ranks::take_deaths() {
    const std::vector<RankDeath>& all = output_.deaths();
    return {all.begin() + static_cast<ptrdiff_t>(std::exchange(deaths_taken_, all.size())), all.end()};
}

std::string Ranks::cause_of_end() {
    wait_for_end(300_ms);
    for (const RankDeath& death : output_.deaths())
        if (death.rank == 0U) return "it " + death.how;
    // Open MPI 5 then takes seconds to end, and gives status 0.
    if (output_.lost_a_machine()) return "mpirun has ended the job, as it may when a machine is lost";
    const auto exit = keeper_.exit_of(process_);
    if (!exit || exit->succeeded()) return {};
    return hosts_.empty() ? "it ended with " + exit->describe()
                          : text("mpirun has ended the job with {}{}", exit->describe(),
                                 hosts_.size() > 1 ? ", as it may when a machine is lost" : "");
}

bool Ranks::host_rank_died() {
    wait_for_end(500_ms);
    const auto exit = keeper_.exit_of(process_);
    if (hosts_.empty()) return exit && !exit->succeeded();
    const auto& deaths = output_.deaths();
    return std::any_of(deaths.begin(), deaths.end(), [](const RankDeath& death) { return death.rank == 0U; });
}

}  // namespace flotilla::launcher
