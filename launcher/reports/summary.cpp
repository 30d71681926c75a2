#include "launcher/reports/summary.hpp"

#include <set>

#include "launcher/input/quantities.hpp"
#include "launcher/reports/one_device.hpp"
#include "launcher/reports/table.hpp"
#include "launcher/reports/timeline.hpp"
#include "runtime/base/strings.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::launcher {

namespace {

struct RankedRow {
    int64_t weight = 0;
    Row row;
};

// The heaviest rows under a heading, or nothing if there are none.
std::string top_rows(const Row& heading, std::vector<RankedRow> ranked) {
    constexpr size_t most = 12;
    if (ranked.empty()) return {};
    std::stable_sort(ranked.begin(), ranked.end(), [](const auto& a, const auto& b) { return a.weight > b.weight; });
    std::vector<Row> rows{heading};
    for (size_t i = 0; i < std::min(most, ranked.size()); ++i) rows.push_back(ranked[i].row);
    return "\n" + format_table(rows, "  ") +
           (ranked.size() > most ? text("  and {} more\n", ranked.size() - most) : "");
}

std::string time_by_command(const std::vector<control::Span>& spans) {
    std::map<std::string, std::pair<int64_t, Nanos>> commands;
    for (const control::Span& span : spans) {
        if (span.transfer) continue;
        ++commands[span.name].first;
        commands[span.name].second += duration_of(span);
    }
    std::vector<RankedRow> rows;
    for (const auto& [name, sum] : commands)
        rows.push_back(
            {sum.second,
             {name, std::to_string(sum.first), format_duration(sum.second), format_duration(sum.second / sum.first)}});
    return top_rows({"COMMAND", "COUNT", "TIME", "EACH"}, rows);
}

std::string time_by_track(const Timeline& timeline) {
    const auto& tracks = timeline.rows();
    const bool one_client = tracks.empty() || tracks.front().client == tracks.back().client;
    std::vector<RankedRow> queues;
    std::vector<RankedRow> links;
    for (const Timeline::Track& track : tracks) {
        if (track.spans == 0) continue;
        Row row{
            one_client ? track.name : text("client {}: {}", number(track.client), track.name),
            std::to_string(track.spans),
            text("{} ({}%)", format_duration(track.busy), 100 * track.busy / std::max<Nanos>(timeline.length(), 1))};
        if (track.transfers) row.push_back(format_size(track.bytes));
        (track.transfers ? links : queues).push_back({track.busy, row});
    }
    return top_rows({"QUEUE", "COMMANDS", "BUSY"}, queues) + top_rows({"LINK", "TRANSFERS", "BUSY", "BYTES"}, links);
}

std::string ways_between_gpus(const control::Report& report) {
    std::vector<RankedRow> rows;
    for (size_t rank = 0; rank < report.ranks.size(); ++rank)
        for (const auto& [sender, ways] : report.ranks[rank].ways)
            rows.push_back({static_cast<int64_t>(ways.direct + ways.through_host),
                            {text("rank {} -> rank {}", number(sender), rank), format_size(ways.direct),
                             format_size(ways.through_host), ways.why}});
    return top_rows({"LARGE TRANSFERS", "GPU TO GPU", "THROUGH THE HOST", "THE LATEST, BECAUSE"}, rows);
}

struct Wandering {
    uint64_t size = 0;
    uint64_t bytes = 0;
    uint64_t transfers = 0;
    std::map<std::string, uint64_t> bytes_by_link;
    std::set<std::string> users;  // the commands that waited for it

    // A broadcast crosses each link once and a halo exchange moves only edges, but this crosses one link whole, again
    // and again. Flotilla's own temporaries have no size.
    bool bounces() const {
        return size > 0 && transfers >= 4 && bytes >= 3 * size &&
               std::any_of(bytes_by_link.begin(), bytes_by_link.end(),
                           [&](const auto& link) { return link.second >= 2 * size; }) &&
               bytes / transfers >= size / 4;
    }
};

std::string bouncing_buffers(const std::vector<control::Span>& spans, const Timeline& timeline) {
    std::map<std::pair<ClientId, RootId>, Wandering> buffers;
    for (const control::Span& span : spans) {
        if (span.between_nodes) {
            Wandering& buffer = buffers[{span.client, span.buffer}];
            buffer.size = span.buffer_size;
            buffer.bytes += span.bytes;
            ++buffer.transfers;
            buffer.bytes_by_link[span.track] += span.bytes;
        }
        if (span.transfer) continue;
        for (const control::Span* earlier : timeline.awaited_by(span))
            if (earlier->between_nodes) buffers[{span.client, earlier->buffer}].users.insert(printable(span.name));
    }
    const bool one_client = buffers.empty() || buffers.begin()->first.first == buffers.rbegin()->first.first;
    std::vector<RankedRow> rows;
    for (const auto& [id, buffer] : buffers)
        if (buffer.bounces())
            rows.push_back(
                {static_cast<int64_t>(buffer.bytes),
                 {text("buffer {}{}", number(id.second), one_client ? "" : text(" of client {}", number(id.first))),
                  format_size(buffer.size), std::to_string(buffer.transfers), format_size(buffer.bytes),
                  join({buffer.users.begin(), buffer.users.end()}, ", ")}});
    if (rows.empty()) return {};
    return top_rows({"BOUNCING BETWEEN NODES", "SIZE", "MOVES", "BYTES", "NEEDED BY"}, rows) +
           "  Buffers are numbered in order of creation. `flotilla explain` shows what a kernel is taken to touch.\n"
           "  If it only reads the buffer or touches less, say so with clSetKernelArgAccessFLOTILLA.\n";
}

}  // namespace

std::string summarize(const control::Report& report) {
    const Timeline timeline(report.spans);
    const control::Traffic total = total_traffic(report);
    std::string summary = text(
        "flotilla: summary of {} from the first command to the last\n"
        "  Moved {} to nodes, {} from nodes and {} between nodes.\n",
        format_duration(timeline.length()), format_size(total.from_application), format_size(total.to_application),
        format_size(total.to_nodes));
    if (report.bytes_spilled != 0)
        summary += text("  Devices spilled {} to the memory of their ranks.\n", format_size(report.bytes_spilled));
    if (report.dropped_spans != 0)
        summary +=
            text("  The tables leave out {} that did not fit in the record.\n", counted(report.dropped_spans, "span"));
    return summary + one_device_verdict(report) + time_by_command(report.spans) + splits_by_kernel(report.kernels) +
           time_by_track(timeline) + ways_between_gpus(report) + bouncing_buffers(report.spans, timeline);
}

}  // namespace flotilla::launcher
