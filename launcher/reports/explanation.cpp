#include "launcher/reports/explanation.hpp"

#include <algorithm>
#include <sstream>

#include "launcher/input/quantities.hpp"
#include "launcher/reports/table.hpp"
#include "runtime/base/strings.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::launcher {

namespace {

constexpr size_t most_plans_told = 4;

std::string launches_in_words(uint64_t count) { return text("{} {}", count, count == 1 ? "launch" : "launches"); }

std::string sides_in_words(const std::vector<uint64_t>& sides) {
    std::vector<std::string> numbers;
    for (const uint64_t side : sides) numbers.push_back(std::to_string(side));
    return join(numbers, " x ");
}

std::string reason_lines(std::string_view lead, const control::Reason& reason, std::string_view indent) {
    if (reason.text.empty()) return {};
    return text("{}{}{}\n", indent, lead, printable(reason.text)) +
           (reason.source.empty() ? "" : text("{}  | {}\n", indent, printable(reason.source)));
}

std::string cost_in_words(const control::ArgumentShare& share) {
    if (share.moved == 0 && share.cost == 0) return "nothing";
    if (share.sharing == "merged" || share.sharing == "appended")
        return text("up to {} and about {}, at each launch", format_size(share.moved), format_duration(share.cost));
    return text("{} of {} and {}, whenever it has changed", format_size(share.moved),
                share.sharing == "replicated" ? "copies" : "halos", format_duration(share.cost));
}

std::string arguments_table(const std::vector<control::ArgumentShare>& arguments) {
    if (arguments.empty()) return {};
    std::vector<Row> rows{{"ARGUMENT", "SIZE", "USE", "SHARED OUT", "IN A PIECE", "COSTS"}};
    for (const control::ArgumentShare& share : arguments) {
        const char* const use = share.written ? "written" : share.in_a_piece > 0 ? "read" : "-";
        rows.push_back({share.name, format_size(share.bytes), use, share.sharing, format_size(share.in_a_piece),
                        cost_in_words(share)});
    }
    std::istringstream table(format_table(rows, "    "));
    std::string lines;
    size_t row = 0;
    for (std::string line; std::getline(table, line); ++row)
        lines += line + "\n" + (row > 0 ? reason_lines("", arguments[row - 1].reason, "      ") : "");
    return lines;
}

std::string plan_lines(const control::PlanTally& plan) {
    const control::Explanation& launch = *plan.example;
    const uint64_t count = std::max<uint64_t>(plan.launches, 1);
    const bool grouped = !launch.local.empty() && launch.local[0] != 0;
    std::string lines =
        text("  {} of {} work-items{} ran {}.\n    That took {}, and moved {} a launch between members.\n",
             launches_in_words(plan.launches), sides_in_words(launch.global),
             grouped ? ", in groups of " + sides_in_words(launch.local) + "," : "",
             launch.split ? printable(launch.cut) : "whole", format_duration(plan.time),
             format_size(plan.bytes_between_nodes / count));
    lines += reason_lines("Why whole: ", launch.reason, "    ");
    if (launch.cut.empty()) return lines;
    lines += text("    With its inputs in place, the model expects {} whole, and {} {}:\n",
                  format_duration(launch.whole_time), format_duration(launch.split_time),
                  launch.split ? "in these pieces" : printable(launch.cut));
    return lines + arguments_table(launch.arguments);
}

std::string kernel_lines(control::KernelTally& kernel) {
    std::string lines = text("kernel {}: {}, {} split\n", printable(kernel.name), launches_in_words(kernel.launches),
                             kernel.split_launches);
    std::ranges::stable_sort(kernel.plans, std::greater(), &control::PlanTally::time);
    uint64_t untold = 0;
    for (size_t i = 0; i < kernel.plans.size(); ++i) {
        if (i < most_plans_told) lines += plan_lines(kernel.plans[i]);
        else untold += kernel.plans[i].launches;
    }
    if (untold > 0) lines += text("  {} had other sizes or cuts, and took less time.\n", launches_in_words(untold));
    if (kernel.plans.empty() && !kernel.reasons.empty()) lines += reason_lines("", kernel.reasons.front(), "  ");
    return lines;
}

}  // namespace

std::string explain_run(std::vector<control::KernelTally> kernels) {
    for (control::KernelTally& kernel : kernels) {
        std::erase_if(kernel.plans, [](const control::PlanTally& plan) { return !plan.example; });
        kernel.time = 0;
        for (const control::PlanTally& plan : kernel.plans) kernel.time += plan.time;
    }
    std::ranges::stable_sort(kernels, std::greater(), &control::KernelTally::time);
    std::vector<std::string> parts;
    for (control::KernelTally& kernel : kernels) parts.push_back(kernel_lines(kernel));
    if (std::ranges::all_of(kernels, [](const control::KernelTally& kernel) { return kernel.plans.empty(); }))
        parts.emplace_back(
            "The file has the sizes of no launch. To get them, run the program with --one-device --stats FILE.\n");
    return join(parts, "\n");
}

}  // namespace flotilla::launcher
