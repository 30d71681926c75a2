#!/bin/bash
# Flotilla starts a rank for each device of the allocation, and the rest go on if one of them dies.
# Without --no-kill, Slurm ends the job when a whole node fails.
#   sbatch --gpus-per-node=4 allocation.sbatch ./heat 4096
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --no-kill
#SBATCH --time=10

flotilla devices
# Slurm's SIGTERM would end this shell, and with it the job, before the program has saved its state.
exec flotilla run --summary -- "$@"
