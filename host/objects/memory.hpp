// A buffer, a sub-buffer or an image: a view of a root, which has all the state of its bytes. Any thread may use it.
#pragma once
#include <map>
#include <optional>

#include "host/objects/context.hpp"

namespace flotilla::api {

// As OpenCL's calls give them. A 1D array's layers are a slice pitch apart.
struct Pitches {
    uint64_t row = 0;
    uint64_t slice = 0;
};

// All that is fixed when a memory object is created.
struct MemoryDescription {
    std::shared_ptr<Root> root;
    Range view;              // its bytes within the root
    cl_mem_flags flags = 0;  // with those inherited from the parent
    std::optional<ImageShape> image;
    std::shared_ptr<Memory> parent;     // of a sub-buffer, or of a buffer's image
    std::byte* host_pointer = nullptr;  // of CL_MEM_USE_HOST_PTR
    Pitches pitches;                    // of an image, as the application is told
    bool padded = false;                // the host pointer is not packed, and so cannot be the root's mirror
    std::vector<cl_mem_properties> properties;
    std::shared_ptr<Memory> allocation;  // all of the SVM or USM that the host pointer lies in
};

// A region that the application has mapped and not yet unmapped.
struct Mapping {
    Box box;  // within the root
    Access access = Access::read;
    std::optional<Box> padded_host;  // where it lies in the application, if not in the root's mirror
    CommandRef command;
};

class Memory : public Counted<_cl_mem> {
public:
    Memory(Context& context, MemoryDescription description);
    ~Memory();

    Context& context() const { return *context_; }
    const MemoryDescription& description() const { return description_; }
    const std::shared_ptr<Root>& root() const { return description_.root; }
    Range view() const { return description_.view; }
    uint64_t size() const { return view().size(); }
    cl_mem_flags flags() const { return description_.flags; }
    const std::optional<ImageShape>& image() const { return description_.image; }
    cl_mem_object_type type() const { return image() ? image()->type : CL_MEM_OBJECT_BUFFER; }

    // Where some of its bytes lie in the root. Throws CL_INVALID_VALUE if some are outside it.
    Range range(uint64_t offset, uint64_t size) const;
    RootBox region(uint64_t offset, uint64_t size) const { return {root()->id(), Box::of(range(offset, size))}; }

    // Throws CL_MISALIGNED_SUB_BUFFER_OFFSET.
    void require_aligned_for(const Device& device) const;

    // Throws CL_INVALID_OPERATION if the host-access flags forbid it.
    void require_host_access(Access access) const;

    void add_mapping(const void* pointer, const Mapping& mapping);
    // Removes the newest mapping at that address: an older one may have failed and been left. Throws CL_INVALID_VALUE
    // if there is none.
    Mapping take_mapping(const void* pointer);
    size_t mapping_count() const;
    // Whether one mapping has all of a range of the root. An allocation knows of those of its buffers.
    bool is_mapped(Range range) const;

    // The latest added runs first. For an object with bytes of its own, they wait until no command uses those.
    void on_destroyed(std::function<void()> callback);

private:
    std::shared_ptr<Context> context_;
    MemoryDescription description_;

    mutable std::mutex mutex_;
    std::multimap<const void*, Mapping> mappings_;
    std::vector<std::function<void()>> on_destroyed_;
};

// The handle's object, which must be a buffer of that context.
Memory& buffer_in(const Context& context, cl_mem handle);
// The same for a command on `queue`, for whose device a sub-buffer must be aligned.
Memory& buffer_on(const Queue& queue, cl_mem handle);
// The same for an image, which the queue's device must support.
Memory& image_on(const Queue& queue, cl_mem handle);

}  // namespace flotilla::api
