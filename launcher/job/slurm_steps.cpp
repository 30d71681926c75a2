#include "launcher/job/slurm_steps.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <thread>

#include "launcher/input/quantities.hpp"
#include "launcher/mpirun/daemon.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

constexpr std::string_view steps_option = "--steps";
constexpr const char* folder_variable = "FLOTILLA_SLURM_STEPS";

// Every task reads every command, and runs the one that begins with its node's name.
constexpr const char* task_script = R"(trap '' TERM
node=$SLURMD_NODENAME
env | sed -n "s/^SLINGSHOT_/$node has &/p"
echo "$node ready"
line=$(grep -m 1 "^$node ") || exit 0
exec 3<&0
cat <&3 >/dev/null &
/bin/sh -c "${line#* }" </dev/null 3<&- >&2
echo "$node ended $?"
kill -KILL $! 2>/dev/null
exit 0)";

// srun reads these as options. They describe the job or one of its tasks, and not a step with one whole node.
void forget_job_shape(Environment& environment) {
    static constexpr std::array shape{"SLURM_CPUS_PER_", "SRUN_CPUS_PER_", "SLURM_GPUS",   "SLURM_GPU_BIND",
                                      "SLURM_TRES_",     "SLURM_NTASKS",   "SLURM_NPROCS", "SLURM_DISTRIBUTION",
                                      "SLURM_CPU_BIND",  "SLURM_EXACT",    "SLURM_GRES"};
    std::erase_if(environment, [](const Environment::value_type& variable) {
        return std::ranges::any_of(shape, [&](const char* prefix) { return variable.first.starts_with(prefix); });
    });
}

// The two files of a step: srun's standard input, and its output, which it keeps locked.
struct StepFiles {
    StepFiles(const Path& folder, const SlurmStep& step)
        : commands(folder / (step.name + ".in")), news(folder / (step.name + ".out")) {}

    Path commands;
    Path news;
};

// Gives `take` the rest of each line of that node's, until it returns true. False if the step has ended before.
bool follow(const StepFiles& step, const std::string& node, const std::function<bool(std::string_view)>& take) {
    const Descriptor news = open_file(step.news, O_RDONLY);
    std::string unread;
    for (int lines = 0;;
         std::this_thread::sleep_for(std::chrono::milliseconds(20 + lines))) {  // each node has an agent
        const bool over = flock(news.get(), LOCK_SH | LOCK_NB) == 0;
        unread += read_all(news.get(), step.news);
        const size_t whole = unread.rfind('\n') + 1;
        for (const std::string& line : split_at(std::string_view(unread).substr(0, whole), "\n")) {
            if (line.ends_with(" ready")) ++lines;
            if (line.starts_with(node + " ") && take(std::string_view(line).substr(node.size() + 1))) return true;
        }
        unread.erase(0, whole);
        if (over) return false;
    }
}

void start_step(const StepFiles& step, const SlurmStep& share, const Arguments& nodes, const Path& scratch) {
    check_system(mkfifo(step.commands.c_str(), S_IRUSR | S_IWUSR), "make a pipe for srun");
    // mpirun inherits this end, so the tasks that get no command end with it.
    Descriptor held = open_file(step.commands, O_RDWR);
    const Descriptor commands = open_file(step.commands, O_RDONLY);
    const Descriptor news = create_file(step.news);
    flock(news.get(), LOCK_EX);

    Command command{
        .arguments = {"srun", text("--nodes={}", nodes.size()), text("--ntasks={}", nodes.size()),
                      "--ntasks-per-node=1", "--nodelist=" + join(nodes, ","), "--overlap", "--no-kill",
                      "--kill-on-bad-exit=0", "--wait=0", "--mpi=none", "--export=ALL", "--input=all", "--quiet"},
        .input = commands.get(),
        .output = news.get(),
        .orphan_signal = 0,  // or its daemons would have no time to remove their files
        .blocks_sigterm = true};
    if (!share.component.empty()) command.arguments.push_back("--het-group=" + share.component);
    if (share.gpus > 0) command.arguments.push_back(text("--gpus={}", share.gpus * nodes.size()));
    // With only their sum, Slurm 22 leaves some out.
    if (share.gpus > 0 && nodes.size() > 1) command.arguments.push_back(text("--gpus-per-node={}", share.gpus));
    append(command.arguments, {"/bin/sh", "-c", task_script});
    forget_job_shape(command.environment);
    command.environment.erase("SLURM_LABELIO");
    // The keeper's folder is only on this node.
    if (lookup(command.environment, "TMPDIR") == scratch) command.environment["TMPDIR"] = scratch.parent_path();
    sigset_t mask;
    sigprocmask(SIG_BLOCK, nullptr, &mask);
    start_process(command, 0, mask);
    fcntl(held.get(), F_SETFD, 0);
    held.release();
}

[[noreturn]] void start_steps(const Path& agent, const std::string& own_node, const Arguments& nodes, Command mpirun) {
    const Path folder = agent.parent_path() / std::to_string(getpid());
    create_directory(folder);
    std::map<SlurmStep, Arguments> steps;
    for (const std::string& node : std::set(nodes.begin(), nodes.end())) steps[step_of(agent, node)].push_back(node);
    for (const auto& [step, names] : steps) start_step({folder, step}, step, names, agent.parent_path().parent_path());

    const auto take_network = [&](std::string_view line) {
        constexpr std::string_view mark = "has ";
        if (const size_t equals = line.find('='); line.starts_with(mark))
            mpirun.environment[std::string(line.substr(mark.size(), equals - mark.size()))] = line.substr(equals + 1);
        return line == "ready";
    };
    if (!own_node.empty() && !follow({folder, step_of(agent, own_node)}, own_node, take_network))
        refuse("srun could not start a step on {}", own_node);
    mpirun.environment[folder_variable] = folder;
    replace_process(mpirun);
}

[[noreturn]] void run_on(const Path& agent, const std::string& node, const Arguments& words) {
    const StepFiles step(lookup(own_environment(), folder_variable), step_of(agent, node));
    // Hydra has no setting for what is to stand before its daemon.
    const std::string prefix = words[0].find("pmi_proxy") != std::string::npos ? daemon_prefix() : "";
    {
        const Descriptor commands = open_file(step.commands, O_RDWR);
        flock(commands.get(), LOCK_EX);
        write_all(commands.get(), text("{} {}{}\n", node, prefix, join(words, " ")), step.commands);
    }
    Exit exit{.code = exit_failed};
    follow(step, node, [&](std::string_view line) {
        constexpr std::string_view mark = "ended ";
        if (line.starts_with(mark))
            exit.code = static_cast<int>(parse_count(line.substr(mark.size())).value_or(exit_failed));
        return line.starts_with(mark);
    });
    exit_like(exit);
}

}  // namespace

Command in_slurm_steps(Command mpirun, const Path& agent, const Arguments& nodes, const std::string& own_node) {
    const Arguments before{agent, std::string(steps_option), own_node, join(nodes, ",") + "," + own_node};
    mpirun.arguments.insert(mpirun.arguments.begin(), before.begin(), before.end());
    return mpirun;
}

void be_slurm_agent_if_asked(const Path& program, const Arguments& arguments) {
    if (program.filename() != slurm_agent_name) return;
    if (arguments.size() > 3 && arguments[0] == steps_option)
        start_steps(program, arguments[1], split_at(arguments[2], ","),
                    {.arguments = {arguments.begin() + 3, arguments.end()}});
    if (arguments.size() < 2) refuse("{} is started by mpirun, with a node and a command", slurm_agent_name);
    // As the daemon itself, it outlives a batch system's warning.
    std::signal(SIGTERM, SIG_IGN);
    run_on(program, arguments[0], {arguments.begin() + 1, arguments.end()});
}

}  // namespace flotilla::launcher
