#include "host/api/geometry.hpp"

#include "host/objects/image_support.hpp"

namespace flotilla::api {
namespace {

void require_rectangle(const size_t* origin, const size_t* region) {
    require(origin != nullptr && region != nullptr, CL_INVALID_VALUE, "an origin or the region is null");
    require(region[0] != 0 && region[1] != 0 && region[2] != 0, CL_INVALID_VALUE, "the region has a side of 0");
}

// The first byte after a box whose pitches are at least its packed ones.
uint64_t checked_end(const Box& box) {
    const uint64_t last_row =
        checked_sum(checked_product(box.slices - 1, box.slice_pitch), checked_product(box.rows - 1, box.row_pitch));
    return checked_sum(checked_sum(box.offset, last_row), box.width);
}

// The first byte of the box at or after `position`, which is before the box's end.
uint64_t next_byte(const Box& box, uint64_t position) {
    if (position <= box.offset) return box.offset;
    const uint64_t slice = box.slices == 1 ? 0 : (position - box.offset) / box.slice_pitch;
    const uint64_t slice_start = box.offset + slice * box.slice_pitch;
    const uint64_t row = box.rows == 1 ? 0 : std::min((position - slice_start) / box.row_pitch, box.rows - 1);
    const uint64_t row_start = slice_start + row * box.row_pitch;
    if (position < row_start + box.width) return position;
    return row + 1 < box.rows ? row_start + box.row_pitch : slice_start + box.slice_pitch;
}

bool share_a_byte(const Box& a, const Box& b) {
    if (!overlap(a.extent(), b.extent())) return false;
    bool found = false;
    a.for_each_range(
        [&](Range range) { found = found || (range.begin < b.extent().end && next_byte(b, range.begin) < range.end); });
    return found;
}

}  // namespace

uint64_t checked_sum(uint64_t a, uint64_t b) {
    uint64_t sum = 0;
    require(!__builtin_add_overflow(a, b, &sum), CL_INVALID_VALUE, "{} + {} overflows", a, b);
    return sum;
}

uint64_t checked_product(uint64_t a, uint64_t b) {
    uint64_t product = 0;
    require(!__builtin_mul_overflow(a, b, &product), CL_INVALID_VALUE, "{} * {} overflows", a, b);
    return product;
}

Box rect_box(const size_t* origin, const size_t* region, Pitches pitches) {
    require_rectangle(origin, region);
    const uint64_t row = pitches.row != 0 ? pitches.row : region[0];
    require(row >= region[0], CL_INVALID_VALUE, "the row pitch {} is less than the width {}", row, region[0]);
    const uint64_t least_slice = checked_product(region[1], row);
    const uint64_t slice = pitches.slice != 0 ? pitches.slice : least_slice;
    require(slice >= least_slice && slice % row == 0, CL_INVALID_VALUE,
            "the slice pitch {} must be at least {} and a multiple of the row pitch {}", slice, least_slice, row);
    const uint64_t first_row = checked_sum(checked_product(origin[2], slice), checked_product(origin[1], row));
    return {checked_sum(first_row, origin[0]), region[0], region[1], row, region[2], slice};
}

RootBox buffer_region(const Memory& buffer, Box box) {
    box.offset = buffer.range(box.offset, checked_end(box) - box.offset).begin;
    return {buffer.root()->id(), box};
}

Box host_box(const void* pointer, Box box) {
    require(pointer != nullptr, CL_INVALID_VALUE, "the host pointer is null");
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    checked_sum(address, checked_end(box));
    box.offset += address;
    return box;
}

RootBox image_region(const Memory& image, const size_t* origin, const size_t* region) {
    require_rectangle(origin, region);
    const ImageShape& shape = *image.image();
    for (size_t axis = 0; axis < 3; ++axis) {
        require(checked_sum(origin[axis], region[axis]) <= shape.extent[axis], CL_INVALID_VALUE,
                "{} pixels from {} on axis {} do not fit an image that has {}", region[axis], origin[axis], axis,
                shape.extent[axis]);
    }
    const Pitches packed = resolve_pitches(shape, shape.extent, {}, CL_INVALID_VALUE);
    return buffer_region(image, pixel_box(shape, size3(origin), size3(region), packed));
}

Pitches resolve_pitches(const ImageShape& shape, const Size3& extent, Pitches given, Status invalid) {
    const uint64_t width = extent[0] * shape.pixel_size;
    const uint64_t row = given.row != 0 ? given.row : width;
    require(row >= width, invalid, "the row pitch {} is less than a row's {} bytes", row, width);
    if (!has_slice_pitch(shape.type)) return {row, 0};
    const uint64_t least = shape.type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? row : checked_product(row, extent[1]);
    const uint64_t slice = given.slice != 0 ? given.slice : least;
    require(slice >= least, invalid, "the slice pitch {} is less than a slice's {} bytes", slice, least);
    return {row, slice};
}

Box pixel_box(const ImageShape& shape, const Size3& origin, const Size3& extent, Pitches pitches) {
    const uint64_t row = shape.type == CL_MEM_OBJECT_IMAGE1D_ARRAY ? pitches.slice : pitches.row;
    const uint64_t slice = extent[2] > 1 ? pitches.slice : checked_product(row, extent[1]);
    const uint64_t offset = origin[2] * pitches.slice + origin[1] * row + origin[0] * shape.pixel_size;
    return {offset, extent[0] * shape.pixel_size, extent[1], row, extent[2], slice};
}

task::Copy checked_copy(const RootBox& from, const RootBox& to) {
    require(from.root != to.root || !share_a_byte(from.box, to.box), CL_MEM_COPY_OVERLAP,
            "the source and the destination overlap");
    return {from, to};
}

}  // namespace flotilla::api
