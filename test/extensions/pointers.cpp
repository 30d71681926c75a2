// SVM and USM. The cases tagged [arguments] need no matching addresses.
#include "pointers.hpp"

#include "extended_rig.hpp"
#include "opencl.hpp"

namespace flotilla::testing {
namespace {

struct Link {
    Link* next;
    cl_ulong value;
};

const char* const pointer_kernels = R"(
typedef struct Link { global struct Link* next; ulong value; } Link;
kernel void bump(global uchar* x) { x[get_global_id(0)] += 1; }
kernel void double_all(global const Link* head) {
    for (global Link* link = head->next; link != 0; link = link->next) link->value *= 2;
}
kernel void bump_at(ulong address) { *(global uint*)address += 1; }
)";

struct PointerRig : ExtendedRig {
    UsmFunctions usm{platform};

    Kernel kernel(const char* name) const {
        static const auto* const built = new Program(program(pointer_kernels));
        return kernel_of(*built, name);
    }

    template <class T>
    std::vector<T> fetch(const T* from, size_t count) const {
        std::vector<T> values(count);
        CL(clEnqueueSVMMemcpy(a, CL_TRUE, values.data(), from, count * sizeof(T), NO_EVENTS));
        return values;
    }

    Kernel bump_at(const void* pointer) const {
        Kernel made = kernel("bump_at");
        set_args(made, reinterpret_cast<cl_ulong>(pointer));
        return made;
    }
};

}  // namespace

TEST_CASE_METHOD(PointerRig, "a pointer argument may point anywhere into its allocation", "[pointers][arguments]") {
    const PointerKind kind = GENERATE(from_range(pointer_kinds));
    const size_t size = 100'003, first = 77'777;
    const auto x = allocate<cl_uchar>(*this, kind, device_b, size);
    const cl_uchar seven = 7;
    CL(clEnqueueSVMMemFill(a, x.get(), &seven, 1, size, NO_EVENTS));
    CL(clFinish(a));
    const Kernel bump = kernel("bump");
    std::vector<cl_uchar> expected(size, 7);
    for (const size_t start : {first, first + 3}) {
        CL(usm.clSetKernelArgMemPointerINTEL(bump, 0, &x[ptrdiff_t(start)]));
        wait({run_items(start == first ? b : a, bump, 5)});
        for (size_t i = start; i < start + 5; ++i) ++expected[i];
    }
    CHECK(same_bits(fetch(x.get(), size), expected));
    if (host_may_touch(kind)) CHECK(std::equal(expected.begin(), expected.end(), x.get()));
}

TEST_CASE_METHOD(PointerRig, "a map and a buffer see the bytes of SVM", "[pointers][arguments]") {
    const auto x = allocate<cl_uint>(*this, PointerKind::svm, nullptr, 64);
    CL(clEnqueueSVMMap(a, CL_TRUE, CL_MAP_WRITE, x.get(), 256, NO_EVENTS));
    std::iota(x.get(), x.get() + 64, 0);
    CL(clEnqueueSVMUnmap(a, x.get(), NO_EVENTS));
    CL(clFinish(a));
    const Memory over = buffer(8, CL_MEM_USE_HOST_PTR, &x[3]);
    CHECK(info<cl_bool>(clGetMemObjectInfo, over, CL_MEM_USES_SVM_POINTER) == CL_TRUE);
    apply(b, "add", over, 100U);
    CL(clEnqueueSVMMap(b, CL_TRUE, CL_MAP_READ, &x[2], 16, NO_EVENTS));
    CHECK(Words(&x[2], &x[6]) == Words{2, 103, 104, 5});
    CL(clEnqueueSVMUnmap(b, &x[2], NO_EVENTS));
}

TEST_CASE_METHOD(PointerRig, "a buffer over SVM may be the first to map it", "[pointers][arguments]") {
    const auto x = allocate<cl_uint>(*this, PointerKind::svm, nullptr, 64);
    const cl_uint seven = 7;
    CL(clEnqueueSVMMemFill(a, x.get(), &seven, 4, 256, NO_EVENTS));
    const Memory over = buffer(8, CL_MEM_USE_HOST_PTR, &x[3]);
    void* const mapped = CL_CREATE(clEnqueueMapBuffer, a, over, CL_TRUE, CL_MAP_READ, 0, 8, NO_EVENTS);
    REQUIRE(mapped == &x[3]);
    CHECK(Words(&x[3], &x[5]) == Words{7, 7});
    CL(clEnqueueUnmapMemObject(a, over, mapped, NO_EVENTS));
    CL(clFinish(a));
}

TEST_CASE_METHOD(PointerRig, "SVM whose map has failed is not mapped", "[pointers][arguments]") {
    const auto x = allocate<cl_uchar>(*this, PointerKind::svm, nullptr, 4);
    const Event gate = user_event();
    Event mapped;
    CL(clEnqueueSVMMap(b, CL_FALSE, CL_MAP_WRITE, x.get(), 4, 1, gate.address(), mapped.out()));
    CL(clSetUserEventStatus(gate, CL_INVALID_VALUE));
    REQUIRE(clWaitForEvents(1, mapped.address()) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);

    const std::vector<cl_uchar> bytes{1, 2, 3, 4};
    CL(clEnqueueSVMMemcpy(a, CL_TRUE, x.get(), bytes.data(), 4, NO_EVENTS));
    const Kernel bump = kernel("bump");
    CL(clSetKernelArgSVMPointer(bump, 0, x.get()));
    wait({run_items(a, bump, 4)});
    CHECK(fetch(x.get(), 4) == std::vector<cl_uchar>{2, 3, 4, 5});
}

TEST_CASE_METHOD(PointerRig, "fine-grained SVM needs no map, and is not harmed by one", "[pointers]") {
    auto* x = static_cast<cl_uchar*>(clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 3, 0));
    REQUIRE(x != nullptr);
    CL(clEnqueueSVMMap(a, CL_TRUE, CL_MAP_WRITE, x, 3, NO_EVENTS));
    x[0] = 10;
    const Kernel bump = kernel("bump");
    CL(clSetKernelArgSVMPointer(bump, 0, x));
    const Event bumped = run_items(b, bump, 2);
    x[2] = 30;
    CL(clEnqueueSVMUnmap(a, x, 1, bumped.address(), nullptr));
    CL(clFinish(a));
    CHECK(std::vector<int>(x, x + 3) == std::vector{11, 1, 30});
    clSVMFree(context, x);
}

TEST_CASE_METHOD(PointerRig, "a kernel follows a list from one allocation to another", "[pointers]") {
    const auto head = allocate<Link>(*this, PointerKind::svm, nullptr, 2);
    const auto tail = allocate<Link>(*this, PointerKind::svm, nullptr, 1);
    const Link links[] = {{tail.get(), 1}, {nullptr, 3}, {&head[1], 2}};
    CL(clEnqueueSVMMemcpy(a, CL_TRUE, head.get(), links, 2 * sizeof(Link), NO_EVENTS));
    CL(clEnqueueSVMMemcpy(a, CL_TRUE, tail.get(), &links[2], sizeof(Link), NO_EVENTS));
    const Kernel walk = kernel("double_all");
    CL(clSetKernelArgSVMPointer(walk, 0, head.get()));
    list_pointer(walk, tail.get());
    for (const Queue& on : queues) wait({run_items(on, walk, 1)});
    CHECK(fetch(head.get(), 2)[1].value == 3U << size());
    CHECK(fetch(tail.get(), 1)[0].value == 2U << size());
}

TEST_CASE_METHOD(PointerRig, "indirect access reaches all USM, and what the host wrote in between", "[pointers]") {
    const PointerKind kind = GENERATE(PointerKind::device, PointerKind::host, PointerKind::shared);
    const auto x = allocate<cl_uint>(*this, kind, device_b, 1);
    const Kernel bump = bump_at(x.get());
    set_indirect_access(bump, CL_TRUE);
    for (const cl_uint value : {10, 20}) {
        if (host_may_touch(kind)) x[0] = value;
        else CL(usm.clEnqueueMemcpyINTEL(a, CL_TRUE, x.get(), &value, sizeof value, NO_EVENTS));
        run_items(b, bump, 1);
        wait({run_items(b, bump, 1)});
        CHECK((host_may_touch(kind) ? x[0] : fetch(x.get(), 1)[0]) == value + 2);
    }
}

TEST_CASE_METHOD(PointerRig, "where addresses differ, a kernel that may follow a pointer is refused",
                 "[.][unmatched]") {
    const auto x = allocate<cl_uint>(*this, PointerKind::svm, nullptr, 1);
    const Kernel bump = bump_at(x.get());
    CHECK(clEnqueueTask(b, bump, NO_EVENTS) == CL_INVALID_OPERATION);
    list_pointer(bump, x.get());
    CHECK(clEnqueueTask(b, bump, NO_EVENTS) == CL_INVALID_OPERATION);
}

TEST_CASE_METHOD(PointerRig, "where addresses differ, nothing is advertised unasked", "[.][unadvertised]") {
    CHECK(!has_pointers(*this));
    CHECK(info_text(clGetDeviceInfo, device_b, CL_DEVICE_EXTENSIONS).find("unified_shared") == std::string::npos);
    CHECK(clSVMAlloc(context, CL_MEM_READ_WRITE, 16, 0) == nullptr);
    CHECK(clEnqueueSVMUnmap(b, this, NO_EVENTS) == CL_INVALID_OPERATION);
}

TEST_CASE_METHOD(PointerRig, "USM tells what a pointer lies in", "[pointers][arguments]") {
    const auto x = allocate<char>(*this, PointerKind::device, device_b, 100);
    const auto query = usm.clGetMemAllocInfoINTEL;
    CHECK(info<cl_uint>(query, context, &x[99], CL_MEM_ALLOC_TYPE_INTEL) == CL_MEM_TYPE_DEVICE_INTEL);
    CHECK(info<void*>(query, context, &x[99], CL_MEM_ALLOC_BASE_PTR_INTEL) == x.get());
    CHECK(info<size_t>(query, context, &x[99], CL_MEM_ALLOC_SIZE_INTEL) == 100);
    CHECK(info<cl_device_id>(query, context, &x[99], CL_MEM_ALLOC_DEVICE_INTEL) == device_b);
    CHECK(info<cl_uint>(query, context, x.get() + 100, CL_MEM_ALLOC_TYPE_INTEL) == CL_MEM_TYPE_UNKNOWN_INTEL);
}

TEST_CASE_METHOD(PointerRig, "mistakes with pointers get the errors that the specs name", "[pointers][arguments]") {
    std::array<char, 128> plain{};
    const Kernel bump = kernel("bump");
    auto* x = static_cast<char*>(CL_CREATE(usm.clDeviceMemAllocINTEL, context, device_a, nullptr, 64, 0));
    CHECK(usm.clEnqueueMemcpyINTEL(a, CL_TRUE, x + 1, plain.data(), 64, NO_EVENTS) == CL_INVALID_VALUE);
    CHECK(clEnqueueSVMMemcpy(a, CL_TRUE, plain.data(), x, 65, NO_EVENTS) == CL_INVALID_VALUE);
    CHECK(usm.clEnqueueMemcpyINTEL(a, CL_TRUE, x + 8, x, 16, NO_EVENTS) == CL_MEM_COPY_OVERLAP);
    CHECK(usm.clEnqueueMemFillINTEL(a, x, plain.data(), 4, 68, NO_EVENTS) == CL_INVALID_VALUE);
    CHECK(usm.clEnqueueMemFillINTEL(a, x + 2, plain.data(), 4, 8, NO_EVENTS) == CL_INVALID_VALUE);
    CHECK(usm.clSetKernelArgMemPointerINTEL(bump, 0, plain.data()) == CL_INVALID_ARG_VALUE);
    CHECK(clEnqueueSVMMap(a, CL_TRUE, CL_MAP_READ, plain.data(), 1, NO_EVENTS) == CL_INVALID_VALUE);
    CHECK(usm.clMemFreeINTEL(context, plain.data()) == CL_INVALID_VALUE);
    CHECK(usm.clMemFreeINTEL(context, x + 1) == CL_INVALID_VALUE);
    CHECK(STATUS_OF(usm.clHostMemAllocINTEL, context, nullptr, 0, 0) == CL_INVALID_BUFFER_SIZE);
    CHECK(STATUS_OF(usm.clHostMemAllocINTEL, context, nullptr, 8, 3) == CL_INVALID_VALUE);
    CHECK(clSVMAlloc(context, CL_MEM_SVM_ATOMICS, 8, 0) == nullptr);

    CL(clSetKernelArgSVMPointer(bump, 0, x));
    CL(usm.clMemBlockingFreeINTEL(context, x));
    CHECK(usm.clMemFreeINTEL(context, x) == CL_INVALID_VALUE);
    CHECK(clEnqueueTask(a, bump, NO_EVENTS) == CL_INVALID_KERNEL_ARGS);
    CHECK(usm.clEnqueueMemcpyINTEL(a, CL_TRUE, plain.data(), x, 1, NO_EVENTS) == CL_INVALID_VALUE);
    CHECK(usm.clEnqueueMemcpyINTEL(a, CL_TRUE, x, plain.data(), 1, NO_EVENTS) == CL_INVALID_VALUE);
}

TEST_CASE_METHOD(PointerRig, "an enqueued free takes its turn, and only one is taken", "[pointers][arguments]") {
    void* x = clSVMAlloc(context, CL_MEM_READ_WRITE, 4, 0);
    const Event gate = user_event();
    const cl_uint five = 5;
    CL(clEnqueueSVMMemcpy(a, CL_TRUE, x, &five, sizeof five, NO_EVENTS));
    CL(clEnqueueSVMFree(b, 1, &x, nullptr, nullptr, 1, gate.address(), nullptr));
    CHECK(clEnqueueSVMFree(b, 1, &x, nullptr, nullptr, NO_EVENTS) == CL_INVALID_VALUE);
    CHECK(fetch(static_cast<cl_uint*>(x), 1) == Words{5});
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    const Kernel bump = kernel("bump");
    CHECK(eventually([&] { return clSetKernelArgSVMPointer(bump, 0, x) == CL_INVALID_ARG_VALUE; }));
}

TEST_CASE_METHOD(PointerRig, "a split launch counts its slices from the pointer", "[pointers][arguments]") {
    const size_t items = 600, first = 1001, group = 1;
    const auto x = allocate<cl_uchar>(*this, PointerKind::svm, nullptr, 8000);
    const Kernel bump = kernel("bump");
    CL(clSetKernelArgSVMPointer(bump, 0, &x[first]));
    CL(fl.clSetKernelArgSliceFLOTILLA(bump, 0, CL_ACCESS_READ_WRITE_FLOTILLA, 0, 1, 0, 0));
    const std::vector<cl_command_queue> all(queues.begin(), queues.end());
    CL(fl.clEnqueueSplitNDRangeKernelFLOTILLA(cl_uint(size()), all.data(), nullptr, bump, 1, nullptr, &items, &group,
                                              NO_EVENTS));
    finish();
    std::vector<cl_uchar> expected(8000);
    std::fill_n(expected.begin() + first, items, 1);
    CHECK(same_bits(fetch(x.get(), 8000), expected));
}

// These two are for test_traffic.py.
TEST_CASE_METHOD(PointerRig, "copy between device allocations", "[.][traffic]") {
    const auto x = allocate<cl_uint>(*this, PointerKind::device, device_a, MiB);
    const auto y = allocate<cl_uint>(*this, PointerKind::device, device_b, MiB);
    const cl_uint one = 1;
    CL(usm.clEnqueueMemFillINTEL(a, x.get(), &one, sizeof one, 4 * MiB, NO_EVENTS));
    CL(clFinish(a));
    CL(usm.clEnqueueMemcpyINTEL(b, CL_TRUE, y.get(), x.get(), 4 * MiB, NO_EVENTS));
    CHECK(fetch(&y[MiB - 1], 1) == Words{1});
}

TEST_CASE_METHOD(PointerRig, "indirect launches between touches", "[.][traffic]") {
    const auto table = allocate<cl_uint>(*this, PointerKind::shared, nullptr, MiB);
    const auto counter = allocate<cl_uint>(*this, PointerKind::shared, nullptr, 1);
    std::fill_n(table.get(), MiB, 1);
    const Kernel bump = bump_at(counter.get());
    set_indirect_access(bump, CL_TRUE);
    for (int i = 0; i < 10; ++i) {
        counter[0] += 10;
        wait({run_items(b, bump, 1)});
    }
    CHECK(counter[0] == 110);
}

}  // namespace flotilla::testing
