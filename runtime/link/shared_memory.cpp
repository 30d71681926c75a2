#include "runtime/link/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

namespace flotilla {

struct SharedMemory::Trailer {
    std::atomic<uint64_t> hot_size;
    std::atomic<uint32_t> abandoned;
};

namespace {

uint64_t page_size() { return static_cast<uint64_t>(getpagesize()); }

std::string memfd_name(uint64_t token) { return text("flotilla-{:x}", token); }

std::string descriptor_path(uint32_t pid, uint32_t descriptor) { return text("/proc/{}/fd/{}", pid, descriptor); }

}  // namespace

Descriptor open_descriptor_of(uint32_t pid, uint32_t descriptor, int flags) {
    return Descriptor(::open(descriptor_path(pid, descriptor).c_str(), flags | O_CLOEXEC));
}

SharedMemory::SharedMemory(uint64_t size, int descriptor) : size_(size), hot_size_(size) {
    const int sharing = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void* mapped = mmap(nullptr, size + page_size(), PROT_READ | PROT_WRITE, sharing | MAP_NORESERVE, descriptor, 0);
    check_system(mapped == MAP_FAILED ? -1 : 0, text("map {} bytes of memory", size));
    data_ = static_cast<std::byte*>(mapped);
}

SharedMemory::~SharedMemory() {
    if (owned_ && name_.pid == static_cast<uint32_t>(getpid())) trailer().abandoned = 1;
    munmap(data_, size_ + page_size());
}

SharedRef SharedMemory::create(uint64_t size, uint64_t hot_size) {
    size = round_up(size, page_size());
    uint64_t token = 0;
    check_system(getrandom(&token, sizeof token, 0), "draw a random name");
    token |= 1;
    Descriptor file(
        check_system(memfd_create(memfd_name(token).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING), "create shared memory"));
    check_system(ftruncate(file.get(), static_cast<off_t>(size + page_size())), "size shared memory");
    // A peer that shrank it could crash us.
    check_system(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK), "seal shared memory");
    SharedRef memory(new SharedMemory(size, file.get()));
    memory->name_ = {static_cast<uint32_t>(getpid()), static_cast<uint32_t>(file.get()), token};
    memory->owned_ = std::move(file);
    memory->trailer().hot_size = memory->hot_size_ = round_up(hot_size, page_size());
    return memory;
}

SharedRef SharedMemory::create_private(uint64_t size) {
    SharedRef memory(new SharedMemory(round_up(size, page_size()), -1));
    return memory;
}

SharedRef SharedMemory::open(const SharedName& name) {
    std::array<char, 64> target{};
    if (readlink(descriptor_path(name.pid, name.descriptor).c_str(), target.data(), target.size() - 1) < 0)
        return nullptr;
    if (std::string_view(target.data()).find("memfd:" + memfd_name(name.token)) == std::string_view::npos)
        return nullptr;
    const Descriptor file = open_descriptor_of(name.pid, name.descriptor, O_RDWR);
    struct stat facts {};
    if (!file || fstat(file.get(), &facts) != 0) return nullptr;
    const int seals = fcntl(file.get(), F_GET_SEALS);
    const auto size = static_cast<uint64_t>(facts.st_size);
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || size <= page_size() || size % page_size() != 0) return nullptr;
    SharedRef memory(new SharedMemory(size - page_size(), file.get()));
    memory->name_ = name;
    memory->hot_size_ = std::min(memory->size_, memory->trailer().hot_size.load());
    return memory;
}

ByteSpan SharedMemory::part(uint64_t offset, uint64_t size) const {
    expect(offset <= size_ && size <= size_ - offset, "{} bytes at {} lie outside shared memory", size, offset);
    return {data_ + offset, size};
}

bool SharedMemory::abandoned() const { return trailer().abandoned != 0; }

SharedMemory::Trailer& SharedMemory::trailer() const { return *reinterpret_cast<Trailer*>(data_ + size_); }

}  // namespace flotilla
