// The kernels of merging.py.
uint scramble(uint x) { x = (x ^ x >> 16) * 0x7feb352dU; x = (x ^ x >> 15) * 0x846ca68bU; return x ^ x >> 16; }
// No inspector follows this, so the launch is merged.
#define HIDDEN(place) rotate(place, 0U)

kernel void small_overlap(global uint* out) {
    out[get_global_id(0)] = ~0U;
    if (get_local_id(0) == 0) out[get_group_id(0)] = get_group_id(0);
}

// One work-item in 4,096 writes, to a place that changes with the step.
#define SELDOM(name, write) \
    kernel void name(global uint* out, uint size, uint step) { \
        const uint key = scramble(get_global_id(0) + step * size), at = scramble(key) % size; \
        if (key % 4096 == 0) write; \
    }
SELDOM(seldom_store, out[at] = at + step)
SELDOM(seldom_min, atomic_min(out + at, key))
SELDOM(seldom_or, atomic_or(out + at, key))

kernel void book(global const uint* account_of, global uint* balance, uint day) {
    const uint purchase = scramble(get_global_id(0) + day);
    balance[get_global_id(0) * 4 + account_of[purchase % 64]] += purchase >> 20;
}

// The first work-item of every work-group stores to the same few places. Some put back what was there.
kernel void last_wins(global const uint* places, global uint* out) {
    const uint group = get_group_id(0);
    if (get_local_id(0) == 0) out[HIDDEN(places[group])] = group % 3 == 0 ? 0 : group;
}

typedef struct { uchar tag; uint4 lanes; short pair[2]; } Cell;
global Cell* cell_at(global Cell* cells, uint at) { return cells + at; }
void bump(global uint* word) { ++*word; }

// Every way of writing, each to bytes that the work-item has to itself.
kernel void all_writes(global const uint* places, global Cell* cells, global float* reals, global uint* words) {
    const uint i = get_global_id(0), at = HIDDEN(places[i]);
    cell_at(cells, at / 2)->pair[at % 2] = i;
    if (at % 2 == 0) cells[at / 2].lanes.wx = (uint2)(i, 1);
    else (*(cells + at / 2)).lanes.hi.x = 2, cells[at / 2].tag = i;
    vstore3((float3)(i), at, reals);
    fract(i + 0.5f, reals + 3 * at + 1);
    global uint* word = words + 2 * at;
    *word++ = i;
    bump(word);
}

kernel void raise_words(global const uint* places, global uint* out) {
    global uint* word = out + places[get_global_id(0)];
    *word = max(*word, 5U) + get_global_id(0);
}

// The planes are too large for a member, and the other buffers are merged.
kernel void beside_planes(global uint* planes, global uint* latest, global uint* count, global uint* list) {
    const uint i = get_global_id(0), size = get_global_size(0);
    for (uint plane = 0; plane < 6; ++plane) planes[plane * size + i] += plane;
    if (planes[i] % 512 != 0 || i % 4 != 0) return;
    latest[planes[i] / 512 % 4096] = planes[i] / 512 % 4096 + 1;
    list[atomic_inc(count)] = i;
}

kernel void by_copy(global const uint* places, global uint* out) {
    local uint tile[1];
    tile[0] = get_group_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t done = async_work_group_copy(out + HIDDEN(places[get_group_id(0)]), tile, 1, 0);
    wait_group_events(1, &done);
}

kernel void complain(global uint* words) {
    if (words[get_global_id(0)]++ % 1000 == 0) printf("word %d is bad\n", (int)get_global_id(0));
}

kernel void compact(global const uint* values, global uint* count, global uint* ids, global uchar* tails, uint room) {
    const uint value = values[get_global_id(0)];
    if (value % 3 != 0) return;
    const uint at = atomic_inc(count);
    if (at >= room) return;
    ids[at] = get_global_id(0);
    vstore3((uchar3)(value >> 8), at, tails);
}

// Two lists, and several entries for one ticket.
kernel void sort_out(global const uint* values, global uint* counts, global uint* odd, global uint* even) {
    const uint value = values[get_global_id(0)];
    if (value % 2 == 0) {
        even[atomic_inc(counts + 1)] = value;
        return;
    }
    const uint copies = value % 4, first = atomic_add(counts, copies);
    for (uint k = 0; k < copies; ++k) odd[first + k] = value;
}

kernel void into_buckets(global const uint* values, global uint* counts, global uint* buckets) {
    const uint bucket = values[get_global_id(0)] % 2;
    buckets[bucket * get_global_size(0) + atomic_inc(counts + bucket)] = 1;
}

kernel void count_and_look(global const uint* values, global uint* count, global uint* list) {
    list[atomic_inc(count)] = *count > 0;
}

void add_float(volatile global float* sum, float term) {
    union { uint bits; float value; } old, next;
    do {
        old.value = *sum;
        next.value = old.value + term;
    } while (atomic_cmpxchg((volatile global uint*)sum, old.bits, next.bits) != old.bits);
}

kernel void sum_floats(global const uint* values, global float* sums, uint bins) {
    const uint value = values[get_global_id(0)];
    add_float(sums + value % bins, 1 / (1.f + value % 97));
}
