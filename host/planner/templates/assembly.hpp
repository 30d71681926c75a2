// Makes a template of a rehearsed round: each rank's part, the trees, and what the application keeps.
#pragma once
#include "host/planner/storage.hpp"
#include "host/planner/templates/rehearsal.hpp"

namespace flotilla {

struct TemplateOptions {
    bool traced = false;
    size_t tree_arity = 8;
};

// Null if the round cannot be replayed.
std::shared_ptr<Template> assemble(std::span<Recording> round, Rehearsed&& rehearsed, const Storage& storage,
                                   const TemplateOptions& options);

}  // namespace flotilla
