#!/bin/bash
# Slurm starts the ranks and gives each its cores and GPUs. The first task is the host rank, and runs the program.
#   sbatch --gpus-per-task=1 srun.sbatch ./heat 4096
# With MPICH, set SLURM_MPI_TYPE=pmi2.
#SBATCH --nodes=2
#SBATCH --ntasks=4
#SBATCH --time=10

# Slurm's SIGTERM would end this shell, and with it the job, before the program has saved its state.
exec srun --mpi="${SLURM_MPI_TYPE:-pmix}" flotilla run -- "$@"
