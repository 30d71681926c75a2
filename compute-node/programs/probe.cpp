#include "compute-node/programs/probe.hpp"

#include <algorithm>
#include <sstream>
#include <thread>

#include "compute-node/devices/query.hpp"
#include "runtime/base/driver_variables.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla {
namespace {

using analysis::DriverAnswers;
using analysis::DriverQuestions;

constexpr size_t most_probed_text = 256_KiB;

struct ProbeOrder {
    std::string platform;
    std::string device;
    std::string options;
    DriverQuestions questions;
};

// A string: empty, or the expansion in brackets, which keep commas in one argument.
std::string expansion_of(const std::string& asked) {
    const std::string name = asked.substr(0, asked.find('('));
    const std::string answer = asked == name && analysis::is_compiler_query(name) ? text("\"({})\"", name)
                               : name == analysis::include_query ? text("#if {}\n\"(1)\"\n#endif", asked)
                                                                 : text("flotilla_expanded(({}))", asked);
    return text("#ifdef {}\n{}\n#endif\n", name, answer);
}

// The kernel gives a line for each macro. The hidden ones stay undefined, so that no option garbles the kernel.
std::string probe_source(const DriverQuestions& questions) {
    const auto hide = [](const std::string& name) { return text("#pragma push_macro(\"{0}\")\n#undef {0}\n", name); };
    std::string source =
        questions.records.contains(analysis::literal_record) ? "typedef __typeof__(1.0) flotilla_literal;\n" : "";
    source +=
        "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n"
        "#define flotilla_quoted(flotilla_text) #flotilla_text\n"
        "#define flotilla_expanded(flotilla_text) flotilla_quoted(flotilla_text)\n";
    for (const std::string& name : questions.hidden) source += hide(name);
    source += "__constant char flotilla_macros[] = \"\"\n";
    for (const std::string& asked : questions.macros) {
        const std::string name = asked.substr(0, asked.find('('));
        const bool is_hidden = std::ranges::count(questions.hidden, name) > 0;
        if (is_hidden) source += text("#pragma pop_macro(\"{}\")\n", name);
        source += expansion_of(asked) + (is_hidden ? hide(name) : "") + "\"\\n\"\n";
    }
    source += text(
        ";\n"
        "__kernel void flotilla_probe(__global char* flotilla_text, __global unsigned* flotilla_numbers) {{\n"
        "for (unsigned flotilla_at = 0; flotilla_at < sizeof flotilla_macros && flotilla_at < {}; ++flotilla_at)\n"
        "flotilla_text[flotilla_at] = flotilla_macros[flotilla_at];\n",
        most_probed_text);
    for (const auto& [record, members] : questions.records) {
        source += text("{{ typedef {} flotilla_record;\n*flotilla_numbers++ = sizeof(flotilla_record);\n", record);
        for (uint32_t member = 0; member < members; ++member)
            source += text("*flotilla_numbers++ = __builtin_offsetof(flotilla_record, m{});\n", member);
        source += "}\n";
    }
    return source + "}\n";
}

DriverAnswers read_answers(const DriverQuestions& questions, const std::string& lines,
                           const std::vector<cl_uint>& numbers) {
    DriverAnswers answers;
    std::istringstream stream(lines.c_str());
    for (const std::string& name : questions.macros) {
        std::string line;
        require(std::getline(stream, line) && !stream.eof() && line.size() != 1, CL_INVALID_VALUE,
                "its answer on {} is cut short", name);
        answers.macros[name] = line.empty() ? std::nullopt : std::optional(line.substr(1, line.size() - 2));
    }
    auto next = numbers.begin();
    for (const auto& [record, members] : questions.records) {
        answers.records[record].assign(next, next + members + 1);
        next += members + 1;
    }
    return answers;
}

// Makes a driver's object with a call that ends in a pointer to its status.
template <class Call, class... Arguments>
auto create(const char* name, Call call, Arguments... arguments) {
    Status status = CL_SUCCESS;
    Native<decltype(call(arguments..., &status))> made(call(arguments..., &status));
    check_driver(status, name);
    return made;
}

Native<cl_kernel> build_probe(cl_context context, cl_device_id device, const ProbeOrder& order) {
    const std::string source = probe_source(order.questions);
    const char* start = source.c_str();
    const auto program = create("clCreateProgramWithSource", clCreateProgramWithSource, context, 1, &start, nullptr);
    check_driver(clBuildProgram(program.get(), 1, &device, (order.options + " -w").c_str(), nullptr, nullptr),
                 "clBuildProgram");
    return create("clCreateKernel", clCreateKernel, program.get(), "flotilla_probe");
}

// Waiting in the driver could neither be called off, nor would it leave the core to others.
void await_probe(cl_event done, const analysis::Patience& patience) {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
        cl_int status = CL_QUEUED;
        check_driver(clGetEventInfo(done, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr),
                     "clGetEventInfo");
        if (status <= CL_COMPLETE) return check_driver(status, "kernel");
        patience.check("the device");
    }
}

DriverAnswers probe(cl_context context, cl_device_id device, const ProbeOrder& order,
                    const analysis::Patience& patience) {
    const Native<cl_kernel> kernel = build_probe(context, device, order);
    std::string lines(most_probed_text, '\0');
    std::vector<cl_uint> numbers(1);
    for (const auto& [record, members] : order.questions.records) numbers.resize(numbers.size() + members + 1);
    const std::array outputs{std::as_writable_bytes(std::span(lines)), std::as_writable_bytes(std::span(numbers))};

    std::array<Native<cl_mem>, 2> buffers;
    for (cl_uint i = 0; i < buffers.size(); ++i) {
        buffers[i] = create("clCreateBuffer", clCreateBuffer, context, CL_MEM_WRITE_ONLY, outputs[i].size(), nullptr);
        cl_mem handle = buffers[i].get();
        check_driver(clSetKernelArg(kernel.get(), i, sizeof(cl_mem), static_cast<void*>(&handle)), "clSetKernelArg");
    }
    const auto queue = create("clCreateCommandQueue", clCreateCommandQueue, context, device, 0);
    const size_t one = 1;
    cl_event event = nullptr;
    check_driver(clEnqueueNDRangeKernel(queue.get(), kernel.get(), 1, nullptr, &one, &one, 0, nullptr, &event),
                 "clEnqueueNDRangeKernel");
    const Native<cl_event> done(event);
    clFlush(queue.get());
    await_probe(event, patience);
    for (cl_uint i = 0; i < buffers.size(); ++i)
        check_driver(clEnqueueReadBuffer(queue.get(), buffers[i].get(), CL_TRUE, 0, outputs[i].size(),
                                         outputs[i].data(), 0, nullptr, nullptr),
                     "clEnqueueReadBuffer");
    return read_answers(order.questions, lines, numbers);
}

// Drivers take further build options and the like from variables. Those that share a machine out change nothing.
std::string compiler_variables() {
    constexpr std::array without_effect{"_CACHE_", "_COUNT", "_DEVICE"};
    std::string joined;
    for (const auto& variable : driver_variables()) {
        const auto in_name = [&](const char* part) { return variable.first.find(part) != std::string::npos; };
        if (std::ranges::none_of(without_effect, in_name)) joined += text("\n{}={}", variable.first, variable.second);
    }
    return joined;
}

std::string added_options() {
    std::string joined;
    for (const auto& [name, value] : driver_variables())
        if (value.find("-D") != std::string::npos || value.find("-U") != std::string::npos) joined += " " + value;
    return joined;
}

}  // namespace

analysis::Compiler compiler_of(const NativeDevice& device) {
    const DeviceFacts& facts = device.facts;
    const auto ask = [&device](const std::string& options, const DriverQuestions& questions,
                               const analysis::Patience& patience) {
        const ProbeOrder order{device.facts.platform, device.facts.name, options, questions};
        // A CPU's driver compiles one thing at a time, slowly, and on the cores that run kernels, so it is asked in
        // another process. On a GPU, that process would take hundreds of megabytes from the program.
        if (!device.facts.is_cpu()) return probe(device.context.get(), device.id, order, patience);
        return wire::decode<DriverAnswers>(
            analysis::run_helper(analysis::helper_folder() / "flotilla-probe", wire::encode(order), {}, patience));
    };
    return {facts.kind + compiler_variables(),
            facts.native<cl_uint>(CL_DEVICE_ADDRESS_BITS),
            facts.native<size_t>(CL_DEVICE_MAX_PARAMETER_SIZE),
            added_options(),
            ask,
            facts.is_cpu()};
}

Bytes answer_probe_order(ByteView order) {
    const auto wanted = wire::decode<ProbeOrder>(order);
    for (cl_platform_id platform : query_list<cl_platform_id>(clGetPlatformIDs)) {
        if (query_text(clGetPlatformInfo, platform, CL_PLATFORM_NAME) != wanted.platform) continue;
        for (cl_device_id device : query_list<cl_device_id>(clGetDeviceIDs, platform, CL_DEVICE_TYPE_CPU)) {
            if (query_text(clGetDeviceInfo, device, CL_DEVICE_NAME) != wanted.device) continue;
            const auto context = create("clCreateContext", clCreateContext, nullptr, 1, &device, nullptr, nullptr);
            return wire::encode(probe(context.get(), device, wanted, {.deadline = INT64_MAX}));
        }
    }
    fail(CL_DEVICE_NOT_FOUND, "another process does not find {}", wanted.device);
}

}  // namespace flotilla
