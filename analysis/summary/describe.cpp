#include "analysis/summary/describe.hpp"

#include <algorithm>
#include <set>

#include "analysis/summary/sharing.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::analysis {

namespace {

constexpr size_t most_listed_accesses = 12;

const char* verb_for(Effect effect) {
    switch (effect) {
        case Effect::read:
            return "reads";
        case Effect::write:
            return "writes";
        case Effect::add:
        case Effect::float_add:
            return "adds atomically to";
        case Effect::signed_min:
        case Effect::unsigned_min:
            return "takes an atomic minimum in";
        case Effect::signed_max:
        case Effect::unsigned_max:
            return "takes an atomic maximum in";
        default:
            return "changes bits atomically in";
    }
}

using Site = AccessSite;

std::vector<Site> sites_of(const Outline& outline) {
    std::vector<Site> sites;
    std::vector<const CodeBlock*> around;
    for (uint32_t index = 0; index < outline.blocks.size(); ++index) {
        while (!around.empty() && around.back()->end <= index) around.pop_back();
        around.push_back(&outline.blocks[index]);
        for (const Access& access : around.back()->accesses) sites.push_back({&access, around});
    }
    return sites;
}

class KernelText {
public:
    explicit KernelText(const KernelSummary& kernel)
        : kernel_(kernel), notation_(kernel), sites_(sites_of(kernel.outline)) {
        std::ranges::stable_sort(sites_, {}, [&](const Site& site) { return place(site).line; });
    }

    std::string whole() const {
        std::string all = text("kernel {} ({})\n", kernel_.name, describe(kernel_.place));
        const SharingText sharing(kernel_, notation_, sites_);
        for (uint32_t index = 0; index < kernel_.arguments.size(); ++index)
            if (kernel_.arguments[index].kind == ArgumentKind::buffer || is_image(index))
                all += argument(index, sharing);
        return all + verdict();
    }

private:
    const Place& place(const Site& site) const { return kernel_.places[site.access->place]; }
    const std::string& name(const Site& site) const { return kernel_.arguments[site.access->argument].name; }
    bool is_image(uint32_t index) const { return kernel_.arguments[index].kind == ArgumentKind::image; }

    std::string line(const Site& site) const {
        const Access& access = *site.access;
        std::string said = text("{}: {} {}", describe(place(site)), verb_for(access.effect),
                                is_image(access.argument) ? notation_.pixel(access) : notation_.bytes(access));
        std::string conditions;
        for (const CodeBlock* block : site.blocks) {
            const std::string condition = notation_.condition(block->condition);
            if (!condition.empty()) conditions += (conditions.empty() ? " where " : " and ") + condition;
        }
        return said + conditions;
    }

    std::string argument(uint32_t index, const SharingText& sharing) const {
        const ArgumentSummary& about = kernel_.arguments[index];
        const char* use = about.written ? (about.read ? "read and written" : "written")
                          : about.read  ? "read"
                                        : "not used";
        std::string all = text("  {}: {}\n", about.name, use);
        std::set<std::string> listed;
        size_t unlisted = 0;
        for (const Site& site : sites_) {
            if (site.access->argument != index) continue;
            if (listed.size() == most_listed_accesses) ++unlisted;
            else if (const auto [said, is_new] = listed.insert(line(site)); is_new) all += text("    {}\n", *said);
        }
        if (unlisted > 0) all += text("    and {} more\n", unlisted);
        const std::string shared = kernel_.obstacle ? "" : sharing.of(index);
        return shared.empty() ? all : all + text("    {}\n", shared);
    }

    // Empty if nothing speaks against pieces that write different bytes.
    std::string reason_to_merge(const Site& site) const {
        const Access& access = *site.access;
        if (access.effect == Effect::read) return "";
        if (access.effect != Effect::write) return text("each piece updates a copy of {}", name(site));
        if (kernel_.arguments[access.argument].idiom.kind == Idiom::Kind::list)
            return text("each piece appends to a copy of {}", name(site));
        if (notation_.depends_on(access, Op::unknown))
            return text("where it writes {} depends on data, or on a value that is not followed", name(site));
        const auto by_item = [&](const CodeBlock* block) { return notation_.depends_on(block->condition, Op::index); };
        if (!notation_.depends_on(access, Op::index) && std::ranges::none_of(site.blocks, by_item))
            return text("every work-group may write the same bytes of {}", name(site));
        return "";
    }

    std::string verdict() const {
        if (const auto& obstacle = kernel_.obstacle)
            return text("  Runs whole: {} ({}).\n  To change that, {}.\n", why(*obstacle), describe(obstacle->place),
                        remedy(*obstacle));
        if (kernel_.float_sum)
            return text("  Runs whole: {} ({}).\n  To change that, {}.\n", why_float_sums_run_whole,
                        describe(*kernel_.float_sum), remedy_for_float_sums);
        for (const Site& site : sites_) {
            if (const std::string reason = reason_to_merge(site); !reason.empty() && is_image(site.access->argument))
                return text("  May run whole, since images are not merged: {} ({}).\n", reason, describe(place(site)));
        }
        for (const Site& site : sites_) {
            if (const std::string reason = reason_to_merge(site); !reason.empty())
                return text("  Can be split, but may need a merge: {} ({}).\n", reason, describe(place(site)));
        }
        return "  Can be split wherever its work-groups write different bytes, which is checked at each launch.\n";
    }

    const KernelSummary& kernel_;
    Notation notation_;
    std::vector<Site> sites_;
};

}  // namespace

std::string describe(const Place& place) {
    if (place.line == 0) return "an unknown line";
    return place.file.empty() ? text("line {}", place.line) : text("line {} of {}", place.line, place.file);
}

std::string why(const Obstacle& obstacle) {
    const auto subject = [&](const char* otherwise) { return obstacle.subject.empty() ? otherwise : obstacle.subject; };
    switch (obstacle.kind) {
        case ObstacleKind::atomic:
            return text("work-groups can see each other's progress through {}", subject("an atomic operation"));
        case ObstacleKind::volatile_access:
            return text("it uses {} as volatile", subject("global memory"));
        case ObstacleKind::fence:
            return text("it orders global memory with {}", subject("a fence"));
        case ObstacleKind::assembly:
            return "it has inline assembly";
        case ObstacleKind::unknown_function:
            return text("it calls {}, whose effects are not known", subject("a function"));
        case ObstacleKind::stored_pointer:
            return text("it stores a pointer into {}", subject("global memory"));
        case ObstacleKind::compared_pointers:
            return "it compares pointers that may lead into different buffers";
        case ObstacleKind::pointer_as_integer:
            return text("it makes an integer of a pointer into {}", subject("global memory"));
        case ObstacleKind::unknown_pointer:
            return "it uses a pointer that cannot be traced to an argument";
        case ObstacleKind::pipe:
            return text("{} is a pipe", subject("an argument"));
        case ObstacleKind::program_variable:
            return text("its program keeps {} from launch to launch", subject("a variable"));
        case ObstacleKind::too_large:
            break;
    }
    return "it is recursive, or too large to analyse";
}

std::string remedy(const Obstacle& obstacle) {
    switch (obstacle.kind) {
        case ObstacleKind::atomic:
            return "use only add, sub, inc, dec, min, max, and, or and xor, and ignore their results, or use that of "
                   "an addition only to index a list and to test its capacity";
        case ObstacleKind::volatile_access:
            return "drop `volatile`, unless work-groups signal each other through it";
        case ObstacleKind::fence:
            return "use barrier() within a work-group, and a second launch between work-groups";
        case ObstacleKind::assembly:
            return "write that part in OpenCL C";
        case ObstacleKind::unknown_function:
            return "define the function in the program's source, or do without it";
        case ObstacleKind::stored_pointer:
        case ObstacleKind::unknown_pointer:
            return "keep an index into the argument instead of a pointer";
        case ObstacleKind::compared_pointers:
            return "compare indices, or pass the answer as an argument";
        case ObstacleKind::pointer_as_integer:
            return "compute with indices instead of addresses";
        case ObstacleKind::pipe:
            return "use a buffer";
        case ObstacleKind::program_variable:
            return "make it `constant`, or pass it as a buffer";
        case ObstacleKind::too_large:
            break;
    }
    return "use loops instead of recursion or unrolled code, or divide the kernel";
}

std::string describe(const ProgramSummary& program) {
    if (program.kernels.empty()) return "There is no kernel in it.\n";
    std::string all;
    for (const KernelSummary& kernel : program.kernels) all += (all.empty() ? "" : "\n") + KernelText(kernel).whole();
    return all;
}

}  // namespace flotilla::analysis
