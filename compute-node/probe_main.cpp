// flotilla-probe: asks a rank's driver about macros and structs, apart from the rank's own work.
#include "compute-node/programs/probe.hpp"

int main() { return flotilla::analysis::serve_as_helper(flotilla::answer_probe_order); }
