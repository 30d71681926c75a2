// Programs whose traffic test_traffic.py judges. Each moves blocks of 4 MiB, and reads back only a word or none.
#include "extended_rig.hpp"

namespace flotilla::testing {
namespace {

// One block on each device, made there.
struct Spread : ExtendedRig {
    static constexpr size_t bytes = 4 * MiB;

    cl_uint count = cl_uint(size());
    std::vector<cl_command_queue> group{queues.begin(), queues.end()};
    std::vector<Memory> kept;
    std::vector<At> blocks;

    Spread() {
        const cl_uint one = 1;
        for (cl_command_queue on : group) {
            blocks.push_back({kept.emplace_back(buffer(bytes)), 0});
            CL(clEnqueueFillBuffer(on, kept.back(), &one, sizeof one, 0, bytes, NO_EVENTS));
        }
        finish();
    }

    void sum_into(const std::vector<At>& dst) const {
        CL(fl.clEnqueueAllReduceBufferFLOTILLA(count, group.data(), nullptr, blocks.data(), dst.data(), bytes / 4,
                                               CL_ELEMENT_UINT_FLOTILLA, CL_REDUCE_SUM_FLOTILLA, NO_EVENTS));
    }

    cl_uint last_word(size_t index) const {
        finish();
        return read<cl_uint>(a, blocks[index].buffer, 1, bytes / sizeof(cl_uint) - 1)[0];
    }
};

}  // namespace

TEST_CASE_METHOD(Spread, "place twice", "[.][traffic]") {
    for (int time = 0; time < 2; ++time) CL(place(blocks[1].buffer, devices));
    CL(clFinish(a));
    CHECK(last_word(1) == 1);
}

TEST_CASE_METHOD(Spread, "broadcast", "[.][traffic]") {
    CL(fl.clEnqueueBroadcastBufferFLOTILLA(count, group.data(), nullptr, &blocks[1], blocks.data(), bytes, NO_EVENTS));
    CHECK(last_word(0) == 1);
}

TEST_CASE_METHOD(Spread, "broadcast in small parts", "[.][traffic]") {
    for (size_t offset = 0; offset < bytes; offset += 256 * KiB) {
        for (At& block : blocks) block.offset = offset;
        CL(fl.clEnqueueBroadcastBufferFLOTILLA(count, group.data(), nullptr, &blocks[1], blocks.data(), 256 * KiB,
                                               NO_EVENTS));
    }
    CHECK(last_word(0) == 1);
}

TEST_CASE_METHOD(Spread, "all-reduce in place", "[.][traffic]") {
    sum_into(blocks);
    CHECK(last_word(0) == count);
}

TEST_CASE_METHOD(Spread, "all-reduce into one buffer", "[.][traffic]") {
    sum_into(std::vector(count, blocks[0]));
    CHECK(last_word(0) == count);
}

TEST_CASE_METHOD(ExtendedRig, "touch 4 KiB of 1 GiB", "[.][traffic]") {
    const SharedWords shared(*this, GiB / sizeof(cl_uint));
    // The page straddles two blocks.
    const size_t first = (512 * MiB - 2 * KiB) / sizeof(cl_uint), count = 4 * KiB / sizeof(cl_uint);
    shared.add(b, first, count, 1);
    CL(clFinish(b));
    for (size_t i = first; i < first + count; ++i) shared[i] += 10;
    shared.add(b, first, count, 100);
    const Memory seen = buffer(sizeof(cl_uint));
    CL(clEnqueueWriteBuffer(b, seen, CL_FALSE, 0, sizeof(cl_uint), &shared[first], NO_EVENTS));
    CHECK(contents(b, seen) == Words{111});
}

TEST_CASE_METHOD(ExtendedRig, "scan between kernels", "[.][traffic]") {
    const size_t count = Spread::bytes / sizeof(cl_uint);
    const SharedWords shared(*this, count);
    shared.add(b, 0, count, 1);
    CL(clFinish(b));
    CHECK(same_bits(shared.copy(), Words(count, 1)));
    shared.add(b, 0, count, 1);
    CL(clFinish(b));
}

}  // namespace flotilla::testing
