// A client's byte stream, through the frame decoder into a real replayer and executor over a rank's memory.
#include "runtime/exec/memory_driver.hpp"
#include "runtime/exec/replayer.hpp"
#include "target.hpp"

namespace flotilla::test {

namespace {

class HeapDriver : public MemoryDriver {
public:
    using MemoryDriver::MemoryDriver;

    StreamId start(const Operation& operation, Work work) override {
        const auto* request = std::get_if<op::Allocate>(&operation);
        if (request == nullptr) return MemoryDriver::start(operation, std::move(work));
        require(request->size <= 4_KiB && allocations_.try_emplace(request->allocation, request->size).second,
                CL_MEM_OBJECT_ALLOCATION_FAILURE, "there is no room");
        return MemoryDriver::start(op::Fill{{request->allocation}, Bytes(1)}, std::move(work));
    }
    Reach reach(const Location&) override { return {true}; }

private:
    std::byte* base_of(const Location& location) override {
        const auto found = allocations_.find(location.allocation);
        expect(found != allocations_.end(), "there is no such allocation");
        check_blocks(location.blocks, found->second.size());
        return found->second.data();
    }

    std::map<AllocationId, Bytes> allocations_;
};

class DeafPort : public Port {
    void send(NodeId, Message&&, Payload, Lent) override {}
    void hurry() override {}
    bool shares_memory(NodeId) const override { return false; }
    const SharedRef& staging() override {
        static const SharedRef memory = SharedMemory::create_private(staging_size);
        return memory;
    }
};

Bytes stream_of(const std::vector<Message>& messages) {
    Bytes stream;
    for (const Message& message : messages) append_frame(stream, {}, message);
    return stream;
}

}  // namespace

std::vector<Bytes> fuzz_seeds() {
    const AllocationId memory{1};
    const Location few{memory, {{4, 4, 2, 16}}};
    const Location many{memory, {{100, 10, 5, 20}, {300, 14}}};
    const NodeId peer = NodeId::application;
    std::vector<Step> steps;
    for (const Operation& operation :
         std::vector<Operation>{op::Allocate{memory, DeviceSlot::memory, 512}, op::Fill{many, Bytes(2)},
                                op::Copy{few, {memory, {{64, 8}}}}, op::Receive{few, peer}, op::Receive{many, peer},
                                op::Send{many, peer, StepId{9}}, op::Join{}})
        steps.push_back({StepId{steps.size() + 1},
                         {{StepId{steps.size()}, WaitKind::needs}},
                         0,
                         false,
                         Content::good,
                         true,
                         true,
                         operation});
    std::vector<Message> transfers{
        msg::Steps{steps},      msg::Parcel{StepId{4}, 0, Bytes(8)}, msg::Offer{StepId{5}, StepId{8}},
        msg::Filled{StepId{5}}, msg::Grant{StepId{6}, {0, 64}},      msg::Taken{StepId{6}}};
    const std::vector<TemplateStep> round{
        {{.operation = op::Fill{few, Bytes(2)}}, {{1, true}}, StepId{2}, true},
        {{.id = StepId{1}, .operation = op::Send{few, peer, StepId{2}, false, true}}, {{0}}}};
    const std::vector<Message> loop{msg::Steps{{steps[0], steps[1]}},
                                    msg::Replay{0, 1, StepId{20}, StepId{10}},
                                    msg::Template{0, 0, 1, {{0, 2, peer, {NodeId{2}}}}, round},
                                    msg::Steps{{{.id = StepId{30}}}, {}, 2},
                                    msg::Replay{.first = StepId{10}, .variation = {.pattern = Bytes(2)}},
                                    msg::Marks{{{StepId{10}, false, {{StepId{12}}}}}, INT64_MIN},
                                    msg::Replay{0, 1, StepId{20}, StepId{20}, true}};
    return {stream_of(transfers), stream_of(loop),
            stream_of({msg::Hello{"0.1.0", Bytes(40)}, msg::Control{control::OpenJob{}}, msg::Spans{{{.name = "add"}}},
                       msg::Question{1, {}, Bytes(9)}, msg::Census{1, {{}}, {{ClientId{2}, {}}}}})};
}

bool fuzz(ByteView input) {
    CopyPool pool([] {});
    HeapDriver driver(pool);
    DeafPort port;
    Replayer replayer(NodeId{1}, driver, port, {[](const Step&, Outcome&&, bool) {}, [](NodeId, Mark&&, bool) {}},
                      {.parcel_limit = 16});
    Executor& executor = replayer.executor();
    FrameBuffer buffer;
    buffer.append(input);
    try {
        while (const std::optional<Frame> frame = buffer.next()) {
            Message message = frame->decode();
            replayer.handle(NodeId::application, message);
            while (executor.poll()) continue;
            for (const Step* step : executor.oldest(2)) executor.describe(*step);
        }
        return buffer.empty();
    } catch (const ProtocolError&) {
        return false;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace flotilla::test
