flotilla_library(flotilla_lowering FOLDERS lowering USES flotilla_planner)
flotilla_library(flotilla_extensions FOLDERS common placement collectives shared_memory split
    USES flotilla_host flotilla_lowering)
