// libFuzzer's entry points. The seeds are written into the corpus folder, which is the first argument.
#include <fstream>

#include "runtime/base/text.hpp"
#include "target.hpp"

extern "C" int LLVMFuzzerInitialize(const int* count, char*** arguments) {
    int number = 0;
    for (const flotilla::Bytes& seed : *count > 1 ? flotilla::test::fuzz_seeds() : std::vector<flotilla::Bytes>())
        std::ofstream(flotilla::text("{}/seed-{}", (*arguments)[1], number++), std::ios::binary)
            .write(reinterpret_cast<const char*>(seed.data()), static_cast<std::streamsize>(seed.size()));
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    flotilla::test::fuzz(std::as_bytes(std::span(data, size)));
    return 0;
}
