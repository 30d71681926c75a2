// Every collective against a reference on the host.
#include <cmath>
#include <set>

#include "extended_rig.hpp"

namespace flotilla::testing {
namespace {

// Participants are dealt round the devices from the last one backwards, so five put two on a device and none are in
// rank order. Each block has a word before and after it that must stay as it is.
struct Party : ExtendedRig {
    static constexpr cl_uint fence = 0xFE11CE;

    cl_uint count = 0;
    std::vector<Queue> own_queues;
    std::vector<cl_command_queue> group;
    std::vector<Memory> kept;

    void gather_party(cl_uint participants) {
        count = participants;
        for (size_t i = 0; i < count; ++i) group.push_back(own_queues.emplace_back(queue(device_of(i))));
    }

    cl_device_id device_of(size_t participant) const { return devices[size() - 1 - participant % size()]; }

    template <class T>
    At block(size_t participant, std::vector<T> values) {
        values.insert(values.begin(), T(fence));
        values.push_back(T(fence));
        return {kept.emplace_back(buffer_on(group[participant], values)), sizeof(T)};
    }

    template <class T>
    std::vector<At> blocks(const std::vector<std::vector<T>>& values) {
        std::vector<At> made;
        for (size_t i = 0; i < values.size(); ++i) made.push_back(block(i, values[i]));
        return made;
    }

    std::vector<At> empty_blocks(size_t words) { return blocks(std::vector(count, Words(words))); }

    std::vector<Words> random_inputs(size_t words) {
        std::vector<Words> inputs;
        for (size_t i = 0; i < count; ++i) inputs.push_back(random_words(words));
        return inputs;
    }

    // Reads through the participant's own queue, with no wait but the collective's turn in it.
    template <class T>
    void check_holds(size_t participant, At at, std::vector<T> expected) {
        CAPTURE(participant);
        const size_t bytes = expected.size() * sizeof(T);
        expected.insert(expected.begin(), T(fence));
        expected.push_back(T(fence));
        CHECK(same_bits(read<T>(group[participant], at.buffer, expected.size()), expected));
        CHECK(resident(at.buffer, at.offset, bytes, device_of(participant)) == bytes);
    }

    template <class T>
    void check_operation(cl_uint type, cl_uint operation, T (*combine)(T, T)) {
        CAPTURE(type, operation);
        std::vector<std::vector<T>> inputs(count, std::vector<T>(21));
        // Floats are small whole numbers, whose sums and products are exact in any order.
        for (auto& input : inputs)
            for (T& value : input) value = std::is_integral_v<T> ? T(random()) : T(int(random() % 20) * 2 - 19);
        std::vector<T> expected = inputs[0];
        for (size_t i = 1; i < count; ++i)
            std::transform(expected.begin(), expected.end(), inputs[i].begin(), expected.begin(), combine);
        const auto data = blocks(inputs);
        CL(fl.clEnqueueReduceBufferFLOTILLA(count, group.data(), nullptr, data.data(), data.data(), expected.size(),
                                            type, operation, NO_EVENTS));
        check_holds(0, data[0], expected);
    }

    template <class T, class Wrapping = T>
    void check_type(cl_uint type) {
        check_operation<T>(type, CL_REDUCE_SUM_FLOTILLA, [](T x, T y) { return T(Wrapping(x) + Wrapping(y)); });
        check_operation<T>(type, CL_REDUCE_PRODUCT_FLOTILLA, [](T x, T y) { return T(Wrapping(x) * Wrapping(y)); });
        check_operation<T>(type, CL_REDUCE_MIN_FLOTILLA, [](T x, T y) { return std::min(x, y); });
        check_operation<T>(type, CL_REDUCE_MAX_FLOTILLA, [](T x, T y) { return std::max(x, y); });
    }
};

Words part(const Words& words, size_t index, size_t each) {
    return {words.begin() + long(index * each), words.begin() + long((index + 1) * each)};
}

Words joined(const std::vector<Words>& parts) {
    Words whole;
    for (const Words& each : parts) whole.insert(whole.end(), each.begin(), each.end());
    return whole;
}

Words sum_of_first(size_t count, const std::vector<Words>& inputs) {
    Words sum(inputs[0].size());
    for (size_t i = 0; i < count; ++i)
        for (size_t k = 0; k < sum.size(); ++k) sum[k] += inputs[i][k];
    return sum;
}

// One size for the trees, and one that takes several segments of the pipelines and rings.
constexpr size_t few_words = 7;
constexpr size_t many_words = 150'001;

#define GROUP count, group.data(), nullptr
#define UINT_SUM CL_ELEMENT_UINT_FLOTILLA, CL_REDUCE_SUM_FLOTILLA

}  // namespace

TEST_CASE_METHOD(Party, "collectives that move bytes agree with the host", "[collectives]") {
    gather_party(GENERATE(1u, 2u, 3u, 5u));
    const size_t words = GENERATE(as<size_t>{}, few_words, many_words);
    const size_t bytes = words * sizeof(cl_uint);
    CAPTURE(count, words);

    SECTION("broadcast, from the last participant") {
        const Words input = random_words(words);
        const At src = block(count - 1, input);
        const auto dst = empty_blocks(words);
        CL(fl.clEnqueueBroadcastBufferFLOTILLA(GROUP, &src, dst.data(), bytes, NO_EVENTS));
        for (size_t i = 0; i < count; ++i) check_holds(i, dst[i], input);
    }
    SECTION("scatter") {
        const Words input = random_words(count * words);
        const At src = block(0, input);
        const auto dst = empty_blocks(words);
        CL(fl.clEnqueueScatterBufferFLOTILLA(GROUP, &src, dst.data(), bytes, NO_EVENTS));
        for (size_t i = 0; i < count; ++i) check_holds(i, dst[i], part(input, i, words));
    }
    SECTION("gather") {
        const auto inputs = random_inputs(words);
        const At dst = block(count - 1, Words(count * words));
        CL(fl.clEnqueueGatherBufferFLOTILLA(GROUP, blocks(inputs).data(), &dst, bytes, NO_EVENTS));
        check_holds(0, dst, joined(inputs));
    }
    SECTION("all-gather") {
        const auto inputs = random_inputs(words);
        const auto dst = empty_blocks(count * words);
        CL(fl.clEnqueueAllGatherBufferFLOTILLA(GROUP, blocks(inputs).data(), dst.data(), bytes, NO_EVENTS));
        for (size_t i = 0; i < count; ++i) check_holds(i, dst[i], joined(inputs));
    }
    SECTION("all-to-all") {
        const auto inputs = random_inputs(count * words);
        const auto dst = empty_blocks(count * words);
        CL(fl.clEnqueueAllToAllBufferFLOTILLA(GROUP, blocks(inputs).data(), dst.data(), bytes, NO_EVENTS));
        for (size_t to = 0; to < count; ++to) {
            std::vector<Words> column;
            for (const Words& input : inputs) column.push_back(part(input, to, words));
            check_holds(to, dst[to], joined(column));
        }
    }
    SECTION("all-to-all with sizes of their own, some of them 0") {
        std::vector<Words> inputs;
        std::vector<At> src, dst;
        std::vector<size_t> sizes;
        for (size_t entry = 0; entry < size_t(count) * count; ++entry) {
            const Words& input = inputs.emplace_back(random_words(entry % 4 == 1 ? 0 : 1 + random() % words));
            sizes.push_back(input.size() * sizeof(cl_uint));
            src.push_back(input.empty() ? At{} : block(entry / count, input));
            dst.push_back(input.empty() ? At{} : block(entry % count, Words(input.size())));
        }
        CL(fl.clEnqueueAllToAllVBufferFLOTILLA(GROUP, src.data(), dst.data(), sizes.data(), NO_EVENTS));
        for (size_t entry = 0; entry < inputs.size(); ++entry)
            if (sizes[entry] > 0) check_holds(entry % count, dst[entry], inputs[entry]);
    }
}

TEST_CASE_METHOD(Party, "reductions agree with the host, in place too", "[collectives]") {
    gather_party(GENERATE(1u, 2u, 3u, 5u));
    const size_t words = GENERATE(as<size_t>{}, few_words, many_words);
    const bool in_place = GENERATE(false, true);
    CAPTURE(count, words, in_place);

    SECTION("reduce") {
        const auto inputs = random_inputs(words);
        const auto src = blocks(inputs);
        const At dst = in_place ? src.back() : block(0, Words(words));
        CL(fl.clEnqueueReduceBufferFLOTILLA(GROUP, src.data(), &dst, words, UINT_SUM, NO_EVENTS));
        check_holds(0, dst, sum_of_first(count, inputs));
        for (size_t i = 0; i + 1 < count; ++i) check_holds(i, src[i], inputs[i]);
    }
    SECTION("all-reduce") {
        const auto inputs = random_inputs(3 * words);
        const auto src = blocks(inputs), dst = in_place ? src : empty_blocks(3 * words);
        CL(fl.clEnqueueAllReduceBufferFLOTILLA(GROUP, src.data(), dst.data(), 3 * words, UINT_SUM, NO_EVENTS));
        const Words sum = sum_of_first(count, inputs);
        for (size_t i = 0; i < count; ++i) check_holds(i, dst[i], sum);
    }
    SECTION("reduce-scatter") {
        const auto inputs = random_inputs(count * words);
        const auto src = blocks(inputs), dst = in_place ? src : empty_blocks(words);
        CL(fl.clEnqueueReduceScatterBufferFLOTILLA(GROUP, src.data(), dst.data(), words, UINT_SUM, NO_EVENTS));
        const Words sum = sum_of_first(count, inputs);
        for (size_t i = 0; i < count; ++i) {
            Words expected = in_place ? inputs[i] : Words(words);
            std::copy_n(part(sum, i, words).begin(), words, expected.begin());
            check_holds(i, dst[i], expected);
        }
    }
    SECTION("scan") {
        const auto inputs = random_inputs(words);
        const auto src = blocks(inputs), dst = in_place ? src : empty_blocks(words);
        CL(fl.clEnqueueScanBufferFLOTILLA(GROUP, src.data(), dst.data(), words, UINT_SUM, NO_EVENTS));
        for (size_t i = 0; i < count; ++i) check_holds(i, dst[i], sum_of_first(i + 1, inputs));
    }
}

TEST_CASE_METHOD(Party, "participants may share one buffer", "[collectives]") {
    gather_party(GENERATE(2u, 5u));
    const size_t words = GENERATE(as<size_t>{}, few_words, many_words);
    const size_t bytes = words * sizeof(cl_uint);
    const auto inputs = random_inputs(words);
    CAPTURE(count, words);

    std::vector<At> dst(count, block(0, inputs[0]));
    Words expected = inputs[0];
    SECTION("broadcast") { CL(fl.clEnqueueBroadcastBufferFLOTILLA(GROUP, dst.data(), dst.data(), bytes, NO_EVENTS)); }
    SECTION("all-reduce") {
        CL(fl.clEnqueueAllReduceBufferFLOTILLA(GROUP, blocks(inputs).data(), dst.data(), words, UINT_SUM, NO_EVENTS));
        expected = sum_of_first(count, inputs);
    }
    SECTION("all-gather in place") {
        dst.assign(count, block(0, Words(count * words)));
        std::vector<At> src;
        for (size_t i = 0; i < count; ++i) {
            write(group[i], dst[i].buffer, inputs[i], 1 + i * words);
            src.push_back({dst[i].buffer, dst[i].offset + i * bytes});
        }
        CL(fl.clEnqueueAllGatherBufferFLOTILLA(GROUP, src.data(), dst.data(), bytes, NO_EVENTS));
        expected = joined(inputs);
    }
    for (size_t i = 0; i < count; ++i) check_holds(i, dst[i], expected);
}

TEST_CASE_METHOD(Party, "every element type has every operation", "[types]") {
    gather_party(2);
    check_type<cl_int, cl_uint>(CL_ELEMENT_INT_FLOTILLA);
    check_type<cl_uint>(CL_ELEMENT_UINT_FLOTILLA);
    check_type<cl_long, cl_ulong>(CL_ELEMENT_LONG_FLOTILLA);
    check_type<cl_ulong>(CL_ELEMENT_ULONG_FLOTILLA);
    check_type<cl_float>(CL_ELEMENT_FLOAT_FLOTILLA);
    check_type<cl_double>(CL_ELEMENT_DOUBLE_FLOTILLA);

    const auto data = blocks<float>({{NAN, 1}, {2, NAN}});
    CL(fl.clEnqueueReduceBufferFLOTILLA(GROUP, data.data(), data.data(), 2, CL_ELEMENT_FLOAT_FLOTILLA,
                                        CL_REDUCE_MIN_FLOTILLA, NO_EVENTS));
    check_holds<float>(0, data[0], {2, 1});
}

TEST_CASE_METHOD(Party, "a sum of floats has the same bits on every run and participant", "[types]") {
    gather_party(5);
    const size_t elements = GENERATE(as<size_t>{}, few_words, many_words);
    std::vector<std::vector<float>> inputs(count, std::vector<float>(elements));
    for (auto& input : inputs)
        for (float& value : input) value = float(int(random())) / float(1 + random() % 100'000);
    const auto src = blocks(inputs);
    std::set<std::vector<float>> results;
    for (int run = 0; run < 3; ++run) {
        const auto dst = empty_blocks(elements);
        CL(fl.clEnqueueAllReduceBufferFLOTILLA(GROUP, src.data(), dst.data(), elements, CL_ELEMENT_FLOAT_FLOTILLA,
                                               CL_REDUCE_SUM_FLOTILLA, NO_EVENTS));
        for (size_t i = 0; i < count; ++i) results.insert(read<float>(group[i], dst[i].buffer, elements, 1));
    }
    CHECK(results.size() == 1);
}

TEST_CASE_METHOD(Party, "a collective takes its turn in every queue, and has one event", "[collectives]") {
    gather_party(3);
    const std::vector<Memory> x{buffer_of(Words{1}), buffer_of(Words{2}), buffer_of(Words{3})};
    const std::vector<At> data{{x[0], 0}, {x[1], 0}, {x[2], 0}};
    const Event gate = user_event();
    apply(group[2], "add", x[2], 10u, {gate});
    Event done;
    CL(fl.clEnqueueAllReduceBufferFLOTILLA(GROUP, data.data(), data.data(), 1, UINT_SUM, 0, nullptr, done.out()));
    apply(group[1], "add", x[1], 100u);
    CHECK(status_of(done) == CL_QUEUED);
    CHECK(info<cl_command_queue>(clGetEventInfo, done, CL_EVENT_COMMAND_QUEUE) == group[0]);
    CHECK(info<cl_command_type>(clGetEventInfo, done, CL_EVENT_COMMAND_TYPE) == CL_COMMAND_ALL_REDUCE_BUFFER_FLOTILLA);
    CL(clSetUserEventStatus(gate, CL_COMPLETE));
    wait({done});
    CHECK(contents(a, x[0]) == Words{16});
    CHECK(contents(group[1], x[1]) == Words{116});

    const Event failing = user_event();
    CL(fl.clEnqueueAllReduceBufferFLOTILLA(GROUP, data.data(), data.data(), 1, UINT_SUM, 1, failing.address(),
                                           done.out()));
    CL(clSetUserEventStatus(failing, -1));
    CHECK(clWaitForEvents(1, done.address()) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    CHECK(contents(a, x[0]) == Words{16});
}

TEST_CASE_METHOD(Party, "reductions that follow each other unawaited keep their scratch apart", "[collectives]") {
    gather_party(3);
    group[0] = own_queues.emplace_back(queue(device_of(0), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
    std::vector<std::pair<std::vector<At>, Words>> rounds;
    for (size_t round = 0; round < 6; ++round) {
        const auto inputs = random_inputs(round % 2 == 0 ? many_words : few_words);
        rounds.emplace_back(blocks(inputs), sum_of_first(count, inputs));
    }
    const std::vector<cl_command_queue> one_queue(count, group[0]);
    for (const auto& [data, sum] : rounds)
        CL(fl.clEnqueueAllReduceBufferFLOTILLA(count, one_queue.data(), nullptr, data.data(), data.data(), sum.size(),
                                               UINT_SUM, NO_EVENTS));
    CL(clFinish(group[0]));
    for (const auto& [data, sum] : rounds) check_holds(0, data.back(), sum);
}

TEST_CASE_METHOD(Party, "reductions keep their own promises, and fit a small device", "[.][checked][capped]") {
    gather_party(3);
    const size_t words = GENERATE(as<size_t>{}, few_words, 4 * many_words);
    const auto inputs = random_inputs(words);
    const auto data = blocks(inputs);
    CL(fl.clEnqueueAllReduceBufferFLOTILLA(GROUP, data.data(), data.data(), words, UINT_SUM, NO_EVENTS));
    for (size_t i = 0; i < count; ++i)
        CHECK(same_bits(read<cl_uint>(group[i], data[i].buffer, words, 1), sum_of_first(count, inputs)));
}

}  // namespace flotilla::testing
