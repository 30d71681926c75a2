// Seeded kernels, each with a launch and with what the oracle says that it does.
#pragma once
#include "oracle.hpp"

namespace flotilla::test::generated {

struct Sample {
    Kernel kernel;  // its name is its kind and its seed, such as grid_strides_41
    Outcome outcome;
};

// Its results are defined, and it writes something. `skew` is the value of SKEW for the compiler that will build it.
Sample tame_sample(uint64_t seed, int skew);

// Only to be analysed, never to be run on a device.
Sample wild_sample(uint64_t seed, int skew);

}  // namespace flotilla::test::generated
