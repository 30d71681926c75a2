// The machines of a job, and how many compute ranks each gets.
#pragma once
#include <cstdint>
#include <string>
#include <vector>

namespace flotilla::launcher {

constexpr uint32_t most_ranks = 65536;

struct Host {
    std::string name;
    uint32_t slots = 0;  // 0 where none were stated
    bool operator==(const Host&) const = default;
};

// Takes Open MPI's form ("a slots=2 max_slots=4"), MPICH's ("a:2") and PBS's (a line for each slot). Hosts keep the
// order of their first lines. Throws Error with the line and the cause.
std::vector<Host> parse_hostfile(std::string_view content, const std::string& name);

// As every mpirun takes it: "a:2,b:1".
std::string host_list(const std::vector<Host>& hosts);
uint32_t total_slots(const std::vector<Host>& hosts);

// Gives the hosts a rank each in turn, passing over full ones until all are full.
std::vector<uint32_t> deal_ranks(const std::vector<Host>& hosts, uint32_t ranks);

}  // namespace flotilla::launcher
