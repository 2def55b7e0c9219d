kernel void scale(global int *x, int by) { x[get_global_id(0)] *= by + EXTRA; }
