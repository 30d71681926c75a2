flotilla_library(flotilla_devices FOLDERS devices programs USES flotilla_runtime OpenCL::OpenCL PkgConfig::hwloc)
flotilla_library(flotilla_compute_node FOLDERS driver node USES flotilla_devices flotilla_transport)
