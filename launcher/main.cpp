// The `flotilla` command line.
#include <CLI/CLI.hpp>
#include <set>

#include "analysis/client/analyse.hpp"
#include "launcher/commands/commands.hpp"
#include "launcher/input/hostfile.hpp"
#include "launcher/input/quantities.hpp"
#include "launcher/job/slurm_steps.hpp"
#include "launcher/mpirun/daemon.hpp"
#include "launcher/mpirun/guard.hpp"
#include "launcher/reports/table.hpp"
#include "launcher/system/failure.hpp"
#include "launcher/system/process.hpp"
#include "runtime/base/limits.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/base/strings.hpp"
#include "runtime/base/version.hpp"

namespace flotilla::launcher {
namespace {

constexpr int exit_usage = 2;

using Take = std::function<void(const std::string&)>;

// An option with one value, whose errors name it.
CLI::Option* add_value(CLI::App& command, const std::string& name, const char* kind, const char* help,
                       const Take& take) {
    const auto take_or_explain = [name, take](const CLI::results_t& values) {
        try {
            for (const std::string& value : values) {
                if (value.empty()) refuse("the value is empty");
                take(value);
            }
            return true;
        } catch (const Error& error) {
            throw CLI::ValidationError(name.substr(0, name.find(',')), error.what());
        }
    };
    return command.add_option(name, CLI::callback_t(take_or_explain), help)->type_name(kind);
}

uint32_t positive_count(const std::string& value) {
    const auto count = parse_count(value);
    if (!count || *count == 0 || *count > most_ranks) refuse("'{}' is not a number from 1 to {}", value, most_ranks);
    return *count;
}

Take into(std::string& target) {
    return [&](const std::string& value) { target = value; };
}
Take into(Arguments& target) {
    return [&](const std::string& value) { target.push_back(value); };
}
Take count_into(uint32_t& target) {
    return [&](const std::string& value) { target = positive_count(value); };
}
Take size_into(uint64_t& target) {
    return [&](const std::string& value) { target = parse_size(value); };
}

// One of a few words, in any letter case.
template <class T>
Take word_into(T& target, std::vector<std::pair<std::string, T>> words) {
    return [&target, words](const std::string& value) {
        Arguments known;
        for (const auto& [word, meaning] : words) {
            if (known.emplace_back(word) != lower_case(value)) continue;
            target = meaning;
            return;
        }
        refuse("'{}' is none of {}", value, join(known, ", "));
    };
}

std::vector<CLI::Option*> add_rank_options(CLI::App& command, ClusterOptions& options) {
    using control::GpuDirect;
    const auto take_type = [&](const std::string& value) {
        const std::string& type = options.device_type = lower_case(value);
        if (type != "gpu" && type != "cpu" && type != "all") refuse("'{}' is not gpu, cpu or all", value);
    };
    const auto take_ranks = [&](const std::string& value) {
        if (value == "p") refuse("write -n N, and not mpirun's -np N");
        options.ranks = positive_count(value);
    };
    const auto take_cores = [&](const std::string& value) {
        for (const std::string& cores : split_at(value, ", ")) options.cores.push_back(positive_count(cores));
    };
    const auto take_timeout = [&](const std::string& value) {
        options.timeout = parse_duration(value);
        if (options.timeout < 100_ms) refuse("'{}' is below the minimum of 100ms", value);
    };
    const auto repeatable = CLI::MultiOptionPolicy::TakeAll;
    std::vector<CLI::Option*> added{
        add_value(command, "-n,--ranks", "N", "Compute ranks (default: one for each device)", take_ranks),
        add_value(command, "--hostfile", "FILE", "The machines, one a line, each perhaps with slots=N",
                  into(options.hostfile)),
        add_value(command, "--device-type", "gpu|cpu|all", "Which devices (default: a machine's GPUs, or else its CPU)",
                  take_type),
        add_value(command, "--platform", "TEXT", "Only native platforms with TEXT in their names",
                  into(options.platform)),
        add_value(command, "--device-memory", "SIZE", "The most that each device may hold, such as 64M or 8G",
                  size_into(options.device_memory)),
        add_value(command, "--cores", "LIST", "Cores for each rank's CPU device, such as 4,1,1", take_cores),
        command.add_flag("--network-only", options.network_only,
                         "Treat each rank as a machine of its own: TCP, no shared memory"),
        add_value(command, "--gpu-direct", "auto|on|off",
                  "Whether bytes go from GPU to GPU (default: auto, where that is faster)",
                  word_into(options.gpu_direct,
                            {{"auto", GpuDirect::automatic}, {"on", GpuDirect::on}, {"off", GpuDirect::off}})),
        add_value(command, "--transport", "auto|fast|resilient",
                  "With Open MPI 5, fast uses UCX or libfabric, and resilient outlives a rank (default: auto)",
                  word_into(options.transport, {{"auto", TransportChoice::automatic},
                                                {"fast", TransportChoice::fast},
                                                {"resilient", TransportChoice::resilient}})),
        add_value(command, "--timeout", "TIME", "A rank that is silent for this long is lost (default: 5s)",
                  take_timeout),
        add_value(command, "--mpirun", "PATH", "MPI's launcher (default: that of the MPI it was built with)",
                  into(options.mpirun)),
        add_value(command, "--mpirun-arg", "ARG", "Pass ARG to mpirun; may be repeated", into(options.mpirun_arguments))
            ->multi_option_policy(repeatable),
        add_value(command, "-x", "NAME[=VALUE]", "Pass a variable to the ranks; may be repeated",
                  into(options.exported))
            ->multi_option_policy(repeatable)};
    for (CLI::Option* option : added) option->group("Ranks and devices");
    return added;
}

CLI::App& add_cluster_command(CLI::App& app, const char* name, const char* help, ClusterOptions& options) {
    CLI::App& command = *app.add_subcommand(name, help);
    CLI::Option* pool =
        add_value(command, "--socket", "PATH", "Use this standing pool, and start no ranks", into(options.pool));
    command.parse_complete_callback([pool, rank_options = add_rank_options(command, options)] {
        for (const CLI::Option* option : rank_options)
            if (pool->count() > 0 && option->count() > 0)
                throw CLI::ValidationError(option->get_name(),
                                           "with --socket the ranks are the pool's, so give this to flotilla serve");
    });
    return command;
}

void add_stats_option(CLI::App& command, std::string& file) {
    add_value(command, "--stats", "FILE", "On exit, write the bytes moved and the kernels split as JSON", into(file));
}

void add_report_options(CLI::App& command, RunOptions& options) {
    add_stats_option(command, options.stats);
    add_value(command, "--trace", "FILE", "On exit, write a timeline for Perfetto", into(options.trace));
    command.add_flag("--summary", options.summary, "On exit, print where the time and the bytes went");
}

void add_one_device_options(CLI::App& command, control::OneDevice& options) {
    using enum control::SplitPolicy;
    const std::vector<std::pair<std::string, bool>> sums{{"member", false}, {"sum", true}};
    CLI::Option* on =
        command.add_flag("--one-device", options.enabled, "Show the devices as one, which splits launches");
    on->group("One device");
    const auto survive = [&options](const std::string& time) {
        try {
            options.surviving = {true, time == "true" ? 0 : parse_duration(time)};
            if (time != "true" && options.surviving.interval < 1_ms) refuse("the time must be 1ms at least");
        } catch (const Error& error) {
            throw CLI::ValidationError(error.what());
        }
    };
    for (CLI::Option* option :
         {add_value(command, "--split", "auto|always|never", "When a launch is split (default: auto, when it pays)",
                    word_into(options.split, {{"auto", automatic}, {"always", always}, {"never", never}})),
          command.add_flag("--check-split", options.check_split,
                           "Also run each split launch whole, and compare (slow)"),
          command.add_flag("--merge-float-atomics", options.merge_float_atomics,
                           "Split kernels that sum floats atomically; the rounding changes"),
          command.add_flag("--survive")
              ->description("Outlive lost members; =TIME sets the time between checkpoints")
              ->each(survive),
          add_value(command, "--report-units", "member|sum", "The compute units that it reports (default: member)",
                    word_into(options.sum_units, sums)),
          add_value(command, "--report-memory", "member|sum", "The memory that it reports (default: member)",
                    word_into(options.sum_memory, sums))}) {
        option->group(on->get_group());
        if (!settings::one_device.enabled()) option->needs(on);
    }
}

void add_forecast_options(CLI::App& command, RunOptions& options) {
    control::Forecasting& forecast = options.one_device.forecast;
    const auto take_members = [&options, &forecast](const std::string& list) {
        std::set<uint32_t> counts;
        for (const std::string& word : split_at(list, ", ")) {
            const uint32_t count = parse_count(word).value_or(0);
            if (count == 0 || count > limits::forecast_members)
                refuse("'{}' is not a number of members from 1 to {}", word, limits::forecast_members);
            counts.insert(count);
        }
        if (counts.empty() || counts.size() > limits::forecasts)
            refuse("give from 1 to {} numbers of members, such as 4,16,64", limits::forecasts);
        forecast.members.assign(counts.begin(), counts.end());
        options.summary = true;
    };
    const auto take_link = [&forecast](const std::string& list) {
        const size_t comma = std::min(list.find(','), list.size());
        forecast.link_speed = parse_speed(list.substr(0, comma));
        if (comma == list.size()) return;
        const std::string_view latency = trimmed(std::string_view(list).substr(comma + 1));
        forecast.link_latency = parse_duration(latency);
        // Other times are in seconds without one, which nobody means here.
        if (std::isdigit(static_cast<unsigned char>(latency.back())) != 0)
            refuse("the latency '{}' needs a unit, as in 3us", latency);
    };
    CLI::Option* members = add_value(command, "--forecast", "N,N,...",
                                     "Add to the summary what the model expects on so many members", take_members);
    CLI::Option* link = add_value(command, "--forecast-link", "SPEED,LATENCY",
                                  "The network that --forecast assumes (default: 12.5G,3us)", take_link);
    for (CLI::Option* option : {members, link->needs(members)}) option->group("One device");
    if (!settings::one_device.enabled()) members->needs("--one-device");
}

// With the analysis turned off on purpose, the one device runs every launch whole.
void check_one_device(const control::OneDevice& options) {
    if (!(options.enabled || settings::one_device.enabled()) || !settings::analysis.enabled()) return;
    if (const std::string missing = analysis::why_no_analysis(); !missing.empty())
        refuse("--one-device cannot split launches, since {}", missing);
}

void add_run_options(CLI::App& command, RunOptions& options) {
    add_value(command, "--devices", "K", "Show the program only the K devices that should finish first",
              count_into(options.devices));
    add_value(command, "--memory", "SIZE", "Wait until its devices have this much free", size_into(options.memory));
    command
        .add_flag("--check-access", options.check_access,
                  "Fail kernels that write to const arguments or outside their promises (slow); =strict fails the run")
        ->transform([&](const std::string& value) {
            options.strict_access = options.strict_access || lower_case(value) == "strict";
            return lower_case(value) == "strict" ? "true" : value;
        });
    add_one_device_options(command, options.one_device);
    add_forecast_options(command, options);
    add_report_options(command, options);
    add_value(command, "PROGRAM", "", "The program and its arguments, best after --", into(options.program))
        ->expected(0, -1)
        ->allow_extra_args();
    command.positionals_at_end();
}

void take_halt(MapOptions& options, const std::string& value) {
    if (value == "never") return;
    const Arguments words = split_at(value, ",=");
    if (words.size() != 3 || (words[0] != "now" && words[0] != "soon") || words[1] != "fail")
        refuse("'{}' is not never, soon,fail=N or now,fail=N", value);
    options.halt_now = words[0] == "now";
    options.halt_after = positive_count(words[2]);
}

void add_map_options(CLI::App& command, MapOptions& options) {
    add_value(command, "JOBS_FILE", "FILE", "One shell command a line; - is standard input", into(options.jobs_file))
        ->required();
    add_value(command, "--devices", "K", "Show each job the K devices that should finish first (default: 1)",
              count_into(options.devices));
    add_value(command, "--per-device", "N", "Jobs at once on each device (default: 1)", count_into(options.per_device));
    const auto point_to_per_device = [](const std::string&) {
        refuse("the devices decide how many jobs run at once; --per-device N runs N on each");
    };
    add_value(command, "-j,--jobs", "N", "", point_to_per_device)->group("");
    add_value(command, "--memory", "SIZE", "Start a job only on devices with this much free",
              size_into(options.memory));
    add_value(command, "--retries", "N", "Try a failing job N times in all, as GNU parallel does",
              [&](const std::string& value) { options.tries = value == "0" ? 1 : positive_count(value); });
    add_value(command, "--job-timeout", "TIME", "End a job that has run this long, and count it as failed",
              [&](const std::string& value) { options.time_limit = parse_duration(value); });
    add_value(command, "--joblog,--journal", "FILE", "The journal (default: JOBS_FILE.journal)", into(options.journal));
    command.add_flag("--resume,--resume-failed", options.resume, "Run only the jobs that have not succeeded");
    add_value(command, "--results", "FOLDER", "Keep job N's output in FOLDER/N instead of printing it",
              into(options.results));
    command.add_flag("-k,--keep-order", options.keep_order, "Print the jobs' output in the order of the file");
    command.add_flag("--tag", options.tag, "Put the job's command before each line of its output");
    command.add_flag("--bar,--progress", options.bar, "Show progress even if standard error is not a terminal");
    add_value(command, "--halt", "WHEN", "soon,fail=N starts no job after N failures; now,fail=N ends the running too",
              [&](const std::string& value) { take_halt(options, value); });
    command.add_flag("--dry-run", options.dry_run, "Print the jobs that would run");
    command.add_flag("--round-robin", options.round_robin, "Deal jobs to the devices in turn, whatever their load");
    add_stats_option(command, options.stats);
    add_one_device_options(command, options.one_device);
}

std::string main_footer() {
    std::vector<Row> variables;
    for (const settings::Setting& setting : settings::all)
        variables.push_back({setting.name, *setting.fallback == '\0'
                                               ? setting.help
                                               : text("{} (default: {})", setting.help, setting.fallback)});
    return "Examples:\n" +
           format_table({{"flotilla run -n 2 -- clinfo -l", "two devices on any machine"},
                         {"flotilla run --one-device -- ./solver", "a program for one device, on all of them"},
                         {"flotilla run --hostfile hosts -- ./solver", "every device of these machines"},
                         {"srun --mpi=pmix -n 5 flotilla run -- ./solver", "a host rank and four compute ranks"},
                         {"flotilla map jobs.txt", "many programs, each on one device"}},
                        "  ") +
           "\nEnvironment:\n" + format_table(variables, "  ") +
           "\n`flotilla SUBCOMMAND --help` lists a subcommand's options.";
}

// What follows "--" is the program's or its compiler's, exactly as it was given.
Arguments take_program(Arguments& arguments) {
    const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
    if (arguments.empty() || (arguments[0] != "run" && arguments[0] != "explain") || dashes == arguments.end())
        return {};
    Arguments program(dashes, arguments.end());
    arguments.erase(dashes, arguments.end());
    return program;
}

int run_command_line(Arguments arguments) {
    CLI::App app("Flotilla shows an OpenCL program every GPU of a cluster as one platform.", "flotilla");
    app.get_formatter()->column_width(30);
    app.set_version_flag("-V,--version", "flotilla " + version());
    app.require_subcommand(0, 1);

    ClusterOptions cluster{.mpi = built_with()};
    RunOptions run_options;
    MapOptions map_options;
    std::string socket = settings::socket.value();
    bool json = false;

    CLI::App& run = add_cluster_command(app, "run", "Run a program on the devices of many ranks", cluster);
    add_run_options(run, run_options);
    CLI::App& devices = add_cluster_command(app, "devices", "List the devices that a program would see", cluster);
    CLI::App& serve = *app.add_subcommand("serve", "Keep a pool of devices for many programs, until SIGTERM or stop");
    add_value(serve, "--socket", "PATH", "Where to listen", into(cluster.listen))->required();
    add_rank_options(serve, cluster);
    add_report_options(serve, run_options);
    CLI::App& status = *app.add_subcommand("status", "Show a pool's devices, load, clients and waiting commands");
    CLI::App& stop = *app.add_subcommand("stop", "End a pool");
    CLI::App& map =
        add_cluster_command(app, "map", "Run many independent programs, each on the best free device", cluster);
    add_map_options(map, map_options);
    CLI::App& explain = *app.add_subcommand("explain", "Say what each kernel touches, and how that is shared out");
    std::string kernels;
    add_value(explain, "FILE", "FILE",
              "The kernels' source, with any build options after --; or what `run --stats` wrote", into(kernels))
        ->required();
    CLI::App& doctor = add_cluster_command(app, "doctor", "Check MPI, drivers, devices and links", cluster);
    for (CLI::App* command : {&status, &stop})
        add_value(*command, "--socket", "PATH", "The pool's socket, unless $FLOTILLA_SOCKET names it", into(socket))
            ->required(socket.empty());
    for (CLI::App* command : {&devices, &status}) command->add_flag("--json", json, "Print JSON, for programs");
    app.footer(main_footer());

    const Arguments after_dashes = take_program(arguments);
    try {
        app.parse(Arguments(arguments.rbegin(), arguments.rend()));
        Arguments& program = run_options.program;
        if (!after_dashes.empty())
            program.insert(program.end(), after_dashes.begin() + (program.empty() ? 1 : 0), after_dashes.end());
        if (run && program.empty()) throw CLI::RequiredError("A program to run");
        if (map_options.round_robin && map_options.devices > 1)
            throw CLI::ValidationError("--round-robin", "it deals one device to each job, so leave out --devices");
    } catch (const CLI::ParseError& error) {
        if (error.get_exit_code() == 0) return app.exit(error);
        const auto chosen = app.get_subcommands();
        write_log_line(
            text("{} (see flotilla {}--help)", error.what(), chosen.empty() ? "" : chosen[0]->get_name() + " "));
        return exit_usage;
    }

    settings::check();
    if (run || map) check_one_device(run ? run_options.one_device : map_options.one_device);
    if (run) run_command(cluster, run_options);
    if (devices) devices_command(cluster, json);
    if (serve) serve_command(cluster, run_options);
    if (status) status_command(socket, json);
    if (stop) stop_command(socket);
    if (map) map_command(cluster, map_options);
    if (explain) explain_command(kernels, {after_dashes.begin() + (after_dashes.empty() ? 0 : 1), after_dashes.end()});
    if (doctor) doctor_command(cluster);
    std::cerr << app.help();
    return exit_usage;
}

}  // namespace
}  // namespace flotilla::launcher

int main(int argc, char** argv) {
    using namespace flotilla::launcher;
    try {
        const Arguments arguments(argv + 1, argv + argc);
        be_slurm_agent_if_asked(argv[0], arguments);
        guard_if_asked(arguments);
        run_daemon_if_asked(arguments);
        return run_command_line(arguments);
    } catch (const Interrupted& interrupted) {
        exit_like({.signal = interrupted.signal});
    } catch (const std::exception& error) {
        flotilla::write_log_line(error.what());
        return exit_failed;
    }
}
