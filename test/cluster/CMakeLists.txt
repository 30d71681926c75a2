flotilla_command_test(cluster-hosts test_hosts.py)
flotilla_command_test(cluster-slurm test_slurm.py)
