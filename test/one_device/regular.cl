kernel void blur(global const uint* in, global uint* out) {
    const size_t x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), i = y * width + x;
    const uint up = y > 0 ? in[i - width] : 0, down = y + 1 < get_global_size(1) ? in[i + width] : 0;
    const uint left = x > 0 ? in[i - 1] : 0, right = x + 1 < width ? in[i + 1] : 0;
    out[i] = in[i] + up + 3 * down + 5 * left + 7 * right;
}

// Three planes with periodic boundaries.
kernel void drift(global const uint* in, global uint* out) {
    const int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1);
    const int plane = width * height, i = y * width + x;
    out[i] = in[plane + (y + height - 1) % height * width + x];
    out[plane + i] = in[2 * plane + (y + 1) % height * width + x];
    out[2 * plane + i] = in[i] + in[2 * plane + y * width + (x + width - 1) % width];
}

kernel void sum_rows(global const uint* matrix, global uint* sums, int width) {
    uint sum = 0;
    for (int x = 0; x < width; ++x) sum += matrix[get_global_id(0) * width + x];
    sums[get_global_id(0)] = sum;
}

kernel void scale_columns(global uint* matrix, global const uint* factors, global uint* sums, int height) {
    uint sum = 0;
    for (int y = 0; y < height; ++y) sum += matrix[y * get_global_size(0) + get_global_id(0)] *= factors[y];
    sums[get_global_id(0)] = sum;
}

size_t index_along(uint axis) { return get_global_id(axis) - get_global_offset(axis); }

kernel void tell_position(global uint* out) {
    out += 15 * ((index_along(2) * get_global_size(1) + index_along(1)) * get_global_size(0) + index_along(0));
    for (uint axis = 0; axis < 3; ++axis, out += 5) {
        out[0] = get_global_id(axis);
        out[1] = get_group_id(axis);
        out[2] = get_global_size(axis);
        out[3] = get_num_groups(axis);
        out[4] = get_global_offset(axis);
    }
}

kernel void increment(global uint* x) { ++x[get_global_id(0)]; }

kernel void churn(global uint* x, int turns) {
    uint word = x[get_global_id(0)];
    for (int turn = 0; turn < turns; ++turn) word = (word ^ word >> 7) * 2654435761u + turn;
    x[get_global_id(0)] = word;
}

kernel void eliminate(global uint* a, uint k, uint n) {
    const uint column = k + 1 + get_global_id(0), row = k + 1 + get_global_id(1);
    if (row < n && column < n) a[row * n + column] -= a[row * n + k] * a[k * n + column];
}

kernel void stir_slice(global uint* x, uint first) {
    uint value = x[first + get_global_id(0)];
    for (uint round = 0; round < 32; ++round) value = (value ^ (value >> 7)) * 2654435761u;
    x[first + get_global_id(0)] = value;
}

kernel void add_row_before(global uint* x, uint first, uint width) {
    x[first + get_global_id(0)] += x[first - width + get_global_id(0)];
}
