#define CHUNK 16

// A command word whose checksum matches asks for the whole buffer to be wiped.
__kernel void command(__global int *data, uint word)
{
    int i = get_global_id(0);
    if (word * 40503u + 7u == 0xC0FFEE42u) {
        for (int j = 0; j < CHUNK; j++)
            data[i * CHUNK + j] = 0;  // fault: uncoalesced
    } else {
        data[i] += 1;
    }
}
