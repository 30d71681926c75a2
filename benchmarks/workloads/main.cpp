// Times OpenCL workloads on any platform and checks each one's result. Prints "name value unit" for each figure.
#include "bench.hpp"

namespace bench {

const char* const Bench::source = R"(
kernel void add(global uint* x, uint n) { x[get_global_id(0)] += n; }
kernel void add_at(global uint* x, uint n, global const uint* at) { x[*at] += n; }
kernel void sample(global const uint* table, global uint* sum) { sum[0] += table[12345]; }
kernel void smooth(global const uint* in, global uint* out, uint width) {
    size_t i = get_global_id(0) + width;
    out[i] = (in[i - width] + 2 * in[i] + in[i + width]) / 4 + 1;
}
kernel void churn(global uint* x, uint first, uint rounds) {
    uint v = first + get_global_id(0);
    for (uint r = 0; r < rounds; ++r) v = (v ^ (v >> 7)) * 2654435761u + r;
    x[get_global_id(0)] = v;
}
)";

namespace {

Workloads chosen_workloads(const std::vector<std::string>& names) {
    Workloads all, chosen;
    for (const Workloads& family :
         {one_device_workloads(), many_device_workloads(), nbody_workloads(), cost_workloads(), extension_workloads()})
        all.insert(all.end(), family.begin(), family.end());
    std::string known;
    for (const Workload& workload : all) {
        known += " " + workload.name;
        if (names.empty() && workload.when == Workload::by_default) chosen.push_back(workload);
    }
    for (const std::string& name : names) {
        const auto found = std::find_if(all.begin(), all.end(), [&](const Workload& w) { return w.name == name; });
        if (found == all.end()) throw std::runtime_error("there is no workload '" + name + "', only" + known);
        chosen.push_back(*found);
    }
    return chosen;
}

void yardstick(const Arguments& arguments) {
    const Workloads chosen = chosen_workloads(arguments.words);
    const double start = now();
    const Bench bench;
    report("devices", double(bench.size()), "count");
    report("start_and_build", (now() - start) * 1e3, "ms");
    for (const Workload& workload : chosen) {
        const bool possible = bench.size() >= workload.devices;
        note(possible ? "running" : "too few devices for", workload.name);
        if (possible) workload.run(bench, workload.name);
    }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return app::run(argc, argv, "[WORKLOAD...]", bench::yardstick); }
