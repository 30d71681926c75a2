// A sampler is only a value, which travels with each launch that uses it. It never changes.
#pragma once
#include "host/objects/context.hpp"

namespace flotilla::api {

class Sampler : public Counted<_cl_sampler> {
public:
    Sampler(Context& context, arg::Sampler value, std::vector<cl_sampler_properties> properties)
        : context_(context.shared_from_this()), value_(value), properties_(std::move(properties)) {}

    Context& context() const { return *context_; }
    const arg::Sampler& value() const { return value_; }
    const std::vector<cl_sampler_properties>& properties() const { return properties_; }

private:
    std::shared_ptr<Context> context_;
    arg::Sampler value_;
    std::vector<cl_sampler_properties> properties_;
};

}  // namespace flotilla::api
