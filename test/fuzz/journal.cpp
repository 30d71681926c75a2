#include "launcher/map/journal.hpp"

#include "runtime/base/error.hpp"
#include "target.hpp"

namespace flotilla::test {

std::vector<Bytes> fuzz_seeds() {
    const std::string journal = launcher::journal_header() +
                                launcher::format_entry({{1, "./a 'x\ty'"}, "n1", 0, 1e9, 2.5}) +
                                launcher::format_entry({{2, "false"}, "n2", 3, 1e9, 0.1, {1}});
    return {copy_of(journal.data(), journal.size())};
}

bool fuzz(ByteView input) {
    try {
        const std::string_view content(reinterpret_cast<const char*>(input.data()), input.size());
        launcher::jobs_left({{1, "false"}}, launcher::parse_journal(content, "journal"));
        return true;
    } catch (const Error&) {
        return false;
    }
}

}  // namespace flotilla::test
