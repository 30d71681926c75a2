// Each kind of command, with what it means.
#include "program.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::test {

namespace {

Box box_at(ByteSpan memory) { return {reinterpret_cast<uintptr_t>(memory.data()), memory.size()}; }

Range relative_to(Range view, Range part) { return Range::sized(part.begin - view.begin, part.size()); }

void compare(const Cells& expected, ByteView got) {
    for (size_t i = 0; i < got.size(); ++i)
        insist(!expected[i] || *expected[i] == got[i], "byte {} of {} that were read is wrong", i, got.size());
}

}  // namespace

KernelWrite run_fake_kernel(const KernelCall& call, const std::vector<ByteView>& memories) {
    if (call.kernel == sum_kernel) return run_sum_kernel(call, memories);
    const auto mix = wire::decode<Mix>(std::get<arg::Value>(call.arguments[2]).bytes);
    KernelWrite write{1, mix.out.begin};
    for (const Cell& cell : mix.apply(cells_of(memories[0].subspan(mix.in.begin, mix.in.size())),
                                      cells_of(memories[1].subspan(mix.out.begin, mix.out.size()))))
        write.bytes.push_back(cell.value_or(std::byte{0}));
    return write;
}

// Of `size` bytes, below `limit`.
Box RandomProgram::draw_box(uint64_t size, uint64_t limit) {
    const uint64_t rows = dice_.between(1, 4);
    Box box{0, size};
    if (size % rows == 0) box = {0, size / rows, rows, std::min(size / rows + dice_.below(8), limit / rows)};
    box.offset = dice_.between(0, limit - box.extent().end);
    return box;
}

RootBox RandomProgram::draw_region() {
    const Buffer& buffer = dice_.among(buffers_);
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

RandomProgram::Draft RandomProgram::launch(DeviceId device) {
    const auto bind = [&](uint32_t argument, Access access) {
        const Buffer& buffer = dice_.among(buffers_);
        Range view = dice_.part_of({0, buffer.size});
        view.begin = round_down(view.begin, device_alignment);
        return Binding{argument, buffer.root, view, dice_.part_of(view), access};
    };
    Binding in = bind(0, Access::read);
    const Binding out = bind(1, dice_.one_in(2) ? Access::overwrite : Access::read_write);
    const Range read = in.touched;
    if (dice_.one_in(3)) in.also_read = std::exchange(in.touched, dice_.part_of(read));
    const Mix mix{relative_to(in.view, read), relative_to(out.view, out.touched), out.access == Access::overwrite,
                  static_cast<uint8_t>(dice_.below(256))};
    const RootBox from{in.root, Box::of(read)};
    const RootBox to{out.root, Box::of(out.touched)};
    const KernelCall call{.arguments = {arg::Memory{}, arg::Memory{}, arg::Value{wire::encode(mix)}}};
    const auto meaning = [=](Model& model, bool) { model.write(to, mix.apply(model.read(from), model.read(to))); };
    return {{{device, task::Launch{call, {in, out}}}}, {from}, {to}, meaning, true};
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
    // A region that is mapped for writing must not be migrated to the host.
    if (!place.discard)
        return {{{device, place}}, std::vector(place.devices.empty() ? 1 : 0, region), {}, nullptr, true};
    return {{{device, place}}, {}, {region}, [=](Model& model, bool) { model.write(region, Cells(1)); }, true};
}

RandomProgram::Draft RandomProgram::evict(DeviceId device) {
    const Buffer& buffer = dice_.among(buffers_);
    const task::Evict evict{buffer.root, dice_.part_of({0, buffer.size}), dice_.one_in(8)};
    const RootBox region{buffer.root, Box::of(evict.range)};
    if (!evict.discard) return {{{device, evict}}};
    return {{{device, evict}}, {}, {region}, [=](Model& model, bool) { model.write(region, Cells(1)); }};
}

// Tasks on many devices that only their bytes order, as those of a collective or a split launch are.
RandomProgram::Draft RandomProgram::several() {
    Draft all{.may_not_fit = true};
    std::vector<std::function<void(Model&, bool)>> meanings;
    for (uint64_t left = dice_.between(2, 6); left > 0; --left) {
        Draft part = dice_.one_in(2) ? launch(draw_device()) : copy(draw_device());
        all.tasks.push_back(part.tasks[0]);
        all.reads.push_back(part.reads[0]);
        all.writes.push_back(part.writes[0]);
        meanings.push_back(part.meaning);
    }
    all.meaning = [meanings](Model& model, bool succeeded) {
        for (const auto& meaning : meanings) meaning(model, succeeded);
    };
    return all;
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
    return launch(device);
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
    };
    const CommandRef map = submit(lane, {{{device, task::Map{region, access}}}, {region}, written, saw});
    Draft unmap{{{device, task::Unmap{region, access}}}, {region}, written};
    if (access == Access::read_write && !map->complete() && dice_.one_in(2)) {
        // The program does not look, so the bytes stay as they are however the map ends.
        unmap.needs = map;
        submit(lane, std::move(unmap));
        return;
    }
    wait(map);
    if (map->status != CL_COMPLETE) return;

    *seen = copy_of(&buffer.mirror[range.begin], range.size());
    if (access != Access::read) {
        const Bytes bytes = dice_.bytes(range.size());
        std::copy(bytes.begin(), bytes.end(), &buffer.mirror[range.begin]);
        // Whether or not the unmap is carried out, the mirror has changed.
        issued_.back().meaning = [=](Model& model, bool succeeded) {
            saw(model, succeeded);
            model.write(region, Cells(1));
        };
        unmap.meaning = [=](Model& model, bool) { model.write(region, cells_of(bytes)); };
    }
    submit(lane, std::move(unmap));
}

}  // namespace flotilla::test
