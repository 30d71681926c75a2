// Kernels whose pieces touch many stretches of one buffer.
kernel void stir_plane(global uint* plane, uint salt) {
    const size_t i = get_global_id(0);
    plane[i] = plane[i] * 3 + salt;
}

void stir_last(global uint* x, uint last) { stir_plane(x + last, 1); }

kernel void stir_planes(global uint* x, uint planes, uint last) {
    for (uint q = 0; q < planes; ++q) stir_plane(x + q * get_global_size(0), q);
    stir_last(x, last);
}

// A lattice that is updated in place: odd steps swap each cell's populations with its neighbours', even ones its own.
kernel void swap_in_place(global uint* f, ulong step) {
    const uint n = get_global_id(0), cells = get_global_size(0);
    const uint neighbours[3] = {(n + 1) % cells, (n + 1024) % cells, (n + cells - 1024) % cells};
    for (uint q = 0; q < 3; ++q) {
        global uint* own = f + 2 * q * cells + n;
        global uint* other = f + (2 * q + 1) * cells + (step % 2 ? neighbours[q] : n);
        const uint kept = *own;
        *own = *other + (uint)step;
        *other = kept;
    }
}
