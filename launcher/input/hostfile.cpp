#include "launcher/input/hostfile.hpp"

#include <algorithm>
#include <map>

#include "launcher/input/lines.hpp"
#include "launcher/input/quantities.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/strings.hpp"

namespace flotilla::launcher {

namespace {

uint32_t parse_slots(const std::string& value) {
    const auto slots = parse_count(value);
    if (!slots || *slots == 0 || *slots > most_ranks)
        refuse("'{}' is not a number of slots from 1 to {}", value, most_ranks);
    return *slots;
}

void check_host_name(const std::string& name) {
    if (name.find('@') != std::string::npos)
        refuse("'{}' names a user: give the host alone, and its User in ~/.ssh/config", name);
    if (name.find('[') != std::string::npos)
        refuse("'{}' is a range: write one host a line, as `scontrol show hostnames` does", name);
    const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_'; };
    if (name.empty() || std::isalnum(static_cast<unsigned char>(name[0])) == 0 ||
        !std::all_of(name.begin(), name.end(), allowed))
        refuse("'{}' is not a host name or an IPv4 address", name);
}

Host parse_host(std::string line) {
    line = line.substr(0, line.find('#'));
    for (size_t at = 0; (at = line.find("\xC2\xA0")) != std::string::npos;) line.replace(at, 2, " ");  // no-break space
    const std::vector<std::string> words = split_at(line, " \t=:,;");
    Host host{words.empty() ? line : words[0]};
    if (lower_case(host.name) == "slots") refuse("the host's name is missing");
    check_host_name(host.name);

    uint32_t most = 0;
    size_t next = 1;
    if (words.size() > 1 && parse_count(words[1])) host.slots = parse_slots(words[next++]);
    for (; next < words.size(); next += 2) {
        const std::string key = lower_case(words[next]);
        const bool is_most = key == "max_slots" || key == "max-slots";
        if (!is_most && key != "slots" && key != "cpu" && key != "count")
            refuse("'{}' is not understood: a line is one host, then perhaps slots=N", words[next]);
        if (next + 1 == words.size()) refuse("'{}' has no number", words[next]);
        uint32_t& value = is_most ? most : host.slots;
        if (value != 0) refuse("'{}' is given twice", words[next]);
        value = parse_slots(words[next + 1]);
    }
    if (most != 0 && host.slots > most) refuse("slots={} is more than max_slots={}", host.slots, most);
    if (host.slots == 0) host.slots = most;
    return host;
}

}  // namespace

std::vector<Host> parse_hostfile(std::string_view content, const std::string& name) {
    std::vector<Host> hosts;
    std::map<std::string, size_t> positions;
    for (const Line& line : meaningful_lines(content, name)) {
        try {
            const Host host = parse_host(line.text);
            const auto [position, is_new] = positions.emplace(lower_case(host.name), hosts.size());
            if (is_new) {
                hosts.push_back(host);
            } else {
                uint32_t& slots = hosts[position->second].slots;
                slots = std::min(most_ranks, std::max(slots, 1U) + std::max(host.slots, 1U));
            }
        } catch (const Error& error) {
            refuse("{}:{}: {}", name, line.number, error.what());
        }
    }
    if (hosts.empty()) refuse("{} names no host", name);
    return hosts;
}

std::string host_list(const std::vector<Host>& hosts) {
    std::string list;
    for (const Host& host : hosts) list += text("{}{}:{}", list.empty() ? "" : ",", host.name, host.slots);
    return list;
}

uint32_t total_slots(const std::vector<Host>& hosts) {
    uint32_t total = 0;
    for (const Host& host : hosts) total += host.slots;
    return total;
}

std::vector<uint32_t> deal_ranks(const std::vector<Host>& hosts, uint32_t ranks) {
    std::vector<uint32_t> dealt(hosts.size());
    for (bool all_full = false; ranks > 0;) {
        const uint32_t before = ranks;
        for (size_t i = 0; i < hosts.size() && ranks > 0; ++i) {
            if (!all_full && hosts[i].slots != 0 && dealt[i] >= hosts[i].slots) continue;
            ++dealt[i];
            --ranks;
        }
        all_full |= ranks == before;
    }
    return dealt;
}

}  // namespace flotilla::launcher
