// A report's spans, laid out in rows and joined by what they waited for.
#pragma once
#include <algorithm>
#include <map>

#include "runtime/protocol/control.hpp"

namespace flotilla::launcher {

control::Traffic total_traffic(const control::Report& report);

inline Nanos duration_of(const control::Span& span) { return std::max<Nanos>(span.end - span.start, 0); }

// Refers to the spans, which must outlive it.
class Timeline {
public:
    struct Track {
        ClientId client{};
        std::string name;
        Nanos busy = 0;      // the time in which any span of the queue or link ran; only in its first row
        uint64_t spans = 0;  // likewise
        uint64_t bytes = 0;
        bool transfers = false;
    };

    explicit Timeline(const std::vector<control::Span>& spans);

    // In order of client. A queue or link has as many rows as it had spans at once, since viewers draw no overlaps.
    const std::vector<Track>& rows() const { return rows_; }
    size_t row_of(const control::Span& span) const { return row_of_[static_cast<size_t>(&span - first_)]; }

    std::vector<const control::Span*> awaited_by(const control::Span& span) const;

    Nanos length() const { return end_ - start_; }
    double microseconds(Nanos time) const { return static_cast<double>(time - start_) / 1e3; }

private:
    void lay_out(std::vector<const control::Span*>& track);

    const control::Span* first_;
    std::vector<Track> rows_;
    std::vector<size_t> row_of_;
    std::map<std::pair<ClientId, uint64_t>, const control::Span*> by_id_;
    Nanos start_ = 0;
    Nanos end_ = 0;
};

}  // namespace flotilla::launcher
