#include "compute-node/driver/allocation.hpp"
#include "runtime/base/log.hpp"

namespace flotilla {

namespace {

Native<cl_mem> create_image(const Device& device, const ImageShape& shape, cl_mem buffer) {
    cl_image_desc description{};
    description.image_type = shape.type;
    description.image_width = shape.extent[0];
    description.buffer = buffer;
    if (shape.type == CL_MEM_OBJECT_IMAGE1D_ARRAY) description.image_array_size = shape.extent[1];
    if (shape.type == CL_MEM_OBJECT_IMAGE2D_ARRAY) description.image_array_size = shape.extent[2];
    if (shape.type == CL_MEM_OBJECT_IMAGE3D) description.image_depth = shape.extent[2];
    if (shape.type == CL_MEM_OBJECT_IMAGE2D || shape.type == CL_MEM_OBJECT_IMAGE2D_ARRAY ||
        shape.type == CL_MEM_OBJECT_IMAGE3D)
        description.image_height = shape.extent[1];
    // Some formats can only be read, or only be written, by kernels.
    cl_int status = CL_SUCCESS;
    for (const cl_mem_flags access : {CL_MEM_READ_WRITE, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY}) {
        Native<cl_mem> image(clCreateImage(device.context(), access, &shape.format, &description, nullptr, &status));
        if (status == CL_SUCCESS) return image;
    }
    fail(status, "the driver's clCreateImage returned {}", status);
}

std::unique_ptr<HostStorage> host_storage(const op::Allocate& request, uint64_t size, bool share) {
    SharedRef mirror = request.mirror ? SharedMemory::open(*request.mirror) : nullptr;
    if (mirror && mirror->size() >= size) return std::make_unique<HostStorage>(std::move(mirror));
    return std::make_unique<HostStorage>(size, share);
}

}  // namespace

Allocation allocate_exported(Device& device, uint64_t size) {
    auto [exported, buffer] = device.exporter().allocate(padded_size(size));
    return {.device = &device, .size = size, .exported = std::move(exported), .memory = std::move(buffer)};
}

Allocation allocate(Device* device, const op::Allocate& request, bool share, const Reservations& reservations) {
    expect(request.size > 0 && request.size <= 1024_GiB * 1024, "an allocation has a senseless size");
    Allocation made{device, request.size, device != nullptr ? request.image : std::nullopt};
    if (made.image) {
        const Size3& extent = made.image->extent;
        const auto sane = [](uint64_t count) { return count > 0 && count <= 1_MiB; };
        expect(std::all_of(extent.begin(), extent.end(), sane) && made.image->pixel_size <= 16 &&
                   made.image->size() == request.size,
               "an image has a senseless shape");
        made.memory = create_image(*device, *made.image, nullptr);
        size_t pixel_size = 0;
        clGetImageInfo(made.memory.get(), CL_IMAGE_ELEMENT_SIZE, sizeof pixel_size, &pixel_size, nullptr);
        expect(pixel_size <= made.image->pixel_size, "an image's pixels are not of its format's size");
        return made;
    }
    const uint64_t size = padded_size(request.size);
    const bool pointed_into = device != nullptr && request.address != 0 && device->facts().has_native_svm();
    if (pointed_into && device->facts().matches_addresses) {
        made.host = request.address == any_address ? std::make_unique<HostStorage>(size, share)
                                                   : reservations.storage_at(request.address, size);
        made.pointer = made.host->data();
    } else if (pointed_into) {
        made.pointer = static_cast<std::byte*>(clSVMAlloc(device->context(), CL_MEM_READ_WRITE, size, 0));
        made.svm = {made.pointer, {device->context()}};
        require(made.svm != nullptr, CL_MEM_OBJECT_ALLOCATION_FAILURE, "the driver has no room for {} bytes of SVM",
                size);
    } else if (!request.stretches.empty()) {
        expect(device != nullptr && device->facts().driver.page != 0, "an allocation cannot be spread on its device");
        made.host = std::make_unique<HostStorage>(request.size, share, request.stretches);
    } else if (device == nullptr || device->direct()) {
        made.host = host_storage(request, size, share);
    } else if (device->exporter().suits(size)) {
        try {
            return allocate_exported(*device, request.size);
        } catch (const Error& error) {
            log(LogLevel::debug, "a buffer is not exported: {}", error.what());
        }
    }
    if (device == nullptr) return made;
    std::byte* const bytes = made.host ? made.host->for_kernels() : made.pointer;
    cl_int status = CL_SUCCESS;
    made.memory.reset(clCreateBuffer(device->context(), bytes != nullptr ? CL_MEM_USE_HOST_PTR : CL_MEM_READ_WRITE,
                                     size, bytes, &status));
    require(status == CL_SUCCESS, CL_MEM_OBJECT_ALLOCATION_FAILURE, "the driver has no room for {} bytes ({})", size,
            status);
    return made;
}

void Allocation::check(const arg::Memory& argument) const {
    expect(memory && argument.offset < size && argument.size > 0 && argument.size <= size - argument.offset &&
               argument.start <= size,
           "an argument lies outside its allocation");
}

Status Allocation::pass(cl_kernel kernel, cl_uint index, const arg::Memory& argument) {
    check(argument);
    if (pointer != nullptr && !argument.buffer_image)
        return clSetKernelArgSVMPointer(kernel, index, pointer + argument.offset + argument.start);
    require(argument.start == 0, CL_INVALID_KERNEL_ARGS, "the driver takes no pointer into the middle of a buffer");
    cl_mem handle = view(argument);
    return clSetKernelArg(kernel, index, sizeof(cl_mem), static_cast<void*>(&handle));
}

cl_mem Allocation::view(const arg::Memory& argument) {
    check(argument);
    if (argument.buffer_image) {
        const cl_image_format& format = argument.buffer_image->format;
        const Views::Key key{argument.offset, argument.size, format.image_channel_order,
                             format.image_channel_data_type};
        if (cl_mem found = views.find(key)) return found;
        cl_mem buffer = view({argument.allocation, argument.offset, argument.size});
        return views.add(key, create_image(*device, *argument.buffer_image, buffer));
    }
    if (argument.offset == 0) return memory.get();
    const Views::Key key{argument.offset, argument.size};
    if (cl_mem found = views.find(key)) return found;
    const cl_buffer_region region{argument.offset, argument.size};
    cl_int status = CL_SUCCESS;
    Native<cl_mem> part(clCreateSubBuffer(memory.get(), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
    check_driver(status, "clCreateSubBuffer");
    return views.add(key, std::move(part));
}

}  // namespace flotilla
