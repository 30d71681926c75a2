// The kernels of generated.py. `turns` makes each as long as a program wants it.
uint stir(uint word, int turns) {
    for (int turn = 0; turn < turns; ++turn) word = (word ^ word >> 7) * 2654435761u + turn;
    return word;
}

kernel void stencil(global const uint* in, global uint* out, int side, int turns, int step) {
    const int x = get_global_id(0), y = get_global_id(1), i = y * side + x;
    if (x > 0 && y > 0 && x < side - 1 && y < side - 1)
        out[i] = stir(in[i] + in[i - 1] + 3 * in[i + 1] + 5 * in[i - side] + 7 * in[i + side], turns);
}

kernel void transpose(global const uint* in, global uint* out, int side, int turns, int step) {
    const int x = get_global_id(0), y = get_global_id(1);
    out[x * side + y] = stir(in[y * side + x], turns);
}

kernel void coarsen(global const uint* in, global uint* out, int side, int turns, int step) {
    const int x = get_global_id(0), y = get_global_id(1);
    out[y * (side / 2) + x] = stir(in[2 * y * side + 2 * x] + in[(2 * y + 1) * side + 2 * x + 1], turns);
}

kernel void eliminate(global const uint* in, global uint* a, int side, int turns, int step) {
    const int column = step + 1 + get_global_id(0), row = step + 1 + get_global_id(1);
    if (row < side && column < side) a[row * side + column] -= stir(a[row * side + step] * a[step * side + column], turns);
}

kernel void axpy(global const uint* x, global uint* y, int side, int turns, int step) {
    const size_t i = get_group_id(0) * get_local_size(0) + get_local_id(0);
    y[get_global_id(0)] += stir(x[i] * step, turns) + get_num_groups(0);
}

kernel void wall(global const uint* in, global uint* grid, int side, int turns, int step) {
    grid[get_global_id(0) * side] = grid[get_global_id(0) * side + 1] + step;
}

kernel void strided_sums(global const uint* in, global uint* sums, int side, int turns, int step) {
    uint sum = 0;
    for (int i = get_global_id(0); i < side * side; i += get_global_size(0)) sum += stir(in[i], turns);
    sums[get_global_id(0)] = sum;
}

kernel void row_sums(global const uint* in, global uint* sums, int side, int turns, int step) {
    uint sum = 0;
    for (int x = 0; x < side; ++x) sum += stir(in[get_global_id(0) * side + x], turns);
    sums[get_global_id(0)] = sum;
}

kernel void count(global const uint* in, global uint* sums, int side, int turns, int step) {
    atomic_add(&sums[in[get_global_id(0)] % 8], stir(step, turns));
}

kernel void scale(global const uint* sums, global uint* grid, int side, int turns, int step) {
    grid[get_global_id(0)] ^= stir(sums[step % 8], turns);
}

// Any word will do as a link. Most lead to a cell nearby, some to the first or the last, and some are markers for none.
int neighbour(uint link, int i, int cells) {
    if (link % 16 == 0) return -1;
    if (link % 1021 == 1) return link >> 31 ? cells - 1 : 0;
    return clamp(i + (int)(link >> 8 & 63) - 32, 0, cells - 1);
}

kernel void linked_gather(global const uint* links, global const uint* in, global uint* out, int side, int turns, int step) {
    const int i = get_global_id(0), j = neighbour(links[i], i, side * side);
    const int k = j < 0 ? j : neighbour(links[j], j, side * side);
    if (k >= 0 && in[i] % 4 != 0) out[i] = stir(in[k] + in[j], turns);
}

kernel void linked_sums(global const uint* links, global const uint* in, global uint* out, int side, int turns, int step) {
    const int i = get_global_id(0), j = neighbour(links[i], i, side * side);
    if (j >= 0) atomic_add(&out[j], stir(in[i], turns));
}

kernel void linked_rows(global const uint* links, global const uint* in, global uint* out, int side, int turns, int step) {
    const uint row = get_global_id(0), rows = side * side / 8;
    const uint end = row + 1 == rows ? 8 * rows : 8 * row + 8 + links[row + 1] % 8;
    for (uint at = 8 * row + links[row] % 8; at < end && in[at] % 16 != 0; ++at) out[at] += stir(in[at], turns);
}

// Each work-item has a row of eight, unless a slot leads out of it.
kernel void slotted(global const int* slots, global const uint* in, global uint* out, int side, int turns, int step) {
    const int row = get_global_id(0), at = 8 * row + slots[(row + step) % 64];
    if (at >= 0 && at < side * side) atomic_add(&out[at], stir(in[row], turns));
}

kernel void strided_axpy(global const uint* x, global uint* y, int side, int turns, int step) {
    for (int i = get_global_id(0); i < side * side; i += get_global_size(0)) y[i] += stir(x[i] * step, turns);
}
