// A random, legal OpenCL program on a simulated cluster, checked against the model.
#pragma once
#include "cluster.hpp"
#include "model.hpp"

namespace flotilla::test {

struct Hardships {
    bool tight_memory = false;
    bool failing_work = false;
    bool dying_ranks = false;
    bool refused_work = false;  // kernels that the driver does not take, and user events that are set to errors
    bool pointers = false;      // roots with addresses, and launches with indirect access
    bool loops = false;         // commands that are repeated, and so replayed
    bool survives = false;      // with --survive; only for a WholeProgram

    bool operator==(const Hardships&) const = default;
};

class RandomProgram {
public:
    RandomProgram(uint64_t seed, Hardships hardships);

    // Throws at a hang, a wrong byte, a leak, or a failure that has no cause.
    void run();

private:
    struct Buffer {
        RootId root{};
        uint64_t size = 0;
        ByteSpan mirror;
        uint64_t address = 0;
    };
    // A command that is being drawn.
    struct Draft {
        std::vector<Task> tasks;
        std::vector<RootBox> reads;
        std::vector<RootBox> writes;
        // Is told whether the command succeeded.
        std::function<void(Model&, bool)> meaning;
        bool may_not_fit = false;
        CommandRef needs;      // even if it has completed
        bool refused = false;  // by the driver
    };
    struct Issued : Draft {
        CommandRef command;
        LaneRef lane;
        bool kernel = false;
        std::vector<CommandRef> events;
        bool planned_in_turn = false;  // after all earlier commands, and before all later ones
    };

    // commands.cpp
    RootBox draw_region();
    Box draw_part(Range whole);
    Box draw_box(uint64_t size, uint64_t limit);
    Draft write(DeviceId device, const RootBox& to);
    Draft read(DeviceId device, const RootBox& from);
    Draft fill(DeviceId device);
    Draft copy(DeviceId device);
    Draft launch(DeviceId device, const RootBox& from, const RootBox& to, const Box& may_write);
    Draft launch(DeviceId device);
    Draft split();
    Draft split(const Buffer& source, const Buffer& target, uint64_t count);
    static Draft together(const std::vector<Draft>& parts);
    Draft place(DeviceId device);
    Draft evict(DeviceId device);
    Draft several();
    Draft draw_command(DeviceId device);
    void map_and_unmap(const LaneRef& lane);

    // collectives.cpp
    Draft collective();

    // program.cpp
    DeviceId draw_device() { return DeviceId{static_cast<uint32_t>(dice_.below(cluster_.devices().size()))}; }
    RootShape draw_root(uint64_t size);
    RootId create_buffer(uint64_t size);
    void replace_buffer();
    std::vector<CommandRef> waits_for(const Issued& next);
    static bool conflict(const Draft& some, const Draft& other);
    static Issued issued_of(const LaneRef& lane, Draft&& draft);
    // Null if the command is refused at once.
    CommandRef submit(const LaneRef& lane, Draft&& draft);
    CommandRef submit_in_loop(const LaneRef& lane, Draft&& draft, size_t period, bool barrier);
    CommandRef submit(Issued&& next, Submission&& submission);
    void set_user_events();
    void wait(const CommandRef& command);
    void drain();
    void loop();
    void maybe_kill(uint64_t odds);
    void act();
    void heal();
    bool may_be_unreadable(const RootBox& region) const;
    void note_copies(const Issued& done);
    void check_causes() const;
    void check_staleness(const Issued& issued, bool read_stale_bytes);
    void check();
    void check_readable();
    void check_nothing_is_left();

    Dice dice_;
    Hardships hardships_;
    SimulatedCluster cluster_;
    Model model_;
    std::vector<Buffer> buffers_;
    std::vector<RootId> scratch_;  // of collectives
    std::vector<LaneRef> lanes_;
    std::vector<Issued> issued_;
    std::vector<CommandRef> unset_events_;
    bool has_race_ = false;  // two kernels on the same bytes may complete in either order
};

constexpr uint32_t sum_kernel = 1;
KernelWrite run_sum_kernel(const KernelCall& call, const std::vector<ByteView>& memories);
KernelWrite run_fake_kernel(const KernelCall& call, const std::vector<ByteView>& memories);

}  // namespace flotilla::test
