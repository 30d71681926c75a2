// Each kind of command, with what it means.
#include "program.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::test {

namespace {

Box box_at(ByteSpan memory) { return {reinterpret_cast<uintptr_t>(memory.data()), memory.size()}; }

Box relative_to(Range view, Box part) {
    part.offset -= view.begin;
    return part;
}

Cells cells_at(ByteView memory, const Box& box) {
    Cells cells;
    for (const uint64_t offset : offsets_of(box)) cells.emplace_back(memory[offset]);
    return cells;
}

void compare(const Cells& expected, ByteView got) {
    for (size_t i = 0; i < got.size(); ++i)
        insist(!expected[i] || *expected[i] == got[i], "byte {} of {} that were read is wrong", i, got.size());
}

}  // namespace

KernelWrite run_fake_kernel(const KernelCall& call, const std::vector<ByteView>& memories) {
    if (call.kernel == sum_kernel) return run_sum_kernel(call, memories);
    const auto mix = wire::decode<Mix>(std::get<arg::Value>(call.arguments[2]).view());
    require(!mix.refused, CL_INVALID_WORK_GROUP_SIZE, "the driver refused");
    if (memories.empty()) return {};
    KernelWrite write{1, offsets_of(mix.out)};
    for (const Cell& cell : mix.apply(cells_at(memories[0], mix.in), cells_at(memories[1], mix.out)))
        write.bytes.push_back(cell.value_or(std::byte{0}));
    return write;
}

// Of `size` bytes, below `limit`.
Box RandomProgram::draw_box(uint64_t size, uint64_t limit) {
    const uint64_t rows = dice_.between(1, 12);
    Box box{0, size};
    if (size % rows == 0) box = {0, size / rows, rows, std::min(size / rows + dice_.below(8), limit / rows)};
    box.offset = dice_.between(0, limit - box.extent().end);
    return box;
}

// Often a column, with a pitch that others have too.
Box RandomProgram::draw_part(Range whole) {
    const uint64_t pitch = dice_.one_in(3) ? dice_.between(2, 13) : 4 * dice_.between(1, 2);
    if (dice_.one_in(2) || whole.size() < 2 * pitch) return Box::of(dice_.part_of(whole));
    Box box{0, dice_.between(1, pitch - 1), dice_.between(2, whole.size() / pitch), pitch};
    box.offset = dice_.between(whole.begin, whole.end - box.extent().end);
    return box;
}

RootBox RandomProgram::draw_region() {
    const Buffer& buffer = dice_.among(buffers_);
    if (dice_.one_in(3)) return {buffer.root, draw_part({0, buffer.size})};
    return {buffer.root, draw_box(dice_.part_of({0, buffer.size}).size(), buffer.size)};
}

RandomProgram::Draft RandomProgram::write(DeviceId device, const RootBox& to) {
    const ByteSpan source = cluster_.application_memory(to.box.size());
    const Bytes bytes = dice_.bytes(source.size());
    std::copy(bytes.begin(), bytes.end(), source.begin());
    return {{{device, task::Write{box_at(source), to}}}, {}, {to}, [=](Model& model, bool) {
                model.write(to, cells_of(bytes));
            }};
}

RandomProgram::Draft RandomProgram::read(DeviceId device, const RootBox& from) {
    const ByteSpan target = cluster_.application_memory(from.box.size());
    std::fill(target.begin(), target.end(), std::byte{0xEE});
    return {{{device, task::Read{from, box_at(target)}}}, {from}, {}, [=](Model& model, bool succeeded) {
                if (succeeded) compare(model.read(from), target);
            }};
}

RandomProgram::Draft RandomProgram::fill(DeviceId device) {
    const Buffer& buffer = dice_.among(buffers_);
    const Range range = dice_.part_of({0, buffer.size});
    const RootBox to{buffer.root, Box::of(range)};
    const Bytes pattern = dice_.bytes(1);
    return {{{device, task::Fill{to.root, range, pattern}}}, {}, {to}, [=](Model& model, bool) {
                model.write(to, cells_of(pattern));
            }};
}

RandomProgram::Draft RandomProgram::copy(DeviceId device) {
    for (;;) {
        const Buffer& source = dice_.among(buffers_);
        const Buffer& target = dice_.among(buffers_);
        const uint64_t size = dice_.between(1, std::min(source.size, target.size));
        const RootBox from{source.root, draw_box(size, source.size)};
        const RootBox to{target.root, draw_box(size, target.size)};
        if (from.root == to.root && overlap(from.box.extent(), to.box.extent())) continue;
        return {{{device, task::Copy{from, to}}}, {from}, {to}, [=](Model& model, bool) {
                    model.write(to, model.read(from));
                }};
    }
}

// It reads `from`, may write `may_write`, and writes `to`, which is a part of that.
RandomProgram::Draft RandomProgram::launch(DeviceId device, const RootBox& from, const RootBox& to,
                                           const Box& may_write) {
    const auto view_around = [&](RootId root, Range bytes) {
        const uint64_t size = std::as_const(cluster_.planner().storage()).root(root).shape.size;
        return Range{round_down(dice_.between(0, bytes.begin), device_alignment), dice_.between(bytes.end, size)};
    };
    const Binding in{0, from.root, view_around(from.root, from.box.extent()), {from.box}};
    Binding out{1, to.root, view_around(to.root, may_write.extent()), {{}, may_write}};
    const Mix mix{relative_to(in.view, from.box), relative_to(out.view, to.box), dice_.one_in(2),
                  hardships_.refused_work && dice_.one_in(8), static_cast<uint8_t>(dice_.below(256))};
    if (!mix.overwrites) out.accesses.may_read = to.box;
    if (!dice_.one_in(4)) out.accesses.must_write = to.box;
    const KernelCall call{.arguments = {arg::Memory{}, arg::Memory{}, arg::Value::of(wire::encode(mix))}};
    const auto meaning = [=](Model& model, bool) {
        model.write(to, mix.apply(model.read(from), model.read(to)));
        model.risk({to.root, may_write});
    };
    Draft draft{{{device, task::Launch{call, {in, out}}}}, {from}, {{to.root, may_write}}, meaning, true};
    draft.refused = mix.refused;
    return draft;
}

RandomProgram::Draft RandomProgram::launch(DeviceId device) {
    const RootBox to = draw_region();
    Draft draft = launch(device, draw_region(), to, dice_.one_in(4) ? Box::of(to.box.extent()) : to.box);
    if (!hardships_.pointers || dice_.one_in(3)) return draft;
    IndirectAccess indirect;
    for (uint32_t set = 0; set < 2; ++set)
        if (!dice_.one_in(3)) indirect.sets.push_back({0, set});
    if (dice_.one_in(3)) indirect.roots.push_back(dice_.among(buffers_).root);
    std::get<task::Launch>(draft.tasks[0].action).indirect = std::make_shared<IndirectAccess>(std::move(indirect));
    return draft;
}

RandomProgram::Draft RandomProgram::split() {
    const Buffer& source = dice_.among(buffers_);
    const Buffer& target = dice_.among(buffers_);
    if (source.root == target.root || target.size < 8) return several();
    return split(source, target, dice_.between(2, 8));
}

// Pieces write rows or columns of their own, and all read one table or each its own part, of another buffer.
RandomProgram::Draft RandomProgram::split(const Buffer& source, const Buffer& target, uint64_t count) {
    count = std::min(count, target.size / 4);
    const bool by_columns = dice_.one_in(2);
    const bool one_table = dice_.one_in(2);
    const Box table = dice_.one_in(2) ? Box{0, source.size} : draw_part({0, source.size});
    const uint64_t first_device = number(draw_device());
    std::vector<Draft> parts;
    task::Split pieces;
    for (uint64_t i = 0; i < count; ++i) {
        const uint64_t share = target.size / count;
        const Box to = by_columns ? Box{2 * i, 2, share / 2, 2 * count} : Box{i * share, share};
        const DeviceId device{static_cast<uint32_t>((first_device + i) % cluster_.devices().size())};
        parts.push_back(
            launch(device, {source.root, one_table ? table : draw_part({0, source.size})}, {target.root, to}, to));
        pieces.pieces.push_back({device, std::get<task::Launch>(parts.back().tasks[0].action)});
    }
    Draft all = together(parts);
    all.tasks = {{pieces.pieces[0].device, pieces}};
    return all;
}

RandomProgram::Draft RandomProgram::place(DeviceId device) {
    const Buffer& buffer = dice_.among(buffers_);
    task::Place place{buffer.root, dice_.part_of({0, buffer.size})};
    for (uint64_t left = dice_.between(buffer.mirror.empty() ? 1 : 0, 5); left > 0; --left)
        place.devices.push_back(draw_device());
    place.move = dice_.one_in(3);
    place.pin = dice_.one_in(6);
    place.unpin = !place.pin && dice_.one_in(2);
    place.discard = dice_.one_in(8);
    const RootBox region{buffer.root, Box::of(place.range)};
    const auto meaning = [=](Model& model, bool) {
        if (place.move) model.evict(region.root);
        if (place.discard) model.write(region, Cells(1));
    };
    // A region that is mapped for writing must not be migrated to the host.
    if (!place.discard)
        return {{{device, place}}, std::vector(place.devices.empty() ? 1 : 0, region), {}, meaning, true};
    return {{{device, place}}, {}, {region}, meaning, true};
}

RandomProgram::Draft RandomProgram::evict(DeviceId device) {
    const Buffer& buffer = dice_.among(buffers_);
    const task::Evict evict{buffer.root, dice_.part_of({0, buffer.size}), dice_.one_in(8)};
    const RootBox region{buffer.root, Box::of(evict.range)};
    return {{{device, evict}}, {}, std::vector(evict.discard ? 1 : 0, region), [=](Model& model, bool) {
                model.evict(region.root);
                if (evict.discard) model.give_up(region);
            }};
}

RandomProgram::Draft RandomProgram::together(const std::vector<Draft>& parts) {
    Draft all{.may_not_fit = true};
    for (const Draft& part : parts) {
        all.tasks.push_back(part.tasks[0]);
        all.reads.push_back(part.reads[0]);
        all.writes.push_back(part.writes[0]);
    }
    all.refused = std::ranges::all_of(parts, &Draft::refused);
    all.meaning = [parts](Model& model, bool succeeded) {
        for (const Draft& part : parts) part.meaning(model, succeeded);
    };
    return all;
}

// Tasks on many devices that only their bytes order, as those of a collective are.
RandomProgram::Draft RandomProgram::several() {
    std::vector<Draft> parts;
    for (uint64_t left = dice_.between(2, 6); left > 0; --left)
        parts.push_back(dice_.one_in(2) ? launch(draw_device()) : copy(draw_device()));
    // A launch with indirect access is a command of its own.
    for (Draft& part : parts)
        if (auto* kernel = std::get_if<task::Launch>(&part.tasks[0].action)) kernel->indirect = nullptr;
    return together(parts);
}

RandomProgram::Draft RandomProgram::draw_command(DeviceId device) {
    const uint64_t kind = dice_.below(20);
    if (kind < 2) return write(device, draw_region());
    if (kind < 5) return read(device, draw_region());
    if (kind < 6) return fill(device);
    if (kind < 8) return copy(device);
    if (kind < 10) return place(device);
    if (kind < 11) return evict(device);
    if (kind < 12) return several();
    if (kind < 13) return {{{device, task::Marker{}}}};
    if (kind < 15) return split();
    // The commands of the one device's queue go to any member.
    return launch(kind == 15 ? draw_device() : device);
}

void RandomProgram::map_and_unmap(const LaneRef& lane) {
    Buffer& buffer = dice_.among(buffers_);
    if (buffer.mirror.empty()) {
        buffer.mirror = cluster_.application_memory(buffer.size);
        cluster_.planner().set_mirror(buffer.root, box_at(buffer.mirror).offset, false);
    }
    const Range range = dice_.part_of({0, buffer.size});
    const RootBox region{buffer.root, Box::of(range)};
    const auto access = static_cast<Access>(dice_.below(3));
    const std::vector<RootBox> written(access == Access::read ? 0 : 1, region);
    const DeviceId device = lane->options.device;
    const auto seen = std::make_shared<Bytes>();
    const auto saw = [=](Model& model, bool succeeded) {
        if (succeeded && access != Access::overwrite) compare(model.read(region), *seen);
        model.risk(region);
    };
    const CommandRef map = submit(lane, {{{device, task::Map{region, access}}}, {region}, written, saw});
    if (!map) return;
    Draft unmap{
        {{device, task::Unmap{region, access}}}, {region}, written, [=](Model& model, bool) { model.risk(region); }};
    if (access == Access::read_write && !map->complete() && dice_.one_in(2)) {
        // The program does not look, so the bytes stay as they are however the map ends.
        unmap.needs = map;
        submit(lane, std::move(unmap));
        return;
    }
    wait(map);
    if (map->status != CL_COMPLETE) return;

    *seen = copy_of(&buffer.mirror[range.begin], range.size());
    const auto unmapped = std::make_shared<CommandRef>();
    if (access != Access::read) {
        const Bytes bytes = dice_.bytes(range.size());
        std::copy(bytes.begin(), bytes.end(), &buffer.mirror[range.begin]);
        // OpenCL leaves them undefined until they are unmapped. Flotilla keeps them even if the unmap is skipped,
        // unless a command has come in between that may have taken them along.
        issued_.back().meaning = [=](Model& model, bool succeeded) {
            saw(model, succeeded);
            const bool undefined = *unmapped && (*unmapped)->skipped && (*unmapped)->turn > map->turn + 1;
            model.write(region, undefined ? Cells(1) : cells_of(bytes));
        };
    }
    *unmapped = submit(lane, std::move(unmap));
}

}  // namespace flotilla::test
