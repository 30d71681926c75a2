#include "extensions/lowering/shares.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "catch.hpp"

namespace flotilla::split {
namespace {

// Runs one launch on devices of these speeds, in work-items a nanosecond.
Shares run_once(Balancer& balancer, const Workload& workload, const Weights& speeds) {
    Balancer::Ticket ticket;
    Shares shares = balancer.next(workload, ticket);
    std::vector<Nanos> busy;
    for (size_t i = 0; i < speeds.size(); ++i) busy.push_back(static_cast<Nanos>(ticket.items[i] / speeds[i]));
    balancer.record(ticket, busy);
    return shares;
}

Shares run_often(Balancer& balancer, int launches, const Workload& workload, const Weights& speeds) {
    for (; launches > 1; --launches) run_once(balancer, workload, speeds);
    return run_once(balancer, workload, speeds);
}

constexpr Workload heavy{600, 1e5, 1e3};

TEST_CASE("shares add up, and go where they finish first", "[shares]") {
    CHECK(apportion(12, {4, 1, 1}) == Shares{8, 2, 2});
    CHECK(apportion(2, {1, 1, 1}) == Shares{1, 1, 0});
    CHECK(apportion(7, {0, 1, 0}) == Shares{0, 7, 0});
    CHECK(apportion(60, {100, 1}) == Shares{60, 0});
    const Shares huge = apportion(UINT64_MAX, {1, 3, 3});
    CHECK(std::accumulate(huge.begin(), huge.end(), uint64_t{0}) == UINT64_MAX);
}

TEST_CASE("cuts by position lie within half a layer of their place", "[shares]") {
    CHECK(apportion_by_position(16, Weights(12, 1)) == Shares{1, 2, 1, 1, 2, 1, 1, 2, 1, 1, 2, 1});
    CHECK(apportion_by_position(2, Weights(6, 1)) == Shares{0, 1, 0, 0, 1, 0});
    CHECK(apportion_by_position(7, {0, 1, 0}) == Shares{0, 7, 0});
    const Shares huge = apportion_by_position(UINT64_MAX, {1, 3, 3});
    CHECK(std::accumulate(huge.begin(), huge.end(), uint64_t{0}) == UINT64_MAX);
}

TEST_CASE("a wrong first guess is mended by the third launch", "[shares]") {
    Balancer balancer({1, 1, 1});
    CHECK(run_often(balancer, 2, heavy, {4, 1, 1}) == Shares{200, 200, 200});
    CHECK(run_once(balancer, heavy, {4, 1, 1}) == Shares{400, 100, 100});
}

TEST_CASE("a device that comes under load gives work up, and takes it back", "[shares]") {
    Balancer balancer({1, 1});
    CHECK(run_often(balancer, 10, heavy, {2, 2}) == Shares{300, 300});
    CHECK(run_often(balancer, 4, heavy, {2, 1}) == Shares{400, 200});
    CHECK(run_often(balancer, 4, heavy, {2, 2}) == Shares{300, 300});
}

TEST_CASE("noise and single slow launches move nothing", "[shares]") {
    Balancer balancer({1, 1, 1});
    std::mt19937 random(1);
    for (int launch = 0; launch < 500; ++launch) {
        Weights speeds(3);
        for (double& speed : speeds) speed = 1 - static_cast<double>(random() % 50) / 1000;
        if (launch % 4 == 0) speeds[random() % 3] /= 10;
        REQUIRE(run_once(balancer, heavy, speeds) == Shares{200, 200, 200});
    }
}

TEST_CASE("shares change only once the gain pays for the bytes that would move", "[shares]") {
    // The better shares save 1 ms a launch, and moving to them costs 100.
    const Workload bulky{600, 1e4, 1e6};
    Balancer balancer({1, 1});
    CHECK(run_often(balancer, 90, bulky, {2, 1}) == Shares{300, 300});
    CHECK(run_often(balancer, 20, bulky, {2, 1}) == Shares{400, 200});
}

TEST_CASE("a device with no share is not taken for an endlessly fast or slow one", "[shares]") {
    Balancer balancer({1, 1, 1});
    CHECK(run_often(balancer, 6, {2, 1e7, 0}, {1, 1, 1}) == Shares{1, 1, 0});
    CHECK(run_once(balancer, heavy, {1, 1, 1}) == Shares{200, 200, 200});
}

}  // namespace
}  // namespace flotilla::split
