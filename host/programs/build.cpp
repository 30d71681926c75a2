#include "host/programs/build.hpp"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <set>

#include "runtime/base/log.hpp"
#include "runtime/protocol/codec.hpp"

namespace flotilla::api {
namespace {

std::future<Bytes> put_question(const Device& device, const programs::Question& question) {
    return session().ask(device.id(), wire::encode(question));
}

// Builds that ranks work on at the same time. Those with the same recipe are one question, with one id.
class PendingBuilds {
public:
    void add(size_t index, const BuildOrder& order, const std::function<programs::Recipe()>& recipe) {
        Pending& pending = pending_.emplace_back(Pending{index, &order});
        attempt(pending, [&] {
            programs::Make make{{}, order.origin->may_mention("printf"), recipe()};
            Alike& alike = alike_[wire::encode(make)];
            if (alike.builds.empty()) alike.make = std::move(make);
            alike.builds.push_back(&pending);
        });
    }

    // Calls `take(index, finish)` for each, where `finish(twin)` gives the build.
    template <class Take>
    void run(Take take) {
        const Nanos started = now();
        for (auto& [key, alike] : std::exchange(alike_, {})) ask(alike);
        for (Pending& pending : std::exchange(pending_, {})) {
            if (pending.answer.valid())
                attempt(pending, [&] { pending.result = wire::decode<programs::Built>(pending.answer.get()); });
            take(pending.index, [&](const BuildRef& twin) {
                const BuildOrder& order = *pending.order;
                if (twin && pending.result.status == CL_SUCCESS) pending.result.log = twin->result().log;
                return std::make_shared<Build>(*order.device, pending.id, std::move(pending.result), order.origin, twin,
                                               order.analysis, now() - started);
            });
        }
    }

private:
    struct Pending {
        size_t index = 0;
        const BuildOrder* order = nullptr;
        ProgramId id{};
        std::future<Bytes> answer;
        programs::Built result;
    };
    struct Alike {
        programs::Make make;
        std::vector<Pending*> builds;
    };

    template <class Body>
    static void attempt(Pending& pending, Body body) {
        try {
            body();
        } catch (const Error& error) {
            pending.result = {error.status(), error.what()};
        }
    }

    static void ask(Alike& alike) {
        static std::atomic<uint64_t> last_id = 0;
        // A device that is named twice gets two programs.
        while (!alike.builds.empty()) {
            alike.make.program = ProgramId{++last_id};
            std::map<DeviceId, Pending*> asked;
            std::erase_if(alike.builds,
                          [&](Pending* build) { return asked.emplace(build->order->device->id(), build).second; });
            std::vector<DeviceId> devices;
            for (const auto& [device, build] : asked) devices.push_back(device);
            try {
                auto answers = session().ask(devices, wire::encode(programs::Question(alike.make)));
                for (size_t i = 0; i < devices.size(); ++i) {
                    asked[devices[i]]->id = alike.make.program;
                    asked[devices[i]]->answer = std::move(answers[i]);
                }
            } catch (const Error& error) {
                for (const auto& [device, build] : asked) build->result = {error.status(), error.what()};
            }
        }
    }

    std::deque<Pending> pending_;
    std::map<Bytes, Alike> alike_;
};

// To give a binary, PoCL first generates code for every kernel, used or not. Repeating a build is far quicker, since
// the ranks of a machine share its cache.
bool shares_through_cache(const Device& device) { return device.facts().platform == programs::pocl_platform; }

bool can_follow(const BuildOrder& order, const BuildOrder& leader) {
    const DeviceFacts& own = order.device->facts();
    const DeviceFacts& other = leader.device->facts();
    if (order.alone) return &order == &leader;
    return order.origin == leader.origin && own.kind == other.kind &&
           (own.machine == other.machine || !shares_through_cache(*order.device));
}

// The first order of each kind leads, and the others take over its result.
class BuildRound {
public:
    explicit BuildRound(const std::vector<BuildOrder>& orders) : orders_(orders), builds_(orders.size()) {
        for (const BuildOrder& order : orders) {
            const auto leads = [&](const BuildOrder& other) { return can_follow(order, other); };
            leaders_.push_back(static_cast<size_t>(std::find_if(orders.begin(), orders.end(), leads) - orders.begin()));
        }
    }

    std::vector<BuildRef> run() && {
        for (size_t i = 0; i < orders_.size(); ++i)
            if (leaders_[i] == i) start(i, orders_[i].recipe);
        finish_all();
        relink_failures();
        for (size_t i = 0; i < orders_.size(); ++i)
            if (leaders_[i] != i) follow(i, builds_[leaders_[i]]);
        finish_all();
        // A driver may refuse another device's binary, and ranks may have trodden on each other's files in its cache.
        // Or a rank was lost that was to pass the question on.
        for (size_t i = 0; i < orders_.size(); ++i) {
            const bool cut_off =
                builds_[i]->result().status == status_lost && session().available(orders_[i].device->id());
            if (builds_[i]->succeeded() || !(cut_off || succeeded_on(orders_[i].device->facts().kind))) continue;
            start(i, orders_[i].recipe);
            finish_all();
            relink_failures();
        }
        return std::move(builds_);
    }

private:
    bool succeeded_on(const std::string& kind) const {
        return std::any_of(builds_.begin(), builds_.end(), [&](const BuildRef& build) {
            return build->succeeded() && build->device().facts().kind == kind;
        });
    }

    // Ranks compile with an option of their own, which a driver may hold against the link.
    void relink_failures() {
        for (size_t i = 0; i < orders_.size(); ++i) {
            const BuildOrder& order = orders_[i];
            if (!builds_[i] || builds_[i]->succeeded() || !order.link_options || order.origin->has_foreign_part)
                continue;
            if (!relinked_.insert(i).second) continue;
            const auto relink = [&] { return programs::Relink{order.origin->units, *order.link_options}; };
            PendingBuilds alone;
            alone.add(i, order, relink);
            alone.run([&](size_t, const auto& finish) {
                if (BuildRef again = finish(nullptr); again->succeeded()) builds_[i] = again;
            });
        }
    }

    void follow(size_t i, const BuildRef& leader) {
        const bool leader_lost = !session().available(leader->device().id());
        if (leader_lost || (leader->succeeded() && shares_through_cache(leader->device()))) {
            start(i, orders_[i].recipe);
        } else if (leader->is_executable()) {
            const Origin& origin = *leader->origin();
            const std::string options =
                origin.units.size() == 1 && !origin.compiled_apart ? origin.units[0].options : "";
            start(i, [&] { return programs::BuildBinary{leader->native_binary(), options, leader->signatures()}; });
        } else {
            builds_[i] = leader;
        }
    }

    void start(size_t i, const std::function<programs::Recipe()>& recipe) { pending_.add(i, orders_[i], recipe); }

    void finish_all() {
        pending_.run([&](size_t i, const auto& finish) {
            const BuildRef& leader = builds_[leaders_[i]];
            builds_[i] = finish(leader && leader->succeeded() ? leader : nullptr);
        });
    }

    const std::vector<BuildOrder>& orders_;
    std::vector<size_t> leaders_;
    std::vector<BuildRef> builds_;
    std::set<size_t> relinked_;
    PendingBuilds pending_;
};

}  // namespace

Build::Build(const Device& device, ProgramId id, programs::Built result, OriginRef origin, BuildRef twin,
             AnalysisRef analysis, Nanos took)
    : device_(device),
      id_(id),
      result_(std::move(result)),
      origin_(std::move(origin)),
      twin_(std::move(twin)),
      partial_groups_(device.launch_limits().partial_groups && !origin_->has_option("-cl-uniform-work-group-size") &&
                      (!origin_->has_source() || origin_->is_past_opencl_c_1())),
      took_(took) {
    for (size_t i = 0; i < programs::addressings; ++i)
        pieces_.push_back(
            std::make_unique<PieceSupport>(*this, analysis && i > 0 ? analysis->others()[i - 1] : analysis));
}

Build::~Build() {
    try {
        if (succeeded()) put_question(device_, programs::Release{id_});
    } catch (const std::exception& failure) {
        log(LogLevel::debug, "a program could not be released: {}", failure.what());
    }
}

// The options do not tell: without -cl-std, PoCL compiles OpenCL C 3.0 from its version 4 on.
Variables Build::variables(bool waits) const {
    const Analysis::Result* found = waits ? &pieces().analysis().wait() : pieces().analysis().if_ready();
    if (found == nullptr) return Variables::perhaps;
    if (found->findings.failure.empty())
        return found->summary.has_program_variables ? Variables::some : Variables::none;
    // PoCL 3 reports no size for variables, and other drivers may count constants.
    const bool allowed = !origin_->has_source() || origin_->is_past_opencl_c_1();
    if (result_.global_variable_size == 0) return allowed ? Variables::perhaps : Variables::none;
    return allowed || device_.facts().platform == programs::pocl_platform ? Variables::some : Variables::perhaps;
}

std::optional<uint32_t> Build::find_kernel(std::string_view name) const {
    for (uint32_t index = 0; index < result_.kernels.size(); ++index)
        if (result_.kernels[index].name == name) return index;
    return std::nullopt;
}

programs::Signatures Build::signatures() const {
    programs::Signatures all;
    for (const programs::KernelFacts& kernel : result_.kernels) all[kernel.name] = kernel.arguments;
    return all;
}

const Bytes& Build::native_binary() const {
    const std::lock_guard lock(binary_mutex_);
    if (!binary_.empty()) return binary_;
    if (twin_ && session().available(twin_->device().id())) return twin_->native_binary();
    return binary_ = ask_driver(device_, programs::GetBinary{id_});
}

std::vector<BuildRef> carry_out(const std::vector<BuildOrder>& orders) { return BuildRound(orders).run(); }

std::vector<BuildRef> build_origin(const OriginRef& origin, const std::vector<const Device*>& devices, bool cached) {
    const auto on_each_device = [&](const std::function<programs::Recipe(size_t)>& recipe, bool links = false) {
        std::vector<BuildOrder> orders;
        orders.reserve(devices.size());
        for (size_t i = 0; i < devices.size(); ++i)
            orders.push_back({devices[i], origin, [&recipe, i] { return recipe(i); },
                              links ? std::optional(origin->link_options) : std::nullopt,
                              cached && shares_through_cache(*devices[i])});
        std::vector<BuildRef> builds = carry_out(orders);
        for (const BuildRef& build : builds)
            require(build->succeeded(), build->result().status, "a build failed: {}", build->result().log);
        return builds;
    };
    if (!origin->compiled_apart)
        return on_each_device([&](size_t) { return programs::BuildSource{origin->units.at(0)}; });

    std::vector<std::vector<BuildRef>> objects;
    for (const programs::Source& unit : origin->units)
        objects.push_back(on_each_device([&](size_t) { return programs::Compile{unit}; }));
    const auto link_on = [&](size_t i) {
        programs::Link link{{}, origin->link_options};
        for (const std::vector<BuildRef>& object : objects) link.inputs.push_back(link_input(*object[i], *devices[i]));
        return link;
    };
    return on_each_device(link_on, true);
}

std::vector<Attempt> build_on_survivors(const OriginRef& origin, const std::vector<const Device*>& devices,
                                        bool cached) {
    std::vector<Attempt> attempts(devices.size());
    const auto attempt_on = [&](const Device* device) -> Attempt& {
        return attempts[static_cast<size_t>(std::ranges::find(devices, device) - devices.begin())];
    };
    for (std::vector<const Device*> left = devices; !left.empty();) {
        try {
            for (const BuildRef& build : build_origin(origin, left, cached)) attempt_on(&build->device()) = {build};
            break;
        } catch (const std::exception& failure) {
            for (const Device* device : left) attempt_on(device).failure = failure.what();
        }
        if (std::erase_if(left, [](const Device* device) { return !session().available(device->id()); }) == 0) break;
    }
    return attempts;
}

std::variant<ProgramId, Bytes> link_input(const Build& input, const Device& device) {
    if (&input.device() == &device) return input.id();
    return input.native_binary();
}

Bytes ask_driver(const Device& device, const programs::Question& question) {
    auto reply = wire::decode<programs::Data>(put_question(device, question).get());
    require(reply.status == CL_SUCCESS, reply.status, "the driver of device {} refused", number(device.id()));
    return std::move(reply.bytes);
}

}  // namespace flotilla::api
