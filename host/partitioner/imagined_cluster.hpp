// Plans some commands for members that do not exist: each is like the first real one, on a machine of its own.
#pragma once
#include "host/partitioner/forecast.hpp"

namespace flotilla {
class Storage;
}

namespace flotilla::partition {

struct Evidence {
    std::span<const Forecast::SampleRef> samples;
    size_t round = 0;  // the last so many are weighed, and the others only produce their inputs
    bool is_loop = false;
    const Forecast::SiteTimes& times;
    const Storage& storage;  // the real one
};

Forecast::Verdict weigh_on(uint32_t members, const control::Forecasting& links, const Evidence& evidence);

}  // namespace flotilla::partition
