// A seeded OpenCL program whose every result is compared with the same work done on plain arrays.
#pragma once
#include <array>
#include <deque>
#include <memory>

#include "opencl.hpp"
#include "pointers.hpp"
#include "schedule.hpp"

namespace flotilla::testing {

// Owned by one thread; several may share a cluster. A wrong byte throws std::runtime_error.
class RandomProgram {
public:
    static const char* const source;
    struct Tally {
        size_t commands = 0, bytes_checked = 0, failed_rounds = 0;
        bool gave_up = false;  // no device was left to go on with
    };

    // With `faults`, a call or command may fail: what succeeded must be right, and then every buffer is written anew.
    RandomProgram(const Cluster& cluster, cl_program code, uint64_t seed, bool faults);
    Tally run(size_t length);

private:
    using Bytes = std::vector<uint8_t>;
    using Need = Schedule::Need;
    struct View {
        Memory handle;  // none for a device allocation
        size_t origin, size;
    };
    struct Buffer {
        size_t storage;
        Bytes model;
        std::vector<View> views;             // the buffer itself, then its sub-buffers
        std::shared_ptr<uint8_t[]> pointer;  // if it lies in SVM or USM
        PointerKind kind = PointerKind::svm;
        cl_device_id device = nullptr;
        uint8_t* on_host = nullptr;  // if the host may touch it with no map

        bool is_fine_grained() const { return pointer && host_may_touch(kind); }
    };
    // Some bytes of a view.
    struct Piece {
        Buffer& buffer;
        const View& view;
        size_t offset, size;

        size_t begin() const { return view.origin + offset; }
        uint8_t* model() const { return buffer.model.data() + begin(); }
        uint8_t* pointer() const { return buffer.pointer.get() + begin(); }
        Touch touch(bool writes) const { return {buffer.storage, {{begin(), begin() + size}}, writes}; }
        Touch touch_view(bool writes) const { return Piece{buffer, view, 0, view.size}.touch(writes); }
        bool meets(const Piece& other) const {
            return &buffer == &other.buffer && begin() < other.begin() + other.size && other.begin() < begin() + size;
        }
    };
    // Rows of equal length, laid out as the rect calls want it.
    struct Rect {
        std::array<size_t, 3> region, origin;
        size_t row_pitch, slice_pitch;

        size_t extent() const;
        void move_to(size_t offset);
        std::vector<Span> rows(size_t base) const;
    };
    // Host memory that a command uses, and what it must hold once that command is complete.
    struct Staging {
        size_t storage;
        Bytes bytes, expected;
        Event filled;
        const char* reader = "";
    };

    void step();
    void read();
    void write();
    void relay();
    void copy();
    void fill();
    void fill(const Piece& to, size_t pattern_size);
    void read_rect();
    void write_rect();
    void copy_rect();
    void map();
    void migrate();
    void scramble();
    void blend();
    void renew(Buffer& buffer, size_t largest);

    void allocate_pointer(Buffer& buffer);
    bool by_pointer(const Piece& piece);
    cl_int copy_memory(const Slot& slot, bool blocking, void* to, const void* from, size_t size);
    cl_uint set_argument(cl_kernel kernel, cl_uint index, const Piece& piece);
    void touch();
    void follow();

    void round(const std::function<void()>& commands);
    bool heal();
    Staging& read(const Piece& from, bool blocking);
    cl_int enqueue_write(const Slot& slot, bool blocking, const Piece& to, const void* from);
    static void launch(cl_kernel kernel, const Slot& slot);
    Piece any_piece();
    Piece any_piece(size_t at_most);
    Rect rect_within(size_t bytes);
    Rect padded_rect(const std::array<size_t, 3>& region);
    Staging& stage(size_t bytes);
    void randomise(uint8_t* bytes, size_t count);
    void compare(const uint8_t* got, const uint8_t* expected, size_t count, const char* reader);

    const Cluster& cluster_;
    uint64_t seed_;
    bool faults_;
    Dice dice_;
    Schedule schedule_;
    Kernel scramble_, blend_, follow_;
    UsmFunctions usm_{cluster_.platform};
    bool pointers_ = has_pointers(cluster_);
    Bytes noise_;
    std::array<Buffer, 5> buffers_;
    std::deque<Staging> staged_;  // until the round ends
    size_t storages_ = 0;
    Tally tally_;
};

}  // namespace flotilla::testing
