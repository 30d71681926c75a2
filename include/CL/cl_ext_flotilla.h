/* Flotilla's OpenCL extensions, for C99 and C++. docs/extensions.md is the reference.
 *
 *     cl_functions_flotilla fl;
 *     if (clLoadFunctionsFLOTILLA(platform, &fl) == CL_SUCCESS)
 *         fl.clEnqueuePlaceBufferFLOTILLA(queue, table, 0, size, count, devices, 0, 0, NULL, NULL);
 *
 * Every call checks its arguments as the nearest core call does, and none that enqueues blocks. Offsets and sizes are
 * in bytes. A call that takes `count` queues takes its turn in each of them; its one event belongs to queues[0] and
 * completes when all of it has. `properties` is NULL or a zero-ended list of names and values.
 */
#ifndef CL_EXT_FLOTILLA_H
#define CL_EXT_FLOTILLA_H

#include <CL/cl.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN: this is C. */

/* How a kernel uses a range. */
typedef cl_bitfield cl_access_flotilla;
#define CL_ACCESS_READ_FLOTILLA (1 << 0)
#define CL_ACCESS_READ_WRITE_FLOTILLA (1 << 1)
#define CL_ACCESS_OVERWRITE_FLOTILLA (1 << 2) /* every byte is written, none read */

/* ---- cl_flotilla_placement: where a buffer's bytes live ---- */
#define cl_flotilla_placement 1

/* clGetDeviceInfo */
#define CL_DEVICE_RANK_FLOTILLA 0x464C0001        /* cl_uint: the MPI rank that drives the device */
#define CL_DEVICE_MACHINE_FLOTILLA 0x464C0002     /* char[]: its host name */
#define CL_DEVICE_FREE_MEMORY_FLOTILLA 0x464C0003 /* cl_ulong */

/* clCreateBufferWithProperties. With CL_TRUE the buffer may exceed CL_DEVICE_MAX_MEM_ALLOC_SIZE, and devices hold only
 * the ranges that they use. */
#define CL_MEM_SPANNING_FLOTILLA 0x464C0010

#define CL_PLACE_MOVE_FLOTILLA (1 << 0)    /* every other copy is dropped, as by clEnqueueMigrateMemObjects */
#define CL_PLACE_PIN_FLOTILLA (1 << 1)     /* never evicted for want of memory */
#define CL_PLACE_UNPIN_FLOTILLA (1 << 2)   /* undoes a pin */
#define CL_PLACE_DISCARD_FLOTILLA (1 << 3) /* the content becomes undefined: storage only, no bytes move */

#define CL_COMMAND_PLACE_BUFFER_FLOTILLA 0x464C0100
#define CL_COMMAND_EVICT_BUFFER_FLOTILLA 0x464C0101

/* Makes a range valid on each device. */
typedef cl_int(CL_API_CALL* clEnqueuePlaceBufferFLOTILLA_fn)(cl_command_queue queue, cl_mem buffer, size_t offset,
                                                             size_t size, cl_uint num_devices,
                                                             const cl_device_id* devices, cl_bitfield flags,
                                                             cl_uint num_events, const cl_event* wait_list,
                                                             cl_event* event);

/* The queue's device unpins the range and gives its copy up. A sole copy is kept in that machine's memory, unless
 * `flags` is CL_PLACE_DISCARD_FLOTILLA. */
typedef cl_int(CL_API_CALL* clEnqueueEvictBufferFLOTILLA_fn)(cl_command_queue queue, cl_mem buffer, size_t offset,
                                                             size_t size, cl_bitfield flags, cl_uint num_events,
                                                             const cl_event* wait_list, cl_event* event);

/* How many bytes of the range are valid on the device once the commands planned so far have run. */
typedef cl_int(CL_API_CALL* clGetBufferResidencyFLOTILLA_fn)(cl_mem buffer, size_t offset, size_t size,
                                                             cl_device_id device, size_t* valid_bytes);

/* A promise about one buffer argument, until it is set again: the kernel touches only this range, in this way. */
typedef cl_int(CL_API_CALL* clSetKernelArgAccessFLOTILLA_fn)(cl_kernel kernel, cl_uint index, cl_access_flotilla access,
                                                             size_t offset, size_t size);

/* ---- cl_flotilla_collectives: MPI's collectives on buffers ----
 *
 * Participant i is queues[i] with src[i] and dst[i]. `one_src` and `one_dst` point to a single entry, and `one_dst`
 * lands on the device of queues[0]. Reductions are elementwise, run on the devices, may be in place, and give the same
 * bits on every run and every participant. */
#define cl_flotilla_collectives 1

typedef struct cl_buffer_at_flotilla {
    cl_mem buffer;
    size_t offset;
} cl_buffer_at_flotilla;

#define CL_ELEMENT_INT_FLOTILLA 0x464C0020
#define CL_ELEMENT_UINT_FLOTILLA 0x464C0021
#define CL_ELEMENT_LONG_FLOTILLA 0x464C0022
#define CL_ELEMENT_ULONG_FLOTILLA 0x464C0023
#define CL_ELEMENT_FLOAT_FLOTILLA 0x464C0024
#define CL_ELEMENT_DOUBLE_FLOTILLA 0x464C0025
/* Pairs of a real and an imaginary part. They have sums and products, but no minimum or maximum. */
#define CL_ELEMENT_COMPLEX_FLOAT_FLOTILLA 0x464C0026
#define CL_ELEMENT_COMPLEX_DOUBLE_FLOTILLA 0x464C0027

#define CL_REDUCE_SUM_FLOTILLA 0x464C0030
#define CL_REDUCE_PRODUCT_FLOTILLA 0x464C0031
#define CL_REDUCE_MIN_FLOTILLA 0x464C0032
#define CL_REDUCE_MAX_FLOTILLA 0x464C0033

#define CL_COMMAND_BROADCAST_BUFFER_FLOTILLA 0x464C0110
#define CL_COMMAND_SCATTER_BUFFER_FLOTILLA 0x464C0111
#define CL_COMMAND_GATHER_BUFFER_FLOTILLA 0x464C0112
#define CL_COMMAND_ALL_GATHER_BUFFER_FLOTILLA 0x464C0113
#define CL_COMMAND_ALL_TO_ALL_BUFFER_FLOTILLA 0x464C0114
#define CL_COMMAND_ALL_TO_ALL_V_BUFFER_FLOTILLA 0x464C0115
#define CL_COMMAND_REDUCE_BUFFER_FLOTILLA 0x464C0116
#define CL_COMMAND_ALL_REDUCE_BUFFER_FLOTILLA 0x464C0117
#define CL_COMMAND_REDUCE_SCATTER_BUFFER_FLOTILLA 0x464C0118
#define CL_COMMAND_SCAN_BUFFER_FLOTILLA 0x464C0119

/* Every dst gets the source's `size` bytes. */
typedef cl_int(CL_API_CALL* clEnqueueBroadcastBufferFLOTILLA_fn)(cl_uint count, const cl_command_queue* queues,
                                                                 const cl_properties* properties,
                                                                 const cl_buffer_at_flotilla* one_src,
                                                                 const cl_buffer_at_flotilla* dst, size_t size,
                                                                 cl_uint num_events, const cl_event* wait_list,
                                                                 cl_event* event);

/* dst[i] gets block i of the source. */
typedef cl_int(CL_API_CALL* clEnqueueScatterBufferFLOTILLA_fn)(cl_uint count, const cl_command_queue* queues,
                                                               const cl_properties* properties,
                                                               const cl_buffer_at_flotilla* one_src,
                                                               const cl_buffer_at_flotilla* dst, size_t size_each,
                                                               cl_uint num_events, const cl_event* wait_list,
                                                               cl_event* event);

/* Block i of the destination gets src[i]. */
typedef cl_int(CL_API_CALL* clEnqueueGatherBufferFLOTILLA_fn)(cl_uint count, const cl_command_queue* queues,
                                                              const cl_properties* properties,
                                                              const cl_buffer_at_flotilla* src,
                                                              const cl_buffer_at_flotilla* one_dst, size_t size_each,
                                                              cl_uint num_events, const cl_event* wait_list,
                                                              cl_event* event);

/* Block i of every dst gets src[i]. */
typedef cl_int(CL_API_CALL* clEnqueueAllGatherBufferFLOTILLA_fn)(
    cl_uint count, const cl_command_queue* queues, const cl_properties* properties, const cl_buffer_at_flotilla* src,
    const cl_buffer_at_flotilla* dst, size_t size_each, cl_uint num_events, const cl_event* wait_list, cl_event* event);

/* Block i of dst[j] gets block j of src[i]. */
typedef cl_int(CL_API_CALL* clEnqueueAllToAllBufferFLOTILLA_fn)(
    cl_uint count, const cl_command_queue* queues, const cl_properties* properties, const cl_buffer_at_flotilla* src,
    const cl_buffer_at_flotilla* dst, size_t size_each, cl_uint num_events, const cl_event* wait_list, cl_event* event);

/* `src`, `dst` and `sizes` each have count * count entries: entry i * count + j is the block from i to j. A block of
 * size 0 needs no buffers. */
typedef cl_int(CL_API_CALL* clEnqueueAllToAllVBufferFLOTILLA_fn)(cl_uint count, const cl_command_queue* queues,
                                                                 const cl_properties* properties,
                                                                 const cl_buffer_at_flotilla* src,
                                                                 const cl_buffer_at_flotilla* dst, const size_t* sizes,
                                                                 cl_uint num_events, const cl_event* wait_list,
                                                                 cl_event* event);

/* The destination gets the reduction of all sources. */
typedef cl_int(CL_API_CALL* clEnqueueReduceBufferFLOTILLA_fn)(cl_uint count, const cl_command_queue* queues,
                                                              const cl_properties* properties,
                                                              const cl_buffer_at_flotilla* src,
                                                              const cl_buffer_at_flotilla* one_dst, size_t elements,
                                                              cl_uint type, cl_uint op, cl_uint num_events,
                                                              const cl_event* wait_list, cl_event* event);

/* Every dst gets the reduction of all sources. */
typedef cl_int(CL_API_CALL* clEnqueueAllReduceBufferFLOTILLA_fn)(cl_uint count, const cl_command_queue* queues,
                                                                 const cl_properties* properties,
                                                                 const cl_buffer_at_flotilla* src,
                                                                 const cl_buffer_at_flotilla* dst, size_t elements,
                                                                 cl_uint type, cl_uint op, cl_uint num_events,
                                                                 const cl_event* wait_list, cl_event* event);

/* Each source has `count` blocks of `elements`; dst[i] gets the reduction of their blocks i. */
typedef cl_int(CL_API_CALL* clEnqueueReduceScatterBufferFLOTILLA_fn)(cl_uint count, const cl_command_queue* queues,
                                                                     const cl_properties* properties,
                                                                     const cl_buffer_at_flotilla* src,
                                                                     const cl_buffer_at_flotilla* dst, size_t elements,
                                                                     cl_uint type, cl_uint op, cl_uint num_events,
                                                                     const cl_event* wait_list, cl_event* event);

/* dst[i] gets the reduction of src[0] to src[i]. */
typedef cl_int(CL_API_CALL* clEnqueueScanBufferFLOTILLA_fn)(cl_uint count, const cl_command_queue* queues,
                                                            const cl_properties* properties,
                                                            const cl_buffer_at_flotilla* src,
                                                            const cl_buffer_at_flotilla* dst, size_t elements,
                                                            cl_uint type, cl_uint op, cl_uint num_events,
                                                            const cl_event* wait_list, cl_event* event);

/* ---- cl_flotilla_split: one launch over many devices ---- */
#define cl_flotilla_split 1

/* A property whose value points to `count` floats, which fix the devices' shares. */
#define CL_SPLIT_WEIGHTS_FLOTILLA 0x464C0040

#define CL_COMMAND_SPLIT_NDRANGE_KERNEL_FLOTILLA 0x464C0120

/* Index i of the launch's last dimension (counted from its offset) owns the argument's bytes from first + i * stride up
 * to first + (i + 1) * stride. It may also read the halos on either side, as far as the buffer goes. */
typedef cl_int(CL_API_CALL* clSetKernelArgSliceFLOTILLA_fn)(cl_kernel kernel, cl_uint index, cl_access_flotilla access,
                                                            size_t first, size_t stride, size_t halo_before,
                                                            size_t halo_after);

/* One launch, cut along its last dimension into whole work-groups. An argument that the kernel may write needs a slice
 * only if the analysis cannot split it (else CL_INVALID_KERNEL_ARGS). Work-item functions answer as in one launch. */
typedef cl_int(CL_API_CALL* clEnqueueSplitNDRangeKernelFLOTILLA_fn)(cl_uint count, const cl_command_queue* queues,
                                                                    const cl_properties* properties, cl_kernel kernel,
                                                                    cl_uint work_dim, const size_t* global_offset,
                                                                    const size_t* global_size, const size_t* local_size,
                                                                    cl_uint num_events, const cl_event* wait_list,
                                                                    cl_event* event);

/* ---- cl_flotilla_shared_memory: one pointer for host code and kernels ----
 *
 * The host may touch the memory whenever no unfinished kernel uses it. Pointers stored inside it mean nothing on a
 * device. */
#define cl_flotilla_shared_memory 1

typedef void*(CL_API_CALL* clSharedAllocFLOTILLA_fn)(cl_context context, const cl_properties* properties, size_t size,
                                                     cl_int* status);

typedef cl_int(CL_API_CALL* clSharedFreeFLOTILLA_fn)(cl_context context, void* pointer);

/* `pointer` is an allocation, or points into one and is aligned as a sub-buffer's origin. */
typedef cl_int(CL_API_CALL* clSetKernelArgSharedFLOTILLA_fn)(cl_kernel kernel, cl_uint index, const void* pointer);

/* Makes `size` bytes at `pointer` ordinary memory for `access`, until the next command that uses the allocation. Call
 * it before giving them to a system call, which would otherwise fail with EFAULT. It blocks until the bytes are there.
 */
typedef cl_int(CL_API_CALL* clSharedTouchFLOTILLA_fn)(cl_context context, const void* pointer, size_t size,
                                                      cl_access_flotilla access);

/* ---- Loading ---- */

/* Applies the macro X to each function's name. */
#define CL_EACH_FUNCTION_FLOTILLA(X)        \
    X(clEnqueuePlaceBufferFLOTILLA)         \
    X(clEnqueueEvictBufferFLOTILLA)         \
    X(clGetBufferResidencyFLOTILLA)         \
    X(clSetKernelArgAccessFLOTILLA)         \
    X(clEnqueueBroadcastBufferFLOTILLA)     \
    X(clEnqueueScatterBufferFLOTILLA)       \
    X(clEnqueueGatherBufferFLOTILLA)        \
    X(clEnqueueAllGatherBufferFLOTILLA)     \
    X(clEnqueueAllToAllBufferFLOTILLA)      \
    X(clEnqueueAllToAllVBufferFLOTILLA)     \
    X(clEnqueueReduceBufferFLOTILLA)        \
    X(clEnqueueAllReduceBufferFLOTILLA)     \
    X(clEnqueueReduceScatterBufferFLOTILLA) \
    X(clEnqueueScanBufferFLOTILLA)          \
    X(clSetKernelArgSliceFLOTILLA)          \
    X(clEnqueueSplitNDRangeKernelFLOTILLA)  \
    X(clSharedAllocFLOTILLA)                \
    X(clSharedFreeFLOTILLA)                 \
    X(clSetKernelArgSharedFLOTILLA)         \
    X(clSharedTouchFLOTILLA)

typedef struct cl_functions_flotilla {
#define CL_MEMBER_FLOTILLA(name) name##_fn name;
    CL_EACH_FUNCTION_FLOTILLA(CL_MEMBER_FLOTILLA)
#undef CL_MEMBER_FLOTILLA
} cl_functions_flotilla;

/* Fetches every function. Those of an extension that the platform does not list become NULL. Returns
 * CL_INVALID_PLATFORM if it has none of them, as any platform but Flotilla does. */
static inline cl_int clLoadFunctionsFLOTILLA(cl_platform_id platform, cl_functions_flotilla* functions) {
    cl_int status = CL_INVALID_PLATFORM;
    void* address;
    if (!functions) return CL_INVALID_VALUE;
#define CL_LOAD_FLOTILLA(name)                                           \
    address = clGetExtensionFunctionAddressForPlatform(platform, #name); \
    memcpy(&functions->name, &address, sizeof address);                  \
    if (address) status = CL_SUCCESS;
    CL_EACH_FUNCTION_FLOTILLA(CL_LOAD_FLOTILLA)
#undef CL_LOAD_FLOTILLA
    return status;
}

/* NOLINTEND */

#ifdef __cplusplus
}
#endif

#endif
