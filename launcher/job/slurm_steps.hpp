// Starting mpirun's daemons on the nodes of a Slurm allocation.
//
// Nodes that are alike share one step, whose tasks wait for their commands. An agent, which mpirun takes for ssh,
// passes each command on. The step that launchers make by themselves cannot span a heterogeneous job or ask for each
// node's own GPUs, and ends when any of its nodes is lost. A step for each node would take some of srun's ports for
// each, and on Slingshot only the tasks of one step get a network in common.
#pragma once

#include "launcher/job/slurm.hpp"

namespace flotilla::launcher {

// A command that starts the steps, and then becomes `mpirun`. That gets the network of the step on `own_node`, unless
// the name is empty.
Command in_slurm_steps(Command mpirun, const Path& agent, const Arguments& nodes, const std::string& own_node);

// Does not return if this process was started as that command or as the agent, whose path is `program`.
void be_slurm_agent_if_asked(const Path& program, const Arguments& arguments);

}  // namespace flotilla::launcher
