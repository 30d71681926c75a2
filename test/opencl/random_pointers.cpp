// The random program's commands on SVM and USM. Any pointer serves in the calls of either.
#include "random_program.hpp"

namespace flotilla::testing {

// A launch with indirect access needs all USM at once, so the largest buffer is never that.
void RandomProgram::allocate_pointer(Buffer& buffer) {
    buffer.kind = buffer.model.size() > MiB ? PointerKind::svm : dice_.among(pointer_kinds);
    buffer.device = dice_.among(cluster_.devices);
    buffer.pointer = allocate<uint8_t>(cluster_, buffer.kind, buffer.device, buffer.model.size());
    if (host_may_touch(buffer.kind)) buffer.on_host = buffer.pointer.get();
}

bool RandomProgram::by_pointer(const Piece& piece) {
    return piece.buffer.pointer && (!piece.view.handle || dice_.one_in(2));
}

cl_int RandomProgram::copy_memory(const Slot& s, bool blocking, void* to, const void* from, size_t size) {
    const auto copy = dice_.one_in(2) ? clEnqueueSVMMemcpy : usm_.clEnqueueMemcpyINTEL;
    return copy(s.queue, blocking, to, from, size, s.wait_count, s.waits, s.event);
}

// Gives the offset that is left for the kernel to add.
cl_uint RandomProgram::set_argument(cl_kernel kernel, cl_uint index, const Piece& piece) {
    if (!by_pointer(piece)) {
        CL(clSetKernelArg(kernel, index, sizeof(cl_mem), piece.view.handle.address()));
        return cl_uint(piece.offset);
    }
    const size_t left = dice_.between(0, piece.offset);
    CL(clSetKernelArgSVMPointer(kernel, index, piece.pointer() - left));
    return cl_uint(left);
}

// Commands on the buffer's other bytes go on meanwhile.
void RandomProgram::touch() {
    const Piece piece = any_piece();
    if (piece.buffer.on_host == nullptr || faults_) return;
    uint8_t* const bytes = piece.buffer.on_host + piece.begin();
    wait({schedule_.submit({piece.touch(true)}, Need::marker, [&](const Slot& s) {
        CL(clEnqueueMarkerWithWaitList(s.queue, s.wait_count, s.waits, s.event));
    })});
    compare(bytes, piece.model(), piece.size, "touch");
    const size_t count = dice_.magnitude(piece.size);
    randomise(piece.model(), count);
    std::memcpy(bytes, piece.model(), count);
}

void RandomProgram::follow() {
    const Piece x = any_piece();
    if (!x.buffer.pointer || !addresses_match()) return;
    const auto salt = cl_uchar(dice_.below(256));
    set_args(follow_, reinterpret_cast<cl_ulong>(x.pointer()), cl_uint(x.size), salt);
    schedule_.submit({x.touch(true)}, Need::nothing, [&](const Slot& s) {
        const bool own = x.buffer.device == info<cl_device_id>(clGetCommandQueueInfo, s.queue, CL_QUEUE_DEVICE);
        const bool reached = x.buffer.is_fine_grained() || (x.buffer.kind == PointerKind::device && own);
        const bool listed = !reached || dice_.one_in(4);
        list_pointer(follow_, listed ? x.pointer() : nullptr);
        set_indirect_access(follow_, !listed || (reached && dice_.one_in(2)));
        launch(follow_, s);
    });
    uint8_t* model = x.model();
    for (size_t i = 0; i < x.size; ++i) model[i] = uint8_t(model[i] * 7 + salt);
}

}  // namespace flotilla::testing
