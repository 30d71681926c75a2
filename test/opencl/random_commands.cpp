// The random program's commands. Each enqueues its work and does the same to the model.
#include "random_program.hpp"

namespace flotilla::testing {
namespace {

void copy_rows(const uint8_t* from, const std::vector<Span>& from_rows, uint8_t* to, const std::vector<Span>& to_rows) {
    for (size_t i = 0; i < from_rows.size(); ++i)
        std::memcpy(to + to_rows[i].begin, from + from_rows[i].begin, from_rows[i].end - from_rows[i].begin);
}

}  // namespace

// A launch always has the same shape, since PoCL compiles a kernel again for each new one. No value depends on the
// loop's counter, which PoCL 3.1 gets wrong in the last vector of some loops.
const char* const RandomProgram::source = R"(
#define EACH(i, count) \
    for (uint run = count / get_global_size(0) + 1, i = get_global_id(0) * run, end = min(i + run, count); i < end; ++i)
kernel void scramble(global uchar* x, uint at, uint count, uchar salt) {
    EACH(i, count) x[at + i] = x[at + i] * 5 + salt;
}
kernel void blend(global uchar* x, uint at, uint count, global const uchar* y, uint from) {
    EACH(i, count) x[at + i] = x[at + i] * 3 + y[from + i];
}
kernel void follow(ulong address, uint count, uchar salt) {
    global uchar* x = (global uchar*)address;
    EACH(i, count) x[i] = x[i] * 7 + salt;
})";

void RandomProgram::step() {
    switch (dice_.below(23)) {
        case 0:
        case 1:
        case 2:
            return read();
        case 3:
        case 4:
            return write();
        case 5:
            return relay();
        case 6:
        case 7:
            return copy();
        case 8:
            return fill();
        case 9:
            return read_rect();
        case 10:
            return write_rect();
        case 11:
            return copy_rect();
        case 12:
            return map();
        case 13:
            return migrate();
        case 14:
        case 15:
            return scramble();
        case 16:
        case 17:
            return blend();
        case 18:
            return schedule_.barrier();
        case 19:
            return touch();
        case 20:
        case 21:
            return follow();
        default:
            return schedule_.open_a_gate();
    }
}

RandomProgram::Staging& RandomProgram::read(const Piece& from, bool blocking) {
    Staging& into = stage(from.size);
    into.expected.assign(from.model(), from.model() + from.size);
    into.reader = "read";
    const std::vector<Touch> touches{from.touch(false), {into.storage, {{0, from.size}}, true}};
    into.filled = schedule_.submit(touches, blocking ? Need::completion : Need::event, [&](const Slot& s) {
        if (by_pointer(from)) return CL(copy_memory(s, blocking, into.bytes.data(), from.pointer(), from.size));
        CL(clEnqueueReadBuffer(s.queue, from.view.handle, blocking, from.offset, from.size, into.bytes.data(),
                               s.wait_count, s.waits, s.event));
    });
    if (blocking) compare(into.bytes.data(), from.model(), from.size, "blocking read");
    return into;
}

void RandomProgram::read() {
    const Piece from = any_piece();
    read(from, dice_.one_in(4));
}

cl_int RandomProgram::enqueue_write(const Slot& s, bool blocking, const Piece& to, const void* from) {
    if (by_pointer(to)) return copy_memory(s, blocking, to.pointer(), from, to.size);
    return clEnqueueWriteBuffer(s.queue, to.view.handle, blocking, to.offset, to.size, from, s.wait_count, s.waits,
                                s.event);
}

void RandomProgram::write() {
    const Piece to = any_piece();
    const bool blocking = dice_.one_in(4);
    Bytes& bytes = stage(to.size).bytes;
    schedule_.submit({to.touch(true)}, blocking ? Need::completion : Need::nothing,
                     [&](const Slot& s) { CL(enqueue_write(s, blocking, to, bytes.data())); });
    std::memcpy(to.model(), bytes.data(), to.size);
    if (blocking) std::memset(bytes.data(), 0, to.size);  // the memory is the application's again
}

// A copy through host memory, with no wait on the host in between.
void RandomProgram::relay() {
    Piece from = any_piece();
    const Piece to = any_piece(from.size);
    from.size = to.size;
    const Staging& via = read(from, false);
    schedule_.submit({to.touch(true), {via.storage, {{0, to.size}}, false}}, Need::nothing,
                     [&](const Slot& s) { CL(enqueue_write(s, false, to, via.bytes.data())); });
    std::memcpy(to.model(), via.expected.data(), to.size);
}

void RandomProgram::copy() {
    Piece from = any_piece();
    const Piece to = any_piece(from.size);
    from.size = to.size;
    if (from.meets(to)) return;
    schedule_.submit({from.touch(false), to.touch(true)}, Need::nothing, [&](const Slot& s) {
        // To the calls of buffers, a pointer is host memory.
        if (by_pointer(from)) return CL(enqueue_write(s, false, to, from.pointer()));
        if (by_pointer(to))
            return CL(clEnqueueReadBuffer(s.queue, from.view.handle, CL_FALSE, from.offset, to.size, to.pointer(),
                                          s.wait_count, s.waits, s.event));
        CL(clEnqueueCopyBuffer(s.queue, from.view.handle, to.view.handle, from.offset, to.offset, to.size, s.wait_count,
                               s.waits, s.event));
    });
    std::memcpy(to.model(), from.model(), to.size);
}

void RandomProgram::fill() {
    Piece to = any_piece();
    const size_t pattern_size = std::min(size_t{1} << dice_.below(8), std::bit_floor(to.size));
    to.offset -= to.offset % pattern_size;
    to.size -= to.size % pattern_size;
    fill(to, pattern_size);
}

void RandomProgram::fill(const Piece& to, size_t pattern_size) {
    uint8_t pattern[128];
    randomise(pattern, pattern_size);
    schedule_.submit({to.touch(true)}, Need::nothing, [&](const Slot& s) {
        if (by_pointer(to))
            return CL(clEnqueueSVMMemFill(s.queue, to.pointer(), pattern, pattern_size, to.size, s.wait_count, s.waits,
                                          s.event));
        CL(clEnqueueFillBuffer(s.queue, to.view.handle, pattern, pattern_size, to.offset, to.size, s.wait_count,
                               s.waits, s.event));
    });
    std::memcpy(to.model(), pattern, pattern_size);
    for (size_t done = pattern_size; done < to.size; done *= 2)
        std::memcpy(to.model() + done, to.model(), std::min(done, to.size - done));
}

size_t RandomProgram::Rect::extent() const {
    return (region[2] - 1) * slice_pitch + (region[1] - 1) * row_pitch + region[0];
}

void RandomProgram::Rect::move_to(size_t offset) {
    origin = {offset % row_pitch, offset % slice_pitch / row_pitch, offset / slice_pitch};
}

std::vector<Span> RandomProgram::Rect::rows(size_t base) const {
    std::vector<Span> spans;
    for (size_t z = origin[2]; z < origin[2] + region[2]; ++z)
        for (size_t y = origin[1]; y < origin[1] + region[1]; ++y) {
            const size_t begin = base + z * slice_pitch + y * row_pitch + origin[0];
            spans.push_back({begin, begin + region[0]});
        }
    return spans;
}

RandomProgram::Rect RandomProgram::rect_within(size_t bytes) {
    const size_t slices = dice_.magnitude(std::min<size_t>(bytes, 4));
    const size_t rows = dice_.magnitude(std::min<size_t>(bytes / slices, 40)), row_pitch = bytes / slices / rows;
    const size_t width = dice_.one_in(4) ? row_pitch : dice_.between(1, row_pitch);
    return {{width, dice_.between((rows + 1) / 2, rows), slices}, {}, row_pitch, row_pitch * rows};
}

RandomProgram::Rect RandomProgram::padded_rect(const std::array<size_t, 3>& region) {
    const size_t row_pitch = region[0] + (dice_.one_in(2) ? 0 : dice_.below(9));
    return {region, {}, row_pitch, row_pitch * (region[1] + dice_.below(2))};
}

void RandomProgram::read_rect() {
    const Piece from = any_piece();
    if (!from.view.handle) return;
    Rect there = rect_within(from.size), here = padded_rect(there.region);
    const size_t margin = dice_.below(50);
    there.move_to(from.offset);
    here.move_to(margin);
    Staging& into = stage(margin + here.extent() + 8);
    into.expected = into.bytes;
    into.reader = "rect read";
    const std::vector<Span> rows = there.rows(from.view.origin);
    copy_rows(from.buffer.model.data(), rows, into.expected.data(), here.rows(0));
    into.filled = schedule_.submit({{from.buffer.storage, rows, false}}, Need::event, [&](const Slot& s) {
        CL(clEnqueueReadBufferRect(s.queue, from.view.handle, CL_FALSE, there.origin.data(), here.origin.data(),
                                   there.region.data(), there.row_pitch, there.slice_pitch, here.row_pitch,
                                   here.slice_pitch, into.bytes.data(), s.wait_count, s.waits, s.event));
    });
}

void RandomProgram::write_rect() {
    const Piece to = any_piece();
    if (!to.view.handle) return;
    Rect there = rect_within(to.size), here = padded_rect(there.region);
    const size_t margin = dice_.below(50);
    there.move_to(to.offset);
    here.move_to(margin);
    const Bytes& bytes = stage(margin + here.extent()).bytes;
    const std::vector<Span> rows = there.rows(to.view.origin);
    schedule_.submit({{to.buffer.storage, rows, true}}, Need::nothing, [&](const Slot& s) {
        CL(clEnqueueWriteBufferRect(s.queue, to.view.handle, CL_FALSE, there.origin.data(), here.origin.data(),
                                    there.region.data(), there.row_pitch, there.slice_pitch, here.row_pitch,
                                    here.slice_pitch, bytes.data(), s.wait_count, s.waits, s.event));
    });
    copy_rows(bytes.data(), here.rows(0), to.buffer.model.data(), rows);
}

void RandomProgram::copy_rect() {
    const Piece from = any_piece(), to = any_piece(from.size);
    if (from.meets(to) || !from.view.handle || !to.view.handle) return;
    Rect source_rect = rect_within(to.size), target_rect = padded_rect(source_rect.region);
    // Within one buffer, OpenCL wants equal pitches.
    if (&from.buffer == &to.buffer || target_rect.extent() > to.size) target_rect = source_rect;
    if (dice_.one_in(2)) std::swap(source_rect, target_rect);
    source_rect.move_to(from.offset);
    target_rect.move_to(to.offset);
    const std::vector<Span> from_rows = source_rect.rows(from.view.origin), to_rows = target_rect.rows(to.view.origin);
    const std::vector<Touch> touches{{from.buffer.storage, from_rows, false}, {to.buffer.storage, to_rows, true}};
    schedule_.submit(touches, Need::nothing, [&](const Slot& s) {
        CL(clEnqueueCopyBufferRect(s.queue, from.view.handle, to.view.handle, source_rect.origin.data(),
                                   target_rect.origin.data(), source_rect.region.data(), source_rect.row_pitch,
                                   source_rect.slice_pitch, target_rect.row_pitch, target_rect.slice_pitch,
                                   s.wait_count, s.waits, s.event));
    });
    copy_rows(from.buffer.model.data(), from_rows, to.buffer.model.data(), to_rows);
}

void RandomProgram::map() {
    constexpr std::array<cl_map_flags, 4> modes{CL_MAP_READ, CL_MAP_WRITE, CL_MAP_READ | CL_MAP_WRITE,
                                                CL_MAP_WRITE_INVALIDATE_REGION};
    const Piece piece = any_piece();
    if (!piece.view.handle || (piece.buffer.is_fine_grained() && faults_)) return;
    const bool as_svm = !piece.buffer.is_fine_grained() && by_pointer(piece);
    const cl_map_flags mode = dice_.among(modes);
    const bool blocking = dice_.one_in(2), overwrites = mode == CL_MAP_WRITE_INVALIDATE_REGION;
    // OpenCL leaves it undefined to use any part of a buffer against a mapping of another part.
    const Touch whole{piece.buffer.storage, {{0, piece.buffer.model.size()}}, mode != CL_MAP_READ};
    uint8_t* bytes = as_svm ? piece.pointer() : nullptr;
    const Event mapped = schedule_.submit({whole}, Need::completion, [&](const Slot& s) {
        if (as_svm)
            return CL(clEnqueueSVMMap(s.queue, blocking, mode, bytes, piece.size, s.wait_count, s.waits, s.event));
        bytes = static_cast<uint8_t*>(CL_CREATE(clEnqueueMapBuffer, s.queue, piece.view.handle, blocking, mode,
                                                piece.offset, piece.size, s.wait_count, s.waits, s.event));
    });
    if (!blocking) wait({mapped});
    if (!overwrites) compare(bytes, piece.model(), piece.size, "mapping");
    if (whole.writes) {
        const size_t count = overwrites ? piece.size : dice_.magnitude(piece.size);
        const size_t at = dice_.between(0, piece.size - count);
        randomise(bytes + at, count);
        std::memcpy(piece.model() + at, bytes + at, count);
    }
    schedule_.submit({whole}, Need::nothing, [&](const Slot& s) {
        if (as_svm) return CL(clEnqueueSVMUnmap(s.queue, bytes, s.wait_count, s.waits, s.event));
        CL(clEnqueueUnmapMemObject(s.queue, piece.view.handle, bytes, s.wait_count, s.waits, s.event));
    });
}

void RandomProgram::migrate() {
    const Piece piece = any_piece();
    const bool discards = dice_.one_in(4);
    const cl_mem_migration_flags flags =
        (dice_.one_in(4) ? CL_MIGRATE_MEM_OBJECT_HOST : 0) | (discards ? CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED : 0);
    schedule_.submit({piece.touch_view(true)}, Need::nothing, [&](const Slot& s) {
        if (by_pointer(piece))
            return CL(usm_.clEnqueueMigrateMemINTEL(s.queue, piece.pointer(), piece.size, flags, s.wait_count, s.waits,
                                                    s.event));
        CL(clEnqueueMigrateMemObjects(s.queue, 1, piece.view.handle.address(), flags, s.wait_count, s.waits, s.event));
    });
    if (discards) fill({piece.buffer, piece.view, 0, piece.view.size}, 1);
}

void RandomProgram::launch(cl_kernel kernel, const Slot& s) {
    const size_t items = 256, group = 32;
    CL(clEnqueueNDRangeKernel(s.queue, kernel, 1, nullptr, &items, &group, s.wait_count, s.waits, s.event));
}

void RandomProgram::scramble() {
    const Piece x = any_piece();
    const auto salt = cl_uchar(dice_.below(256));
    set_args(scramble_, x.view.handle, cl_uint(x.offset), cl_uint(x.size), salt);
    const cl_uint at = set_argument(scramble_, 0, x);
    CL(clSetKernelArg(scramble_, 1, sizeof at, &at));
    schedule_.submit({x.touch_view(true)}, Need::nothing, [&](const Slot& s) { launch(scramble_, s); });
    uint8_t* model = x.model();
    for (size_t i = 0; i < x.size; ++i) model[i] = uint8_t(model[i] * 5 + salt);
}

void RandomProgram::blend() {
    const Piece y = any_piece(), x = any_piece(y.size);
    if (x.meets(y)) return;
    set_args(blend_, x.view.handle, cl_uint(x.offset), cl_uint(x.size), y.view.handle, cl_uint(y.offset));
    const cl_uint at = set_argument(blend_, 0, x), from = set_argument(blend_, 3, y);
    CL(clSetKernelArg(blend_, 1, sizeof at, &at));
    CL(clSetKernelArg(blend_, 4, sizeof from, &from));
    schedule_.submit({x.touch_view(true), y.touch_view(false)}, Need::nothing,
                     [&](const Slot& s) { launch(blend_, s); });
    uint8_t* model = x.model();
    const uint8_t* other = y.model();
    for (size_t i = 0; i < x.size; ++i) model[i] = uint8_t(model[i] * 3 + other[i]);
}

}  // namespace flotilla::testing
