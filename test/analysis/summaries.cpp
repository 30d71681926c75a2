#include "summaries.hpp"

#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include "analysis/accesses/summarize.hpp"
#include "analysis/frontend/frontend.hpp"

namespace flotilla::test {

ProgramSummary summary_of(const std::string& source, const std::string& options, const Dialect& dialect) {
    Unit unit{.dialect = dialect};
    unit.source.main.content = source;
    unit.source.options = options;
    llvm::LLVMContext context;
    return decode_summary(encode(summarize(*compile(unit, context))));
}

Trial Trial::of(const std::string& body, const std::string& options) {
    return Trial(
        "kernel void k(global int* a, global int* b, int n, int m) { int i = get_global_id(0);\n" + body + "\n}",
        options);
}

Trial::Trial(const std::string& source, const std::string& options, const Dialect& dialect)
    : kernel(summary_of(source, options, dialect).kernels.back()),
      values_(kernel.arguments.size()),
      sizes_(kernel.arguments.size(), 4 * buffer_ints) {}

size_t Trial::index_of(const std::string& name) const {
    const auto found = std::ranges::find(kernel.arguments, name, &ArgumentSummary::name);
    require(found != kernel.arguments.end(), CL_INVALID_VALUE, "there is no argument {}", name);
    return static_cast<size_t>(found - kernel.arguments.begin());
}

Trial& Trial::size(const std::string& name, uint64_t bytes) {
    sizes_[index_of(name)] = bytes;
    return *this;
}

Trial& Trial::launch(std::vector<uint64_t> global, std::vector<uint64_t> local, std::vector<uint64_t> offset) {
    launch_ = {static_cast<uint32_t>(global.size())};
    std::ranges::copy(global, launch_.global.begin());
    std::ranges::copy(local, launch_.local.begin());
    std::ranges::copy(offset, launch_.offset.begin());
    return *this;
}

Footprint Trial::footprint(Range x, Range y) const {
    std::vector<LaunchArgument> arguments;
    for (size_t index = 0; index < values_.size(); ++index) arguments.push_back({values_[index], sizes_[index]});
    Launch launch = launch_;
    launch.arguments = arguments;
    return evaluate(kernel, launch, {{x.begin, y.begin, 0}, {x.end, y.end, UINT64_MAX}});
}

Region Trial::overwritten(const std::string& name, Range x, Range y) const {
    const ArgumentFootprint found = of_argument(name, x, y);
    CHECK(found.must_write == found.may_write);
    return found.may_write;
}

std::string shown(const Region& region) {
    std::string all = "{";
    for (const Block& block : region.blocks())
        all += text(" {}+{} x{}/{}", block.offset, block.width, block.rows, block.pitch);
    return all + " }";
}

}  // namespace flotilla::test
