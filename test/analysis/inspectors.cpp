#include "inspectors.hpp"

#include <llvm-c/ExecutionEngine.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "analysis/frontend/frontend.hpp"

namespace flotilla::test {

namespace {

using namespace analysis;

// The kernel becomes a function of one work-item's ids.
constexpr const char* as_one_item = R"(
#define kernel
#define flotilla_inspect(...) inspect(ulong group_id, ulong local_id, ulong local_size, __VA_ARGS__)
#define get_group_id(axis) group_id
#define get_local_id(axis) local_id
#define get_local_size(axis) local_size
#define atomic_or(word, bits) (*(word) |= (bits))
#define atomic_add(word, more) (*(word) += (more))
#define atomic_max(word, other) (*(word) = greater(*(word), other))
#define mul_hi high_half
long high_half(long a, long b) {
    const long middle = (a >> 32) * (long)(uint)b + (long)((ulong)(uint)a * (uint)b >> 32);
    return (a >> 32) * (b >> 32) + (middle >> 32) + (((long)(uint)middle + (long)(uint)a * (b >> 32)) >> 32);
}
#define sqrt __builtin_sqrtf
#define floor __builtin_floorf
#define fabs __builtin_fabsf
)";
constexpr size_t most_arrays_in_a_test = 4;
constexpr uint64_t inspecting_lanes = 2;
constexpr uint64_t inspecting_parts = 2;

class CompiledInspector {
public:
    using Function = void (*)(uint64_t, uint64_t, uint64_t, const void*, uint32_t*, const void*, const void*,
                              const void*, const void*);

    explicit CompiledInspector(const std::string& source) {
        LLVMLinkInMCJIT();
        LLVMInitializeNativeTarget();
        LLVMInitializeNativeAsmPrinter();
        Unit unit;
        unit.source.main.content = as_one_item + source;
        std::unique_ptr<llvm::Module> module = compile(unit, context_);
        module->setTargetTriple({});
        module->setDataLayout("");
        for (llvm::Function& each : *module) {
            each.setCallingConv(llvm::CallingConv::C);
            for (llvm::Instruction& instruction : llvm::instructions(each))
                if (auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction))
                    call->setCallingConv(llvm::CallingConv::C);
        }
        char* error = nullptr;
        const bool failed =
            LLVMCreateMCJITCompilerForModule(&engine_, llvm::wrap(module.release()), nullptr, 0, &error) != 0;
        require(!failed, CL_BUILD_PROGRAM_FAILURE, "{}", failed ? error : "");
        run = reinterpret_cast<Function>(LLVMGetFunctionAddress(engine_, "inspect"));
    }
    CompiledInspector(const CompiledInspector&) = delete;
    ~CompiledInspector() { LLVMDisposeExecutionEngine(engine_); }

    Function run = nullptr;

private:
    llvm::LLVMContext context_;
    LLVMExecutionEngineRef engine_ = nullptr;
};

template <class Entry>
void append_entries(Bytes& table, const std::vector<Entry>& entries) {
    const ByteView bytes = std::as_bytes(std::span(entries));
    table.insert(table.end(), bytes.begin(), bytes.end());
}

Inspected read_results(const std::vector<uint32_t>& found, const inspection::Results& results,
                       const std::vector<inspection::Target>& targets, uint64_t blocks) {
    Inspected all;
    for (uint64_t block = 0; block < blocks; ++block) all.work.push_back(found[results.work(block)]);
    for (size_t probe = 0; probe < targets.size(); ++probe) {
        const inspection::Target& target = targets[probe];
        Noted& noted = all.probes.emplace_back();
        for (uint64_t block = 0; block < blocks; ++block)
            noted.hulls.push_back(target.buffer.range_in(&found[results.hull(block, probe)]));
        for (uint64_t byte = 0; byte < target.buffer.size && found[results.anywhere(probe)] == 0; ++byte)
            noted.bytes.push_back(
                (found[target.map + (byte >> target.grain) / 32] >> (byte >> target.grain) % 32 & 1) != 0);
    }
    return all;
}

}  // namespace

Inspected run_inspector(const Inspector& inspector, const Launch& launch, std::span<const ByteView> contents,
                        const Blocks& blocks, uint64_t fuel) {
    const CompiledInspector compiled(inspector.source);
    const inspection::Results results{inspector.index_arrays.size(), inspector.probes.size()};
    require(results.arrays <= most_arrays_in_a_test, CL_INVALID_VALUE, "there are {} index arrays", results.arrays);
    inspection::Scope scope{{1, 1, 1}, {1, 1, 1}, blocks, 0, inspecting_parts, fuel};
    std::copy_n(launch.global.begin(), launch.dimensions, scope.global.begin());
    std::copy_n(launch.local.begin(), launch.dimensions, scope.local.begin());
    const auto buffer_of = [&](uint32_t argument) {
        return inspection::Buffer::of(0, launch.arguments[argument].size);
    };
    std::vector<inspection::Window> windows;
    for (const uint32_t argument : inspector.index_arrays) windows.push_back({buffer_of(argument)});
    std::vector<inspection::Target> targets;
    uint64_t words = results.work(blocks.count);
    for (const Inspector::Probe& probe : inspector.probes) {
        const uint64_t grains = (buffer_of(probe.argument).size >> probe.grain) + 1;
        targets.push_back(
            {buffer_of(probe.argument), {0, grains}, probe.grain, std::exchange(words, words + grains / 32 + 1)});
    }

    std::vector<std::vector<Range>> fetched(windows.size());
    for (int passes = 1;; ++passes) {
        // Each window is packed.
        std::array<Bytes, most_arrays_in_a_test> given;
        std::vector<inspection::Interval> intervals;
        for (size_t array = 0; array < windows.size(); ++array) {
            windows[array].intervals.begin = intervals.size();
            for (uint64_t end = 0; Range range : fetched[array]) {
                if ((range.begin = std::max(range.begin, end)) >= range.end) continue;
                end = range.end;
                intervals.push_back({range, range.begin - given[array].size()});
                const ByteView bytes = contents[inspector.index_arrays[array]].subspan(range.begin, range.size());
                given[array].insert(given[array].end(), bytes.begin(), bytes.end());
            }
            windows[array].intervals.end = intervals.size();
        }
        Bytes table = copy_of(&scope, sizeof scope);
        append_entries(table, windows);
        append_entries(table, targets);
        append_entries(table, inputs_of(inspector, launch));
        append_entries(table, intervals);
        std::vector<uint32_t> found(words);
        for (uint64_t item = 0; item < blocks.count * inspecting_parts * inspecting_lanes; ++item)
            compiled.run(item / inspecting_lanes, item % inspecting_lanes, inspecting_lanes, table.data(), found.data(),
                         given[0].data(), given[1].data(), given[2].data(), given[3].data());
        bool missed = false;
        for (size_t array = 0; array < windows.size(); ++array) {
            const inspection::Buffer& buffer = windows[array].buffer;
            const Range more = buffer.range_in(&found[inspection::Results::missed(array)]);
            if (more.empty()) continue;
            missed = true;
            fetched[array].push_back({round_down(more.begin, 8), std::min(round_up(more.end, 8), buffer.size)});
            std::ranges::sort(fetched[array], {}, &Range::begin);
        }
        if (missed) continue;
        Inspected all = read_results(found, results, targets, blocks.count);
        all.passes = passes;
        return all;
    }
}

}  // namespace flotilla::test
