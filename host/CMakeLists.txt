flotilla_library(flotilla_planner FOLDERS planner USES flotilla_runtime)
flotilla_library(flotilla_session FOLDERS session USES flotilla_planner)
flotilla_library(flotilla_host FOLDERS api objects programs USES flotilla_session)
flotilla_library(flotilla_host_rank FOLDERS rank USES flotilla_mpi)
