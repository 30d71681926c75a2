#include "host/partitioner/imagined_cluster.hpp"

#include <cmath>

#include "host/partitioner/search.hpp"
#include "host/planner/planner.hpp"

namespace flotilla::partition {
namespace {

constexpr double search_effort = 20_ms;
// Below this share of an even part of one member's time, nothing is worth naming.
constexpr double least_loss = 0.25;

// The search asks a launch's code for nothing but its kernel.
class Unbuilt : public Code {
public:
    Unbuilt(Kernel kernel, uint32_t count) {
        const Member first = kernel.members.front();
        kernel.members.clear();
        for (uint32_t i = 0; i < count; ++i)
            kernel.members.push_back({DeviceId{i}, first.cpu, first.units, first.largest_group});
        if (!kernel.summaries.empty()) kernel.summaries = std::vector(count, kernel.summaries.front());
        kernel_ = std::make_shared<const Kernel>(std::move(kernel));
    }

    const KernelRef& kernel() const override { return kernel_; }
    Readiness readiness(uint32_t, const KernelCall&, const Needs&) const override { return {false, "it is imagined"}; }
    std::function<void()> builder(const KernelCall&, const Needs&) const override { return {}; }
    KernelCall whole(uint32_t, KernelCall&&) const override { return {}; }
    KernelCall piece(uint32_t, const KernelCall&, const analysis::Groups&, const Needs&, const Memory&) const override {
        return {};
    }
    KernelCall merger(DeviceId, std::string_view) const override { return {}; }
    ProgramId inspector(uint32_t) const override { return {}; }

private:
    KernelRef kernel_;
};

std::vector<DeviceShape> devices_like(DeviceShape model, uint32_t count) {
    std::vector<DeviceShape> devices;
    for (uint32_t i = 0; i < count; ++i) {
        model.site = {NodeId{i + 1}, DeviceSlot{0}, i};
        devices.push_back(model);
    }
    return devices;
}

class ImaginedCluster {
public:
    ImaginedCluster(uint32_t members, const control::Forecasting& links, const Evidence& evidence, DeviceId model)
        : members_(members), evidence_(evidence), planner_(devices_like(evidence.storage.device(model), members), {}) {
        planner_.meter().assume(links.link_speed, links.link_latency);
        for (const Forecast::SampleRef& sample : evidence.samples)
            for (size_t i = 0; i < sample->roots.size(); ++i) add_root(sample->occurrence.roots[i], sample->roots[i]);
        for (const Forecast::SampleRef& sample : evidence.samples) commands_.push_back(counterpart(*sample));
    }

    Forecast::Verdict weigh() {
        std::vector<const Occurrence*> history;
        for (const Occurrence& command : commands_) history.push_back(&command);
        const Speeds speeds(true);
        const Situation situation{planner_, speeds};
        Search search(situation, history, evidence_.round, 1);
        const Search::Choices choices = search.best(search_effort);
        const double time = search.time_of(choices);
        search.commit(choices, 1);

        std::vector<Part> parts;
        Part all;
        for (const Occurrence* launch : std::span(history).last(evidence_.round)) {
            if (!launch->site) continue;
            Site& site = *launch->site;
            auto part = std::ranges::find(parts, &site, &Part::site);
            if (part == parts.end()) part = parts.insert(part, {&site, launch->shape.get()});
            for (Part* sum : {&*part, &all}) {
                sum->one_member += time_of(site, *launch->shape, {}, situation);
                sum->time += time_of(site, *launch->shape, launch->shape->choice.plan, situation);
            }
        }
        // The partitioner would stay on one member.
        Forecast::Verdict verdict{std::min(time / all.one_member, 1.0)};
        const auto loss = [&](const Part& part) { return part.time - part.one_member / members_; };
        const Part& worst = *std::ranges::max_element(parts, {}, loss);
        if (std::max(loss(worst), time - all.time) < least_loss * all.one_member / members_) return verdict;
        if (time - all.time > loss(worst)) verdict.limit.text = "the bytes that go from member to member";
        else name(worst, verdict);
        return verdict;
    }

private:
    // A site's launches in the round.
    struct Part {
        const Site* site = nullptr;
        const KnownShape* shape = nullptr;
        double one_member = 0;
        double time = 0;
    };

    static void name(const Part& part, Forecast::Verdict& verdict) {
        const Kernel& kernel = part.shape->kernel();
        const auto& [kind, plan, why_whole] = part.shape->choice;
        const LimitRef limit = plan.is_whole() ? why_whole : limit_of_split(*plan.division);
        verdict.limiting_kernel = kernel.name;
        if (limit)
            verdict.limit = {limit->text, limit->place.line != 0 && kernel.quote ? kernel.quote(limit->place) : ""};
        else if (plan.pieces() < kernel.members.size())
            verdict.limit.text = text("it has work for only {} members", plan.pieces());
        else verdict.limit.text = "its pieces are so short that starting them counts";
    }

    void add_root(RootId root, RootShape shape) {
        shape.set.reset();
        if (!roots_.contains(root)) roots_[root] = planner_.storage().create_root(shape);
    }
    RootId counterpart(RootId root) const { return roots_.contains(root) ? roots_.at(root) : RootId::none; }

    SiteRef counterpart(const Site& real) {
        SiteRef& site = sites_[&real];
        if (site) return site;
        site = std::make_shared<Site>();
        if (const auto times = evidence_.times.find(&real); times != evidence_.times.end())
            site->timings = Timings(times->second.measured / times->second.guessed);
        site->new_shapes = real.new_shapes;
        site->unawaited = real.unawaited;
        if (evidence_.is_loop && !real.varies()) site->planning_a_piece = replaying_a_piece(members_);
        return site;
    }

    Occurrence counterpart(const Forecast::Sample& sample) {
        const Occurrence& real = sample.occurrence;
        if (!sample.kernel) return {{}, {}, {}, counterpart(real.target), real.written, counterpart(real.source)};
        std::shared_ptr<const Code>& code = codes_[sample.kernel.get()];
        if (!code) code = std::make_shared<Unbuilt>(*sample.kernel, members_);
        Launch launch = sample.launch;
        launch.code = code;
        for (Binding& binding : launch.whole.bindings) binding.root = counterpart(binding.root);
        const SiteRef site = counterpart(*real.site);
        return {site, site->shape_of(launch, planner_, false, real.shape->pattern()), roots_of(launch)};
    }

    const uint32_t members_;
    const Evidence& evidence_;
    Planner planner_;
    std::map<RootId, RootId> roots_;
    std::map<const Site*, SiteRef> sites_;
    std::map<const Kernel*, std::shared_ptr<const Code>> codes_;
    std::vector<Occurrence> commands_;
};

}  // namespace

Forecast::Verdict weigh_on(uint32_t members, const control::Forecasting& links, const Evidence& evidence) {
    for (const Forecast::SampleRef& sample : evidence.samples.last(evidence.round))
        if (sample->kernel && members > 1)
            return ImaginedCluster(members, links, evidence, sample->kernel->members.front().device).weigh();
    return {};
}

}  // namespace flotilla::partition
