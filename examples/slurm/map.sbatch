#!/bin/bash
# Runs a file of commands over the allocation's devices. After the time limit, submit it again to run what is left.
#   sbatch --gpus-per-node=4 map.sbatch jobs.txt
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=4
#SBATCH --no-kill
#SBATCH --time=10

# Slurm's SIGTERM would end this shell, and with it the job, before the program has saved its state.
exec flotilla map --resume --retries 2 --results "$1.results" "$1"
