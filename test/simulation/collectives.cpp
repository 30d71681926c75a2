// Collectives as the extension lowers them, with MPI's meaning.
#include "extensions/lowering/exchanges.hpp"
#include "extensions/lowering/reductions.hpp"
#include "program.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::test {

namespace {

using collectives::At;

// A block of a destination, which is the sum of some blocks of the sources.
struct Delivery {
    At to;
    std::vector<At> from;
};

const collectives::Reduction byte_sum{1, [](DeviceId, const collectives::Combination& combination) {
                                          return KernelCall{.kernel = sum_kernel,
                                                            .arguments = {arg::Memory{}, arg::Memory{}, arg::Memory{},
                                                                          arg::Value::of(wire::encode(combination))}};
                                      }};

void deliver(Model& model, const std::vector<Delivery>& deliveries, uint64_t size) {
    for (const Delivery& delivery : deliveries) {
        Cells sum(size, std::byte{0});
        for (const At from : delivery.from) {
            const Cells term = model.read({from.root, {from.offset, size}});
            for (size_t i = 0; i < size; ++i)
                sum[i] = sum[i] && term[i] ? Cell(std::byte(int(*sum[i]) + int(*term[i]))) : std::nullopt;
        }
        model.write({delivery.to.root, {delivery.to.offset, size}}, sum);
    }
}

}  // namespace

KernelWrite run_sum_kernel(const KernelCall& call, const std::vector<ByteView>& memories) {
    const auto [count, at] = wire::decode<collectives::Combination>(std::get<arg::Value>(call.arguments[3]).view());
    KernelWrite write{0, offsets_of({at[0], count})};
    for (uint64_t i = 0; i < count && !memories.empty(); ++i)
        write.bytes.push_back(std::byte(int(memories[1][at[1] + i]) + int(memories[2][at[2] + i])));
    return write;
}

RandomProgram::Draft RandomProgram::collective() {
    const uint64_t count = dice_.between(1, 5);
    const uint64_t size = dice_.between(1, 30);
    collectives::Team team{{}, {.small = 8, .segment = 8}};
    std::vector<At> src;
    std::vector<At> dst;
    Draft draft{.may_not_fit = true};
    for (uint64_t i = 0; i < count; ++i) {
        const DeviceId device = draw_device();
        scratch_.push_back(cluster_.planner().storage().create_root({team.tuning.scratch_size()}));
        team.members.push_back(
            {device, cluster_.devices()[number(device)].site.node, device_alignment, scratch_.back()});
        const RootId source = create_buffer(count * size + 3);
        submit(dice_.among(lanes_), write(draw_device(), {source, {3, count * size}}));
        src.push_back({source, 3});
        dst.push_back({create_buffer(count * size + 1), 1});
        draft.reads.push_back({source, {3, count * size}});
        draft.writes.push_back({dst.back().root, {1, count * size}});
    }

    const uint64_t kind = dice_.below(9);
    std::vector<Delivery> deliveries;
    for (uint64_t i = 0; i < count; ++i) {
        std::vector<At> blocks;
        for (uint64_t j = 0; j < count; ++j) {
            blocks.push_back(src[j] + i * size);
            if (kind == 3) deliveries.push_back({dst[i] + j * size, {src[j]}});
            if (kind == 4) deliveries.push_back({dst[i] + j * size, {blocks.back()}});
        }
        if (kind == 0) deliveries.push_back({dst[i], {src[0]}});
        if (kind == 1) deliveries.push_back({dst[i], {blocks[0]}});
        if (kind == 2) deliveries.push_back({dst[0] + i * size, {src[i]}});
        if (kind == 6 || (kind == 5 && i == 0)) deliveries.push_back({dst[i], src});
        if (kind == 7) deliveries.push_back({dst[i], blocks});
        if (kind == 8) deliveries.push_back({dst[i], {src.data(), src.data() + i + 1}});
    }
    if (kind == 0) draft.tasks = broadcast(team, src[0], std::nullopt, dst, size);
    if (kind == 1) draft.tasks = scatter(team, src[0], dst, size);
    if (kind == 2) draft.tasks = gather(team, src, dst[0], size);
    if (kind == 3) draft.tasks = all_gather(team, src, dst, size);
    if (kind == 4) {
        std::vector<At> from;
        std::vector<At> to;
        for (uint64_t block = 0; block < count * count; ++block) {
            from.push_back(src[block / count] + block % count * size);
            to.push_back(dst[block % count] + block / count * size);
        }
        draft.tasks = all_to_all(team, from, to, std::vector(count * count, size));
    }
    if (kind == 5) draft.tasks = reduce(team, src, dst[0], size, byte_sum);
    if (kind == 6) draft.tasks = all_reduce(team, src, dst, size, byte_sum);
    if (kind == 7) draft.tasks = reduce_scatter(team, src, dst, size, byte_sum);
    if (kind == 8) draft.tasks = scan(team, src, dst, size, byte_sum);
    draft.meaning = [=](Model& model, bool) { deliver(model, deliveries, size); };
    return draft;
}

}  // namespace flotilla::test
