#define WORDS 16
#define ITEMS 64
#define AT(item, word) ((word) * ITEMS + (item))

// Packets with one particular tag have their key expanded. Random tags never do.
__kernel void magic(__global const uint *tags, __global const uint *keys, __global uint *digests)
{
    __local uint schedule[ITEMS * WORDS];
    int item = get_local_id(0), i = get_global_id(0);
    uint digest = keys[i];
    if (tags[i] == 0x5EED1234u) {
        for (int w = 0; w < WORDS; w++)
            schedule[AT(item, w)] = digest * (2 * w + 1);
        for (int w = WORDS - 1; w >= 0; w--)
            digest = digest * 31 + schedule[AT(item, w)];
    }
    digests[i] = digest;
}
