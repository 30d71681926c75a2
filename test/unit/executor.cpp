// The order in which an executor starts steps that are ready together.
#include "runtime/exec/executor.hpp"

#include "catch.hpp"
#include "paper_cluster.hpp"

namespace flotilla::test {

namespace {

// Notes what it is asked to do. Its kernels run until the test ends them.
struct Recorder : Driver, Port {
    std::vector<std::string> calls;
    std::vector<Work> kernels;
    SharedRef no_staging;
    StreamId stream = StreamId::none;  // in which kernels can follow each other

    StreamId start(const Operation&, Work work) override {
        calls.emplace_back("kernel");
        kernels.push_back(std::move(work));
        return stream;
    }
    void send(NodeId to, Message&&, Payload, Lent) override { calls.push_back(text("send to {}", number(to))); }
    void hurry() override { calls.emplace_back("hurry"); }

    bool can_follow(const Operation& operation, StreamId, bool) override {
        return std::holds_alternative<op::Run>(operation);
    }
    StreamId load(const Location&, Range, const HostBytes&, Work) override { return StreamId::none; }
    StreamId store(const Location&, Range, const HostBytes&, Work) override { return stream; }
    Reach reach(const Location&) override { return {}; }
    bool poll() override { return false; }
    bool shares_memory(NodeId) const override { return false; }
    const SharedRef& staging() override { return no_staging; }
};

}  // namespace

TEST_CASE("signals leave before a kernel takes the core, also those that were planned after it") {
    Recorder rank;
    Executor executor(node(1), rank, rank, [](const Step&, Outcome&&, bool) {});
    const Waits after_first{{StepId{1}}};
    executor.add(msg::Steps{{{.id = StepId{1}, .operation = op::Run{}},
                             {.id = StepId{2}, .waits = after_first, .operation = op::Send{.to = node(2)}},
                             {.id = StepId{3}, .waits = after_first, .operation = op::Run{}},
                             {.id = StepId{4}, .waits = after_first, .operation = op::Send{.to = node(3)}}}});
    executor.poll();
    rank.kernels.at(0).done({});
    executor.poll();
    CHECK(rank.calls == std::vector<std::string>{"kernel", "send to 2", "send to 3", "hurry", "kernel"});
}

TEST_CASE("a kernel follows another in a CPU's queue, unless a rank waits for that one's bytes") {
    const NodeId receiver = GENERATE(node(2), NodeId::application);
    Recorder rank;
    rank.stream = StreamId{1};
    Executor executor(node(1), rank, rank, [](const Step&, Outcome&&, bool) {});
    const Waits after_first{{StepId{1}}};
    const op::Send send{{AllocationId{1}, {{0, 4}}}, receiver};
    executor.add(msg::Steps{{{.id = StepId{1}, .operation = op::Run{}},
                             {.id = StepId{2}, .waits = after_first, .operation = send},
                             {.id = StepId{3}, .waits = after_first, .operation = op::Run{}}}});
    executor.poll();
    CHECK(rank.kernels.size() == (receiver == NodeId::application ? 2 : 1));
}

TEST_CASE("a kernel follows an upload in a queue, unless those bytes are a counted list") {
    const bool counted = GENERATE(false, true);
    Recorder rank;
    rank.stream = StreamId{1};
    Executor executor(node(1), rank, rank, [](const Step&, Outcome&&, bool) {});
    executor.add(msg::Steps{{{.id = StepId{1}, .operation = op::Receive{{AllocationId{1}, {{0, 8}}}, node(2), counted}},
                             {.id = StepId{2}, .waits = {{StepId{1}}}, .operation = op::Run{}}}});
    Message parcel = msg::Parcel{StepId{1}, CL_SUCCESS, Bytes(8)};
    executor.handle(node(2), parcel);
    executor.poll();
    CHECK(rank.kernels.size() == (counted ? 0 : 1));
}

}  // namespace flotilla::test
