#include "compute-node/driver/launch.hpp"

#include "runtime/base/overloaded.hpp"

namespace flotilla {

cl_sampler Launcher::sampler(Device& device, const arg::Sampler& wanted) {
    const auto key = std::tuple(&device, wanted.normalized, wanted.addressing, wanted.filter);
    if (const auto found = samplers_.find(key); found != samplers_.end()) return found->second.get();
    cl_int status = CL_SUCCESS;
    Native<cl_sampler> made(clCreateSampler(device.context(), wanted.normalized ? CL_TRUE : CL_FALSE, wanted.addressing,
                                            wanted.filter, &status));
    check_driver(status, "clCreateSampler");
    return (samplers_[key] = std::move(made)).get();
}

void Launcher::enqueue(Device& device, cl_kernel kernel, const op::Run& run, const FindAllocation& find,
                       cl_command_queue queue, cl_event* done) {
    const KernelCall& call = run.call;
    expect(call.dimensions >= 1 && call.dimensions <= 3, "a launch has {} dimensions", call.dimensions);
    std::vector<Native<cl_mem>> tables;  // the driver keeps them until the launch has ended
    for (cl_uint index = 0; index < call.arguments.size(); ++index) {
        const auto set = Overloaded{
            [&](const arg::Value& value) {
                return clSetKernelArg(kernel, index, value.bytes.size(), value.bytes.data());
            },
            [&](const arg::Local& local) { return clSetKernelArg(kernel, index, local.size, nullptr); },
            [&](const arg::Null&) { return clSetKernelArg(kernel, index, sizeof(cl_mem), nullptr); },
            [&](const arg::Sampler& wanted) {
                cl_sampler handle = sampler(device, wanted);
                return clSetKernelArg(kernel, index, sizeof(cl_sampler), &handle);
            },
            [&](const arg::Table& table) {
                cl_int status = CL_SUCCESS;
                cl_mem handle = clCreateBuffer(device.context(), CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                               table.bytes.size(), const_cast<std::byte*>(table.bytes.data()), &status);
                check_driver(status, "clCreateBuffer");
                tables.emplace_back(handle);
                return clSetKernelArg(kernel, index, sizeof(cl_mem), &handle);
            },
            [&](const arg::Memory& memory) {
                Allocation& allocation = find(memory.allocation);
                expect(allocation.device == &device, "an argument lies on another device");
                return allocation.pass(kernel, index, memory);
            },
        };
        check_driver(std::visit(set, call.arguments[index]), "clSetKernelArg");
    }
    check_driver(clEnqueueNDRangeKernel(queue, kernel, call.dimensions, call.offset.data(), call.global.data(),
                                        call.local[0] == 0 ? nullptr : call.local.data(), 0, nullptr, done),
                 "clEnqueueNDRangeKernel");
}

const arg::Memory& AccessCheck::argument(uint32_t index) const {
    const auto* memory =
        index < run_.call.arguments.size() ? std::get_if<arg::Memory>(&run_.call.arguments[index]) : nullptr;
    expect(memory != nullptr, "a guard names no buffer");
    return *memory;
}

void AccessCheck::read_before(const FindAllocation& find, cl_command_queue queue) {
    for (const WriteGuard& guard : run_.guards) {
        const arg::Memory& view = argument(guard.argument);
        Allocation& allocation = find(view.allocation);
        allocation.check(view);
        Snapshot& snapshot = snapshots_.emplace_back(
            Snapshot{guard.argument, allocation.memory.get(), Bytes(view.size), Bytes(view.size)});
        check_driver(clEnqueueReadBuffer(queue, snapshot.memory, CL_TRUE, view.offset, view.size,
                                         snapshot.before.data(), 0, nullptr, nullptr),
                     "clEnqueueReadBuffer");
    }
}

void AccessCheck::read_after(cl_command_queue queue, cl_event* done) {
    for (Snapshot& snapshot : snapshots_)
        check_driver(clEnqueueReadBuffer(queue, snapshot.memory, CL_FALSE, argument(snapshot.argument).offset,
                                         snapshot.after.size(), snapshot.after.data(), 0, nullptr,
                                         &snapshot == &snapshots_.back() ? done : nullptr),
                     "clEnqueueReadBuffer");
}

std::string AccessCheck::verdict() const {
    for (const Snapshot& snapshot : snapshots_) {
        const arg::Memory& view = argument(snapshot.argument);
        for (uint64_t byte = 0; byte < view.size; ++byte) {
            if (snapshot.before[byte] == snapshot.after[byte]) continue;
            const auto allows = [&](const WriteGuard& guard) {
                const auto has_byte = [at = view.offset + byte](const Block& block) {
                    return at >= block.offset && at < block.end() &&
                           (block.pitch == 0 || (at - block.offset) % block.pitch < block.width);
                };
                return argument(guard.argument).allocation == view.allocation &&
                       std::any_of(guard.allowed.begin(), guard.allowed.end(), has_byte);
            };
            if (std::none_of(run_.guards.begin(), run_.guards.end(), allows))
                return text(
                    "it wrote byte {} of argument {}, which is const or read-only, or lies outside its promise or "
                    "slice",
                    byte, snapshot.argument);
        }
    }
    return {};
}

}  // namespace flotilla
