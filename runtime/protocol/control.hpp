// What the `flotilla` command asks the host rank. The rank answers each request with its Reply.
#pragma once
#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runtime/base/clock.hpp"
#include "runtime/base/ids.hpp"
#include "runtime/protocol/tallies.hpp"

namespace flotilla::control {

struct Done {};

struct DeviceState {
    NodeId rank{};
    std::string machine;
    std::string name;
    std::string platform;
    std::string type;  // "gpu", "cpu" or "accelerator"
    std::string cores;
    uint64_t compute_units = 0;
    uint64_t capacity = 0;
    uint64_t used = 0;    // bytes
    uint64_t queued = 0;  // kernels that have not finished
    uint32_t jobs = 0;    // that were given this device
    double speed = 0;     // measured, in 10^9 operations a second; 0 outside a pool
    bool available = true;
};

struct ClientState {
    ClientId id{};
    ClientId job{};
    uint32_t pid = 0;
    std::string program;
    uint64_t used = 0;                 // bytes on all devices
    uint64_t queued = 0;               // steps that have not finished
    std::vector<std::string> waiting;  // the oldest of them, each with what it waits for
};

struct Overview {
    std::vector<DeviceState> devices;  // indexed by DeviceId
    std::vector<ClientState> clients;
};
struct GetOverview {
    using Reply = Overview;
    bool list_waiting = false;
};

enum class SplitPolicy : uint8_t { automatic, always, never };

struct Forecasting {
    std::vector<uint32_t> members;  // none unless a forecast is wanted
    double link_speed = 12.5;       // in bytes a nanosecond
    Nanos link_latency = 3_us;
};
struct Surviving {
    bool enabled = false;
    Nanos interval = 0;  // between checkpoints, or zero to go by their cost
};

// Whether a program sees its devices as one, and how that behaves.
struct OneDevice {
    bool enabled = false;
    SplitPolicy split = SplitPolicy::automatic;
    bool check_split = false;
    bool sum_units = false;  // in what it reports; or else a member's
    bool sum_memory = false;
    bool merge_float_atomics = false;
    Forecasting forecast;
    Surviving surviving;
};

// Whether large transfers go from GPU to GPU, without the host's memory.
enum class GpuDirect : uint8_t { automatic, on, off };

struct JobOpened {
    ClientId job{};  // for FLOTILLA_JOB
    std::vector<DeviceId> devices;
};
// Makes this connection a job, until it closes. Programs that name the job see only its devices. The reply waits until
// there are `devices` devices with `memory` free bytes and fewer than `share` jobs each; waiting jobs are served in
// order. A request that can never be met is refused.
struct OpenJob {
    using Reply = JobOpened;
    uint32_t devices = 0;  // 0 is all, or else the best so many
    uint64_t memory = 0;
    uint32_t share = 0;  // 0 is no limit
    bool trace = false;  // record the spans and buffers of a Report
    bool check_access = false;
    bool stop_on_close = false;  // the ranks end with this connection
    // Its Report covers every client. Another's Stop only sends this connection a Done, so that it can fetch the
    // report and then stop the pool itself.
    bool whole_pool = false;
    bool tally = false;  // count the kernels of a Report
    OneDevice one_device;
    std::optional<GpuDirect> gpu_direct;  // in place of the ranks' own
};

// Which way the large transfers went that a rank's GPUs received from another rank.
struct LinkWays {
    uint64_t direct = 0;  // bytes
    uint64_t through_host = 0;
    std::string why;  // the latest of them went as it did
};

// Memory-object bytes that a rank moved.
struct Traffic {
    uint64_t from_application = 0;
    uint64_t to_application = 0;
    uint64_t to_nodes = 0;
    uint64_t from_nodes = 0;
    std::map<NodeId, LinkWays> ways;  // by sender

    void add(const Traffic& more) {
        from_application += more.from_application;
        to_application += more.to_application;
        to_nodes += more.to_nodes;
        from_nodes += more.from_nodes;
        for (const auto& [sender, added] : more.ways) {
            LinkWays& sum = ways[sender];
            sum = {sum.direct + added.direct, sum.through_host + added.through_host, added.why};
        }
    }
    uint64_t gpu_direct() const {
        uint64_t bytes = 0;
        for (const auto& [sender, link] : ways) bytes += link.direct;
        return bytes;
    }
};

// A command in its queue, or a transfer on its link.
struct Span {
    ClientId client{};
    uint64_t id = 0;    // unique within the client
    std::string track;  // "queue 2 (device 1)" or "rank 1 -> rank 2"
    std::string name;   // the kernel's, or the kind of command
    bool transfer = false;
    Nanos start = 0;  // on the application's clock
    Nanos end = 0;
    uint64_t bytes = 0;
    RootId buffer{};  // that a transfer moved, numbered in order of creation
    uint64_t buffer_size = 0;
    bool between_nodes = false;
    std::vector<uint64_t> after;  // the spans that it waited for
};

// What --check-access and --check-split have found.
struct Violations {
    uint64_t count = 0;
    std::string first;
};

struct Report {
    std::vector<Traffic> ranks;  // indexed by rank
    std::vector<Span> spans;
    uint64_t dropped_spans = 0;
    Violations violations;
    std::vector<KernelTally> kernels;  // by name
    std::vector<LoopTally> loops;
    std::vector<ForecastTally> forecasts;
    uint64_t bytes_spilled = 0;  // from devices that were full to the memory of their ranks
};
// What this job's programs did. Ask once they have exited.
struct GetReport {
    using Reply = Report;
};

struct LinkSpeed {
    NodeId from{};
    NodeId to{};
    bool shared_memory = false;
    Nanos round_trip = 0;  // 0 if the peer never answered
    double bytes_per_second = 0;
};
struct LinkSpeeds {
    std::vector<LinkSpeed> links;
};
// Measures, in turn, the way from each rank to the one before it and to its counterpart on the machine before.
struct MeasureLinks {
    using Reply = LinkSpeeds;
};

// Ends every rank. The connection closes when the host rank has gone.
struct Stop {
    using Reply = Done;
};

// From the command that started the ranks. It has no reply.
struct RankDied {
    NodeId rank{};
    std::string how;
};

using Request = std::variant<GetOverview, OpenJob, GetReport, MeasureLinks, Stop, RankDied>;
using Reply = std::variant<Done, Overview, JobOpened, Report, LinkSpeeds>;

}  // namespace flotilla::control
