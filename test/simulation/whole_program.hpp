// A seeded program for the one device: loops of kernels, copies, fills and small reads and writes, which it leaves at
// any point. It runs through the real partitioner, and each read that succeeds must give what one device would.
#pragma once
#include "cluster.hpp"
#include "program.hpp"
#include "sketch.hpp"

namespace flotilla::test {

// What the members were given to run.
struct Coverage {
    uint64_t pieces = 0;
    uint64_t cyclic_pieces = 0;
    uint64_t tiles = 0;
    uint64_t edges = 0;
    uint64_t shifted_pieces = 0;
    std::map<std::string_view, uint64_t> merges;  // by kernel
    uint64_t recorded_updates = 0;
    uint64_t inspections = 0;  // a piece of a pass of one
    uint64_t words_checked = 0;
    uint64_t recoveries = 0;
    uint64_t losses_in_a_pause = 0;
    uint64_t programs_given_up = 0;
};

class WholeProgram {
public:
    WholeProgram(uint64_t seed, Hardships hardships, Coverage& coverage);

    // Throws if a promise is broken.
    void run();

private:
    using Words = std::vector<uint32_t>;
    using Statement = std::function<void()>;

    // Few random programs are worth cutting in these ways, so some are made for them.
    enum class Aim { none, tiles, cycles, scatters, edges };

    struct Array {
        RootId root{};
        Words model;
    };
    struct Read {
        CommandRef command;
        ByteSpan bytes;
        Words expected;
    };

    static Aim aim_of(uint64_t seed, Hardships hardships);
    uint64_t draw_weight();
    ClusterShape draw_shape();
    Statement draw_statement();
    Statement draw_axpy_and_sums();
    Statement draw_launch(size_t own, std::string_view name = {});
    Statement draw_scatter();
    Statement draw_append();
    void fill(Array& array, Range words, uint32_t pattern);
    SketchRef add_kernel(const Sketch& sketch);
    Range draw_words(const Array& array, uint64_t most);

    KernelWrite run_kernel(const KernelCall& call, const std::vector<ByteView>& memories);
    void launch(const SketchRef& code, const std::vector<Array*>& arrays, Size3 global, Size3 local, uint64_t scalar);
    void write(Array& array, Range words);
    void read(const Array& array, Range words, bool waits);
    CommandRef submit(Submission&& submission);
    CommandRef submit(Action&& action) { return submit({.tasks = {{members_.front().device, std::move(action)}}}); }
    bool ran_out_of_memory();
    void wait_for(const CommandRef& command);
    bool advance();
    void kill_a_rank();
    void renew(Array& array);

    Dice dice_;
    const Hardships hardships_;
    Coverage& coverage_;
    const Aim aim_;
    const uint64_t side_;
    const uint64_t weight_;  // about the operations of a work-item
    SimulatedCluster cluster_;
    partition::Members members_;
    const LaneRef lane_;
    std::vector<Array> grids_;
    Array sums_;
    Array wide_;  // for Aim::scatters: so large that updates of it are recorded
    std::vector<SketchRef> kernels_;
    std::vector<double> slowness_;  // of each kernel, against its summary
    std::vector<Read> reads_;
    uint64_t round_ = 0;
    // Whether two ranks have ever been lost with no recovery between them, which may take both copies of some bytes.
    std::vector<CommandRef> submitted_;
    bool refused_for_memory_ = false;
    bool double_loss_ = false;
    std::optional<uint64_t> recoveries_at_latest_loss_;
    size_t losses_ = 0;
};

}  // namespace flotilla::test
