// Two work-items, far apart, store to one place. Each changes other bytes of it than the other does.
#define RACE(name, Type, stores) \
    kernel void name(global Type* out, global const uint* keys) { \
        const uint key = keys[get_global_id(0)], at = keys[1] + 1, low = key & 0xff, high = key >> 8; \
        if (key != 0) { stores; } \
    }

typedef struct { uint index; uchar found; } Match;
typedef struct __attribute__((packed)) { uchar found; uint index; } Tight;
typedef struct { uint low, high; } Pair;
typedef union { uint word; uchar bytes[4]; } Either;

RACE(fields, Match, out[1].index = key; out[1].found = 0)
RACE(scattered_fields, Match, out[at].index = key; out[at].found = 0)
RACE(packed_fields, Tight, out[at].index = key; out[at].found = 0)
RACE(copies, Pair, out[at] = ((Pair){low, high}))
RACE(vectors, uint2, out[at] = (uint2)(low, high))
RACE(triples, uint, vstore3((uint3)(low, 0, high), at, out + 1))
RACE(halves, half, vstore_half2((float2)(low, high), at, out))
RACE(unions, Either, out[at].word = key; if (key == 1) out[at].bytes[3] = 1)
RACE(unaligned, uchar, *(global uint*)(out + at) = key)
RACE(counted_bytes, uint, __builtin_memcpy(out + at, &key, 4 * at))
