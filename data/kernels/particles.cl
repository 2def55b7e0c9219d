typedef struct {
    float4 pull;
    int close;
} Tally;

Tally add_pull(Tally tally, float4 me, float4 other)
{
    float3 gap = other.xyz - me.xyz;
    float inverse = rsqrt(dot(gap, gap) + 0.01f);
    tally.pull.xyz += gap * (other.w * inverse * inverse * inverse);
    tally.close += length(gap) < 0.25f;
    return tally;
}

__kernel void particles(__global const float4 *bodies, __global float4 *pulls)
{
    Tally tally = {(float4)0, 0};
    float4 me = bodies[get_global_id(0)];
    __attribute__((xcl_pipeline_loop))
    for (size_t other = 0; other < get_global_size(0); other++)
        tally = add_pull(tally, me, bodies[other]);
    pulls[get_global_id(0)] = (float4)(tally.pull.xyz, tally.close);
}
