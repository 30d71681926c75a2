constant sampler_t edge = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;

kernel void smooth(read_only image2d_t from, write_only image2d_t to) {
    const int2 at = (int2)(get_global_id(0), get_global_id(1));
    const uint4 sum = read_imageui(from, edge, at + (int2)(0, -1)) + 3 * read_imageui(from, edge, at + (int2)(1, 1));
    write_imageui(to, at, sum & 255);
}

kernel void look_up(read_only image2d_t table, global uint* place) {
    const uint at = place[get_global_id(0)];
    place[get_global_id(0)] = 5 * at + read_imageui(table, edge, (int2)(at & 63, at >> 26)).x;
}

kernel void plot(global const uint* place, write_only image2d_t to) {
    const uint at = place[get_global_id(0)];
    write_imageui(to, (int2)(at & 63, at >> 26), (uint4)(1));
}

// The image is made from the buffer, and its pixels are the buffer's first half.
kernel void fold(read_only image1d_buffer_t pixels, global uint* words) {
    const int i = get_global_id(0), count = get_global_size(0);
    words[count + i] = read_imageui(pixels, count - 1 - i).x + words[i];
}

// A race, which a device that runs its work-groups in order hides.
kernel void follow_pixel(read_only image2d_t from, write_only image2d_t same) {
    const int y = get_global_id(0);
    write_imageui(same, (int2)(0, y + 1), read_imageui(from, (int2)(0, y)) + 1);
}
