// The kernels that merge. Offsets are in bytes of the root, and `origin` is the one that a pointer into it leads to.
#pragma once
#include <string_view>

namespace flotilla::partition {

// (into, rows, begin, count, height, width, effect, identity): a work-item for each of `count` values, from the byte
// `begin` of `into` on, which takes in those of `height` rows. With the effect `write`, it takes any but the identity.
inline constexpr std::string_view combine_kernel = "flotilla_combine";

// (counts, words, members): a work-item for each of `words` counters. `counts` has their old values, and then each
// member's. Those become the totals, and then how far the members before each have counted.
inline constexpr std::string_view count_kernel = "flotilla_count";

// (copy, ledger, zones, counts, origin, marked_begin, marked_end, mark, pages, base, count_at, stride): a work-item for
// each page, and along dimension 1 for each zone. A zone is three ulongs: its range, and its list's place in the
// ledger. Chunks are numbered from `base` on. With `counts`, the bytes are moved by `stride` for each of
// counts[count_at].
inline constexpr std::string_view pack_kernel = "flotilla_pack";

// (into, inbox, ledger, lists, count, origin, base, width, effect): in any number of work-groups. It applies `count`
// lists in turn. Each is two ulongs: whether it lies in the ledger, and where.
inline constexpr std::string_view apply_kernel = "flotilla_apply";

extern const char* const merge_source;

}  // namespace flotilla::partition
