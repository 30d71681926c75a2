#include "launcher/commands/link_check.hpp"

#include <set>

#include "launcher/input/quantities.hpp"
#include "launcher/mpi/rank_program.hpp"
#include "launcher/reports/table.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/settings.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

constexpr Nanos time_for_a_link = 10'000_ms;

std::string name_of(const control::LinkSpeed& link) { return text("{} and {}", number(link.from), number(link.to)); }
std::string format_speed(double bytes_per_second) { return text("{:.2f} GB/s", bytes_per_second / 1e9); }

struct Trials {
    std::vector<double> speeds;  // by link
    control::Report report;

    const control::LinkWays* ways_of(const control::LinkSpeed& link) const {
        const auto& ways = report.ranks.at(number(link.to)).ways;
        return ways.contains(link.from) ? &ways.at(link.from) : nullptr;
    }
};

// The program stands in for a host rank that has no device.
Trials run_trials(Keeper& keeper, Cluster& cluster, const std::vector<control::LinkSpeed>& links,
                  control::GpuDirect mode) {
    std::map<NodeId, int> first_devices;
    for (int index = 0; const control::DeviceState& device : cluster.devices())
        first_devices.emplace(device.rank, index++);
    first_devices.emplace(NodeId{0}, -1);
    Arguments pairs;
    for (const control::LinkSpeed& link : links)
        pairs.push_back(text("{},{}", first_devices.at(link.from), first_devices.at(link.to)));

    Cluster job(keeper, {.pool = cluster.socket()});
    Environment environment = cluster.program_environment(job.ask(control::OpenJob{.gpu_direct = mode}).job);
    environment.erase(settings::one_device.name);
    const Captured run =
        keeper.capture({.arguments = {rank_program(), "--try-links=" + join(pairs, ",")}, .environment = environment},
                       start_up_limit + time_for_a_link * std::ssize(links));
    Trials trials;
    for (const std::string& line : split_at(run.output, "\n")) {
        if (!line.starts_with(answer_mark)) continue;
        const std::string answer = line.substr(line.find(' ', answer_mark.size()) + 1);
        if (!answer.starts_with("ok "))
            refuse("between ranks {}{}, {}", name_of(links.at(trials.speeds.size())),
                   mode == control::GpuDirect::on ? " with --gpu-direct on" : "", answer);
        trials.speeds.push_back(std::stod(answer.substr(3)));
    }
    if (trials.speeds.size() != links.size())
        refuse("a program's transfers between ranks {} end with {}", name_of(links.at(trials.speeds.size())),
               run.exit.describe());
    trials.report = job.ask(control::GetReport{});
    return trials;
}

}  // namespace

std::string check_links(Keeper& keeper, Cluster& cluster) {
    const std::vector<control::LinkSpeed> links = cluster.ask(control::MeasureLinks{}).links;
    if (links.empty()) return "there is only one rank";
    Arguments silent;
    for (const control::LinkSpeed& link : links)
        if (link.round_trip == 0) silent.push_back(name_of(link));
    if (!silent.empty()) refuse("there is no answer between ranks {}", join(silent, ", "));

    const Trials staged = run_trials(keeper, cluster, links, control::GpuDirect::off);
    const bool has_gpus = std::ranges::any_of(links, [&](const auto& link) { return staged.ways_of(link) != nullptr; });
    const Trials direct = has_gpus ? run_trials(keeper, cluster, links, control::GpuDirect::on) : staged;

    std::vector<Row> rows{{"RANKS", "OVER", "ROUND TRIP", "MPI ALONE", has_gpus ? "THROUGH THE HOST" : "FLOTILLA"}};
    if (has_gpus) rows[0].emplace_back("GPU TO GPU");
    for (size_t i = 0; i < links.size(); ++i) {
        const control::LinkSpeed& link = links[i];
        Row& row = rows.emplace_back(Row{name_of(link), link.shared_memory ? "shared memory" : "network",
                                         format_duration(link.round_trip), format_speed(link.bytes_per_second),
                                         format_speed(staged.speeds[i])});
        if (const control::LinkWays* ways = direct.ways_of(link))
            row.push_back(ways->through_host > 0
                              ? "no: " + ways->why
                              : format_speed(direct.speeds[i]) +
                                    (direct.speeds[i] > staged.speeds[i] ? ", the faster" : ", the slower"));
    }
    return text("{} gave the right bytes\n{}", counted(links.size(), "pair"), trimmed(format_table(rows)));
}

}  // namespace flotilla::launcher
