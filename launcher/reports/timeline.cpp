#include "launcher/reports/timeline.hpp"

#include "runtime/base/text.hpp"

namespace flotilla::launcher {

control::Traffic total_traffic(const control::Report& report) {
    control::Traffic total;
    for (const control::Traffic& rank : report.ranks) total.add(rank);
    return total;
}

Timeline::Timeline(const std::vector<control::Span>& spans) : first_(spans.data()), row_of_(spans.size()) {
    if (!spans.empty()) start_ = end_ = spans[0].start;
    std::map<std::pair<ClientId, std::string>, std::vector<const control::Span*>> tracks;
    for (const control::Span& span : spans) {
        tracks[{span.client, span.track}].push_back(&span);
        by_id_[{span.client, span.id}] = &span;
        start_ = std::min(start_, span.start);
        end_ = std::max(end_, span.end);
    }
    for (auto& track : tracks) lay_out(track.second);
}

void Timeline::lay_out(std::vector<const control::Span*>& track) {
    std::stable_sort(track.begin(), track.end(), [](const auto* a, const auto* b) { return a->start < b->start; });
    const size_t first_row = rows_.size();
    std::multimap<Nanos, size_t> free_from;
    Nanos covered = start_;
    for (const control::Span* span : track) {
        size_t row = rows_.size();
        if (!free_from.empty() && free_from.begin()->first <= span->start) {
            row = free_from.begin()->second;
            free_from.erase(free_from.begin());
        } else {
            rows_.push_back(
                {span->client, row == first_row ? span->track : text("{} +{}", span->track, row - first_row)});
        }
        free_from.emplace(span->end, row);
        row_of_[static_cast<size_t>(span - first_)] = row;

        Track& whole = rows_[first_row];
        whole.busy += std::max<Nanos>(span->end - std::max(span->start, covered), 0);
        covered = std::max(covered, span->end);
        ++whole.spans;
        whole.bytes += span->bytes;
        whole.transfers = span->transfer;
    }
}

std::vector<const control::Span*> Timeline::awaited_by(const control::Span& span) const {
    std::vector<const control::Span*> awaited;
    for (const uint64_t id : span.after)
        if (const auto found = by_id_.find({span.client, id}); found != by_id_.end()) awaited.push_back(found->second);
    return awaited;
}

}  // namespace flotilla::launcher
