// Pairs the waiting jobs of a batch with devices. The keeper owns it.
#pragma once
#include <deque>
#include <list>

#include "launcher/job/cluster.hpp"
#include "launcher/map/endgame.hpp"
#include "launcher/map/options.hpp"

namespace flotilla::launcher {

// The right to run one job on some devices, for as long as the connection is open.
struct Seat {
    ControlClient connection;
    ClientId job{};
    std::vector<DeviceId> devices;

    // The one that stands for all in the queues and in the journal.
    DeviceId first() const { return devices.at(0); }
};

class Dealer {
public:
    // Jobs are known by their positions, from 0 to `jobs`.
    Dealer(const Cluster& cluster, const MapOptions& options, size_t jobs);

    // A job and its seat, if one of each is free. Throws Error if the host rank has gone or has no device left.
    std::optional<std::pair<size_t, Seat>> deal(const std::vector<DeviceRecord>& records);

    void give_back(Seat seat);
    void add(size_t job);  // to be run again, before the others
    void device_lost(DeviceId device);
    void drop_waiting_jobs();

    bool empty() const;
    int descriptor() const { return request_ ? request_->descriptor() : -1; }

private:
    std::optional<Seat> new_seat();
    std::deque<size_t>& queue_for(DeviceId device);

    const std::string socket_;
    const MapOptions& options_;
    // By load there is one queue, and each job has a new seat on the device that the host rank finds best. In round
    // robin each device has a queue, and its seats are kept.
    std::map<DeviceId, std::deque<size_t>> queues_;
    std::list<Seat> kept_;
    std::optional<ControlClient> request_;
};

}  // namespace flotilla::launcher
