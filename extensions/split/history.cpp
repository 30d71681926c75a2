#include "extensions/split/history.hpp"

#include <algorithm>

namespace flotilla::split {
namespace {

constexpr uint64_t learning_launches = 5;
// Timing costs a report from each rank, so settled shares are checked only this often. It is odd, so that launches
// that alternate between two buffers are both seen.
constexpr uint64_t timing_interval = 7;

}  // namespace

double nominal_speed(const DeviceFacts& facts) {
    return static_cast<double>(facts.lanes_per_unit() * std::max(facts.compute_units(), 1U));
}

class Series::Launch : public Lowering {
public:
    Launch(std::shared_ptr<Series> series, std::shared_ptr<const Pieces> pieces, bool timed)
        : series_(std::move(series)), pieces_(std::move(pieces)), timed_(timed) {
        series_->being_timed_ += timed_;
    }
    ~Launch() override { series_->being_timed_ -= timed_; }

    std::vector<Task> lower(Workspace& workspace) override {
        const std::lock_guard lock(series_->mutex_);
        return pieces_->tasks(series_->balancer_.next(pieces_->workload(), ticket_), workspace);
    }

    std::string completed(std::span<const KernelTime> kernels) override {
        if (!timed_) return {};
        std::map<DeviceId, Nanos> longest;
        for (const KernelTime& time : kernels) longest[time.device] = std::max(longest[time.device], time.busy);
        std::vector<Nanos> busy;
        for (const DeviceId device : series_->devices_) busy.push_back(longest[device]);
        const std::lock_guard lock(series_->mutex_);
        series_->balancer_.record(ticket_, busy);
        return {};
    }

private:
    std::shared_ptr<Series> series_;
    std::shared_ptr<const Pieces> pieces_;
    bool timed_;
    Balancer::Ticket ticket_;
};

Series::Series(std::vector<DeviceId> devices, Weights first_guess)
    : devices_(std::move(devices)), balancer_(std::move(first_guess)) {}

void Series::enqueue(const api::Group& group, Submission&& submission, const std::shared_ptr<const Pieces>& pieces,
                     const api::Events& events) {
    const LaneRef& lane = group[0].lane();
    std::unique_lock lock(mutex_);
    const bool learning = enqueued_ < learning_launches;
    const bool timed = learning || enqueued_ % timing_interval == 0 || (balancer_.wants_times() && being_timed_ < 3);
    ++enqueued_;
    const CommandRef previous = learning && group[0].in_order() && last_lane_.lock() == lane ? last_.lock() : nullptr;
    lock.unlock();

    // The first launches are planned only when the one before, which they wait for anyway, has been measured. Else an
    // application that enqueues its whole loop at once would keep the first guess.
    submission.lowered_after = previous;
    submission.timed = timed;
    submission.observed = timed;
    submission.lowering = std::make_shared<Launch>(shared_from_this(), pieces, timed);
    const CommandRef command = group.enqueue(CL_COMMAND_SPLIT_NDRANGE_KERNEL_FLOTILLA, std::move(submission), events);
    if (!timed) return;
    lock.lock();
    last_ = command;
    last_lane_ = lane;
}

Weights Series::weights() {
    const std::lock_guard lock(mutex_);
    return balancer_.weights();
}

History::OfBuild& History::entry_of(const api::BuildRef& build) {
    if (!builds_.contains(build->id())) {
        std::erase_if(builds_, [](const auto& entry) { return entry.second.build.expired(); });
        builds_[build->id()] = {build, std::make_shared<Variants>(*build->origin())};
    }
    return builds_[build->id()];
}

std::shared_ptr<Variants> History::variants_of(const api::BuildRef& build) {
    const std::lock_guard lock(mutex_);
    return entry_of(build).variants;
}

std::vector<PieceCode> History::code_for(const api::Kernel& kernel, const api::Group& group,
                                         const api::NdRange& range) {
    std::vector<PieceCode> codes;
    codes.reserve(group.size());
    for (size_t i = 0; i < group.size(); ++i) {
        PieceCode& code = codes.emplace_back(PieceCode{kernel.code_on(group[i].device())});
        const api::BuildRef& original = code.original.build;
        const std::shared_ptr<Variants> variants = variants_of(original);
        const std::optional<Variants::Shape> shape = variants->shape_of(range);
        if (!shape || is_served(code.original, *shape)) continue;
        code.variant = variants->find(*shape);
        if (code.variant) continue;

        // The later devices will want it too, and builds that are made together share their work.
        std::vector<api::BuildRef> alike;
        for (size_t later = i; later < group.size(); ++later) {
            const api::BuildRef& build = kernel.code_on(group[later].device()).build;
            if (build->origin() == original->origin() && std::ranges::count(alike, build) == 0) alike.push_back(build);
        }
        const std::vector<VariantRef> started = start_variants(alike, *shape);
        for (size_t d = 0; d < alike.size(); ++d) variants_of(alike[d])->keep(*shape, started[d]);
        code.variant = started.front();
    }
    return codes;
}

std::shared_ptr<Series> History::series_of(const api::Kernel& kernel, const api::Group& group) {
    Devices devices;
    devices.reserve(group.size());
    for (size_t i = 0; i < group.size(); ++i) devices.push_back(group[i].device().id());

    const std::lock_guard lock(mutex_);
    std::shared_ptr<Series>& latest = latest_[devices];
    std::shared_ptr<Series>& series = entry_of(kernel.first_code().build).series[{kernel.first_code().index, devices}];
    if (!series) {
        // A new kernel starts with the last one's shares, since that is where the data lies.
        Weights guess = latest ? latest->weights() : Weights();
        for (size_t i = guess.size(); i < group.size(); ++i) guess.push_back(nominal_speed(group[i].device().facts()));
        series = std::make_shared<Series>(devices, std::move(guess));
    }
    return latest = series;
}

}  // namespace flotilla::split
