// Memory that processes of one machine and user share. It has no name in any file system, so none is left behind:
// others open the owner's descriptor through /proc. What the limit on file sizes (`ulimit -f`) forbids as a file is a
// System V segment, which is removed once its last user is gone.
//
// A page can be read on either side of it. Kernels load a little outside their buffers, and native drivers let them.
#pragma once
#include <atomic>
#include <memory>

#include "runtime/base/descriptor.hpp"
#include "runtime/protocol/messages.hpp"

namespace flotilla {

class SharedMemory;
using SharedRef = std::shared_ptr<SharedMemory>;

class SharedMemory {
public:
    // Zeroed; pages are taken when first touched. A device that pins it takes only the first `hot_size` bytes.
    static SharedRef create(uint64_t size, uint64_t hot_size);
    static SharedRef create(uint64_t size) { return create(size, size); }
    // The same, for this process alone. It takes no descriptor.
    static SharedRef create_private(uint64_t size);
    // Null if the owner is gone, is on another machine, or names something else.
    static SharedRef open(const SharedName& name);

    // For a name that could be opened. A process that ends loses its memory first, and then its names.
    static bool is_gone(const SharedName& name);
    // Does not wait for its end. False if it was gone already.
    static bool kill_owner(const SharedName& name);

    SharedMemory(const SharedMemory&) = delete;
    ~SharedMemory();

    std::byte* data() const { return data_; }
    uint64_t size() const { return size_; }
    uint64_t hot_size() const { return hot_size_; }
    bool shareable() const { return name_.token != 0; }
    const SharedName& name() const { return name_; }

    // Throws ProtocolError unless the bytes lie inside.
    ByteSpan part(uint64_t offset, uint64_t size) const;

    // Takes the hot bytes' pages now, as huge ones from Linux 6.1 on. Any thread.
    void take_huge_pages() const;
    // The pages stay with the owner, and no longer count as this process's.
    void forget_pages() const;

    // How many of this process's references to it are only devices' pins.
    std::atomic<long> pins = 0;
    // The owner has let go of it, so mappings that are kept for reuse should be dropped.
    bool abandoned() const;

    // For the owner's forked child, whose writes then stay its own. Pages of a file are copied only when it writes
    // them.
    void make_private();

private:
    struct Trailer;
    SharedMemory(void* data, uint64_t size) : data_(static_cast<std::byte*>(data)), size_(size), hot_size_(size) {}
    static SharedRef map(uint64_t size, int descriptor);
    static SharedRef create_file(uint64_t size, uint64_t token);
    static SharedRef create_segment(uint64_t size, uint64_t token);
    static SharedRef open_file(const SharedName& name);
    static SharedRef open_segment(const SharedName& name);
    Trailer& trailer() const;

    std::byte* data_ = nullptr;
    uint64_t size_ = 0;
    uint64_t hot_size_ = 0;
    SharedName name_;
    bool created_here_ = false;
    Descriptor file_;  // only its creator keeps it
};

// How many descriptors this process may have.
uint64_t descriptor_limit();

// Opens a descriptor of another process.
Descriptor open_descriptor_of(uint32_t pid, uint32_t descriptor, int flags);

}  // namespace flotilla
