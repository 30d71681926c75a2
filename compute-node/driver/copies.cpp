#include "compute-node/driver/copies.hpp"

namespace flotilla {

namespace {

using Triple = std::array<size_t, 3>;
constexpr Triple no_offset{};

Triple pixel_at(const ImageShape& image, uint64_t offset) {
    expect(offset % image.pixel_size == 0, "a step cuts through a pixel");
    return {offset % image.row_pitch() / image.pixel_size, offset % image.slice_pitch() / image.row_pitch(),
            offset / image.slice_pitch()};
}

Triple pixels_of(const ImageShape& image, const Block& block) {
    expect(block.width % image.pixel_size == 0, "a step cuts through a pixel");
    return {block.width / image.pixel_size, block.rows, 1};
}

// Cuts pairs into rectangles that lie within one slice of each image. A side that is no image has packed rows.
std::vector<BlockPair> as_rectangles(const std::vector<BlockPair>& pairs, const std::optional<ImageShape>& from,
                                     const std::optional<ImageShape>& to) {
    const auto left_in_row = [](const std::optional<ImageShape>& image, uint64_t offset) {
        return image ? image->row_pitch() - offset % image->row_pitch() : UINT64_MAX;
    };
    const auto is_next_row = [](const std::optional<ImageShape>& image, const Block& block, uint64_t offset) {
        return offset == block.offset + block.rows * block.pitch &&
               (!image || offset / image->slice_pitch() == block.offset / image->slice_pitch());
    };
    std::vector<BlockPair> rectangles;
    const auto add_row = [&](uint64_t source, uint64_t target, uint64_t width) {
        if (BlockPair* last = rectangles.empty() ? nullptr : &rectangles.back();
            last != nullptr && last->from.width == width && is_next_row(from, last->from, source) &&
            is_next_row(to, last->to, target)) {
            last->to.rows = ++last->from.rows;
            return;
        }
        rectangles.push_back(
            {{source, width, 1, from ? from->row_pitch() : width}, {target, width, 1, to ? to->row_pitch() : width}});
    };
    for (const BlockPair& pair : pairs) {
        for (uint64_t row = 0; row < pair.from.rows; ++row) {
            for (uint64_t done = 0; done < pair.from.width;) {
                const uint64_t source = pair.from.offset + row * pair.from.pitch + done;
                const uint64_t target = pair.to.offset + row * pair.to.pitch + done;
                const uint64_t width =
                    std::min({pair.from.width - done, left_in_row(from, source), left_in_row(to, target)});
                add_row(source, target, width);
                done += width;
            }
        }
    }
    return rectangles;
}

// NVIDIA's driver takes a rectangle only if its rows do not wrap and the buffer holds every pitch of it in full.
std::vector<BlockPair> as_buffer_rectangles(const std::vector<BlockPair>& pairs) {
    const auto left_in_pitch = [](const Block& block, uint64_t column) {
        return block.pitch - (block.offset + column) % block.pitch;
    };
    std::vector<BlockPair> pieces;
    for (const auto& [from, to] : pairs) {
        const uint64_t rows = from.rows - 1;
        for (uint64_t column = 0; rows > 0 && column < from.width;) {
            const uint64_t width =
                std::min({from.width - column, left_in_pitch(from, column), left_in_pitch(to, column)});
            pieces.push_back(
                {{from.offset + column, width, rows, from.pitch}, {to.offset + column, width, rows, to.pitch}});
            column += width;
        }
        pieces.push_back({{from.offset + rows * from.pitch, from.width}, {to.offset + rows * to.pitch, to.width}});
    }
    return pieces;
}

template <class Item, class Enqueue>
void enqueue_each(cl_command_queue queue, const std::vector<Item>& items, cl_event* last, Enqueue enqueue) {
    expect(!items.empty(), "a step names no bytes");
    try {
        for (const Item& item : items) check_driver(enqueue(item, &item == &items.back() ? last : nullptr), "transfer");
    } catch (...) {
        // The earlier commands must not outlive the memory that they use.
        if (items.size() > 1) clFinish(queue);
        throw;
    }
}

// Drivers check a rectangle's origin against its pitch.
Triple origin_of(const Block& block) { return {block.offset % block.pitch, block.offset / block.pitch, 0}; }

Status copy_rows(cl_command_queue queue, cl_mem in, cl_mem out, const Block& source, const Block& target,
                 cl_event* event) {
    // Within one buffer, OpenCL takes only rectangles of one pitch, and drivers see overlaps where there are none.
    if (source.rows > 1 && (in != out || source.pitch == target.pitch)) {
        const Status status = clEnqueueCopyBufferRect(
            queue, in, out, origin_of(source).data(), origin_of(target).data(),
            Triple{source.width, source.rows, 1}.data(), source.pitch, 0, target.pitch, 0, 0, nullptr, event);
        if (status != CL_MEM_COPY_OVERLAP) return status;
    }
    Status status = CL_SUCCESS;
    for (uint64_t row = 0; row < source.rows && status == CL_SUCCESS; ++row)
        status =
            clEnqueueCopyBuffer(queue, in, out, source.offset + row * source.pitch, target.offset + row * target.pitch,
                                source.width, 0, nullptr, row + 1 == source.rows ? event : nullptr);
    return status;
}

bool is_array_of_rows(const Allocation& allocation) {
    return allocation.image && allocation.image->type == CL_MEM_OBJECT_IMAGE1D_ARRAY;
}

// NVIDIA's driver copies only the first layer of a 1D image array to or from a buffer, but any one to or from an image.
Status copy_layers_through_image(cl_command_queue queue, const Allocation& from, const Allocation& to,
                                 const BlockPair& pair, cl_event* event) {
    const Allocation& array = from.image ? from : to;
    const Triple layer{pixels_of(*array.image, pair.from)[0], 1, 1};
    const ImageShape shape{CL_MEM_OBJECT_IMAGE2D, array.image->format, array.image->pixel_size, layer};
    const Allocation between = allocate(array.device, {.size = shape.size(), .image = shape}, false);
    cl_mem in = from.memory.get(), middle = between.memory.get(), out = to.memory.get();
    const size_t *zero = no_offset.data(), *size = layer.data();
    Status status = CL_SUCCESS;
    for (uint64_t row = 0; row < pair.from.rows && status == CL_SUCCESS; ++row) {
        const uint64_t source = pair.from.offset + row * pair.from.pitch, target = pair.to.offset + row * pair.to.pitch;
        const Triple at = pixel_at(*array.image, from.image ? source : target);
        cl_event* last = row + 1 == pair.from.rows ? event : nullptr;
        status = from.image ? clEnqueueCopyImage(queue, in, middle, at.data(), zero, size, 0, nullptr, nullptr)
                            : clEnqueueCopyBufferToImage(queue, in, middle, source, zero, size, 0, nullptr, nullptr);
        if (status != CL_SUCCESS) break;
        status = from.image ? clEnqueueCopyImageToBuffer(queue, middle, out, zero, size, target, 0, nullptr, last)
                            : clEnqueueCopyImage(queue, middle, out, zero, at.data(), size, 0, nullptr, last);
    }
    return status;
}

Status copy_pixels(cl_command_queue queue, const Allocation& from, const Allocation& to, const BlockPair& pair,
                   cl_event* event) {
    cl_mem in = from.memory.get();
    cl_mem out = to.memory.get();
    const auto& [source, target] = pair;
    if (from.image && to.image)
        return clEnqueueCopyImage(queue, in, out, pixel_at(*from.image, source.offset).data(),
                                  pixel_at(*to.image, target.offset).data(), pixels_of(*to.image, target).data(), 0,
                                  nullptr, event);
    if (from.image)
        return clEnqueueCopyImageToBuffer(queue, in, out, pixel_at(*from.image, source.offset).data(),
                                          pixels_of(*from.image, source).data(), target.offset, 0, nullptr, event);
    return clEnqueueCopyBufferToImage(queue, in, out, source.offset, pixel_at(*to.image, target.offset).data(),
                                      pixels_of(*to.image, target).data(), 0, nullptr, event);
}

// Nor does that driver copy several layers at once to or from another type of image.
Status copy_layers(cl_command_queue queue, const Allocation& from, const Allocation& to, const BlockPair& pair,
                   cl_event* event) {
    if (!from.image || !to.image) return copy_layers_through_image(queue, from, to, pair, event);
    Status status = CL_SUCCESS;
    for (uint64_t row = 0; row < pair.from.rows && status == CL_SUCCESS; ++row) {
        const auto row_of = [&](const Block& block) { return Block{block.offset + row * block.pitch, block.width}; };
        status = copy_pixels(queue, from, to, {row_of(pair.from), row_of(pair.to)},
                             row + 1 == pair.from.rows ? event : nullptr);
    }
    return status;
}

}  // namespace

void enqueue_read(cl_command_queue queue, const Allocation& from, std::byte* host, const std::vector<BlockPair>& pairs,
                  cl_event* last) {
    cl_mem memory = from.memory.get();
    const auto read = [&](const BlockPair& pair, cl_event* event) {
        const auto& [source, target] = pair;
        std::byte* bytes = host + target.offset;
        if (from.image)
            return clEnqueueReadImage(queue, memory, CL_FALSE, pixel_at(*from.image, source.offset).data(),
                                      pixels_of(*from.image, source).data(), 0, 0, bytes, 0, nullptr, event);
        if (source.rows == 1)
            return clEnqueueReadBuffer(queue, memory, CL_FALSE, source.offset, source.width, bytes, 0, nullptr, event);
        return clEnqueueReadBufferRect(queue, memory, CL_FALSE, origin_of(source).data(), no_offset.data(),
                                       Triple{source.width, source.rows, 1}.data(), source.pitch, 0, target.pitch, 0,
                                       bytes, 0, nullptr, event);
    };
    enqueue_each(queue, from.image ? as_rectangles(pairs, from.image, {}) : as_buffer_rectangles(pairs), last, read);
}

void enqueue_write(cl_command_queue queue, const std::byte* host, const Allocation& to,
                   const std::vector<BlockPair>& pairs, cl_event* last) {
    cl_mem memory = to.memory.get();
    const auto write = [&](const BlockPair& pair, cl_event* event) {
        const auto& [source, target] = pair;
        const std::byte* bytes = host + source.offset;
        if (to.image)
            return clEnqueueWriteImage(queue, memory, CL_FALSE, pixel_at(*to.image, target.offset).data(),
                                       pixels_of(*to.image, target).data(), 0, 0, bytes, 0, nullptr, event);
        if (target.rows == 1)
            return clEnqueueWriteBuffer(queue, memory, CL_FALSE, target.offset, target.width, bytes, 0, nullptr, event);
        return clEnqueueWriteBufferRect(queue, memory, CL_FALSE, origin_of(target).data(), no_offset.data(),
                                        Triple{target.width, target.rows, 1}.data(), target.pitch, 0, source.pitch, 0,
                                        bytes, 0, nullptr, event);
    };
    enqueue_each(queue, to.image ? as_rectangles(pairs, {}, to.image) : as_buffer_rectangles(pairs), last, write);
}

void enqueue_copy(cl_command_queue queue, const Allocation& from, const Allocation& to,
                  const std::vector<BlockPair>& pairs, cl_event* last) {
    if (!from.image && !to.image) {
        return enqueue_each(queue, as_buffer_rectangles(pairs), last, [&](const BlockPair& pair, cl_event* event) {
            return copy_rows(queue, from.memory.get(), to.memory.get(), pair.from, pair.to, event);
        });
    }
    enqueue_each(queue, as_rectangles(pairs, from.image, to.image), last, [&](const BlockPair& pair, cl_event* event) {
        const Status status = copy_pixels(queue, from, to, pair, event);
        const bool refused_layers = status == CL_INVALID_VALUE && (is_array_of_rows(from) || is_array_of_rows(to));
        return refused_layers ? copy_layers(queue, from, to, pair, event) : status;
    });
}

void enqueue_fill(cl_command_queue queue, const Allocation& to, const op::Fill& fill, cl_event* last) {
    expect(!to.image, "an image cannot be filled with bytes");
    std::vector<Range> runs;
    for (const Block& block : fill.to.blocks)
        for (uint64_t row = 0; row < block.rows; ++row)
            runs.push_back(Range::sized(block.offset + row * block.pitch, block.width));
    enqueue_each(queue, runs, last, [&](const Range& run, cl_event* event) {
        return clEnqueueFillBuffer(queue, to.memory.get(), fill.pattern.data(), fill.pattern.size(), run.begin,
                                   run.size(), 0, nullptr, event);
    });
}

void enqueue_fill(cl_command_queue queue, const Allocation& to, const op::FillImage& fill, cl_event* last) {
    const auto paint = [&](cl_mem image, const size_t* origin, const size_t* extent, cl_event* event) {
        check_driver(clEnqueueFillImage(queue, image, fill.color.data(), origin, extent, 0, nullptr, event),
                     "clEnqueueFillImage");
    };
    cl_mem memory = to.memory.get();
    if (to.image) return paint(memory, fill.origin.data(), fill.extent.data(), last);

    // PoCL 3 crashes on a fill of a buffer's image. So one pixel is painted elsewhere, brought here and doubled.
    expect(fill.image.buffer_image.has_value(), "a buffer is filled as an image of no format");
    constexpr Triple one{1, 1, 1};
    const ImageShape shape{CL_MEM_OBJECT_IMAGE1D, fill.image.buffer_image->format, fill.image.buffer_image->pixel_size,
                           one};
    const Allocation pixel = allocate(to.device, {.size = shape.size(), .image = shape}, false);
    const size_t first = fill.image.offset + fill.origin[0] * pixel.size, size = fill.extent[0] * pixel.size;
    expect(size > 0 && size <= to.size && first <= to.size - size, "a fill lies outside its allocation");
    paint(pixel.memory.get(), no_offset.data(), one.data(), nullptr);
    check_driver(clEnqueueCopyImageToBuffer(queue, pixel.memory.get(), memory, no_offset.data(), one.data(), first, 0,
                                            nullptr, size == pixel.size ? last : nullptr),
                 "clEnqueueCopyImageToBuffer");
    for (size_t done = pixel.size; done < size; done *= 2)
        check_driver(clEnqueueCopyBuffer(queue, memory, memory, first, first + done, std::min(done, size - done), 0,
                                         nullptr, 2 * done >= size ? last : nullptr),
                     "clEnqueueCopyBuffer");
}

void enqueue_clear(cl_command_queue queue, const Allocation& allocation, cl_event* last) {
    constexpr std::array<cl_uint, 4> zeros{};
    cl_mem memory = allocation.memory.get();
    const Status status = allocation.image ? clEnqueueFillImage(queue, memory, zeros.data(), no_offset.data(),
                                                                allocation.image->extent.data(), 0, nullptr, last)
                                           : clEnqueueFillBuffer(queue, memory, zeros.data(), sizeof zeros[0], 0,
                                                                 padded_size(allocation.size), 0, nullptr, last);
    require(status == CL_SUCCESS, CL_MEM_OBJECT_ALLOCATION_FAILURE, "the driver has no room for {} bytes ({})",
            allocation.size, status);
}

}  // namespace flotilla
