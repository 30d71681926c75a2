#include "catch.hpp"
#include "host/session/questions.hpp"
#include "runtime/base/link_sample.hpp"
#include "runtime/protocol/questions.hpp"

namespace flotilla::test {
namespace {

// Ranks 1 to 48, four to a machine, pass questions on as real ones do.
class Grapevine : public Port {
public:
    Grapevine() {
        for (uint32_t rank = 1; rank <= 48; ++rank)
            sites.push_back({NodeId{rank}, DeviceSlot{0}, machine_of(NodeId{rank})});
    }

    static uint32_t machine_of(NodeId node) { return node == NodeId::application ? 0 : (number(node) + 3) / 4; }

    void send(NodeId to, Message&& message, Payload, Lent) override {
        pass(NodeId::application, to, std::get<msg::Questions>(message).asked);
    }
    void hurry() override {}
    bool shares_memory(NodeId) const override { return false; }
    const SharedRef& staging() override { return none_; }

    std::vector<Site> sites;
    NodeId deaf{};
    std::map<uint32_t, int> entries;  // by machine
    int from_application = 0;
    std::vector<uint64_t> reached;

private:
    void pass(NodeId from, NodeId to, const std::vector<msg::Questions::Asked>& all) {
        if (to == deaf) return;
        from_application += from == NodeId::application ? 1 : 0;
        entries[machine_of(to)] += machine_of(from) != machine_of(to) ? 1 : 0;
        for (const auto& [child, asked] : branches_of(all, to)) pass(to, child, asked);
        for (const msg::Questions::Asked& asked : all)
            if (asked.rank == to) reached.push_back(asked.id);
    }

    SharedRef none_;
};

TEST_CASE("a large question enters each machine once, and fails for just those behind a lost rank") {
    Grapevine ranks;
    ranks.deaf = NodeId{GENERATE(0U, 1U, 6U, 21U)};
    Questions questions(ranks);
    auto answers = questions.ask(ranks.sites, Bytes(1_MiB), Topic::programs);
    CHECK(ranks.from_application <= 4);
    for (const auto& [machine, count] : ranks.entries) CHECK(count == 1);

    questions.lose(ranks.deaf, "it is lost");
    for (const uint64_t id : ranks.reached) questions.take({id, Bytes(1)});
    REQUIRE(!questions.any_open());
    size_t answered = 0;
    for (auto& answer : answers) {
        try {
            answered += answer.get().size();
        } catch (const Error& error) {
            CHECK(error.status() == status_lost);
        }
    }
    CHECK(answered == ranks.reached.size());
    CHECK((answered == ranks.sites.size()) == (ranks.deaf == NodeId{0}));
}

TEST_CASE("a sample of the links grows with the ranks, and has each rank on both kinds") {
    std::vector<std::string> machines{"0"};
    for (int rank = 0; rank < 400; ++rank) machines.push_back(std::to_string(rank / 4));
    const auto links = sample_links(machines);
    CHECK(links.size() < 2 * machines.size());
    std::set<uint32_t> near, far;
    for (const auto& [from, to] : links) (machines[from] == machines[to] ? near : far).insert({from, to});
    CHECK(near.size() == machines.size());
    CHECK(far.size() == machines.size());
}

}  // namespace
}  // namespace flotilla::test
