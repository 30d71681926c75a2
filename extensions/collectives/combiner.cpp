#include "extensions/collectives/combiner.hpp"

#include <CL/cl_ext_flotilla.h>

#include "host/programs/own_program.hpp"

namespace flotilla::api {
namespace {

struct ElementType {
    cl_uint token = 0;
    const char* name = nullptr;
    uint64_t size = 0;
    bool floating = false;
    cl_uint wrapping = 0;  // the type whose sums and products have the same bits, and cannot overflow
    bool complex = false;  // a pair of the named type
};

constexpr std::array element_types{
    ElementType{CL_ELEMENT_INT_FLOTILLA, "int", 4, false, CL_ELEMENT_UINT_FLOTILLA},
    ElementType{CL_ELEMENT_UINT_FLOTILLA, "uint", 4, false, CL_ELEMENT_UINT_FLOTILLA},
    ElementType{CL_ELEMENT_LONG_FLOTILLA, "long", 8, false, CL_ELEMENT_ULONG_FLOTILLA},
    ElementType{CL_ELEMENT_ULONG_FLOTILLA, "ulong", 8, false, CL_ELEMENT_ULONG_FLOTILLA},
    ElementType{CL_ELEMENT_FLOAT_FLOTILLA, "float", 4, true, CL_ELEMENT_FLOAT_FLOTILLA},
    ElementType{CL_ELEMENT_DOUBLE_FLOTILLA, "double", 8, true, CL_ELEMENT_DOUBLE_FLOTILLA},
    ElementType{CL_ELEMENT_COMPLEX_FLOAT_FLOTILLA, "float", 8, true, CL_ELEMENT_COMPLEX_FLOAT_FLOTILLA, true},
    ElementType{CL_ELEMENT_COMPLEX_DOUBLE_FLOTILLA, "double", 16, true, CL_ELEMENT_COMPLEX_DOUBLE_FLOTILLA, true},
};

size_t element_type_index(cl_uint token) {
    const auto* found = std::find_if(element_types.begin(), element_types.end(),
                                     [&](const ElementType& type) { return type.token == token; });
    require(found != element_types.end(), CL_INVALID_VALUE, "{:#x} is not a CL_ELEMENT_..._FLOTILLA type", token);
    return static_cast<size_t>(found - element_types.begin());
}

constexpr uint64_t elements_per_item = 8;
// Always the same, as some drivers compile a kernel again for each group size.
constexpr uint64_t combine_group_size = 128;

// The operation is an argument, so that a type needs one build. It counts from CL_REDUCE_SUM_FLOTILLA.
constexpr const char* combine_source = R"(
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define COMBINE(a, b) (operation == 0 ? a + b : operation == 1 ? a * b : operation == 2 ? LESSER(a, b) : GREATER(a, b))

kernel void flotilla_combine(global ELEMENT* result, global const ELEMENT* left, global const ELEMENT* right,
                             uint result_first, uint left_first, uint right_first, uint count, uint operation) {
    const uint first = (uint)get_global_id(0) * 8;
    result += result_first;
    left += left_first;
    right += right_first;
#if COMPLEX
    for (uint i = first; i < min(first + 8, count); ++i) {
        const ELEMENT a = left[i], b = right[i];
        result[i] = operation == 0 ? a + b : (ELEMENT)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x);
    }
#else
    if (first + 8 <= count) {
        const ELEMENTS a = vload8(0, left + first), b = vload8(0, right + first);
        vstore8(COMBINE(a, b), 0, result + first);
    } else {
        for (uint i = first; i < count; ++i) result[i] = COMBINE(left[i], right[i]);
    }
#endif
}
)";

std::string options_for(const ElementType& type) {
    return text("-DELEMENT={0}{2} -DELEMENTS={0}8 -DLESSER={1}min -DGREATER={1}max -DCOMPLEX={3:d}", type.name,
                type.floating ? "f" : "", type.complex ? "2" : "", type.complex);
}

OwnProgram& program_for(size_t type) {
    static auto* const programs = [] {
        auto* made = new std::vector<std::shared_ptr<OwnProgram>>;
        for (const ElementType& each : element_types)
            made->push_back(OwnProgram::of_source("the build of a reduction", combine_source, options_for(each)));
        return made;
    }();
    return *(*programs)[type];
}

// Gives the launches their programs, which are built by the time it is asked.
class WithPrograms : public Lowering {
public:
    WithPrograms(std::vector<Task> tasks, OwnProgram::Builds programs)
        : tasks_(std::move(tasks)), programs_(std::move(programs)) {}

    std::vector<Task> lower(Workspace&) override {
        for (Task& task : tasks_)
            if (auto* launch = std::get_if<task::Launch>(&task.action))
                launch->call.program = programs_.at(task.device)->build->id();
        return std::move(tasks_);
    }

private:
    std::vector<Task> tasks_;
    OwnProgram::Builds programs_;
};

}  // namespace

Combiner::Combiner(cl_uint type, cl_uint operation) : type_(element_type_index(type)), operation_(operation) {
    require(operation >= CL_REDUCE_SUM_FLOTILLA && operation <= CL_REDUCE_MAX_FLOTILLA, CL_INVALID_VALUE,
            "{:#x} is not a CL_REDUCE_..._FLOTILLA operation", operation);
    require(!element_types[type_].complex || operation <= CL_REDUCE_PRODUCT_FLOTILLA, CL_INVALID_VALUE,
            "complex numbers have no minimum or maximum");
    if (operation <= CL_REDUCE_PRODUCT_FLOTILLA) type_ = element_type_index(element_types[type_].wrapping);
}

uint64_t Combiner::element_size() const { return element_types[type_].size; }

void Combiner::require_support(const Device& device) const {
    require(std::string_view(element_types[type_].name) != "double" ||
                device.facts().native<cl_device_fp_config>(CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
            CL_INVALID_OPERATION, "device {} has no doubles", number(device.id()));
}

KernelCall Combiner::call(DeviceId device, const collectives::Combination& combination) const {
    const auto largest_group = session().devices()[number(device)].native<size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE);
    const uint64_t group = std::min<uint64_t>(combine_group_size, largest_group);
    KernelCall launch;
    launch.local = {group, 1, 1};
    launch.global = {round_up(combination.elements, group * elements_per_item) / elements_per_item, 1, 1};
    launch.arguments.assign(combination.offsets.size(), arg::Memory{});
    const auto add_number = [&](uint64_t value) {
        const auto narrow = static_cast<cl_uint>(value);
        launch.arguments.emplace_back(arg::Value::copy_of(narrow));
    };
    for (const uint64_t offset : combination.offsets) add_number(offset / element_size());
    add_number(combination.elements);
    add_number(operation_ - CL_REDUCE_SUM_FLOTILLA);
    return launch;
}

void Combiner::supply_kernel(Submission& submission) const {
    OwnProgram::Builds programs;
    for (const Task& task : submission.tasks)
        if (std::holds_alternative<task::Launch>(task.action)) programs[task.device];
    program_for(type_).provide(programs);
    for (const auto& entry : programs) submission.waits.push_back(entry.second->ready);
    submission.lowering = std::make_shared<WithPrograms>(std::move(submission.tasks), std::move(programs));
}

}  // namespace flotilla::api
