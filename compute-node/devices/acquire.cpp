#include "compute-node/devices/acquire.hpp"

#include <algorithm>
#include <exception>
#include <optional>

#include "compute-node/devices/facts.hpp"
#include "compute-node/devices/machine_memory.hpp"
#include "compute-node/devices/survey.hpp"
#include "compute-node/devices/topology.hpp"
#include "runtime/base/driver_variables.hpp"
#include "runtime/base/log.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {
class Acquisition::State {
public:
    explicit State(DeviceChoice choice) : choice_(std::move(choice)) {}

    void bind_early(const LocalPlace& place) {
        look_around();
        if (const Cores cores = likely_cores(view(), place); !cores.empty()) topology_->bind(cores);
    }

    std::vector<NativeDevice> run(const JobPosition& position, const std::function<void()>& opening_gpus) {
        position_ = position;
        const bool host_only = position_.rank == NodeId{0} && position_.size > 1;
        if (!host_only || position_.launched_by_site) look_around();
        // The first deal tells PoCL how many threads to start, and where. The second has its real devices.
        Assignment assignment = take_hand();
        if (!host_only) attempt([&] { survey_->wake_pocl(assignment.threads); });
        assignment = take_hand();

        if (failure_) std::rethrow_exception(failure_);
        if (assignment.devices.empty() && !host_only) survey_->fail_for_none(position_.machine);
        const auto is_gpu = [&](uint32_t seen) { return (seen_[seen].type & CL_DEVICE_TYPE_GPU) != 0; };
        if (std::ranges::any_of(assignment.devices, is_gpu)) opening_gpus();
        std::vector<NativeDevice> devices;
        devices.reserve(assignment.devices.size());
        for (const uint32_t seen : assignment.devices)
            devices.push_back(open(seen_[seen], static_cast<DeviceSlot>(devices.size()), assignment));
        // Two devices of one process cannot each have a copy at the same address.
        bool taken = false;
        for (NativeDevice& device : devices)
            if (device.facts.matches_addresses && std::exchange(taken, true)) device.facts.matches_addresses = false;
        if (assignment.joined && assignment.gpu_sharers > 1)
            log(LogLevel::notice, "{} has more ranks than GPUs, so rank {} shares {}", position_.machine,
                number(position_.rank), devices.front().facts.name);
        return devices;
    }

private:
    // Keeps a failure for later, since the other ranks wait for this one's part in each deal.
    template <class Body>
    void attempt(Body body) {
        try {
            if (!failure_) body();
        } catch (const std::exception&) {
            failure_ = std::current_exception();
        }
    }

    void look_around() {
        attempt([&] {
            if (!topology_) topology_.emplace();
            if (!survey_) survey_.emplace(choice_);
        });
    }

    RankView view() {
        RankView own{position_.machine};
        if (survey_ && !failure_) {
            seen_ = survey_->chosen();
            own.cores = topology_->given();
            for (const FoundDevice& device : seen_)
                own.devices.push_back(
                    {device.identity, (device.type & CL_DEVICE_TYPE_CPU) != 0, topology_->near(device.pci_address)});
        }
        return own;
    }

    Assignment take_hand() {
        const auto deal_all = [&](const std::vector<Bytes>& all) {
            std::vector<RankView> views;
            std::vector<Bytes> assignments;
            for (const Bytes& view : all) views.push_back(wire::decode<RankView>(view));
            for (const Assignment& dealt : deal(views, choice_.cores)) assignments.push_back(wire::encode(dealt));
            return assignments;
        };
        auto assignment = wire::decode<Assignment>(position_.consult(wire::encode(view()), deal_all));
        if (!assignment.devices.empty()) topology_->bind(assignment.cores);
        return assignment;
    }

    NativeDevice open(const FoundDevice& found, DeviceSlot slot, const Assignment& assignment) const {
        cl_device_id id = found.id;
        Status status = CL_SUCCESS;
        Native<cl_context> context(clCreateContext(nullptr, 1, &id, nullptr, nullptr, &status));
        require(status == CL_SUCCESS, status, "rank {} cannot open its device on {}: clCreateContext returned {}",
                number(position_.rank), position_.machine, status);
        DeviceFacts facts = collect_facts(id, context.get(), choice_.memory_cap, assignment.gpu_sharers);
        facts.rank = position_.rank;
        facts.slot = slot;
        facts.machine = position_.machine;
        facts.hardware.machine_memory = usable_memory();
        facts.cores = describe_cores(assignment.cores);
        facts.driver.variables = variables_;
        facts.hardware.identity = found.identity;
        return {id, std::move(context), std::move(facts)};
    }

    const DeviceChoice choice_;
    JobPosition position_;
    std::map<std::string, std::string> variables_ = driver_variables();  // before the survey changes some
    std::optional<Topology> topology_;
    std::optional<Survey> survey_;
    std::vector<FoundDevice> seen_;
    std::exception_ptr failure_;
};

Acquisition::Acquisition(DeviceChoice choice) : state_(std::make_unique<State>(std::move(choice))) {}
Acquisition::~Acquisition() = default;

void Acquisition::bind_early(const LocalPlace& place) { state_->bind_early(place); }

std::vector<NativeDevice> Acquisition::finish(const JobPosition& position, const std::function<void()>& opening_gpus) {
    return state_->run(position, opening_gpus);
}

uint32_t count_devices(const DeviceChoice& choice) {
    Survey survey(choice);
    survey.wake_pocl(1);
    const size_t count = survey.chosen().size();
    if (count == 0) survey.fail_for_none("this machine");
    return static_cast<uint32_t>(count);
}

}  // namespace flotilla
