# The MPI to build with, and its own launcher. -DMPI_C_COMPILER=PATH chooses another than the first on PATH.
find_package(MPI REQUIRED COMPONENTS C)

# flotilla_find_mpirun(VARIABLE COMPILER) finds the launcher that lies beside an MPI's compiler and is named like it,
# such as mpirun.mpich for mpicc.mpich. The one that FindMPI offers is just the first on PATH.
function(flotilla_find_mpirun variable compiler)
    find_program(path NAMES ${compiler} NO_CACHE)
    # Debian's alternatives can be switched to another MPI later on.
    while(IS_SYMLINK "${path}")
        file(READ_SYMLINK ${path} target)
        if(NOT "${path} ${target}" MATCHES "/etc/alternatives/")
            break()
        endif()
        set(path ${target})
    endwhile()
    cmake_path(GET path PARENT_PATH folder)
    cmake_path(GET path EXTENSION suffix)
    find_program(${variable} NAMES mpirun${suffix} mpiexec${suffix} PATHS ${folder} NO_DEFAULT_PATH
        DOC "The launcher of the MPI that Flotilla is built with")
endfunction()

flotilla_find_mpirun(FLOTILLA_MPIRUN "${MPI_C_COMPILER}")
