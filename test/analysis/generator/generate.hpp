// Seeded kernels, each with a launch and with what the oracle says that it does.
#pragma once
#include "oracle.hpp"
#include "riddles.hpp"

namespace flotilla::test::generated {

struct Sample {
    Kernel kernel;                  // its name is its kind and its seed, such as grid_strides_41
    std::vector<Outcome> outcomes;  // a second one if an int overflows
};

// It has no race, and writes something. The solutions are those of the compiler that will build it.
Sample tame_sample(uint64_t seed, const Solutions& solutions);

// Only to be analysed, never to be run on a device.
Sample wild_sample(uint64_t seed, const Solutions& solutions);

}  // namespace flotilla::test::generated
