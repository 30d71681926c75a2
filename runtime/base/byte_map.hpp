// Gives every byte from 0 up a value, at a cost that follows the number of strided pieces and not of their rows.
//
// The bytes are cut into bands. In a band either all have one value, or the value depends on the address modulo a
// pitch, so a column of a million rows is one entry. Only pitches with no small common multiple cost a step a row.
#pragma once
#include <memory>
#include <utility>

#include "runtime/base/block.hpp"
#include "runtime/base/interval_map.hpp"

namespace flotilla {

template <class Value>
class ByteMap {
public:
    size_t bands() const { return bands_.size(); }

    // Calls `visit(part, value)` for parts that make up the block. They come in order only if no band has a pitch.
    template <class Visit>
    void visit(const Block& block, Visit visit) const {
        if (block.contiguous()) return visit_range(block.extent(), visit);
        for_each_stripes(block, [&](const Stripes& stripes) { visit_stripes(stripes, visit); });
    }

    // It stops at the first band that fails.
    template <class Test>
    bool all_of(Range range, Test test) const {
        bool all = true;
        const auto visit = [&](const Block&, const Value& value) { all = all && test(value); };
        for (uint64_t next = range.begin; all && next < range.end;) {
            const auto [run, band] = bands_.run_at(next);
            visit_band(band, intersection(run, range), visit);
            next = run.end;
        }
        return all;
    }

    // Changes the values of exactly the block's bytes. `change` may also be given values that no byte has. `settle` is
    // applied to neighbours, so that those which have become equal can merge.
    template <class Change, class Settle>
    void update(const Block& block, Change change, Settle settle) {
        if (block.contiguous()) return update_range(block.extent(), change, settle);
        for_each_stripes(block, [&](const Stripes& stripes) { update_stripes(stripes, change, settle); });
    }

    template <class Change>
    void update(const Block& block, Change change) {
        update(block, change, [](Value&) {});
    }

private:
    // Fewer rows than this are cheaper one by one.
    static constexpr uint64_t least_rows = 3;

    // Every buffer has several bands, and few have a pitch, so what goes with one is kept apart.
    class Band {
    public:
        // A default one would have Clang look into a Value that is nested in a class before that is complete.
        Band() : value_() {}
        Band(const Band& other)
            : value_(other.value_), pitched_(other.pitched_ ? std::make_unique<Pitched>(*other.pitched_) : nullptr) {}
        Band(Band&&) noexcept = default;
        Band& operator=(const Band& other) { return *this = Band(other); }
        Band& operator=(Band&&) noexcept = default;
        ~Band() = default;

        uint64_t pitch() const { return pitched_ ? pitched_->pitch : 0; }
        // Of all its bytes, if it has no pitch.
        Value& value() { return value_; }
        const Value& value() const { return value_; }
        // By address modulo the pitch, if it has one.
        IntervalMap<Value>& columns() const { return pitched_->columns; }

        bool operator==(const Band& other) const {
            return pitch() == other.pitch() && (pitched_ ? columns() == other.columns() : value_ == other.value_);
        }

        // `wider` is a multiple of its pitch.
        void widen(uint64_t wider) {
            if (wider == pitch()) return;
            auto repeated = std::make_unique<Pitched>(Pitched{wider});
            const auto assign = [&](Range range, const Value& to) {
                repeated->columns.update(range, [&](Value& v) { v = to; });
            };
            if (!pitched_) assign({0, wider}, std::exchange(value_, {}));
            for (uint64_t start = 0; pitched_ && start < wider; start += pitch())
                columns().visit({0, pitch()}, [&](Range c, const Value& v) {
                    assign({start + c.begin, start + c.end}, v);
                });
            pitched_ = std::move(repeated);
        }

        void drop_needless_pitch() {
            const auto [run, only] = columns().run_at(0);
            if (run.end < pitch()) return;
            value_ = only;
            pitched_.reset();
        }

    private:
        struct Pitched {
            uint64_t pitch = 0;
            IntervalMap<Value> columns;
        };

        Value value_;
        std::unique_ptr<Pitched> pitched_;
    };

    template <class Visit>
    static void visit_columns(const Band& band, Range extent, Range columns, Visit& visit) {
        band.columns().visit(columns, [&](Range part, const Value& value) {
            Stripes{extent, band.pitch(), part}.for_each_block([&](const Block& block) { visit(block, value); });
        });
    }

    // Visits runs in order, which takes a step for each column of each row.
    template <class Visit>
    static void visit_rows(const Band& band, Range extent, Visit visit) {
        for (uint64_t start = extent.begin / band.pitch() * band.pitch(); start < extent.end; start += band.pitch()) {
            const Range row = intersection(extent, Range::sized(start, band.pitch()));
            band.columns().visit({row.begin - start, row.end - start}, [&](Range c, const Value& value) {
                visit(Range{start + c.begin, start + c.end}, value);
            });
        }
    }

    template <class Visit>
    static void visit_band(const Band& band, Range part, Visit& visit) {
        if (band.pitch() == 0) visit(Block::of(part), band.value());
        else if (part.size() >= least_rows * band.pitch()) visit_columns(band, part, {0, band.pitch()}, visit);
        else visit_rows(band, part, [&](Range run, const Value& value) { visit(Block::of(run), value); });
    }

    template <class Visit>
    void visit_range(Range range, Visit& visit) const {
        bands_.visit(range, [&](Range part, const Band& band) { visit_band(band, part, visit); });
    }

    // For the bands that have bytes of the stripes: one row can have thousands of others. `visit` may change them, and
    // gives the byte to go on from.
    template <class Visit>
    void for_each_band(const Stripes& stripes, Visit visit) const {
        for (uint64_t next = stripes.extent.begin; stripes.first_from(next) < stripes.extent.end;) {
            const auto [run, band] = bands_.run_at(stripes.first_from(next));
            next = visit(intersection(run, {next, stripes.extent.end}), band);
        }
    }

    template <class Visit>
    void visit_stripes(const Stripes& stripes, Visit& visit) const {
        const auto visit_part = [&](Range part, const Value& value) {
            Stripes{part, stripes.pitch, stripes.columns}.for_each_block([&](const Block& b) { visit(b, value); });
        };
        const auto visit_in = [&](Range part, const Band& band) {
            const Stripes here{part, stripes.pitch, stripes.columns};
            if (band.pitch() == 0) return visit_part(part, band.value());
            if (band.pitch() == here.pitch) return visit_columns(band, part, here.columns, visit);
            if (const uint64_t common = common_pitch(band.pitch(), here.pitch, part.size())) {
                Band wider = band;
                wider.widen(common);
                here.for_each_at_pitch(common, [&](const Stripes& s) { visit_columns(wider, part, s.columns, visit); });
            } else if (here.pitch > band.pitch()) {
                here.for_each_row([&](Range row) { visit_band(band, row, visit); });
            } else {
                visit_rows(band, part, visit_part);
            }
        };
        for_each_band(stripes, [&](Range part, const Band& band) {
            visit_in(part, band);
            return part.end;
        });
    }

    // Takes the pitch from part of one band.
    void flatten(Range part) {
        const Band band = bands_.run_at(part.begin).second;
        bands_.update(part, [](Band& each) { each = {}; });
        visit_rows(band, part, [&](Range run, const Value& value) {
            bands_.update(run, [&](Band& each) { each.value() = value; });
        });
    }

    template <class Change, class Settle>
    void update_bands(Range range, Change change, Settle& settle) {
        bands_.update(range, change, [&](Band& band) {
            if (band.pitch() == 0) settle(band.value());
        });
    }

    template <class Change, class Settle>
    void update_range(Range range, Change& change, Settle& settle) {
        if (range.empty()) return;
        // Only the bands at its ends can be cut to a few rows.
        for (const uint64_t byte : {range.begin, range.end - 1}) {
            if (!strided_) break;
            const auto [run, band] = bands_.run_at(byte);
            const Range part = intersection(run, range);
            if (part.size() < least_rows * band.pitch()) flatten(part);
        }
        const auto change_band = [&](Band& band) {
            if (band.pitch() == 0) return change(band.value());
            band.columns().update({0, band.pitch()}, change);
            band.drop_needless_pitch();
        };
        update_bands(range, change_band, settle);
    }

    template <class Change, class Settle>
    void update_stripes(const Stripes& stripes, Change& change, Settle& settle) {
        strided_ = true;
        for_each_band(stripes, [&](Range part, const Band& band) {
            const Stripes here{part, stripes.pitch, stripes.columns};
            const uint64_t pitch = band.pitch() != 0 ? band.pitch() : here.pitch;
            const uint64_t common =
                band.pitch() == here.pitch ? pitch : common_pitch(pitch, here.pitch, here.extent.size());
            if (common != 0) {
                const auto change_band = [&](Band& changed) {
                    changed.widen(common);
                    here.for_each_at_pitch(common,
                                           [&](const Stripes& s) { changed.columns().update(s.columns, change); });
                    changed.drop_needless_pitch();
                };
                update_bands(here.extent, change_band, settle);
            } else if (here.pitch >= pitch) {
                here.for_each_row([&](Range row) { update_range(row, change, settle); });
            } else {
                flatten(here.extent);
                return part.begin;
            }
            return part.end;
        });
    }

    IntervalMap<Band> bands_;
    bool strided_ = false;  // some band may have a pitch
};

}  // namespace flotilla
