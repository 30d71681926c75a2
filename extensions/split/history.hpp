// What a context remembers from one split launch to the next. Any thread may use it.
#pragma once
#include <atomic>

#include "extensions/common/arguments.hpp"
#include "extensions/split/pieces.hpp"

namespace flotilla::split {

double nominal_speed(const DeviceFacts& facts);

// The launches of one kernel on one list of devices. The session calls it while it plans, so it never calls the session
// with its own lock held.
class Series : public std::enable_shared_from_this<Series> {
public:
    Series(std::vector<DeviceId> devices, Weights first_guess);

    // Enqueues a launch whose shares are decided when it is planned.
    void enqueue(const api::Group& group, Submission&& submission, const std::shared_ptr<const Pieces>& pieces,
                 const api::Events& events);

    Weights weights();

private:
    class Launch;

    const std::vector<DeviceId> devices_;
    std::atomic<uint32_t> being_timed_ = 0;

    std::mutex mutex_;
    Balancer balancer_;
    uint64_t enqueued_ = 0;
    std::weak_ptr<Command> last_;
    std::weak_ptr<Lane> last_lane_;
};

class History {
public:
    // The code to run on each of the group's queues. It starts to build the variants that are new.
    std::vector<PieceCode> code_for(const api::Kernel& kernel, const api::Group& group, const api::NdRange& range);

    std::shared_ptr<Series> series_of(const api::Kernel& kernel, const api::Group& group);

private:
    using Devices = std::vector<DeviceId>;

    // It is forgotten some time after its build is gone.
    struct OfBuild {
        std::weak_ptr<const api::Build> build;
        std::shared_ptr<Variants> variants;
        std::map<std::pair<uint32_t, Devices>, std::shared_ptr<Series>> series;  // by kernel
    };

    OfBuild& entry_of(const api::BuildRef& build);
    std::shared_ptr<Variants> variants_of(const api::BuildRef& build);

    std::mutex mutex_;
    std::map<ProgramId, OfBuild> builds_;
    std::map<Devices, std::shared_ptr<Series>> latest_;
};

}  // namespace flotilla::split
