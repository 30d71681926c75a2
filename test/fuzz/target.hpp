// What each fuzz target defines. libFuzzer drives it in scripts/fuzz, and seeded mutations do in the tests.
#pragma once
#include "runtime/base/bytes.hpp"

namespace flotilla::test {

// Well-formed inputs to start from.
std::vector<Bytes> fuzz_seeds();

// Tells whether the input was accepted. A refusal is fine; a crash, or an exception that gets out, is the finding.
bool fuzz(ByteView input);

}  // namespace flotilla::test
