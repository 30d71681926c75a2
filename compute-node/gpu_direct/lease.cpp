#include "compute-node/gpu_direct/lease.hpp"

#include <sys/socket.h>

#include <random>

#include "runtime/link/socket.hpp"

namespace flotilla {

namespace {

// One message with room for one descriptor.
struct Enclosure {
    explicit Enclosure(LeaseTerms& terms) : data{&terms, sizeof terms} {}
    Enclosure(const Enclosure&) = delete;

    iovec data;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
};

}  // namespace

std::string lease_socket(const DoorbellName& rank) {
    return text("@flotilla-gpu-{}-{:x}", rank.flag.pid, rank.flag.token);
}

Descriptor grant_lease(const std::string& socket, const LeaseTerms& terms, const Descriptor& memory) {
    Descriptor lease = connect_socket(socket);
    require(static_cast<bool>(lease), CL_OUT_OF_RESOURCES, "the receiver takes no memory of other GPUs");
    LeaseTerms sent = terms;
    Enclosure enclosure(sent);
    cmsghdr* const header = CMSG_FIRSTHDR(&enclosure.message);
    header->cmsg_len = CMSG_LEN(sizeof(int));
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    const int number = memory.get();
    std::memcpy(CMSG_DATA(header), &number, sizeof number);
    check_system(sendmsg(lease.get(), &enclosure.message, MSG_NOSIGNAL), "pass a GPU's memory on");
    return lease;
}

std::optional<std::pair<LeaseTerms, Descriptor>> take_lease(const Descriptor& lease) {
    LeaseTerms terms;
    Enclosure enclosure(terms);
    const ssize_t size = recvmsg(lease.get(), &enclosure.message, MSG_CMSG_CLOEXEC);
    const cmsghdr* const header = size > 0 ? CMSG_FIRSTHDR(&enclosure.message) : nullptr;
    if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return {};
    int number = -1;
    std::memcpy(&number, CMSG_DATA(header), sizeof number);
    Descriptor memory(number);
    if (size != sizeof terms) return {};
    return std::pair(terms, std::move(memory));
}

Native<cl_mem> import_memory(cl_context context, Descriptor memory, uint64_t size) {
    constexpr cl_mem_properties opaque_descriptor = 0x2060;  // older headers lack it
    const std::array<cl_mem_properties, 3> properties{opaque_descriptor, static_cast<cl_mem_properties>(memory.get()),
                                                      0};
    Status status = CL_SUCCESS;
    Native<cl_mem> buffer(
        clCreateBufferWithProperties(context, properties.data(), CL_MEM_READ_WRITE, size, nullptr, &status));
    require(status == CL_SUCCESS, status, "the driver cannot import a GPU's memory ({})", status);
    memory.release();  // it is the driver's now
    return buffer;
}

Bytes sample_of(NodeId owner, DeviceSlot device) {
    std::minstd_rand random(1 + number(owner) * 256 + number(device));
    Bytes bytes(4_KiB);
    std::ranges::generate(bytes, [&] { return static_cast<std::byte>(random() >> 8); });
    return bytes;
}

}  // namespace flotilla
