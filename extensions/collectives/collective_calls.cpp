// cl_flotilla_collectives' functions.
#include "extensions/collectives/collective.hpp"
#include "extensions/common/extensions.hpp"
#include "extensions/lowering/exchanges.hpp"
#include "host/api/call.hpp"
#include "host/api/geometry.hpp"

namespace flotilla::api {
namespace {

using collectives::At;
using Queues = const cl_command_queue*;
using Buffers = const cl_buffer_at_flotilla*;

// Steps from one member's label to the next.
constexpr uint64_t same_for_all = 0;
constexpr uint64_t own_for_each = 1;

cl_int clEnqueueBroadcastBufferFLOTILLA(cl_uint count, Queues queues, const cl_properties* properties, Buffers one_src,
                                        Buffers dst, size_t size, cl_uint wait_count, const cl_event* waits,
                                        cl_event* event) {
    return api_call([&] {
        Collective call(count, queues, properties);
        const At from = call.take(one_src, 0, 0, {Extent::source, size});
        const auto to = call.take_each(dst, {Extent::destination, size}, same_for_all);
        call.enqueue(CL_COMMAND_BROADCAST_BUFFER_FLOTILLA, "broadcast",
                     broadcast(call.team(), from, call.home_of(from, size), to, size), {wait_count, waits, event});
    });
}

cl_int clEnqueueScatterBufferFLOTILLA(cl_uint count, Queues queues, const cl_properties* properties, Buffers one_src,
                                      Buffers dst, size_t size_each, cl_uint wait_count, const cl_event* waits,
                                      cl_event* event) {
    return api_call([&] {
        Collective call(count, queues, properties);
        const At from = call.take(one_src, 0, 0, {.role = Extent::source, .block_size = size_each, .blocks = count});
        const auto to = call.take_each(dst, {Extent::destination, size_each}, own_for_each);
        call.enqueue(CL_COMMAND_SCATTER_BUFFER_FLOTILLA, "scatter", scatter(call.team(), from, to, size_each),
                     {wait_count, waits, event});
    });
}

cl_int clEnqueueGatherBufferFLOTILLA(cl_uint count, Queues queues, const cl_properties* properties, Buffers src,
                                     Buffers one_dst, size_t size_each, cl_uint wait_count, const cl_event* waits,
                                     cl_event* event) {
    return api_call([&] {
        Collective call(count, queues, properties);
        const auto from = call.take_each(src, {Extent::source, size_each}, own_for_each);
        const At to = call.take(one_dst, 0, 0, {.role = Extent::destination, .block_size = size_each, .blocks = count});
        call.enqueue(CL_COMMAND_GATHER_BUFFER_FLOTILLA, "gather", gather(call.team(), from, to, size_each),
                     {wait_count, waits, event});
    });
}

cl_int clEnqueueAllGatherBufferFLOTILLA(cl_uint count, Queues queues, const cl_properties* properties, Buffers src,
                                        Buffers dst, size_t size_each, cl_uint wait_count, const cl_event* waits,
                                        cl_event* event) {
    return api_call([&] {
        Collective call(count, queues, properties);
        const auto from = call.take_each(src, {Extent::source, size_each}, own_for_each);
        const auto to =
            call.take_each(dst, {.role = Extent::destination, .block_size = size_each, .blocks = count}, same_for_all);
        call.enqueue(CL_COMMAND_ALL_GATHER_BUFFER_FLOTILLA, "all-gather", all_gather(call.team(), from, to, size_each),
                     {wait_count, waits, event});
    });
}

cl_int clEnqueueAllToAllBufferFLOTILLA(cl_uint count, Queues queues, const cl_properties* properties, Buffers src,
                                       Buffers dst, size_t size_each, cl_uint wait_count, const cl_event* waits,
                                       cl_event* event) {
    return api_call([&] {
        Collective call(count, queues, properties);
        const auto rows = call.take_each(src, {Extent::source, size_each, 0, count}, count);
        const auto columns = call.take_each(dst, {Extent::destination, size_each, 0, count, count}, own_for_each);
        std::vector<At> from;
        std::vector<At> to;
        for (size_t i = 0; i < count; ++i) {
            for (size_t j = 0; j < count; ++j) {
                from.push_back(rows[i] + j * size_each);
                to.push_back(columns[j] + i * size_each);
            }
        }
        const std::vector<uint64_t> sizes(from.size(), size_each);
        call.enqueue(CL_COMMAND_ALL_TO_ALL_BUFFER_FLOTILLA, "all-to-all", all_to_all(call.team(), from, to, sizes),
                     {wait_count, waits, event});
    });
}

cl_int clEnqueueAllToAllVBufferFLOTILLA(cl_uint count, Queues queues, const cl_properties* properties, Buffers src,
                                        Buffers dst, const size_t* sizes, cl_uint wait_count, const cl_event* waits,
                                        cl_event* event) {
    return api_call([&] {
        Collective call(count, queues, properties);
        require(src != nullptr && dst != nullptr && sizes != nullptr, CL_INVALID_VALUE, "a list is null");
        const std::vector<uint64_t> each(sizes, sizes + call.size() * call.size());
        std::vector<At> from(each.size());
        std::vector<At> to(each.size());
        for (size_t entry = 0; entry < each.size(); ++entry) {
            if (each[entry] == 0) continue;
            from[entry] = call.take(src, entry, entry / count, {Extent::source, each[entry], entry});
            to[entry] = call.take(dst, entry, entry % count, {Extent::destination, each[entry], entry});
        }
        call.enqueue(CL_COMMAND_ALL_TO_ALL_V_BUFFER_FLOTILLA, "all-to-all", all_to_all(call.team(), from, to, each),
                     {wait_count, waits, event});
    });
}

cl_int clEnqueueReduceBufferFLOTILLA(cl_uint count, Queues queues, const cl_properties* properties, Buffers src,
                                     Buffers one_dst, size_t elements, cl_uint type, cl_uint operation,
                                     cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Collective call(count, queues, properties);
        const auto reduction = call.reduce_with(type, operation);
        const uint64_t size = checked_product(elements, reduction.element_size);
        const auto from = call.take_each(src, {Extent::source, size}, same_for_all);
        const At to = call.take(one_dst, 0, 0, {Extent::destination, size});
        call.enqueue(CL_COMMAND_REDUCE_BUFFER_FLOTILLA, "reduce", reduce(call.team(), from, to, elements, reduction),
                     {wait_count, waits, event});
    });
}

cl_int clEnqueueAllReduceBufferFLOTILLA(cl_uint count, Queues queues, const cl_properties* properties, Buffers src,
                                        Buffers dst, size_t elements, cl_uint type, cl_uint operation,
                                        cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Collective call(count, queues, properties);
        const auto reduction = call.reduce_with(type, operation);
        const uint64_t size = checked_product(elements, reduction.element_size);
        const auto from = call.take_each(src, {Extent::source, size}, same_for_all);
        const auto to = call.take_each(dst, {Extent::destination, size}, same_for_all);
        call.enqueue(CL_COMMAND_ALL_REDUCE_BUFFER_FLOTILLA, "all-reduce",
                     all_reduce(call.team(), from, to, elements, reduction), {wait_count, waits, event});
    });
}

cl_int clEnqueueReduceScatterBufferFLOTILLA(cl_uint count, Queues queues, const cl_properties* properties, Buffers src,
                                            Buffers dst, size_t elements, cl_uint type, cl_uint operation,
                                            cl_uint wait_count, const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Collective call(count, queues, properties);
        const auto reduction = call.reduce_with(type, operation);
        const uint64_t size = checked_product(elements, reduction.element_size);
        const auto from = call.take_each(
            src, {.role = Extent::source, .block_size = size, .blocks = count, .label_step = 0}, own_for_each);
        const auto to = call.take_each(dst, {Extent::destination, size}, own_for_each);
        call.enqueue(CL_COMMAND_REDUCE_SCATTER_BUFFER_FLOTILLA, "reduce-scatter",
                     reduce_scatter(call.team(), from, to, elements, reduction), {wait_count, waits, event});
    });
}

cl_int clEnqueueScanBufferFLOTILLA(cl_uint count, Queues queues, const cl_properties* properties, Buffers src,
                                   Buffers dst, size_t elements, cl_uint type, cl_uint operation, cl_uint wait_count,
                                   const cl_event* waits, cl_event* event) {
    return api_call([&] {
        Collective call(count, queues, properties);
        const auto reduction = call.reduce_with(type, operation);
        const uint64_t size = checked_product(elements, reduction.element_size);
        const auto from = call.take_each(src, {Extent::source, size}, own_for_each);
        const auto to = call.take_each(dst, {Extent::destination, size}, own_for_each);
        call.enqueue(CL_COMMAND_SCAN_BUFFER_FLOTILLA, "scan", scan(call.team(), from, to, elements, reduction),
                     {wait_count, waits, event});
    });
}

}  // namespace

Extension collectives_extension() {
    return {"cl_flotilla_collectives",
            {FLOTILLA_FUNCTION(clEnqueueBroadcastBufferFLOTILLA), FLOTILLA_FUNCTION(clEnqueueScatterBufferFLOTILLA),
             FLOTILLA_FUNCTION(clEnqueueGatherBufferFLOTILLA), FLOTILLA_FUNCTION(clEnqueueAllGatherBufferFLOTILLA),
             FLOTILLA_FUNCTION(clEnqueueAllToAllBufferFLOTILLA), FLOTILLA_FUNCTION(clEnqueueAllToAllVBufferFLOTILLA),
             FLOTILLA_FUNCTION(clEnqueueReduceBufferFLOTILLA), FLOTILLA_FUNCTION(clEnqueueAllReduceBufferFLOTILLA),
             FLOTILLA_FUNCTION(clEnqueueReduceScatterBufferFLOTILLA), FLOTILLA_FUNCTION(clEnqueueScanBufferFLOTILLA)}};
}

}  // namespace flotilla::api
