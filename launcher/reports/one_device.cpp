#include "launcher/reports/one_device.hpp"

#include <sstream>

#include "launcher/input/quantities.hpp"
#include "launcher/reports/table.hpp"
#include "runtime/base/strings.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::launcher {

namespace {

constexpr size_t most_loops_told = 6;
// Of the run's time, for a loop or a hint to be worth a line.
constexpr double least_share = 0.02;

double ratio(Nanos part, Nanos whole) {
    return static_cast<double>(part) / static_cast<double>(std::max<Nanos>(whole, 1));
}

std::string quoted_source(const control::Reason& reason, std::string_view indent) {
    return reason.source.empty() ? "" : text("{}| {}\n", indent, printable(reason.source));
}

std::string limit_lines(std::string_view kernel, const control::Reason& reason, std::string_view otherwise,
                        std::string_view indent) {
    return text("{}Limited most by {}: {}\n", indent, printable(kernel),
                reason.text.empty() ? otherwise : printable(reason.text)) +
           quoted_source(reason, text("{}  ", indent));
}

std::string loop_lines(const control::LoopTally& loop, Nanos all) {
    const double rounds = static_cast<double>(loop.measured_commands) / static_cast<double>(loop.commands);
    const auto each = [&](auto amount) { return static_cast<Nanos>(static_cast<double>(amount) / rounds); };
    const Nanos in_kernels = std::min(loop.in_kernels, loop.time);
    const char* const otherwise =
        2 * in_kernels >= loop.time      ? "most of its time is computing, and no line holds it back"
        : 2 * loop.planning >= loop.time ? "its pieces take less time to run than to plan"
                                         : "its pieces wait for their bytes and their launches";
    return text(
               "  A loop of {} took {:.0f}% of the time: {} on {}, {:.1f} times as fast as on one.\n"
               "    Plan: {}\n"
               "    A round takes {}: {} in kernels, and {} waiting. It moves {} between nodes, and is planned in "
               "{}.\n",
               counted(loop.commands, "command"), 100 * std::min(ratio(loop.time, all), 1.0),
               counted(loop.rounds, "round"), counted(loop.members, "member"), ratio(loop.one_member, loop.time),
               printable(loop.plan), format_duration(each(loop.time)), format_duration(each(in_kernels)),
               format_duration(each(loop.time - in_kernels)),
               format_size(static_cast<uint64_t>(each(loop.bytes_between_nodes))),
               format_duration(each(loop.planning))) +
           limit_lines(loop.limiting_kernel, loop.limit, otherwise, "    ");
}

// Summed compute units are safe unless work-groups wait for each other, since those must all run at once.
std::string hint_on_units(const std::vector<control::KernelTally>& kernels, Nanos all) {
    const control::KernelTally& most = *std::ranges::max_element(kernels, {}, &control::KernelTally::short_of_groups);
    if (ratio(most.short_of_groups, all) < 5 * least_share ||
        std::ranges::any_of(kernels, &control::KernelTally::may_wait))
        return {};
    return text(
        "  {} has too few work-groups for the members. If the program counts them by the compute units, --report-units "
        "sum\n"
        "  will be faster. That is safe, since no kernel waits for other work-groups, but sums may then round "
        "otherwise.\n",
        printable(most.name));
}

}  // namespace

std::string one_device_verdict(const control::Report& report) {
    control::KernelTally all;
    for (const control::KernelTally& kernel : report.kernels) all.add(kernel);
    if (all.time == 0) return {};
    std::string lines =
        text("  Kernels ran {:.1f} times as fast as on one member: in {}, where one would take about {}.\n",
             ratio(all.one_member, all.time), format_duration(all.time), format_duration(all.one_member));
    if (ratio(all.starting, all.time) >= 5 * least_share)
        lines += text("  Their first launches also waited {} for the driver's compiler and for uploads.\n",
                      format_duration(all.starting));

    std::vector<control::LoopTally> loops = report.loops;
    std::ranges::stable_sort(loops, std::greater(), &control::LoopTally::time);
    Nanos in_loops = 0;
    for (const control::LoopTally& loop : loops) in_loops += loop.time;
    const Nanos time = std::max(all.time, in_loops);
    std::erase_if(loops, [&](const control::LoopTally& loop) { return ratio(loop.time, time) < least_share; });
    loops.resize(std::min(loops.size(), most_loops_told));
    if (!loops.empty()) lines += loop_lines(loops.front(), time);

    const auto time_held_back = [](const control::KernelTally& kernel) {
        return kernel.reasons.empty() ? 0 : kernel.commonest_reason()->time;
    };
    const control::KernelTally& worst = *std::ranges::max_element(report.kernels, {}, time_held_back);
    if (2 * in_loops < time && ratio(time_held_back(worst), time) >= least_share)
        lines += limit_lines(worst.name, *worst.commonest_reason(), "", "  ");
    lines += hint_on_units(report.kernels, all.time);
    for (size_t i = 1; i < loops.size(); ++i) lines += loop_lines(loops[i], time);
    return lines;
}

// Every kernel is listed, since the one that runs whole is the one that a user looks for.
std::string splits_by_kernel(const std::vector<control::KernelTally>& kernels) {
    const auto tells = [](const control::KernelTally& kernel) {
        return kernel.split_launches > 0 || !kernel.reasons.empty();
    };
    if (std::ranges::none_of(kernels, tells)) return {};
    std::vector<Row> rows{{"KERNEL", "LAUNCHES", "SPLIT", "MERGED", "MOST PIECES", "BETWEEN NODES"}};
    for (const control::KernelTally& kernel : kernels)
        rows.push_back({kernel.name, std::to_string(kernel.launches), std::to_string(kernel.split_launches),
                        std::to_string(kernel.merged_launches), std::to_string(kernel.most_pieces),
                        format_size(kernel.bytes_between_nodes)});
    std::istringstream table(format_table(rows, "  "));
    std::string lines = "\n";
    size_t row = 0;
    for (std::string line; std::getline(table, line); ++row) {
        lines += line + "\n";
        if (const control::Reason* reason = row > 0 ? kernels[row - 1].commonest_reason() : nullptr)
            lines += text("    {}\n", printable(reason->text)) + quoted_source(*reason, "      ");
    }
    return lines;
}

std::string describe_forecast(const control::Forecasting& asked, const control::Report& report) {
    if (report.forecasts.empty()) return "\n  There is no forecast, since the one device ran no kernel.\n";
    std::string lines = text(
        "\n  Forecast, by the model and not measured, for members like this one on links of {:g} GB/s and {}.\n"
        "  It is of the kernels alone, which take one member {}; the rest of the run will not get shorter.\n",
        asked.link_speed, format_duration(asked.link_latency), format_duration(report.forecasts.front().one_member));
    for (const auto& [members, one_member, time, kernel, limit] : report.forecasts) {
        lines += text("    {}: {}, {:.1f} times as fast\n", counted(members, "member"), format_duration(time),
                      ratio(one_member, time));
        if (!kernel.empty()) lines += limit_lines(kernel, limit, "", "      ");
        else if (!limit.text.empty()) lines += text("      Limited most by {}\n", printable(limit.text));
    }
    return lines;
}

std::string checked_splits(const std::vector<control::KernelTally>& kernels) {
    control::KernelTally all;
    std::vector<std::string> skipped;
    for (const control::KernelTally& kernel : kernels) {
        all.add(kernel);
        if (kernel.unchecked_launches > 0) skipped.push_back(printable(kernel.name));
    }
    std::string sentence = text("--check-split compared {} of {} split launches", all.checked_launches,
                                all.checked_launches + all.unchecked_launches);
    if (!skipped.empty())
        sentence +=
            text(", and skipped {} of {}, which do not fit one member", all.unchecked_launches, join(skipped, ", "));
    return text("{}; {} ran whole", sentence, all.launches - all.split_launches);
}

}  // namespace flotilla::launcher
