#include "launcher/commands/commands.hpp"
#include "launcher/commands/recorder.hpp"
#include "launcher/map/batch.hpp"
#include "launcher/mpi/site.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::launcher {

namespace {

std::string journal_path(const MapOptions& options) {
    if (!options.journal.empty()) return options.journal;
    // Not beside a pipe, nor beside the /dev/stdin that may lead to a file.
    const bool named = options.jobs_file != "-" && !options.jobs_file.starts_with("/dev/");
    if (named && std::filesystem::is_regular_file(options.jobs_file)) return options.jobs_file + ".journal";
    if (options.resume) refuse("--resume needs --joblog FILE when the jobs do not come from a file");
    return {};
}

}  // namespace

void map_command(ClusterOptions cluster, const MapOptions& options) {
    cluster.measure_speeds = cluster.must_outlive_ranks = true;
    become_compute_rank_if_launched(cluster);
    // The keeper cannot read the terminal.
    const std::string content =
        options.jobs_file == "-" ? read_all(STDIN_FILENO, "standard input") : read_file(options.jobs_file);
    const std::vector<Job> all = parse_jobs(content, options.jobs_file);
    const std::string path = journal_path(options);

    Keeper::run([&](Keeper& keeper) {
        Journal journal(path);
        const std::vector<Job> jobs = options.resume ? jobs_left(all, journal.entries()) : all;
        if (options.dry_run) {
            for (const Job& job : jobs) print(job.command + "\n");
            return Exit{};
        }
        const RunOptions reports{.stats = options.stats};
        const Recorder recorder(reports);
        if (jobs.empty()) {
            log(LogLevel::notice, "{}", all.empty() ? "there are no jobs to run" : "every job has succeeded already");
            // The other ranks of a launched job are waiting for this one.
            if (cluster.pool.empty() && site_launch(own_environment())) const Cluster waiting(keeper, cluster);
            return Exit{.code = recorder.write([] { return control::Report(); }) ? 0 : exit_failed};
        }
        Cluster started(keeper, cluster);
        journal.begin(options.resume);
        Batch batch(keeper, started, options, journal, jobs);
        const Exit exit = batch.run(all.size() - jobs.size());
        return recorder.write([&] { return batch.report(); }) || !exit.succeeded() ? exit : Exit{.code = exit_failed};
    });
}

}  // namespace flotilla::launcher
