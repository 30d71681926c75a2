// Runs a kernel's inspector on the members, in passes, until it has the access pattern. Each member is given only a
// window on each index array. A pass that loads outside one says where, and the next has wider windows: so each level
// of indirection takes a pass. Where the pieces' hulls then overlap, a last pass marks each element in a bitmap.
#pragma once
#include "host/partitioner/access_pattern.hpp"
#include "host/partitioner/pass.hpp"
#include "host/partitioner/shape.hpp"

namespace flotilla::partition {

// Of a launch, for its kernel's inspector.
struct Inquiry {
    struct Wanted {
        size_t probe = 0;
        size_t binding = 0;
        // By the summary alone: the pieces' bytes added up, and how many of those are too many if they could be apart.
        uint64_t bytes = 0;
        uint64_t excess = 0;
    };
    std::vector<Wanted> probes;
    uint64_t arrays = 0;  // a bit for each of the index arrays that those need
    uint32_t axis = 0;
};

class Inspection : public Pass {
public:
    enum class State : uint8_t { wants_pass, in_pass, finished, failed };

    // `shape` has no pattern. Each member has blocks by its weight, of which there are about `blocks_for_each`.
    Inspection(std::shared_ptr<const Shape> shape, const Launch& launch, Inquiry inquiry, Weights weights,
               uint64_t blocks_for_each);

    State state() const { return state_; }
    // On the index arrays, since the latest pass was planned.
    const WatchRef& watch() const { return watch_; }
    uint64_t arrays() const { return inquiry_.arrays; }
    // Once it is finished. Null if it says little more than the summary.
    const PatternRef& pattern() const { return pattern_; }
    // Its bitmaps were larger than all that they marked, so for one launch a merge moves less.
    bool is_sparse() const { return sparse_; }

    // It is to be done again, for the pieces of this cut.
    void restart(const Cut& cut);
    // Whether that would sharpen the pattern.
    bool differs(const Cut& cut) const;

    // It fails if a member lacks the inspector.
    void begin_pass(const Launch& launch);
    std::vector<Task> tasks(Workspace& workspace) override;
    void planned(const Planner& planner) override;
    void end_pass(bool done) override;

private:
    struct Run {
        uint32_t member = 0;
        Range blocks;
        std::vector<Ranges> windows;  // on the root of each index array, from the first pass on
        std::vector<analysis::inspection::Target> targets;
        std::vector<uint32_t> found;
    };

    const analysis::Inspector& inspector() const { return *shape_->kernel().summaries.front()->inspector; }
    const Binding* given_array(size_t array) const;
    analysis::inspection::Results results() const {
        return {inspector().index_arrays.size(), inspector().probes.size()};
    }
    std::vector<Run> runs_of(const Cut& cut) const;
    void open_windows(Run& run, const Planner& planner) const;
    void place_maps(Run& run, const DeviceShape& device) const;
    Binding binding_for(const Run& run, size_t array, const Planner& planner) const;
    bool fits(const Run& run, const Planner& planner) const;
    task::Launch launch_of(const Run& run, RootId found, const Planner& planner) const;
    bool widen_windows();
    AccessPattern hulls_found() const;
    uint64_t worth_mapping(const AccessPattern& found) const;
    void add_maps(AccessPattern& found) const;
    bool is_useful(const AccessPattern& found) const;

    const std::shared_ptr<const Shape> shape_;
    const std::vector<Binding> bindings_;
    const Inquiry inquiry_;
    const Weights weights_;
    const bool thorough_;
    const analysis::Blocks blocks_;
    std::vector<analysis::inspection::Input> inputs_;
    std::vector<analysis::inspection::Buffer> buffers_;  // for each argument
    std::vector<Run> runs_;
    std::vector<ProgramId> programs_;  // for each member
    State state_ = State::wants_pass;
    uint32_t widenings_ = 0;
    bool keeps_runs_ = false;
    bool sparse_ = false;
    std::optional<AccessPattern> hulls_;  // of the pass before, if this one has bitmaps
    uint64_t mapped_ = 0;                 // a bit for each of the inquiry's probes
    WatchRef watch_;
    PatternRef pattern_;
};

// With so many blocks for each member, an inspection is meant to serve many launches.
inline constexpr uint64_t thorough_blocks = 256;

// The pieces that are inspected first. A member that is alone streams its pieces, so it has two.
Cut first_cut(uint32_t axis, uint64_t layers, const Weights& weights);
// `arguments` is filled in, and refers to the launch's values.
analysis::Launch with_all_values(const task::Launch& launch, std::vector<analysis::LaunchArgument>& arguments);
// Null if the argument is.
const Binding* binding_of(const std::vector<Binding>& bindings, uint32_t argument);
// On those of the index arrays that have a bit.
WatchRef watch_arrays(const analysis::Inspector& inspector, uint64_t arrays, const std::vector<Binding>& bindings,
                      const Planner& planner);

}  // namespace flotilla::partition
