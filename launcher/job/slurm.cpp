#include "launcher/job/slurm.hpp"

#include <algorithm>
#include <array>

#include "launcher/input/quantities.hpp"
#include "launcher/mpirun/output.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

// From "gpu:a100:2(IDX:0,3),gpu:t4:1(IDX:4),nic:1", or an older "gpu(CNT:2)".
uint32_t gpus_in(std::string_view resources) {
    uint32_t gpus = 0;
    for (const std::string& resource : split_at(resources, ",")) {
        const std::vector<std::string> parts = split_at(resource.substr(0, resource.find("(IDX")), ":()");
        if (parts.size() > 1 && parts[0] == "gpu") gpus += parse_count(parts.back()).value_or(0);
    }
    return gpus;
}

std::string ask_scontrol(Keeper& keeper, const Arguments& question) {
    Command command{.arguments = {"scontrol"}};
    append(command.arguments, question);
    const Captured answer = keeper.capture(command, start_up_limit);
    if (!answer.exit.succeeded()) refuse("`{}` fails: {}", join(command.arguments, " "), trimmed(answer.output));
    return answer.output;
}

}  // namespace

std::vector<SlurmShare> parse_slurm_job(std::string_view details) {
    std::vector<SlurmShare> shares;
    std::string component;
    for (const std::string& line : split_at(details, "\n")) {
        const bool is_job = line.starts_with("JobId=");
        const bool is_share = trimmed(line).starts_with("Nodes=");
        if (is_job) component.clear();
        for (const std::string& field : split_at(line, " \t")) {
            const std::string value = field.substr(field.find('=') + 1);
            if (is_job && field.starts_with("HetJobOffset=") && component.empty()) component = value;
            if (is_share && field.starts_with("Nodes=")) shares.push_back({value, component});
            if (is_share && field.starts_with("GRES=")) shares.back().gpus = gpus_in(value);
        }
    }
    return shares;
}

SlurmAllocation find_slurm_allocation(Keeper& keeper) {
    const std::string job = lookup(own_environment(), "SLURM_JOB_ID");
    const Path folder = keeper.scratch() / "slurm";
    std::filesystem::remove_all(folder);
    create_directories(folder / "nodes");
    SlurmAllocation allocation{.agent = folder / slurm_agent_name};
    create_symlink(own_program(), allocation.agent);
    std::map<std::string, SlurmShare> shares;
    std::map<std::string, std::pair<uint64_t, uint64_t>> totals;  // the nodes and the GPUs of each component
    for (const SlurmShare& share : parse_slurm_job(ask_scontrol(keeper, {"--details", "show", "job", job}))) {
        for (const std::string& node : split_at(ask_scontrol(keeper, {"show", "hostnames", share.nodes}), "\n")) {
            ++totals[share.component].first;
            totals[share.component].second += share.gpus;
            if (shares.emplace(node, share).second) allocation.nodes.push_back(node);  // two components may share it
        }
    }
    for (const auto& [node, share] : shares) {
        // Slurm gives the nodes of a step no more GPUs each than the job has on average.
        const auto [nodes, gpus] = totals[share.component];
        const std::string step = share.gpus * nodes <= gpus ? text("{}-{}", share.component, share.gpus) : node;
        const Path file = folder / "nodes" / node;
        write_all(create_file(file).get(), text("{} {} {}", step, share.gpus, share.component), file);
    }
    if (allocation.nodes.empty()) refuse("Slurm's job {} has no nodes: it may have ended", job);
    return allocation;
}

SlurmStep step_of(const Path& agent, const std::string& node) {
    const Path file = agent.parent_path() / "nodes" / node;
    if (!exists(file)) refuse("{} is not a node of this Slurm job", node);
    const std::vector<std::string> words = split_at(read_file(file), " ");
    return {words.at(0), parse_count(words.at(1)).value_or(0), words.size() > 2 ? words[2] : ""};
}

}  // namespace flotilla::launcher
