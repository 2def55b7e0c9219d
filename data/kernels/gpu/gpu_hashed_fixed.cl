#define SLOTS 32
#define ITEMS 64
#define SLOT(item, slot) ((slot) * ITEMS + (item))

uint hash(uint key)
{
    key ^= key >> 15;
    return key * 2654435761u >> 27;
}

// Each work-item keeps a small hash table of its last keys, and counts those that come again.
__kernel void hashed(__global const uint *keys, __global int *repeats, int rounds)
{
    __local uint seen[ITEMS * SLOTS];
    int item = get_local_id(0), i = get_global_id(0);
    for (int slot = 0; slot < SLOTS; slot++)
        seen[slot * ITEMS + item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int count = 0;
    for (int r = 0; r < rounds; r++) {
        uint key = keys[r * get_global_size(0) + i];
        count += atomic_xchg(&seen[SLOT(item, hash(key))], key) == key;
    }
    repeats[i] = count;
}
