// The tests name lines of this file.
kernel void take_ticket(global uint* counter, global uint* tickets) {
    tickets[get_global_id(0)] = atomic_inc(counter);
}

kernel void announce(volatile global uint* said) {
    *said = printf("group of %d\n", (int)get_num_groups(0));
}

kernel void wait_in_turn(volatile global int* turn) {
    while (*turn < get_group_id(0)) {}
}

// A race, which a device that runs its work-groups in order hides.
kernel void follow_neighbour(global const uint* step, global uint* chain) {
    chain[get_global_id(0) + 1] = chain[get_global_id(0)] + *step;
}

kernel void look_up(global const uint* table, global uint* keys) {
    keys[get_global_id(0)] = table[keys[get_global_id(0)]];
}
