#include "launcher/job/placement.hpp"

#include <algorithm>

#include "launcher/input/quantities.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/log.hpp"

namespace flotilla::launcher {

namespace {

// A machine answers with its number of devices, or with why it has none.
std::vector<uint32_t> rank_for_each_device(const Starter& starter) {
    const auto answers = starter.ask_each_host("--count", "count the devices");
    if (std::ranges::none_of(answers, [](const auto& lines) { return parse_count(lines[0]).has_value(); }))
        refuse("{}", answers[0][0]);
    std::vector<uint32_t> ranks;
    for (const Host& host : starter.hosts()) {
        const std::string& answer = answers[ranks.size()][0];
        const uint32_t devices = parse_count(answer).value_or(0);
        if (devices == 0) log(LogLevel::notice, "{} is left out: {}", host.name, answer);
        ranks.push_back(host.slots == 0 ? devices : std::min(devices, host.slots));
    }
    return ranks;
}

}  // namespace

std::vector<Host> place_ranks(const Starter& starter, const ClusterOptions& options) {
    const std::vector<Host>& hosts = starter.hosts();
    const auto wanted = options.ranks != 0 ? options.ranks : static_cast<uint32_t>(options.cores.size());
    const auto ranks = wanted != 0 ? deal_ranks(hosts, wanted) : rank_for_each_device(starter);
    std::vector<Host> placed{{"localhost", 1}};
    for (size_t i = 0; i < hosts.size(); ++i) {
        if (hosts[i].name == "localhost") placed[0].slots += ranks[i];
        else if (ranks[i] != 0) placed.push_back({hosts[i].name, ranks[i]});
    }
    return placed;
}

}  // namespace flotilla::launcher
