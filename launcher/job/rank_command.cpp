#include "launcher/job/rank_command.hpp"

#include "launcher/job/loaders.hpp"
#include "launcher/mpi/settings.hpp"
#include "launcher/system/failure.hpp"
#include "runtime/base/version.hpp"

namespace flotilla::launcher {

Command rank_command(const ClusterOptions& options, const Arguments& extra) {
    if (!exists(rank_program())) refuse("{} is missing: install Flotilla again", rank_program().string());
    Command command{
        .arguments = {rank_program(), "--for-version=" + build_name(), text("--timeout-ns={}", options.timeout)},
        .orphan_signal = end_signal,
        .blocks_sigterm = true};
    Arguments& arguments = command.arguments;
    if (!options.device_type.empty()) arguments.push_back("--device-type=" + options.device_type);
    if (!options.platform.empty()) arguments.push_back("--platform=" + options.platform);
    if (options.device_memory != 0) arguments.push_back(text("--device-memory={}", options.device_memory));
    for (const uint32_t cores : options.cores) arguments.push_back(text("--cores={}", cores));
    if (options.network_only) arguments.emplace_back("--network-only");
    arguments.push_back(text("--gpu-direct={}", static_cast<int>(options.gpu_direct)));
    if (options.measure_speeds) arguments.emplace_back("--pool");
    if (options.log_transport) ask_for_transport_log(command.environment);
    append(arguments, extra);

    show_native_drivers(command.environment);
    for (const std::string& exported : options.exported)
        if (const size_t equals = exported.find('='); equals != std::string::npos)
            command.environment[exported.substr(0, equals)] = exported.substr(equals + 1);
    return command;
}

}  // namespace flotilla::launcher
