// From the origins, regions and pitches of OpenCL's calls to boxes. All of it throws CL_INVALID_VALUE for what is null,
// empty, out of bounds or overflows.
#pragma once
#include "host/objects/memory.hpp"

namespace flotilla::api {

uint64_t checked_sum(uint64_t a, uint64_t b);
uint64_t checked_product(uint64_t a, uint64_t b);

// For the ...Rect calls. A pitch of 0 means packed.
Box rect_box(const size_t* origin, const size_t* region, Pitches pitches);

// A box that counts from the start of a buffer, within its root.
RootBox buffer_region(const Memory& buffer, Box box);
// A box that counts from a pointer, within the application's address space.
Box host_box(const void* pointer, Box box);

// Pixels of an image, within its root.
RootBox image_region(const Memory& image, const size_t* origin, const size_t* region);
// Fills in the pitches that are 0, for `extent` pixels in the application's memory. Throws `invalid` for small ones.
Pitches resolve_pitches(const ImageShape& shape, const Size3& extent, Pitches given, Status invalid);
// Pixels of an image that is laid out with resolved `pitches`, counted from its start.
Box pixel_box(const ImageShape& shape, const Size3& origin, const Size3& extent, Pitches pitches);

inline Size3 size3(const size_t* values) { return {values[0], values[1], values[2]}; }

// Throws CL_MEM_COPY_OVERLAP if the regions share a byte.
task::Copy checked_copy(const RootBox& from, const RootBox& to);

}  // namespace flotilla::api
