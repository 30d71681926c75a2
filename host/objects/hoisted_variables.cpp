#include "host/objects/hoisted_variables.hpp"

#include "runtime/base/log.hpp"

namespace flotilla::api {
namespace {

struct Hoisted {
    std::mutex mutex;
    ProgramId original{};  // a new build has new variables
    std::shared_ptr<Program> program;
    std::shared_ptr<Memory> variables;
    std::map<std::string, std::shared_ptr<Kernel>> kernels;
};

std::shared_ptr<Program> build_like(const Program& original, const Origin& origin,
                                    const std::vector<std::string>& texts) {
    const auto make = [&](Program::Made made, std::string content = {}) {
        return std::make_shared<Program>(original.context(), made, original.devices(), std::move(content));
    };
    const auto require_success = [](const std::vector<BuildRef>& builds) {
        require(std::ranges::all_of(builds, &Build::succeeded), CL_BUILD_PROGRAM_FAILURE,
                "the driver does not build the rewritten program");
    };
    std::vector<std::shared_ptr<Program>> parts;
    std::vector<const Program*> inputs;
    for (size_t i = 0; i < texts.size(); ++i) {
        const auto& part = parts.emplace_back(make(Program::Made::from_source, texts[i]));
        inputs.push_back(part.get());
        const BuildOptions options((origin.units[i].options + " -w").c_str());
        require_success(origin.compiled_apart ? part->compile(original.devices(), options, {})
                                              : part->build(original.devices(), options));
    }
    if (!origin.compiled_apart) return parts.front();
    auto linked = make(Program::Made::by_linking);
    require_success(linked->link(inputs, BuildOptions(origin.link_options.c_str())));
    return linked;
}

// The buffer moves from member to member, so no address in it may outlast a launch.
void require_movable(const Build& build) {
    const Analysis::Result& result = build.pieces().analysis().wait();
    require(result.findings.failure.empty(), CL_BUILD_PROGRAM_FAILURE, "{}", result.findings.failure);
    require(!result.summary.has_program_variables, CL_BUILD_PROGRAM_FAILURE, "a constant has a variable's address");
    for (const analysis::KernelSummary& kernel : result.summary.kernels)
        require(kernel.traced && kernel.shiftable, CL_BUILD_PROGRAM_FAILURE, "{} may keep a variable's address",
                kernel.name);
}

void hoist(const Program& program, const Build& build, Hoisted& hoisted) {
    Analysis& analysis = build.pieces(Addressing::hoisted).analysis();
    analysis.start(build.device());
    const analysis::Findings& findings = analysis.wait().findings;
    const Bytes& content = findings.variant.variables;
    require(!content.empty(), CL_BUILD_PROGRAM_FAILURE, "{}{}", findings.failure, findings.variant.failure);
    std::shared_ptr<Program> rewritten = build_like(program, *build.origin(), findings.variant.units);
    require_movable(*rewritten->executables().front());

    const MirrorOptions first{.initialise = [&](std::byte* to) { std::ranges::copy(content, to); }};
    auto root = std::make_shared<Root>(session(), RootShape{content.size()}, first);
    hoisted.variables = std::make_shared<Memory>(
        program.context(), MemoryDescription{std::move(root), {0, content.size()}, CL_MEM_READ_WRITE});
    hoisted.program = std::move(rewritten);
}

}  // namespace

StandIn with_hoisted_variables(const Kernel& kernel) {
    const Build& build = *kernel.first_code().build;
    if (build.variables(true) != Variables::some) return {};
    auto& hoisted = kernel.program().attachments().attachment<Hoisted>();
    std::unique_lock lock(hoisted.mutex);
    if (std::exchange(hoisted.original, build.id()) != build.id()) {
        hoisted.kernels.clear();
        hoisted.program = nullptr;
        try {
            hoist(kernel.program(), build, hoisted);
        } catch (const Error& error) {
            log(LogLevel::error, "the global variables of {} cannot be put in checkpoints: {}", kernel.name(),
                error.what());
        }
    }
    if (!hoisted.program) return {};
    std::shared_ptr<Kernel>& stand_in = hoisted.kernels[kernel.name()];
    if (!stand_in) stand_in = std::make_shared<Kernel>(*hoisted.program, hoisted.program->executables(), kernel.name());
    stand_in->take_arguments(kernel);
    stand_in->set_pointer(static_cast<cl_uint>(kernel.parameters().size()), *hoisted.variables, 0);
    return {stand_in.get(), std::move(lock)};
}

}  // namespace flotilla::api
