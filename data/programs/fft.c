/* A radix-2 fast Fourier transform in place, in single precision. */
#define POINTS 256

float real[POINTS], imaginary[POINTS];
static float cosine[POINTS / 2], sine[POINTS / 2];

void make_twiddles(void) {
    /* Rotating by a fixed angle, 2 pi / 256, needs no maths library. */
    const double step_cosine = 0.9996988186962042, step_sine = -0.024541228522912288;
    double c = 1, s = 0;
    for (int i = 0; i < POINTS / 2; i++) {
        cosine[i] = (float)c;
        sine[i] = (float)s;
        double turned = c * step_cosine - s * step_sine;
        s = c * step_sine + s * step_cosine;
        c = turned;
    }
}

static void reverse_bits(void) {
    for (int i = 1, j = 0; i < POINTS; i++) {
        int bit = POINTS / 2;
        for (; j & bit; bit /= 2) j ^= bit;
        j ^= bit;
        if (i < j) {
            float re = real[i], im = imaginary[i];
            real[i] = real[j], imaginary[i] = imaginary[j];
            real[j] = re, imaginary[j] = im;
        }
    }
}

void fft(void) {
    reverse_bits();
    for (int half = 1; half < POINTS; half *= 2) {
        int stride = POINTS / (2 * half);
        for (int start = 0; start < POINTS; start += 2 * half) {
            for (int k = 0; k < half; k++) {
                int a = start + k, b = a + half;
                float c = cosine[k * stride], s = sine[k * stride];
                float re = real[b] * c - imaginary[b] * s, im = real[b] * s + imaginary[b] * c;
                real[b] = real[a] - re, imaginary[b] = imaginary[a] - im;
                real[a] += re, imaginary[a] += im;
            }
        }
    }
}
