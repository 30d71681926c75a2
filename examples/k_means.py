"""k-means clustering with PyOpenCL on all devices: flotilla run -- python3 k_means.py

Each device keeps a share of the points. Only the clusters' sums travel, in an all-reduce, and the host waits only once.
"""
import argparse
import sys

import numpy as np
import pyopencl as cl
import pyopencl.array

import flotilla

POINTS, CLUSTERS, ITERATIONS = 30000, 8, 10

# `sums` has the x, the y and the number of each cluster's points. Whole numbers make the result exact.
SOURCE = """
kernel void assign(global const int2* points, global const int2* centres, int clusters, global int* sums) {
    int2 point = points[get_global_id(0)];
    int nearest = 0, least = INT_MAX;
    for (int k = 0; k < clusters; ++k) {
        int2 d = point - centres[k];
        if (d.x * d.x + d.y * d.y < least) least = d.x * d.x + d.y * d.y, nearest = k;
    }
    atomic_add(&sums[3 * nearest], point.x);
    atomic_add(&sums[3 * nearest + 1], point.y);
    atomic_inc(&sums[3 * nearest + 2]);
}
kernel void move_centres(global int2* centres, global int* sums) {
    int k = get_global_id(0);
    int3 sum = vload3(k, sums);
    if (sum.z > 0) centres[k] = sum.xy / sum.z;
    vstore3((int3)0, k, sums);
}
"""

argparse.ArgumentParser(description=__doc__).parse_args()
points = np.random.default_rng(1).integers(0, 10000, (POINTS, 2), dtype=np.int32)
context = cl.Context(cl.get_platforms()[0].get_devices())
queues = [cl.CommandQueue(context, device) for device in context.devices]
program = cl.Program(context, SOURCE).build()
assign, move_centres = program.assign, program.move_centres

shares = [cl.array.to_device(queue, share) for queue, share in zip(queues, np.array_split(points, len(queues)))]
centres = [cl.array.empty(queue, (CLUSTERS, 2), np.int32) for queue in queues]
sums = [cl.array.zeros(queue, (CLUSTERS, 3), np.int32) for queue in queues]
flotilla.broadcast(queues, shares[0], centres, centres[0].nbytes)
for _ in range(ITERATIONS):
    for d, queue in enumerate(queues):
        assign(queue, (len(shares[d]),), None, shares[d].data, centres[d].data, np.int32(CLUSTERS), sums[d].data)
    flotilla.all_reduce(queues, sums, sums, sums[0].size, np.int32)
    for d, queue in enumerate(queues):
        move_centres(queue, (CLUSTERS,), None, centres[d].data, sums[d].data)

expected = points[:CLUSTERS].copy()
for _ in range(ITERATIONS):
    nearest = ((points[:, None] - expected) ** 2).sum(axis=2).argmin(axis=1)
    for k in np.unique(nearest):
        expected[k] = points[nearest == k].sum(axis=0) // np.count_nonzero(nearest == k)
if not all(np.array_equal(found.get(), expected) for found in centres):
    sys.exit("the centres differ from NumPy's")
print(f"{CLUSTERS} centres of {POINTS} points on {len(queues)} devices agree with NumPy")
