#include "compute-node/gpu_direct/exporter.hpp"

#include <poll.h>
#include <sys/socket.h>

#include "compute-node/devices/query.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/threads.hpp"
#include "runtime/link/shared_memory.hpp"

namespace flotilla {

namespace {

constexpr uint64_t least_exported = 2_MiB;
constexpr int milliseconds_to_let_go = 500;

// Each may take a descriptor for itself and one for each lease, here and on the other ranks.
std::atomic<uint64_t> descriptors;
bool has_spare_descriptors() { return descriptors < descriptor_limit() / 16; }

std::string obstacle_of(const NativeDevice& device, const GpuDirectOptions& options) {
    if (options.mode == control::GpuDirect::off) return "--gpu-direct is off";
    if (query_text(clGetDeviceInfo, device.id, CL_DEVICE_EXTENSIONS).find("cl_khr_external_memory_opaque_fd") ==
        std::string::npos)
        return "the OpenCL driver lacks cl_khr_external_memory_opaque_fd";
    if (options.near_ranks) return {};
    return options.far_ranks ? options.mpi_obstacle : "there is no other compute rank";
}

}  // namespace

Export::~Export() {
    for (const auto& [socket, lease] : leases_) shutdown(lease.connection.get(), SHUT_WR);
    for (const auto& [socket, lease] : leases_) {
        pollfd closed{lease.connection.get(), POLLIN, 0};
        if (!*lease.deaf && poll(&closed, 1, milliseconds_to_let_go) == 0) *lease.deaf = true;
    }
    descriptors -= 1 + leases_.size();
}

uint64_t Export::lease_to(const Lessee& rank, ClientId client) {
    if (leases_.contains(rank.socket)) return terms_.memory;
    terms_.client = client;
    leases_[rank.socket] = {grant_lease(rank.socket, terms_, memory_->share()), rank.deaf};
    ++descriptors;
    return terms_.memory;
}

Exporter::Exporter(const NativeDevice& device, const GpuDirectOptions& options)
    : device_(device), obstacle_(obstacle_of(device, options)), mpi_obstacle_(options.mpi_obstacle) {
    // A thread has one GPU's context at a time.
    if (mpi_obstacle_.empty() && device.facts.slot != DeviceSlot{0})
        mpi_obstacle_ = "MPI reaches only a rank's first GPU";
    if (mpi_obstacle_.empty() && !options.far_ranks) mpi_obstacle_ = "there is no other machine";
}

Exporter::~Exporter() {
    if (opener_.joinable()) opener_.join();
}

void Exporter::begin() {
    if (!obstacle_.empty() || opened_.valid()) return;
    const auto open = std::make_shared<std::packaged_task<void()>>([this] { vendor_ = open_cuda(device_); });
    opened_ = open->get_future();
    const auto prepare = std::make_shared<std::packaged_task<void()>>([this, opened = opened_] {
        opened.get();
        vendor_->prepare_for_mpi();
    });
    prepared_ = prepare->get_future();
    opener_ = start_thread("flotilla-export", [open, prepare, for_mpi = mpi_obstacle_.empty()] {
        (*open)();
        if (for_mpi) (*prepare)();
    });
}

GpuVendor& Exporter::vendor() {
    begin();
    try {
        if (obstacle_.empty()) opened_.get();
    } catch (const Error& error) {
        obstacle_ = error.what();
    }
    require(obstacle_.empty(), CL_INVALID_OPERATION, "{}", obstacle_);
    return *vendor_;
}

std::string Exporter::obstacle_to_mpi(bool waits) {
    if (!obstacle_.empty()) return obstacle_;
    if (serves_mpi_ || !mpi_obstacle_.empty()) return mpi_obstacle_;
    begin();
    if (!waits && prepared_.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
        return "CUDA was still starting";
    try {
        prepared_.get();
        vendor_->enter_thread();
        serves_mpi_ = true;
    } catch (const Error& error) {
        mpi_obstacle_ = error.what();
    }
    return mpi_obstacle_;
}

void Exporter::enter_thread() const try {
    if (serves_mpi_) vendor_->enter_thread();
} catch (const Error& error) {
    log(LogLevel::error, "{}", error.what());
}

bool Exporter::suits(uint64_t size) { return obstacle_.empty() && size >= least_exported && has_spare_descriptors(); }

Exporter::Made Exporter::allocate(uint64_t size) {
    static uint64_t last_number = 0;
    const uint64_t granule = vendor().granule();
    size = round_up(size, granule);
    std::shared_ptr<GpuMemory> memory = vendor().allocate(size);
    Made made{.buffer = import_memory(device_.context.get(), memory->share(), size)};
    made.exported = std::make_unique<Export>(
        std::move(memory), LeaseTerms{device_.facts.rank, device_.facts.slot, {}, ++last_number, size});
    ++descriptors;
    return made;
}

void Exporter::lease_sample(const Lessee& rank) {
    if (!sample_.exported) {
        const Bytes bytes = sample_of(device_.facts.rank, device_.facts.slot);
        Made made = allocate(bytes.size());
        Status status = CL_SUCCESS;
        const Native<cl_command_queue> queue(clCreateCommandQueue(device_.context.get(), device_.id, 0, &status));
        check_driver(status, "clCreateCommandQueue");
        check_driver(clEnqueueWriteBuffer(queue.get(), made.buffer.get(), CL_TRUE, 0, bytes.size(), bytes.data(), 0,
                                          nullptr, nullptr),
                     "clEnqueueWriteBuffer");
        check_driver(clFinish(queue.get()), "clFinish");
        sample_ = std::move(made);
    }
    sample_.exported->lease_to(rank, ClientId::none);
}

}  // namespace flotilla
