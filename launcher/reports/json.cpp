#include "launcher/reports/json.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "launcher/reports/table.hpp"
#include "launcher/reports/timeline.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/bytes.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::launcher {

namespace {

using Json = nlohmann::ordered_json;

constexpr int json_format_version = 1;

// Names come from programs and drivers, which need not speak UTF-8.
std::string dump(const Json& json, int indent) { return json.dump(indent, ' ', false, Json::error_handler_t::replace); }

Json device_list(const std::vector<control::DeviceState>& devices) {
    Json list = Json::array();
    for (const control::DeviceState& device : devices)
        list.push_back({{"device", list.size()},
                        {"rank", number(device.rank)},
                        {"machine", device.machine},
                        {"name", device.name},
                        {"platform", device.platform},
                        {"type", device.type},
                        {"cores", device.cores},
                        {"compute_units", device.compute_units},
                        {"memory", device.capacity},
                        {"memory_used", device.used},
                        {"queued", device.queued},
                        {"jobs", device.jobs},
                        {"speed", device.speed},
                        {"available", device.available}});
    return list;
}

Json plan_list(const std::vector<control::PlanTally>& plans) {
    Json list = Json::array();
    for (const control::PlanTally& plan : plans) {
        if (!plan.example) continue;
        const control::Explanation& launch = *plan.example;
        Json arguments = Json::array();
        for (const control::ArgumentShare& share : launch.arguments)
            arguments.push_back({{"name", share.name},
                                 {"sharing", share.sharing},
                                 {"written", share.written},
                                 {"bytes", share.bytes},
                                 {"bytes_in_a_piece", share.in_a_piece},
                                 {"bytes_moved", share.moved},
                                 {"model_ns", share.cost},
                                 {"reason", share.reason.text},
                                 {"source", share.reason.source}});
        list.push_back({{"launches", plan.launches},
                        {"ns", plan.time},
                        {"bytes_between_nodes", plan.bytes_between_nodes},
                        {"global", launch.global},
                        {"local", launch.local},
                        {"split", launch.split},
                        {"cut", launch.cut},
                        {"reason", launch.reason.text},
                        {"source", launch.reason.source},
                        {"model_whole_ns", launch.whole_time},
                        {"model_split_ns", launch.split_time},
                        {"arguments", arguments}});
    }
    return list;
}

// A file may say anything, and sums of its times must not overflow.
Nanos time_in(const Json& json, const char* key) {
    constexpr double longest = 1e15;
    return static_cast<Nanos>(std::clamp(json.at(key).get<double>(), 0.0, longest));
}

control::PlanTally plan_in(const Json& json) {
    const auto reason_in = [](const Json& about) { return control::Reason{about.at("reason"), about.at("source")}; };
    control::Explanation launch{json.at("global"),
                                json.at("local"),
                                json.at("split"),
                                json.at("cut"),
                                reason_in(json),
                                time_in(json, "model_whole_ns"),
                                time_in(json, "model_split_ns")};
    for (const Json& share : json.at("arguments"))
        launch.arguments.push_back({share.at("name"), share.at("sharing"), share.at("written"), share.at("bytes"),
                                    share.at("bytes_in_a_piece"), share.at("bytes_moved"), time_in(share, "model_ns"),
                                    reason_in(share)});
    return {0, json.at("launches"), time_in(json, "ns"), json.at("bytes_between_nodes"), std::move(launch)};
}

Json slice_event(const control::Span& span, const Timeline& timeline, size_t row) {
    Json details{{"id", span.id}};
    if (span.bytes != 0) details["bytes"] = span.bytes;
    if (span.buffer != RootId::none) details["buffer"] = number(span.buffer);
    return {{"ph", "X"},
            {"name", span.name},
            {"cat", span.transfer ? "transfer" : "command"},
            {"pid", number(span.client)},
            {"tid", row + 1},
            {"ts", timeline.microseconds(span.start)},
            {"dur", static_cast<double>(duration_of(span)) / 1e3},
            {"args", details}};
}

}  // namespace

std::string devices_json(const std::vector<control::DeviceState>& devices) {
    return dump({{"version", json_format_version}, {"devices", device_list(devices)}}, 2) + "\n";
}

std::string status_json(const control::Overview& overview) {
    Json clients = Json::array();
    for (const control::ClientState& client : overview.clients)
        clients.push_back({{"client", number(client.id)},
                           {"job", number(client.job)},
                           {"pid", client.pid},
                           {"program", client.program},
                           {"memory_used", client.used},
                           {"queued", client.queued},
                           {"waiting", client.waiting}});
    return dump({{"version", json_format_version}, {"devices", device_list(overview.devices)}, {"clients", clients}},
                2) +
           "\n";
}

std::string stats_json(const control::Report& report) {
    Json ranks = Json::array();
    for (const control::Traffic& rank : report.ranks)
        ranks.push_back({{"rank", ranks.size()},
                         {"bytes_from_application", rank.from_application},
                         {"bytes_to_application", rank.to_application},
                         {"bytes_sent", rank.to_nodes},
                         {"bytes_received", rank.from_nodes}});
    Json kernels = Json::array();
    for (const control::KernelTally& kernel : report.kernels)
        kernels.push_back({{"name", kernel.name},
                           {"launches", kernel.launches},
                           {"split_launches", kernel.split_launches},
                           {"merged_launches", kernel.merged_launches},
                           {"inspections", kernel.inspections},
                           {"most_pieces", kernel.most_pieces},
                           {"bytes_between_nodes", kernel.bytes_between_nodes},
                           {"reason", kernel.reasons.empty() ? "" : kernel.commonest_reason()->text},
                           {"plans", plan_list(kernel.plans)}});
    Json loops = Json::array();
    for (const control::LoopTally& loop : report.loops)
        loops.push_back({{"commands", loop.commands},
                         {"rounds", loop.rounds},
                         {"replayed_rounds", loop.replayed_rounds},
                         {"members", loop.members}});
    const control::Traffic total = total_traffic(report);
    return dump({{"version", json_format_version},
                 {"bytes_to_nodes", total.from_application},
                 {"bytes_from_nodes", total.to_application},
                 {"bytes_between_nodes", total.to_nodes},
                 {"bytes_gpu_direct", total.gpu_direct()},
                 {"bytes_spilled", report.bytes_spilled},
                 {"ranks", ranks},
                 {"kernels", kernels},
                 {"loops", loops}},
                2) +
           "\n";
}

std::vector<control::KernelTally> kernels_in_stats(std::string_view stats) try {
    const Json json = Json::parse(stats);
    if (!json.contains("version") || !json.contains("bytes_between_nodes")) refuse("--stats did not write it");
    if (const int version = json.at("version"); version != json_format_version)
        refuse("it has version {} of the format, and this Flotilla reads version {}", version, json_format_version);
    std::vector<control::KernelTally> kernels;
    if (!json.contains("kernels")) return kernels;
    for (const Json& given : json.at("kernels")) {
        control::KernelTally& kernel = kernels.emplace_back(
            control::KernelTally{given.at("name"), given.at("launches"), given.at("split_launches")});
        kernel.reasons.push_back({given.at("reason")});
        if (!given.contains("plans")) continue;
        for (const Json& plan : given.at("plans")) kernel.plans.push_back(plan_in(plan));
    }
    return kernels;
} catch (const Json::exception& error) {
    const std::string_view said = error.what();
    refuse("it is not as --stats wrote it: {}", printable(said.substr(said.find(' ') + 1)));
}

void write_trace(const control::Report& report, const std::function<void(std::string_view)>& write) {
    const Json about{{"version", json_format_version}, {"dropped_spans", report.dropped_spans}};
    std::string pending = text(R"({{"displayTimeUnit":"ns","otherData":{},"traceEvents":[)", dump(about, -1));
    const char* separator = "\n";
    const auto add = [&](const Json& event) {
        pending.append(std::exchange(separator, ",\n")).append(dump(event, -1));
        if (pending.size() > 1_MiB) write(std::exchange(pending, {}));
    };

    const Timeline timeline(report.spans);
    ClientId named = ClientId::none;
    for (size_t row = 0; row < timeline.rows().size(); ++row) {
        const Timeline::Track& track = timeline.rows()[row];
        if (std::exchange(named, track.client) != track.client)
            add({{"ph", "M"},
                 {"name", "process_name"},
                 {"pid", number(named)},
                 {"args", {{"name", text("client {}", number(named))}}}});
        add({{"ph", "M"},
             {"name", "thread_name"},
             {"pid", number(named)},
             {"tid", row + 1},
             {"args", {{"name", track.name}}}});
    }

    for (const control::Span& span : report.spans) add(slice_event(span, timeline, timeline.row_of(span)));
    // An arrow's end belongs to the slice that encloses its time.
    uint64_t arrows = 0;
    const auto add_arrow_end = [&](const char* phase, const control::Span& span) {
        add({{"ph", phase},
             {"bp", "e"},
             {"name", "waits for"},
             {"cat", "dependency"},
             {"id", arrows},
             {"pid", number(span.client)},
             {"tid", timeline.row_of(span) + 1},
             {"ts", timeline.microseconds(span.start)}});
    };
    for (const control::Span& span : report.spans) {
        for (const control::Span* earlier : timeline.awaited_by(span)) {
            ++arrows;
            add_arrow_end("s", *earlier);
            add_arrow_end("f", span);
        }
    }
    write(pending + "\n]}\n");
}

}  // namespace flotilla::launcher
