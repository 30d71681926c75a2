#include "launcher/job/placement.hpp"

#include <algorithm>

#include "launcher/input/lines.hpp"
#include "launcher/input/quantities.hpp"
#include "launcher/job/mpirun_output.hpp"
#include "launcher/job/rank_command.hpp"
#include "launcher/job/site.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::launcher {

namespace {

std::vector<Host> candidate_hosts(Keeper& keeper, const ClusterOptions& options) {
    if (!options.hostfile.empty()) return parse_hostfile(read_file(options.hostfile), options.hostfile);
    const std::string nodes = slurm_allocation(own_environment());
    if (nodes.empty()) return {{"localhost"}};
    const Captured names = keeper.capture({.arguments = {"scontrol", "show", "hostnames", nodes}}, start_up_limit);
    if (!names.exit.succeeded()) refuse("scontrol cannot list the nodes {}: {}", nodes, trimmed(names.output));
    return parse_hostfile(names.output, "SLURM_JOB_NODELIST");
}

struct DeviceCount {
    uint32_t devices = 0;
    std::string why_none;
};

std::vector<DeviceCount> count_devices_on(Keeper& keeper, const ClusterOptions& options,
                                          const std::vector<Host>& hosts) {
    std::vector<Launch> launches;
    for (const Host& host : hosts) launches.push_back({{{host.name, 1}}, {text("--count={}", launches.size())}});
    const bool only_here = hosts.size() == 1 && is_this_machine(hosts[0]);
    const Captured answer = keeper.capture(
        only_here ? rank_command(options, launches[0].extra) : mpirun_command(options, launches, keeper.scratch()),
        start_up_limit);

    std::vector<DeviceCount> counts;
    for (size_t i = 0; i < hosts.size(); ++i) {
        const std::string label = text("flotilla-devices {} ", i);
        const size_t found = answer.output.find(label);
        if (found == std::string::npos) {
            MpirunOutput output;
            output.take(answer.output + "\n");
            refuse("cannot count the devices of {}: {}", hosts[i].name,
                   output.complaint().empty() ? "the search ended with " + answer.exit.describe() : output.complaint());
        }
        const size_t begin = found + label.size();
        const std::string line = answer.output.substr(begin, answer.output.find('\n', begin) - begin);
        if (const auto devices = parse_count(line)) counts.push_back({*devices});
        else counts.push_back({0, line.substr(line.find(' ') + 1)});
    }
    return counts;
}

std::vector<uint32_t> rank_for_each_device(Keeper& keeper, const ClusterOptions& options,
                                           const std::vector<Host>& hosts) {
    const std::vector<DeviceCount> counts = count_devices_on(keeper, options, hosts);
    if (std::all_of(counts.begin(), counts.end(), [](const DeviceCount& count) { return count.devices == 0; }))
        refuse("{}", counts[0].why_none);
    std::vector<uint32_t> ranks;
    for (size_t i = 0; i < hosts.size(); ++i) {
        if (counts[i].devices == 0) log(LogLevel::notice, "{} is left out: {}", hosts[i].name, counts[i].why_none);
        ranks.push_back(hosts[i].slots == 0 ? counts[i].devices : std::min(counts[i].devices, hosts[i].slots));
    }
    return ranks;
}

}  // namespace

std::vector<Host> place_ranks(Keeper& keeper, const ClusterOptions& options) {
    const std::vector<Host> hosts = candidate_hosts(keeper, options);
    const auto wanted = options.ranks != 0 ? options.ranks : static_cast<uint32_t>(options.cores.size());
    const auto ranks = wanted != 0 ? deal_ranks(hosts, wanted) : rank_for_each_device(keeper, options, hosts);
    std::vector<Host> placed{{machine_name(), 1}};
    for (size_t i = 0; i < hosts.size(); ++i) {
        if (is_this_machine(hosts[i])) placed[0].slots += ranks[i];
        else if (ranks[i] != 0) placed.push_back({hosts[i].name, ranks[i]});
    }
    return placed;
}

}  // namespace flotilla::launcher
