#include "launcher/reports/overview.hpp"

#include "launcher/input/quantities.hpp"
#include "launcher/reports/table.hpp"
#include "runtime/base/text.hpp"

namespace flotilla::launcher {

using std::to_string;

std::string describe_devices(const std::vector<control::DeviceState>& devices) {
    std::vector<Row> rows{{"DEVICE", "RANK", "MACHINE", "CORES", "TYPE", "UNITS", "MEMORY", "NAME", "PLATFORM"}};
    for (const control::DeviceState& device : devices)
        rows.push_back({to_string(rows.size() - 1), to_string(number(device.rank)), device.machine, device.cores,
                        device.type, to_string(device.compute_units), format_size(device.capacity),
                        device.name + (device.available ? "" : " (lost)"), device.platform});
    return format_table(rows);
}

std::string describe_status(const control::Overview& overview) {
    std::vector<Row> devices{{"DEVICE", "RANK", "MACHINE", "STATE", "JOBS", "QUEUED", "MEMORY", "GOP/S", "NAME"}};
    for (const control::DeviceState& device : overview.devices) {
        const char* activity = device.queued > 0 ? "busy" : "idle";
        devices.push_back({to_string(devices.size() - 1), to_string(number(device.rank)), device.machine,
                           device.available ? activity : "lost", to_string(device.jobs), to_string(device.queued),
                           text("{} of {}", format_size(device.used), format_size(device.capacity)),
                           device.speed > 0 ? text("{:.1f}", device.speed) : "-", device.name});
    }
    if (overview.clients.empty()) return format_table(devices) + "\nNo clients.\n";

    std::vector<Row> clients{{"CLIENT", "JOB", "PID", "MEMORY", "QUEUED", "PROGRAM"}};
    std::string waiting;
    for (const control::ClientState& client : overview.clients) {
        clients.push_back({to_string(number(client.id)), to_string(number(client.job)), to_string(client.pid),
                           format_size(client.used), to_string(client.queued), client.program});
        if (!client.waiting.empty()) waiting += text("\nWaiting in client {}, oldest first:\n", number(client.id));
        for (const std::string& line : client.waiting) waiting += text("  {}\n", printable(line));
    }
    return format_table(devices) + "\n" + format_table(clients) + waiting;
}

}  // namespace flotilla::launcher
