#include "host/partitioner/merging.hpp"

#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

using analysis::Effect;

// Always the same, as some drivers compile a kernel again for each group size.
constexpr uint64_t merge_group_size = 128;

Bytes identity_of(const Merge::Part& part) {
    const uint64_t sign = uint64_t{1} << (8 * part.width - 1);
    const uint64_t value = part.effect == Effect::signed_min                                       ? sign - 1
                           : part.effect == Effect::signed_max                                     ? sign
                           : part.effect == Effect::unsigned_min || part.effect == Effect::bit_and ? UINT64_MAX
                                                                                                   : 0;
    return copy_of(&value, part.width);
}

Task copy_on(DeviceId device, RootId from, RootId to, Range bytes) {
    return {device, task::Copy{{from, Box::of(bytes)}, {to, Box::of(bytes)}}};
}

// One device's copy of the root, which all its pieces use in turn.
struct Private {
    DeviceId device{};
    RootId root{};
    Range span;
    Region read;
};

std::vector<Private> make_private(task::Split& split, RootId root, const Merge& merge, Workspace& workspace) {
    Region merged;
    for (const Merge::Part& part : merge.parts) merged |= part.bytes;
    std::vector<Private> copies;
    std::map<DeviceId, size_t> positions;
    for (auto& [device, launch] : split.pieces) {
        const auto [position, added] = positions.emplace(device, copies.size());
        if (added) copies.push_back({device, workspace.temporary_like(root), merge.hull()});
        Private& copy = copies[position->second];
        for (Binding& binding : launch.bindings) {
            if (binding.root != root) continue;
            Accesses& accesses = binding.accesses;
            binding.root = copy.root;
            binding.hull = false;
            accesses.may_write = accesses.may_write & merged;
            accesses.must_write = {};
            copy.span = hull(copy.span, binding.view);
            if (!accesses.may_read.empty()) copy.read |= Region(accesses.may_read.hull()) - merged;
        }
    }
    return copies;
}

Task merge_task(const Private& into, const Private& from, RootId snapshot, Effect effect, const Merge::Values& values,
                const Code& code, const Planner& planner) {
    const DeviceShape& device = planner.storage().device(into.device);
    const Member& member = *std::ranges::find(code.kernel()->members, into.device, &Member::device);
    const uint64_t group = std::min(merge_group_size, member.largest_group);
    const Block& block = values.bytes;
    const Range bytes = block.extent();
    const uint64_t count = block.size() / values.width;
    const uint64_t scalar = std::gcd(std::gcd(values.width, uint64_t{8}), std::gcd(block.offset, block.pitch));
    const Range view{round_down(bytes.begin, device.alignment), bytes.end};
    task::Launch launch{
        {.program = code.merger(into.device), .global = {round_up(count, group), 1, 1}, .local = {group, 1, 1}}};
    launch.call.arguments.assign(3, arg::Memory{});
    for (const uint64_t value : {bytes.begin - view.begin, count, count / block.rows, block.pitch,
                                 values.width / scalar, scalar, uint64_t{number(effect)}})
        launch.call.arguments.emplace_back(arg::Value::copy_of(value));
    launch.bindings = {{0, into.root, view, Accesses::of(bytes, Access::read_write)},
                       {1, from.root, view, Accesses::of(bytes, Access::read)},
                       {2, effect == Effect::write ? snapshot : from.root, view, Accesses::of(bytes, Access::read)}};
    return {into.device, std::move(launch)};
}

}  // namespace

// The effects are numbered as analysis::Effect is. A value that is stored is `lanes` scalars of `width` bytes.
const char* const merge_source = R"(
#define MERGE(UNSIGNED, SIGNED) {                                                    \
    global UNSIGNED* result = (global UNSIGNED*)(into + at);                         \
    global const UNSIGNED* other = (global const UNSIGNED*)(from + at);              \
    const UNSIGNED a = *result, b = *other;                                          \
    switch (effect) {                                                                \
        case 1: {                                                                    \
            UNSIGNED changes = 0;                                                    \
            for (ulong k = 0; k < lanes; ++k) changes |= other[k] ^ ((global const UNSIGNED*)(old + at))[k]; \
            for (ulong k = 0; k < lanes && changes != 0; ++k) result[k] = other[k];  \
            break;                                                                   \
        }                                                                            \
        case 2: *result = a + b; break;                                              \
        case 3: *result = (SIGNED)a < (SIGNED)b ? a : b; break;                      \
        case 4: *result = a < b ? a : b; break;                                      \
        case 5: *result = (SIGNED)a > (SIGNED)b ? a : b; break;                      \
        case 6: *result = a > b ? a : b; break;                                      \
        case 7: *result = a & b; break;                                              \
        case 8: *result = a | b; break;                                              \
        default: *result = a ^ b;                                                    \
    }                                                                                \
}

kernel void flotilla_merge(global uchar* into, global const uchar* from, global const uchar* old, ulong first,
                           ulong count, ulong in_row, ulong pitch, ulong lanes, ulong width, ulong effect) {
    const size_t i = get_global_id(0);
    if (i >= count) return;
    const ulong row = i < in_row ? 0 : i / in_row;
    const ulong at = first + row * pitch + (i - row * in_row) * lanes * width;
    if (width == 4) MERGE(uint, int)
    else if (width == 8) MERGE(ulong, long)
    else if (width == 2) MERGE(ushort, short)
    else MERGE(uchar, char)
}
)";
static_assert(number(Effect::write) == 1 && number(Effect::signed_max) == 5 && number(Effect::bit_xor) == 9);

void merge_around(task::Split& split, RootId root, const Merge& merge, const Code& code, Workspace& workspace,
                  std::vector<Task>& before, std::vector<Task>& after) {
    const std::vector<Private> copies = make_private(split, root, merge, workspace);
    const Private& first = copies.front();
    std::vector<DeviceId> devices;
    for (const Private& copy : copies) {
        devices.push_back(copy.device);
        before.push_back(
            {copy.device,
             task::Place{.root = copy.root, .range = copy.span, .devices = {copy.device}, .discard = true}});
        for (const Block& block : copy.read.blocks())
            for (uint64_t row = 0; row < block.rows; ++row)
                before.push_back(copy_on(copy.device, root, copy.root, block.row(row)));
    }

    // Bytes that were never written may differ from device to device, and a copy of them does not.
    const RootId snapshot = workspace.temporary(merge.hull().end);
    for (const Merge::Part& part : merge.parts) {
        if (part.effect == Effect::write) {
            before.push_back(copy_on(first.device, root, snapshot, part.bytes));
            before.push_back({first.device, task::Place{snapshot, part.bytes, devices}});
            for (const Private& copy : copies) before.push_back(copy_on(copy.device, snapshot, copy.root, part.bytes));
        } else {
            before.push_back(copy_on(first.device, root, first.root, part.bytes));
            for (const Private& copy : std::span(copies).subspan(1))
                before.push_back({copy.device, task::Fill{copy.root, part.bytes, identity_of(part)}});
        }
        // Wider values are taken whole after their bytes were taken one by one.
        std::vector<Merge::Values> passes{{Block::of(part.bytes), part.width}};
        passes.insert(passes.end(), part.wider.begin(), part.wider.end());
        for (size_t step = 1; step < copies.size(); step *= 2)
            for (size_t i = 0; i + step < copies.size(); i += 2 * step)
                for (const Merge::Values& values : passes)
                    after.push_back(merge_task(copies[i], copies[i + step], snapshot, part.effect, values, code,
                                               workspace.planner()));
        after.push_back(copy_on(first.device, first.root, root, part.bytes));
    }
}

}  // namespace flotilla::partition
