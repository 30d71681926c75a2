#include "launcher/map/dealer.hpp"

#include <algorithm>

#include "launcher/system/failure.hpp"

namespace flotilla::launcher {

Dealer::Dealer(const Cluster& cluster, const MapOptions& options, size_t jobs)
    : socket_(cluster.socket()), options_(options) {
    std::vector<DeviceId> devices;
    for (uint32_t i = 0; i < cluster.devices().size(); ++i)
        if (cluster.devices()[i].available) devices.push_back(DeviceId{i});
    if (devices.empty()) refuse("every device is lost");
    for (size_t job = 0; job < jobs; ++job) queue_for(devices[job % devices.size()]).push_back(job);
}

std::deque<size_t>& Dealer::queue_for(DeviceId device) { return queues_[options_.round_robin ? device : DeviceId{}]; }

std::optional<Seat> Dealer::new_seat() {
    if (empty()) {
        request_.reset();
        return {};
    }
    if (!request_) {
        request_ = connect_to_pool(socket_);
        request_->send(control::OpenJob{.devices = options_.devices,
                                        .memory = options_.memory,
                                        .share = options_.per_device,
                                        .tally = !options_.stats.empty(),
                                        .one_device = options_.one_device});
    }
    const auto reply = request_->poll();
    if (!reply) return {};
    const auto& opened = std::get<control::JobOpened>(*reply);
    return Seat{*std::exchange(request_, std::nullopt), opened.job, opened.devices};
}

std::optional<std::pair<size_t, Seat>> Dealer::deal(const std::vector<DeviceRecord>& records) {
    for (Seat& seat : kept_) seat.connection.poll();
    const auto has_work = [&](const Seat& seat) {
        const size_t waiting = queue_for(seat.first()).size();
        const bool by_speed = !options_.round_robin && options_.devices == 1;
        return waiting > 0 && !(by_speed && better_left_idle(number(seat.first()), records, waiting));
    };
    if (empty() && !options_.round_robin) kept_.clear();
    for (;;) {
        const auto wanted = std::find_if(kept_.begin(), kept_.end(), has_work);
        if (wanted != kept_.end()) {
            std::deque<size_t>& queue = queue_for(wanted->first());
            std::pair<size_t, Seat> dealt{queue.front(), std::move(*wanted)};
            queue.pop_front();
            kept_.erase(wanted);
            return dealt;
        }
        auto seat = new_seat();
        if (!seat) return {};
        kept_.push_back(std::move(*seat));
    }
}

void Dealer::give_back(Seat seat) {
    if (options_.round_robin && queues_.contains(seat.first())) kept_.push_back(std::move(seat));
}

void Dealer::add(size_t job) {
    const auto shortest = std::min_element(
        queues_.begin(), queues_.end(), [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); });
    if (shortest == queues_.end()) refuse("every device is lost");
    shortest->second.push_front(job);
}

void Dealer::device_lost(DeviceId device) {
    kept_.remove_if([&](const Seat& seat) { return std::ranges::count(seat.devices, device) > 0; });
    if (!options_.round_robin) return;
    if (const auto orphans = queues_.extract(device))
        for (const size_t job : orphans.mapped()) add(job);
}

void Dealer::drop_waiting_jobs() {
    for (auto& queue : queues_) queue.second.clear();
}

bool Dealer::empty() const {
    return std::all_of(queues_.begin(), queues_.end(), [](const auto& queue) { return queue.second.empty(); });
}

}  // namespace flotilla::launcher
