#include "host/api/call.hpp"
#include "host/api/entry_points.hpp"
#include "host/api/info.hpp"
#include "host/api/properties.hpp"
#include "host/objects/sampler.hpp"

namespace flotilla::api {
namespace {

cl_sampler create_sampler(Context& context, cl_ulong normalized, cl_ulong addressing, cl_ulong filter,
                          std::vector<cl_sampler_properties> properties) {
    require(context.supports_images(), CL_INVALID_OPERATION, "no device of the context has images");
    require(addressing >= CL_ADDRESS_NONE && addressing <= CL_ADDRESS_MIRRORED_REPEAT, CL_INVALID_VALUE,
            "{:#x} is not an addressing mode", addressing);
    require(filter == CL_FILTER_NEAREST || filter == CL_FILTER_LINEAR, CL_INVALID_VALUE, "{:#x} is not a filter mode",
            filter);
    const arg::Sampler value{boolean_property(normalized, CL_INVALID_VALUE),
                             static_cast<cl_addressing_mode>(addressing), static_cast<cl_filter_mode>(filter)};
    return std::make_shared<Sampler>(context, value, std::move(properties))->retain();
}

cl_sampler clCreateSampler(cl_context context, cl_bool normalized, cl_addressing_mode addressing, cl_filter_mode filter,
                           cl_int* status) {
    return api_create(status, [&] { return create_sampler(object(context), normalized, addressing, filter, {}); });
}

cl_sampler clCreateSamplerWithProperties(cl_context handle, const cl_sampler_properties* properties, cl_int* status) {
    return api_create(status, [&] {
        Context& context = object(handle);
        cl_ulong normalized = CL_TRUE;
        cl_ulong addressing = CL_ADDRESS_CLAMP;
        cl_ulong filter = CL_FILTER_NEAREST;
        auto list =
            read_properties(properties, CL_INVALID_VALUE, [&](cl_sampler_properties name, cl_sampler_properties value) {
                if (name == CL_SAMPLER_NORMALIZED_COORDS) normalized = value;
                else if (name == CL_SAMPLER_ADDRESSING_MODE) addressing = value;
                else if (name == CL_SAMPLER_FILTER_MODE) filter = value;
                else return false;
                return true;
            });
        return create_sampler(context, normalized, addressing, filter, std::move(list));
    });
}

cl_int clGetSamplerInfo(cl_sampler handle, cl_sampler_info query, size_t capacity, void* value, size_t* size_result) {
    return api_call([&] {
        const Sampler& sampler = object(handle);
        const Info info{capacity, value, size_result};
        switch (query) {
            case CL_SAMPLER_REFERENCE_COUNT:
                return info.value<cl_uint>(sampler.reference_count());
            case CL_SAMPLER_CONTEXT:
                return info.value<cl_context>(sampler.context().handle());
            case CL_SAMPLER_NORMALIZED_COORDS:
                return info.value<cl_bool>(sampler.value().normalized ? CL_TRUE : CL_FALSE);
            case CL_SAMPLER_ADDRESSING_MODE:
                return info.value<cl_addressing_mode>(sampler.value().addressing);
            case CL_SAMPLER_FILTER_MODE:
                return info.value<cl_filter_mode>(sampler.value().filter);
            case CL_SAMPLER_PROPERTIES:
                return info.list(sampler.properties());
            default:
                unknown_query(query);
        }
    });
}

}  // namespace

void add_sampler_calls(cl_icd_dispatch& table) {
    table.clCreateSampler = clCreateSampler;
    table.clCreateSamplerWithProperties = clCreateSamplerWithProperties;
    table.clGetSamplerInfo = clGetSamplerInfo;
    table.clRetainSampler = retain_call;
    table.clReleaseSampler = release_call;
}

}  // namespace flotilla::api
