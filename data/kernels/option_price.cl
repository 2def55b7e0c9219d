float normal_cdf(float x)
{
    return 0.5f * erfc(-x * M_SQRT1_2_F);
}

__kernel __attribute__((reqd_work_group_size(1, 1, 1)))
void option_price(__global const float2 *options, __global float *prices, float rate, float sigma)
{
    __attribute__((xcl_pipeline_loop))
    for (int i = 0; i < 512; i++) {
        float2 option = options[i];
        float spot = option.x, years = option.y;
        float spread = sigma * sqrt(years);
        float d = (log(spot) + rate * years) / spread + spread / 2;
        prices[i] = spot * normal_cdf(d) - exp(-rate * years) * normal_cdf(d - spread);
    }
}
