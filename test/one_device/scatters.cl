kernel void scatter_words(global const uint* places, global const uint* values, global uint* out) {
    out[places[get_global_id(0)]] = values[get_global_id(0)];
}

kernel void scatter_bytes(global const uint* places, global const uint* values, global uchar* out) {
    out[places[get_global_id(0)]] = values[get_global_id(0)];
}

kernel void fold(global const uint* values, global uint* totals) {
    const uint value = values[get_global_id(0)];
    atomic_add(totals, value);
    atomic_min(totals + 1, value);
    atomic_max(totals + 2, value);
    atomic_min((global int*)totals + 3, (int)value);
    atomic_and(totals + 4, value | 0xf0f0);
    atomic_or(totals + 5, value & 0xf0f0);
    atomic_xor(totals + 6, value);
    atomic_dec(totals + 7);
}

kernel void visit(global const uint2* edges, global int* levels, int level, global int* raised) {
    if (levels[get_global_id(0)] != level) return;
    const uint2 to = edges[get_global_id(0)];
    if (levels[to.x] < 0) levels[to.x] = level + 1, *raised = 1;
    if (levels[to.y] < 0) levels[to.y] = level + 1, *raised = 1;
}
