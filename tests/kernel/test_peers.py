"""The executor's outputs against those of another OpenCL implementation, such as PoCL."""

import numpy as np
import pytest

import workbench as wb
from benchmarks.kernel_peers import prepare, random_kernel, run_on_peer
from workbench.files import bundled

OWN_KERNELS = sorted(path.stem for path in bundled("data", "kernels").glob("*.toml"))
FUZZ = {
    "inputs": {"in": wb.Range(0, 2**64 - 1, size=64), "out": np.zeros(128)},
    "global_size": 32,
    "local_size": 16,
}


def full(value):
    return pytest.param(value, marks=pytest.mark.full)


@pytest.fixture(autouse=True)
def _needs_a_peer():
    cl = pytest.importorskip("pyopencl", reason="pyopencl is not installed")
    try:
        cl.get_platforms()
    except cl.Error:
        pytest.skip("no OpenCL implementation is installed")


def assert_same(ours, theirs, labels=None):
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        same = values == theirs[name]
        if values.dtype.kind == "f":
            same = np.isclose(values, theirs[name], rtol=2e-5, atol=2e-6, equal_nan=True)
        wrong = np.argwhere(~same)
        shown = {
            labels[at[0]] if labels else at[0]: (values[*at], theirs[name][*at]) for at in wrong
        }
        assert not shown, name


@pytest.mark.parametrize("name", OWN_KERNELS)
def test_bundled_kernel_computes_what_the_peer_does(name):
    theirs, _ = run_on_peer(*prepare(name))
    assert_same(wb.run_kernel(name), theirs)
    assert_same(wb.profile(name).outputs, theirs)


@pytest.mark.parametrize("seed", [*range(3), *map(full, range(3, 60))])
def test_random_kernel_computes_what_the_peer_does_before_and_after_unrolling(write, seed):
    path = write("fuzz.cl", random_kernel(seed))
    theirs, _ = run_on_peer(*prepare(path, **FUZZ))
    assert_same(wb.run_kernel(path, **FUZZ), theirs)
    profile = wb.profile(path, **FUZZ)
    assert_same(profile.outputs, theirs)
    assert profile.lines["cycles"].sum() == profile.cycles
    assert (profile.lines[["compute_cycles", "memory_cycles"]] >= 0).all(axis=None)


def check_expressions(write, kind, expressions, values, declarations):
    rows = "\n".join(f"out[{k} * 64 + i] = {text};" for k, text in enumerate(expressions))
    path = write(
        "each.cl",
        f"kernel void each(global const {kind} *in, global {kind} *out) {{ int i = get_global_id(0);"
        f"{kind} x = in[i], y = in[64 + i], z = in[128 + i], w; int n; {declarations}\n{rows} }}",
    )
    options = {"inputs": {"in": values, "out": np.zeros((len(expressions), 64))}, "global_size": 64}
    theirs, _ = run_on_peer(*prepare(path, **options))
    assert_same(wb.run_kernel(path, **options), theirs, expressions)


@pytest.mark.parametrize("kind", ["float", full("double")])
def test_maths_built_ins_agree(write, kind):
    one = """fabs floor ceil trunc rint round sqrt rsqrt cbrt exp exp2 exp10 expm1 log log2 log10
    log1p logb ilogb sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc sinpi
    cospi atanpi degrees radians sign isnan isfinite isinf isnormal signbit"""
    two = """fmin fmax min max copysign nextafter pow atan2 hypot fmod remainder fdim maxmag minmag
    step isless isnotequal islessgreater isunordered"""
    expressions = [f"{name}(x)" for name in one.split()] + [f"{n}(x, y)" for n in two.split()]
    expressions += [
        "fma(x,y,z)",
        "mad(x,y,z)",
        "mix(x,y,z)",
        "clamp(x,-fabs(y),fabs(z))",
        "ldexp(x,i%5)",
        "smoothstep(y,y+1,x)",
        "pown(x,i%4)",
        "rootn(x,3)",
        "tgamma(fabs(x)+1)",
        "lgamma(fabs(x)+3)",
        "fract(x,&w)",
        "w",
        "sincos(x,&w)",
        "w",
        "modf(x,&w)",
        "w",
        "frexp(x,&n)",
        "n",
        "x/y",
        "-x",
        "x!=y",
        "!(x>=y)",
        "(int)x",
        "(uchar)fabs(x)",
        "convert_int_rtp(x)",
        "convert_int_rtn(x)",
        "convert_char_sat(x*99)",
        "convert_uint_sat_rte(x)",
        "convert_float_rtz(i*33554467)-(float)(i*33554467)",
        "convert_float_rtp(i*33554467)-(float)(i*33554467)",
        "dot(v,v.wzyx)",
        "length(v)",
        "distance(v.xy,v.zw)",
        "normalize(v).y",
        "cross(v,v.yzxw).z",
        "(v<z?v:-v).y",
        "select(v,-v,v>0).z",
        "bitselect(x,y,z)",
        "any(v>1)",
        "all(v.lo<1)",
        "isgreater(v,v.yxwz).x",
        "v[i%4]",
        "shuffle(convert_float4(v),(uint2)(i,i+1)).y",
        "(vstore_half(x*y,0,(half*)h),vload_half(0,(half*)h))",
        "h[0]",
        "(vstore3(v.xyz,1,t),vload2(2,t).y)",
        "as_uchar4((float)x).z",
    ]
    values = np.random.default_rng(0).normal(0, 2, 192)
    values[:6] = [0.5, -1.5, 2.5, 1, -3, 1e-3]
    declarations = f"{kind}4 v = ({kind}4)(x, y, z, 1); ushort h[1]; {kind} t[6];"
    check_expressions(write, kind, expressions, values, declarations)


@pytest.mark.parametrize("kind", ["char", "ulong", *map(full, ("ushort", "int", "long"))])
def test_integer_built_ins_agree(write, kind):
    two = "abs_diff add_sat sub_sat hadd rhadd min max mul_hi rotate"
    expressions = [f"{name}(x, y)" for name in two.split()]
    expressions += [
        "abs(x)",
        "clz(x)",
        "popcount(x)",
        "mad_hi(x,y,z)",
        "mad_sat(x,y,z)",
        "bitselect(x,y,z)",
        "clamp(x,min(y,z),max(y,z))",
        "select(x,y,z)",
        "upsample((char)x,(uchar)y)",
        "mul24((int)(char)x,i)",
        "x/(y|2)",
        "x%(y|2)",
        "x>>i",
        "x<<(i&3)",
        "as_long((int2)(x,y))",
        "as_short4((long)x).z",
        "convert_ushort_sat(x)",
        "((long4)(x,y,z,1)<(long4)y).x",
        "(long)((float)x/4)",
    ]
    dtype = np.dtype({"char": "i1", "ushort": "u2", "int": "i4", "long": "i8", "ulong": "u8"}[kind])
    limits, rng = np.iinfo(dtype), np.random.default_rng(1)
    values = rng.integers(limits.min, limits.max, 192, dtype)
    values >>= rng.integers(0, limits.bits, 192, dtype) * (rng.random(192) < 0.5)
    values[:4] = values[65:69] = [limits.min, limits.max, 0, 1]
    check_expressions(write, kind, expressions, values, "")


def test_atomics_structs_and_copies_agree(write):
    source = """
    typedef struct { char tag; int2 pair; float weight[3]; } Item;
    constant Item FIRST[2] = {{'a', (int2)(1, 2), {0.5f}}, {'b'}};
    kernel void mixed(global Item *items, Item extra, int4 shift, global int *totals,
                      global uint *highest, global int *copy, local int *near) {
        int i = get_global_id(0);
        Item mine = i < 2 ? FIRST[i] : items[i];
        event_t done = async_work_group_strided_copy(near, copy, 8, 2, 0);
        wait_group_events(1, &done);
        items[i].pair = mine.pair + extra.pair + shift.yw + near[i % 8];
        items[i].weight[i % 3] = mine.weight[0] + mine.tag;
        global int *total = i & 1 ? totals : totals + 1;
        atomic_add(total, i); atomic_sub(totals + 2, i); atomic_inc(totals + 3);
        atomic_dec(totals + 4); atomic_min(totals + 5, -i); atomic_max(highest, (uint)-i);
        atomic_or(totals + 6, 1 << i); atomic_xor(totals + 7, i * i); atomic_cmpxchg(totals + 8, 0, 9);
        barrier(CLK_LOCAL_MEM_FENCE);
        done = async_work_group_copy(copy + 16 + 8 * get_group_id(0), near, 8, 0);
        wait_group_events(1, &done);
    }"""
    item = np.dtype({"names": ["tag", "pair", "weight"], "formats": ["i1", "2i4", "3f4"],
                     "offsets": [0, 8, 16], "itemsize": 32})  # fmt: skip
    items = np.zeros(16, item)
    items["pair"], items["tag"] = np.arange(32).reshape(16, 2), 3
    inputs = {"items": items, "extra": items[5], "shift": [1, 2, 3, 4], "totals": np.zeros(9)}
    inputs |= {"highest": [0], "copy": np.arange(32), "near": 8}
    path, options = (
        write("mixed.cl", source),
        {"inputs": inputs, "global_size": 16, "local_size": 8},
    )
    theirs, _ = run_on_peer(*prepare(path, **options))
    assert_same(wb.run_kernel(path, **options), theirs)
    assert_same(wb.profile(path, **options).outputs, theirs)
