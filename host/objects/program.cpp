#include "host/objects/program.hpp"

#include <algorithm>
#include <map>

#include "analysis/sources/source.hpp"
#include "host/objects/kernel_facts.hpp"
#include "host/objects/piece_builds.hpp"
#include "host/session/process.hpp"
#include "runtime/base/limits.hpp"

namespace flotilla::api {
namespace {

bool is_linkable(const Program::Part& part) {
    return part.type() == CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT || part.type() == CL_PROGRAM_BINARY_TYPE_LIBRARY;
}

Devices members_of(const Devices& devices) {
    Devices members;
    for (const Device* device : devices)
        members.insert(members.end(), device->members().begin(), device->members().end());
    return members;
}

OriginRef joined_origin(const std::vector<OriginRef>& inputs, const std::string& link_options) {
    Origin joined{{}, true, link_options};
    for (const OriginRef& input : inputs) {
        joined.units.insert(joined.units.end(), input->units.begin(), input->units.end());
        joined.has_foreign_part |= input->has_foreign_part;
    }
    return std::make_shared<Origin>(std::move(joined));
}

programs::Link link_recipe(const std::vector<Program::Part>& inputs, const std::string& options) {
    programs::Link link{{}, options};
    for (const Program::Part& input : inputs)
        link.inputs.push_back(input.build ? link_input(*input.build, *input.device) : input.given->native);
    return link;
}

}  // namespace

cl_build_status Program::Part::status() const {
    if (building) return CL_BUILD_IN_PROGRESS;
    if (!build) return CL_BUILD_NONE;
    return build->succeeded() ? CL_BUILD_SUCCESS : CL_BUILD_ERROR;
}

cl_program_binary_type Program::Part::type() const {
    if (build) return build->result().type;
    return given ? given->type : CL_PROGRAM_BINARY_TYPE_NONE;
}

OriginRef Program::Part::origin() const {
    if (type() == CL_PROGRAM_BINARY_TYPE_NONE) return nullptr;
    return build ? build->origin() : OriginRef(given, &given->origin);
}

Bytes Program::Part::binary() const {
    if (type() == CL_PROGRAM_BINARY_TYPE_NONE) return {};
    if (given && given->type == type()) return pack_binary(*given);
    return pack_binary({device->facts().kind, type(), *origin(), build->native_binary(),
                        build->is_executable() ? build->pieces().analysis().to_store() : Bytes(), build->signatures()});
}

bool Program::Part::shows_argument_info() const {
    constexpr std::string_view option = "-cl-kernel-arg-info";
    // PoCL also shows it after a build with null options, and programs have come to rely on that.
    return options.null || options.text.find(option) != std::string::npos || (origin() && origin()->has_option(option));
}

Program::Program(Context& context, Made made, const Devices& devices, std::string content)
    : context_(context.shared_from_this()), made_(made), devices_(devices), content_(std::move(content)) {
    for (Device* member : members_of(devices)) parts_.push_back({member});
}

Program::Program(Context& context, const Devices& devices, const std::vector<std::shared_ptr<const Binary>>& binaries)
    : Program(context, Made::from_binary, devices) {
    for (size_t i = 0; i < devices.size(); ++i)
        for (const Device* member : devices[i]->members()) parts_[position_of(*member)].given = binaries[i];
}

size_t Program::position_of(const Device& member) const {
    return static_cast<size_t>(std::ranges::find(parts_, &member, &Part::device) - parts_.begin());
}

bool Program::can_spare(const Device& member) const {
    const auto goes_on = [&](const Device* device) {
        return std::ranges::count(device->members(), &member) > 0 && device->is_available();
    };
    return !session().available(member.id()) && std::ranges::any_of(devices_, goes_on);
}

Device& Program::device(cl_device_id handle) const {
    Device& found = object(handle);
    require(std::ranges::count(devices_, &found) > 0, CL_INVALID_DEVICE, "device {} is not one of the program's",
            number(found.id()));
    return found;
}

Program::Part Program::part(const Device& device) const {
    // A failure on any member that is left is the device's.
    Devices members = device.members();
    if (members.size() > 1) std::erase_if(members, [&](const Device* member) { return can_spare(*member); });
    const std::lock_guard lock(mutex_);
    const Part* found = nullptr;
    for (const Device* member : members) {
        const size_t position = position_of(*member);
        if (position == parts_.size()) continue;
        if (found == nullptr || parts_[position].status() == CL_BUILD_ERROR) found = &parts_[position];
    }
    return found != nullptr ? *found : Part{};
}

std::vector<std::shared_ptr<const Bytes>> Program::binaries(const std::function<bool(size_t)>& wanted) const {
    // The first part of each stands for the others, whichever are wanted, so that sizes and contents always agree.
    using Key = std::tuple<OriginRef, std::string, cl_program_binary_type>;
    std::map<Key, std::pair<Part, std::shared_ptr<const Bytes>>> firsts;
    std::vector<std::shared_ptr<const Bytes>> all(devices_.size());
    std::vector<Part> parts;
    parts.reserve(devices_.size());
    for (const Device* device : devices_) parts.push_back(part(*device));
    const auto key_of = [](const Part& own) { return Key(own.origin(), own.device->facts().kind, own.type()); };
    for (const Part& own : parts)
        if (session().available(own.device->id())) firsts.try_emplace(key_of(own), own, nullptr);
    for (size_t i = 0; i < parts.size(); ++i) {
        auto& [first, packed] = firsts.try_emplace(key_of(parts[i]), parts[i], nullptr).first->second;
        if (!wanted(i)) continue;
        if (!packed) packed = std::make_shared<Bytes>(first.binary());
        all[i] = packed;
    }
    return all;
}

std::vector<BuildRef> Program::executables() const {
    std::vector<BuildRef> found;
    const std::lock_guard lock(mutex_);
    for (const Part& each : parts_)
        if (each.build && each.build->is_executable()) found.push_back(each.build);
    require(!found.empty(), CL_INVALID_PROGRAM_EXECUTABLE, "the program has not been built for any device");
    return found;
}

std::vector<BuildRef> Program::build(const Devices& devices, const BuildOptions& options) {
    require(made_ != Made::by_linking, CL_INVALID_OPERATION, "a linked program cannot be built");
    if (made_ != Made::from_binary) return from_content(devices, options, {}, false);

    std::vector<BuildOrder> orders;
    for (const Device* device : members_of(devices)) {
        const std::shared_ptr<const Binary> given = part(*device).given;
        const std::string driver_options =
            programs::gather_source({}, with_extra_build_flags(options.text, device->facts()), {}).options;
        const auto recipe = [given, driver_options] {
            return programs::BuildBinary{given->native, driver_options, given->signatures};
        };
        orders.push_back({device, OriginRef(given, &given->origin), recipe});
        orders.back().alone = true;
        if (given->type != CL_PROGRAM_BINARY_TYPE_EXECUTABLE) orders.back().link_options = "";
    }
    return run(std::move(orders), options);
}

std::vector<BuildRef> Program::compile(const Devices& devices, const BuildOptions& options,
                                       const std::vector<programs::SourceText>& headers) {
    require(made_ == Made::from_source || made_ == Made::from_il, CL_INVALID_OPERATION,
            "the program has neither source nor IL to compile");
    return from_content(devices, options, headers, true);
}

std::vector<BuildRef> Program::from_content(const Devices& devices, const BuildOptions& options,
                                            const std::vector<programs::SourceText>& headers, bool compile_only) {
    const auto gather = [&](const std::string& all_options) {
        const auto origin = std::make_shared<Origin>(Origin{{}, compile_only});
        programs::Source& source = origin->units.emplace_back(
            programs::gather_source(made_ == Made::from_il ? "" : content_, all_options, headers));
        if (made_ == Made::from_il) {
            source.il = copy_of(content_.data(), content_.size());
            const std::lock_guard lock(mutex_);
            source.constants = constants_;
        }
        return origin;
    };
    std::map<std::string, OriginRef> origins;  // by their options
    std::vector<BuildOrder> orders;
    for (const Device* device : members_of(devices)) {
        const std::string all_options = with_extra_build_flags(options.text, device->facts());
        OriginRef& origin = origins[all_options];
        if (!origin) origin = gather(all_options);
        const auto recipe = [origin, compile_only]() -> programs::Recipe {
            if (compile_only) return programs::Compile{origin->units[0]};
            return programs::BuildSource{origin->units[0]};
        };
        orders.push_back({device, origin, recipe});
    }
    return run(std::move(orders), options);
}

std::vector<BuildRef> Program::link(const std::vector<const Program*>& inputs, const BuildOptions& options) {
    std::map<std::pair<std::vector<OriginRef>, std::string>, OriginRef> joined;
    std::vector<BuildOrder> orders;
    for (const Device* device : members_of(devices_)) {
        if (can_spare(*device)) continue;
        std::vector<Part> parts;
        std::vector<OriginRef> origins;
        for (const Program* input : inputs) {
            const Part& added = parts.emplace_back(input->part(*device));
            require(!added.building, CL_INVALID_OPERATION, "an input is still being compiled");
            if (is_linkable(added)) origins.push_back(added.origin());
        }
        if (origins.empty()) continue;
        require(origins.size() == inputs.size(), CL_INVALID_OPERATION,
                "only some of the inputs are objects or libraries for device {}", number(device->id()));
        const std::string all_options = with_extra_build_flags(options.text, device->facts());
        OriginRef& origin = joined[{origins, all_options}];
        if (!origin) origin = joined_origin(origins, all_options);
        orders.push_back(
            {device, origin, [parts, all_options] { return link_recipe(parts, all_options); }, all_options});
    }
    require(!orders.empty(), CL_INVALID_OPERATION, "no input is an object or a library for any of the devices");
    return run(std::move(orders), options);
}

std::vector<BuildRef> Program::run(std::vector<BuildOrder> orders, const BuildOptions& options) {
    const auto part_for = [&](const BuildOrder& order) -> Part& { return parts_[position_of(*order.device)]; };
    std::unique_lock lock(mutex_);
    require(kernels_ == 0, CL_INVALID_OPERATION, "the program still has kernels");
    for (const BuildOrder& order : orders)
        require(!part_for(order).building, CL_INVALID_OPERATION, "the program's last build has not finished");
    std::map<std::pair<OriginRef, std::string>, AnalysisRef> analyses;  // by origin and kind
    for (BuildOrder& order : orders) {
        Part& part = part_for(order);
        part.building = true;
        AnalysisRef& analysis = analyses[{order.origin, order.device->facts().kind}];
        if (!analysis) analysis = std::make_shared<Analysis>(order.origin, part.given ? part.given->analysis : Bytes());
        order.analysis = analysis;
    }
    lock.unlock();

    std::vector<BuildRef> builds;
    std::exception_ptr failure;
    try {
        builds = carry_out(orders);
        for (const BuildRef& build : builds)
            if (build->is_executable()) build->pieces().analysis().start(build->device());
    } catch (...) {
        failure = std::current_exception();
    }

    lock.lock();
    for (const BuildOrder& order : orders) part_for(order).building = false;
    if (failure) std::rethrow_exception(failure);
    for (size_t i = 0; i < orders.size(); ++i) {
        part_for(orders[i]).build = builds[i];
        part_for(orders[i]).options = options;
    }
    lock.unlock();
    std::vector<BuildRef> deciding;
    for (size_t i = 0; i < orders.size(); ++i)
        if (builds[i]->succeeded() || !can_spare(*orders[i].device)) deciding.push_back(builds[i]);
    if (const Device& device = *devices_.front();
        device.is_composite() && partition::are_several(api::members_of(device)))
        expect_pieces(deciding);
    return deciding;
}

void Program::specialise(cl_uint id, Bytes value) {
    check_il(devices_, content_, {{id, value}});
    const std::lock_guard lock(mutex_);
    constants_[id] = std::move(value);
}

std::shared_ptr<Program> Program::attach() {
    {
        const std::lock_guard lock(mutex_);
        ++kernels_;
    }
    return {this, [self = shared_from_this()](Program*) {
                const std::lock_guard lock(self->mutex_);
                --self->kernels_;
            }};
}

std::shared_ptr<const Binary> load_binary(const Device& device, ByteView bytes) {
    const std::string& kind = device.facts().kind;
    require(bytes.size() <= limits::program_size, CL_INVALID_BINARY, "a binary may take {} MiB at most",
            limits::program_size / 1_MiB);
    if (looks_packed(bytes)) {
        auto binary = std::make_shared<Binary>(unpack_binary(bytes));
        require(binary->kind == kind, CL_INVALID_BINARY, "the binary is for {}, not for {}", binary->kind, kind);
        return binary;
    }
    // Some drivers look at a binary only when they build it.
    const auto foreign = std::make_shared<Binary>(
        Binary{kind, CL_PROGRAM_BINARY_TYPE_EXECUTABLE, {.has_foreign_part = true}, {bytes.begin(), bytes.end()}});
    const BuildOrder trial{&device.available_member(), OriginRef(foreign, &foreign->origin),
                           [&] { return programs::BuildBinary{foreign->native}; }};
    require(carry_out({trial}).front()->succeeded(), CL_INVALID_BINARY,
            "the binary is neither Flotilla's nor one that the driver of device {} takes", number(device.id()));
    return foreign;
}

void check_il(const Devices& devices, const std::string& il, const std::map<cl_uint, Bytes>& constants) {
    const auto taker = std::find_if(devices.begin(), devices.end(), std::mem_fn(&Device::takes_il));
    require(taker != devices.end(), CL_INVALID_OPERATION, "none of the devices takes an intermediate language");
    ask_driver((*taker)->available_member(),
               programs::CheckIl{{.il = copy_of(il.data(), il.size()), .constants = constants}});
}

}  // namespace flotilla::api
