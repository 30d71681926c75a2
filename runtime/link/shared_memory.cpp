#include "runtime/link/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>
#include <cstring>

namespace flotilla {

struct SharedMemory::Trailer {
    std::atomic<uint64_t> hot_size;
    std::atomic<uint32_t> abandoned;
    std::atomic<uint64_t> token;  // of a segment; a file has it in its name
};

namespace {

// In a SharedName's descriptor, beside a segment's id.
constexpr uint32_t segment_mark = 1U << 31;

constexpr uint64_t huge_page = 2_MiB;
// Linux's MADV_POPULATE_WRITE and MADV_COLLAPSE, which older C libraries do not name.
constexpr int populate_write = 23, collapse = 25;

uint64_t page_size() { return static_cast<uint64_t>(getpagesize()); }

bool holds_trailer(uint64_t size) { return size > page_size() && size % page_size() == 0; }

std::string memfd_name(uint64_t token) { return text("flotilla-{:x}", token); }

std::string descriptor_path(uint32_t pid, uint32_t descriptor) { return text("/proc/{}/fd/{}", pid, descriptor); }

bool owner_has_file(const SharedName& name) {
    std::array<char, 64> target{};
    return readlink(descriptor_path(name.pid, name.descriptor).c_str(), target.data(), target.size() - 1) >= 0 &&
           std::string_view(target.data()).find("memfd:" + memfd_name(name.token)) != std::string_view::npos;
}

// To make a huge page of such bytes would copy them, and have every process that maps them fault again.
bool is_mostly_there(std::byte* start) {
    std::vector<unsigned char> there(huge_page / page_size());
    return mincore(start, huge_page, there.data()) == 0 &&
           std::ranges::count_if(there, [](unsigned char page) { return (page & 1) != 0; }) > std::ssize(there) / 2;
}

void unmap_with_margins(void* data, uint64_t size) {
    munmap(static_cast<std::byte*>(data) - page_size(), size + 2 * page_size());
}

// Has `map_at` put `size` bytes and their trailer behind a page of zeros, and if they are many, on a huge page. It
// gives MAP_FAILED if it cannot.
void* map_with_margins(uint64_t size, const auto& map_at) {
    constexpr int unbacked = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    const uint64_t page = page_size();
    const uint64_t alignment = size >= huge_page ? huge_page : page;
    void* const wide = mmap(nullptr, alignment + size + page, PROT_NONE, unbacked, -1, 0);
    check_system(wide == MAP_FAILED ? -1 : 0, text("map {} bytes of memory", size));
    const uint64_t before = -(reinterpret_cast<uintptr_t>(wide) + page) % alignment;
    std::byte* const data = static_cast<std::byte*>(wide) + before + page;
    if (before > 0) munmap(wide, before);
    if (before + page < alignment) munmap(data + size + page, alignment - before - page);
    if (mprotect(data - page, page, PROT_READ | PROT_WRITE) != 0 || map_at(data) == MAP_FAILED) {
        const int error = errno;
        unmap_with_margins(data, size);
        errno = error;
        check_system(-1, text("map {} bytes of memory", size));
    }
    return data;
}

void* attach_segment(int id, uint64_t size) {
    return map_with_margins(size, [&](void* place) { return shmat(id, place, SHM_REMAP); });
}

}  // namespace

uint64_t descriptor_limit() {
    rlimit descriptors{};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return descriptors.rlim_cur;
}

Descriptor open_descriptor_of(uint32_t pid, uint32_t descriptor, int flags) {
    return Descriptor(::open(descriptor_path(pid, descriptor).c_str(), flags | O_CLOEXEC));
}

SharedRef SharedMemory::map(uint64_t size, int descriptor) {
    const int sharing = descriptor < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    const auto map_at = [&](void* place) {
        return mmap(place, size + page_size(), PROT_READ | PROT_WRITE, sharing | MAP_NORESERVE | MAP_FIXED, descriptor,
                    0);
    };
    return SharedRef(new SharedMemory(map_with_margins(size, map_at), size));
}

SharedMemory::~SharedMemory() {
    if (created_here_ && name_.pid == static_cast<uint32_t>(getpid())) trailer().abandoned = 1;
    unmap_with_margins(data_, size_);
}

SharedRef SharedMemory::create(uint64_t size, uint64_t hot_size) {
    size = round_up(size, page_size());
    uint64_t token = 0;
    check_system(getrandom(&token, sizeof token, 0), "draw a random name");
    token |= 1;
    rlimit file_size{};
    getrlimit(RLIMIT_FSIZE, &file_size);
    SharedRef memory =
        size + page_size() <= file_size.rlim_cur ? create_file(size, token) : create_segment(size, token);
    memory->created_here_ = true;
    memory->trailer().hot_size = memory->hot_size_ = round_up(hot_size, page_size());
    return memory;
}

SharedRef SharedMemory::create_file(uint64_t size, uint64_t token) {
    Descriptor file(
        check_system(memfd_create(memfd_name(token).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING), "create shared memory"));
    check_system(ftruncate(file.get(), static_cast<off_t>(size + page_size())), "size shared memory");
    // A peer that shrank it could crash us.
    check_system(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK), "seal shared memory");
    SharedRef memory = map(size, file.get());
    memory->name_ = {static_cast<uint32_t>(getpid()), static_cast<uint32_t>(file.get()), token};
    memory->file_ = std::move(file);
    return memory;
}

SharedRef SharedMemory::create_segment(uint64_t size, uint64_t token) {
    const int id = shmget(IPC_PRIVATE, size + page_size(), S_IRUSR | S_IWUSR | SHM_NORESERVE);
    check_system(id, "create shared memory above the limit on file sizes");
    // Linux still lets others attach a segment that is removed.
    const auto remove = [](const int* segment) { shmctl(*segment, IPC_RMID, nullptr); };
    const std::unique_ptr<const int, decltype(remove)> removal(&id);
    SharedRef memory(new SharedMemory(attach_segment(id, size), size));
    memory->name_ = {static_cast<uint32_t>(getpid()), static_cast<uint32_t>(id) | segment_mark, token};
    memory->trailer().token = token;
    return memory;
}

SharedRef SharedMemory::create_private(uint64_t size) { return map(round_up(size, page_size()), -1); }

SharedRef SharedMemory::open(const SharedName& name) {
    SharedRef memory = (name.descriptor & segment_mark) != 0 ? open_segment(name) : open_file(name);
    if (!memory) return nullptr;
    memory->name_ = name;
    memory->hot_size_ = std::min(memory->size_, memory->trailer().hot_size.load());
    return memory;
}

SharedRef SharedMemory::open_file(const SharedName& name) {
    if (!owner_has_file(name)) return nullptr;
    const Descriptor file = open_descriptor_of(name.pid, name.descriptor, O_RDWR);
    struct stat facts {};
    if (!file || fstat(file.get(), &facts) != 0) return nullptr;
    const int seals = fcntl(file.get(), F_GET_SEALS);
    const auto size = static_cast<uint64_t>(facts.st_size);
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || !holds_trailer(size)) return nullptr;
    return map(size - page_size(), file.get());
}

SharedRef SharedMemory::open_segment(const SharedName& name) {
    const auto id = static_cast<int>(name.descriptor & ~segment_mark);
    shmid_ds facts{};
    if (shmctl(id, IPC_STAT, &facts) != 0 || static_cast<uint32_t>(facts.shm_cpid) != name.pid ||
        !holds_trailer(facts.shm_segsz))
        return nullptr;
    const uint64_t size = facts.shm_segsz - page_size();
    try {
        const SharedRef memory(new SharedMemory(attach_segment(id, size), size));
        return memory->trailer().token == name.token ? memory : nullptr;
    } catch (const Error&) {
        return nullptr;  // its last user has just gone
    }
}

bool SharedMemory::is_gone(const SharedName& name) {
    if ((name.descriptor & segment_mark) == 0) return !owner_has_file(name);
    return access(descriptor_path(name.pid, STDERR_FILENO).c_str(), F_OK) != 0;
}

bool SharedMemory::kill_owner(const SharedName& name) {
    return !is_gone(name) && kill(static_cast<pid_t>(name.pid), SIGKILL) == 0;
}

void SharedMemory::make_private() {
    constexpr int access = PROT_READ | PROT_WRITE, sharing = MAP_PRIVATE | MAP_NORESERVE;
    const uint64_t size = size_ + page_size();
    if (file_) {
        std::ignore = mmap(data_, size, access, sharing | MAP_FIXED, file_.get(), 0);
    } else if (void* copy = mmap(nullptr, size, access, sharing | MAP_ANONYMOUS, -1, 0); copy != MAP_FAILED) {
        std::memcpy(copy, data_, size);
        mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, data_);
    }
    file_ = {};
}

ByteSpan SharedMemory::part(uint64_t offset, uint64_t size) const {
    expect(offset <= size_ && size <= size_ - offset, "{} bytes at {} lie outside shared memory", size, offset);
    return {data_ + offset, size};
}

// Shared memory gets huge pages in no other way on most systems. A page is made of at least one that is there.
void SharedMemory::take_huge_pages() const {
    for (uint64_t offset = 0; offset < hot_size_ && offset + huge_page <= size_; offset += huge_page) {
        if (is_mostly_there(data_ + offset)) continue;
        madvise(data_ + offset, page_size(), populate_write);
        madvise(data_ + offset, huge_page, collapse);
    }
}

void SharedMemory::forget_pages() const { madvise(data_, size_, MADV_DONTNEED); }

bool SharedMemory::abandoned() const { return trailer().abandoned != 0; }

SharedMemory::Trailer& SharedMemory::trailer() const { return *reinterpret_cast<Trailer*>(data_ + size_); }

}  // namespace flotilla
