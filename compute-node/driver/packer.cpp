#include "compute-node/driver/packer.hpp"

#include <bit>

#include "runtime/base/log.hpp"
#include "runtime/protocol/steps.hpp"

namespace flotilla {

namespace {

constexpr size_t least_blocks = 12;
// They bound the scratch, which no budget counts. Longer blocks are worth a call each.
constexpr uint64_t most_packed_bytes = 4_MiB;
constexpr uint64_t most_mean_size = 64_KiB;
constexpr size_t items_in_a_group = 64;

// An entry is where a block starts among the packed units and in the buffer, its width and its pitch.
constexpr size_t words_in_an_entry = 4;
const char* const packing_source = R"(
kernel void flotilla_pack(global uchar* buffer, global ulong4* table, uint entries, uint units, uint unit, uint scatters) {
    const uint packed = get_global_id(0);
    if (packed >= units) return;
    uint low = 0;
    for (uint high = entries; high - low > 1;) {
        const uint middle = (low + high) / 2;
        if (table[middle].x <= packed) low = middle;
        else high = middle;
    }
    const ulong4 block = table[low];
    const uint within = packed - (uint)block.x, width = (uint)block.z;
    global uchar* const spread = buffer + (block.y + within / width * block.w + within % width) * unit;
    global uchar* const run = (global uchar*)(table + entries) + packed * unit;
    global uchar* const from = scatters ? run : spread;
    global uchar* const to = scatters ? spread : run;
    if (unit == 4) *(global uint*)to = *(global uint*)from;
    else *to = *from;
})";

uint64_t size_of_entries(const Packer::Table& table) { return table.words.size() * sizeof(cl_ulong); }

// The earlier commands must not outlive the memory that they use.
void check_enqueued(cl_command_queue queue, Status status) {
    if (status != CL_SUCCESS) clFinish(queue);
    check_driver(status, "transfer");
}

}  // namespace

bool Packer::build() {
    if (std::exchange(tried_, true)) return kernel_ != nullptr;
    const char* source = packing_source;
    const Native<cl_program> program(clCreateProgramWithSource(context_, 1, &source, nullptr, nullptr));
    if (program && clBuildProgram(program.get(), 1, &device_, "", nullptr, nullptr) == CL_SUCCESS)
        kernel_.reset(clCreateKernel(program.get(), "flotilla_pack", nullptr));
    log(LogLevel::debug, "scattered bytes are {}", kernel_ ? "packed on the device" : "moved block by block");
    return kernel_ != nullptr;
}

bool Packer::pays_for(const std::vector<Block>& blocks) {
    return blocks.size() >= least_blocks && Location{{}, blocks}.size() <= most_mean_size * blocks.size();
}

std::shared_ptr<const Packer::Table> Packer::table_for(const std::vector<Block>& blocks) {
    if (!pays_for(blocks)) return nullptr;
    Table table;
    uint64_t bits = 0;
    for (const Block& block : blocks) {
        table.bytes += block.size();
        bits |= block.offset | block.width | block.pitch;
    }
    if (table.bytes > most_packed_bytes || !build()) return nullptr;
    const cl_uint unit = table.unit = bits % sizeof(cl_uint) == 0 ? sizeof(cl_uint) : 1;
    uint64_t packed = 0;
    for (const Block& block : blocks) {
        table.words.insert(table.words.end(),
                           {packed / unit, block.offset / unit, block.width / unit, block.pitch / unit});
        packed += block.size();
    }
    return std::make_shared<const Table>(std::move(table));
}

cl_mem Packer::scratch_with(cl_command_queue queue, const Table& table) {
    Scratch& scratch = scratches_[queue];
    if (const uint64_t size = std::bit_ceil(size_of_entries(table) + table.bytes); scratch.size < size) {
        Status status = CL_SUCCESS;
        Native<cl_mem> larger(clCreateBuffer(context_, CL_MEM_READ_WRITE, size, nullptr, &status));
        check_driver(status, "clCreateBuffer");
        scratch = {std::move(larger), size};
    }
    check_enqueued(queue, clEnqueueWriteBuffer(queue, scratch.buffer.get(), CL_FALSE, 0, size_of_entries(table),
                                               table.words.data(), 0, nullptr, nullptr));
    return scratch.buffer.get();
}

Status Packer::move(cl_command_queue queue, cl_mem buffer, cl_mem scratch, const Table& table, bool scatters,
                    cl_event* done) {
    const auto units = static_cast<cl_uint>(table.bytes / table.unit);
    const std::array<cl_uint, 4> numbers{static_cast<cl_uint>(table.words.size() / words_in_an_entry), units,
                                         table.unit, scatters ? 1U : 0U};
    cl_uint index = 0;
    for (cl_mem memory : {buffer, scratch}) clSetKernelArg(kernel_.get(), index++, sizeof(cl_mem), &memory);
    for (const cl_uint value : numbers) clSetKernelArg(kernel_.get(), index++, sizeof value, &value);
    const size_t items = round_up(units, items_in_a_group);
    return clEnqueueNDRangeKernel(queue, kernel_.get(), 1, nullptr, &items, &items_in_a_group, 0, nullptr, done);
}

void Packer::gather(cl_command_queue queue, cl_mem from, const Table& table, const Carry& take, cl_event* last) {
    cl_mem scratch = scratch_with(queue, table);
    check_enqueued(queue, move(queue, from, scratch, table, false, nullptr));
    check_enqueued(queue, take(scratch, size_of_entries(table), last));
}

void Packer::scatter(cl_command_queue queue, const Carry& bring, cl_mem to, const Table& table, cl_event* last) {
    cl_mem scratch = scratch_with(queue, table);
    check_enqueued(queue, bring(scratch, size_of_entries(table), nullptr));
    check_enqueued(queue, move(queue, to, scratch, table, true, last));
}

}  // namespace flotilla
