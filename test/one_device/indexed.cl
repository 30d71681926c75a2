// The kernels of indexed.py, whose addresses come from index arrays.
kernel void multiply(global const uint* first, global const uint* column, global const uint* entry, global const uint* x,
                     global uint* y) {
    const uint row = get_global_id(0);
    uint sum = 1;
    for (uint k = first[row]; k < first[row + 1]; ++k) sum += entry[k] * x[column[k]];
    y[row] = sum;
}

kernel void add_scaled(global const uint* x, global uint* y, uint factor, uint count) {
    for (uint i = get_global_id(0); i < count; i += get_global_size(0)) y[i] += factor * x[i];
}

// Each round of a work-item needs the one before.
kernel void add_earlier(global uint* x, uint back, uint count) {
    for (uint i = get_global_id(0); i < count; i += get_global_size(0))
        if (i >= back) x[i] += x[i - back];
}

kernel void sum_blocks(global const uint* x, global const uint* y, global uint* sums, uint each) {
    uint sum = 0;
    for (uint i = get_global_id(0) * each; i < (get_global_id(0) + 1) * each; ++i) sum += x[i] * y[i];
    sums[get_global_id(0)] = sum;
}

kernel void gather(global const int* index, global const uint* x, global uint* y) {
    const int i = get_global_id(0), j = index[i];
    y[i] = j >= 0 ? x[j] + 1 : 0;
}

// The links are a structure of arrays.
kernel void trade(global const int* links, global const uint* x, global uint* y) {
    const int i = get_global_id(0), count = get_global_size(0);
    uint sum = 1;
    for (int road = 0; road < 6; ++road) sum += x[links[road * count + i]];
    y[i] = sum;
}

kernel void scatter(global const int* index, global const uint* x, global uint* y) {
    const int i = get_global_id(0);
    if (x[i] % 3 != 0) y[index[i]] = x[i];
}

kernel void deposit(global const int* index, global const uint* x, global uint* y) {
    atomic_add(&y[index[get_global_id(0)]], x[get_global_id(0)]);
}

kernel void assign(global const int* from, global int* to) { to[get_global_id(0)] = from[get_global_id(0)]; }

// Where `live` is zero, the indices are garbage and the list has no end.
kernel void walk(global const float* live, global const int* next, global const uint* x, global uint* y) {
    const int i = get_global_id(0);
    if (live[i] == 0) return;
    uint sum = 0;
    for (int at = i; at >= 0; at = next[at]) sum += x[at + 1000 / (next[at] + 2000)];
    y[i] = sum;
}

kernel void flip(global uint* a, uint side) {
    const uint g = get_global_id(0), r = (uint)((sqrt(8.f * g + 1) - 1) / 2), c = g - r * (r + 1) / 2;
    a[r * side + c] += g;
}

kernel void book(global const int* account_of, global uint* balance, int accounts, uint day) {
    const int customer = get_global_id(0) + 1;
    atomic_add(&balance[customer * accounts + account_of[(customer + day) % 64]], customer);
}
