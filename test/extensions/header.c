#include <CL/cl_ext_flotilla.h>

cl_int load_functions_in_c(cl_platform_id platform, cl_functions_flotilla* functions) {
    return clLoadFunctionsFLOTILLA(platform, functions);
}
