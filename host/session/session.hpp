// The application's one connection to the host rank, and the only way in for entry points. Any thread may call
// anything.
#pragma once
#include <functional>
#include <future>
#include <memory>
#include <span>
#include <string>

#include "host/partitioner/kernel.hpp"
#include "host/session/data_flow.hpp"
#include "host/session/lowering.hpp"
#include "host/session/root.hpp"
#include "runtime/base/clock.hpp"
#include "runtime/base/error.hpp"
#include "runtime/protocol/control.hpp"
#include "runtime/protocol/devices.hpp"
#include "runtime/protocol/messages.hpp"

namespace flotilla {

// What stands behind an event and behind a queue. Only the session looks inside.
struct Command;
struct Lane;
using CommandRef = std::shared_ptr<Command>;
using LaneRef = std::shared_ptr<Lane>;

// Is given the reason for an error that no call can return, on the callback thread.
using ErrorSink = std::function<void(const std::string& reason)>;

using LossListener = std::function<void(DeviceId device, const std::string& reason)>;

struct LaneOptions {
    DeviceId device{};
    bool in_order = true;
    bool profiling = false;
    ErrorSink on_error;
};

struct Submission {
    std::vector<Task> tasks;         // unless it has a lowering or is a launch
    std::span<const LaneRef> lanes;  // it takes its turn in each, and is timed if the first is
    std::vector<CommandRef> waits;
    bool after_all = false;     // waits for all earlier commands of its lanes, as a marker with no wait list does
    bool barrier = false;       // all later commands of its lanes wait for it
    bool side_effects = false;  // it prints, or has state besides its bytes, so it keeps its very place in the order
    bool prints = false;        // or may
    bool observed = false;      // it has an event or a caller that blocks, so its completion is reported at once
    bool of_program = false;    // not Flotilla's own, so it fails rather than give the program stale bytes
    bool of_survivor = false;   // a checkpoint, or part of a second run
    std::string_view name;      // for traces and logs; must live as long as `launch`, or for ever
    std::vector<std::shared_ptr<Root>> roots;  // all that the tasks name
    ResidencySetIds sets;                      // and those that they reach without naming them
    std::shared_ptr<const void> until_done;
    std::shared_ptr<const void> until_planned;
    std::shared_ptr<Lowering> lowering;
    std::shared_ptr<partition::Launch> launch;    // of the program's kernel `name`
    const partition::Members* members = nullptr;  // for a command of the one device; they live for ever
    DataFlow flow;  // for when the lowering gives no tasks. If it is empty, all of `roots` may be read and written.
};

// On the application's clock.
struct Times {
    Nanos queued = 0;
    Nanos submitted = 0;
    Nanos started = 0;
    Nanos ended = 0;
};

class Session {
public:
    // Connects on first use. Null, at once and silently, when there is no host rank to reach. Never destroyed.
    static Session* instance();

    // Those that this program may see, indexed by DeviceId.
    const std::vector<DeviceFacts>& devices() const;
    bool available(DeviceId device) const;
    uint64_t free_memory(DeviceId device) const;
    bool checks_access() const;  // --check-access
    const control::OneDevice& one_device() const;
    bool crowded(DeviceId device) const;  // see Storage::crowded

    // `listener` runs on the callback thread for each device that is lost, for as long as it is owned elsewhere.
    void watch_losses(std::weak_ptr<LossListener> listener);

    LaneRef create_lane(LaneOptions options);
    // Holds for later commands, which are also ordered after all earlier ones.
    void reconfigure(const LaneRef& lane, bool in_order, bool profiling);

    // Plans and sends the command, or holds it back behind an unset user event. It waits only when the application is
    // thousands of commands ahead of the devices. Throws Error if the command is refused at once: it cannot fit, say,
    // or the host rank is gone. Nothing needs a flush.
    CommandRef submit(Submission&& submission);

    // With a name, it stands for work of Flotilla's own that a lowering needs first, such as a build.
    CommandRef create_user_event(std::string_view name = {});
    // False if it had been set before.
    bool set_user_event(const CommandRef& event, Status status);

    // These four tell of a completion only once the host's memory has what was written by then (see HostMemory).
    // CL_QUEUED, CL_SUBMITTED, CL_COMPLETE or an error.
    cl_int status(const CommandRef& command);
    // Gives the final status.
    Status wait(const CommandRef& command);
    // The program is being told that the command has failed. See failures.hpp.
    void hear(const CommandRef& command);
    // Waits for the lane's commands so far. Gives the first failure that the program has not heard of, user events'
    // doing aside.
    Status finish(const LaneRef& lane);
    // Runs `callback` once, on the callback thread, when the command reaches `stage` or fails: it gets `stage` or the
    // error.
    void on_stage(const CommandRef& command, cl_int stage, std::function<void(cl_int)> callback);

    // Of a timed command that has completed.
    Times times(const CommandRef& command);

    // How much of the range is valid on any of the devices once the commands planned so far have run.
    uint64_t residency(const Root& root, Range range, std::span<const DeviceId> devices);

    // Puts a question to the device's rank. Questions reach a rank in order. The future throws
    // Error if the rank is lost; it may be dropped unread.
    std::future<Bytes> ask(DeviceId device, const Bytes& question, Topic topic = Topic::programs);
    // The same to several. A later question may overtake it, and a future also throws if another of their ranks is
    // lost.
    std::vector<std::future<Bytes>> ask(std::span<const DeviceId> devices, const Bytes& question);

private:
    friend class Root;
    struct State;
    explicit Session(std::unique_ptr<State> state);

    std::unique_ptr<State> state_;
};

}  // namespace flotilla
