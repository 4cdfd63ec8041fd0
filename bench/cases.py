"""The timed expressions, and their targets.

An input is an expression that Lua and Python both read: `data(seed, sizes...)` is a float32 tensor with the same values
in every library, and `numbers(tensor)` is a tensor's values as a Lua table or a Python list. `positions(count, limit)` is a
vector of scattered positions, counted as its language counts, and `marks(count)` a mask of which about half is true.
`mlp_step(batch, inputs, hidden, classes)` is a function that takes a training step with Adam. It gives the loss of
the second step, because each library takes its own number of them.
`transformer_step()` is the same for the model of examples/char_transformer.lua.
`pageable(tensor)` and `pinned(tensor)` are copies in those kinds of host memory.
`gelu_chain()` is GELU written out in nine elementwise operations, which tocha fuses; `compiled` is `torch.compile`.
`half(tensor)` and `bfloat(tensor)` are casts to float16 and bfloat16.
`pairs_of(tensor)` has the last dimension, of 2, as complex elements.
`identity(n)` is the identity matrix.
`ramp(count)` rises from 0 in float32.
NumPy also has `sort` and `topk`, which find the positions as the others do, and a generator, `random`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

SMALL = {"torch": 4, "numpy": 1.5}
GPU_SMALL, GPU_LARGE = {"torch": 2}, {"limit": 0.9}


def of_the_faster(ratio):
    return {"torch": ratio, "numpy": ratio}


@dataclass
class Case:
    name: str
    target: dict  # how many times as fast as each peer tocha must be
    inputs: dict
    tocha: str
    torch: str
    numpy: str | None  # None where NumPy has no such operation
    positions: bool = False  # the result counts from 1 in Lua and from 0 in Python
    normal: bool = False  # each library draws its own standard normal values
    tolerance: float = 1e-5  # as a share of the result's largest magnitude
    widened: bool = False  # a peer's float32 result is rougher than that, so its float64 one is compared
    others: dict = field(default_factory=dict)  # further spellings in PyTorch, by the names that `target` uses
    lapack: bool = False
    flops: float = 0  # in matrix products, a multiplication and an addition counting as two
    gpu: dict | None = None  # the target on a GPU, if there is one: times PyTorch, or a share of the limit
    crosses_bus: bool = False  # the limits of memory and arithmetic say nothing of it

    def spellings(self) -> dict[str, str]:
        every = {"tocha": self.tocha, "torch": self.torch, "numpy": self.numpy, **self.others}
        return {name: text for name, text in every.items() if text}


def elementwise():
    for label, n in {"16": 16, "64K": 1 << 16, "1M": 1 << 20, "16M": 1 << 24}.items():
        target = SMALL if n == 16 else of_the_faster(1)
        gpu = {"16": GPU_SMALL, "16M": GPU_LARGE}.get(label)
        a = {"a": f"data(1, {n})"}
        ab = {**a, "b": f"data(2, {n})"}
        yield Case(f"add {label}", target, ab, *["a + b"] * 3, gpu=gpu)
        # Two operations move more bytes than the limit counts.
        abc = {**ab, "c": f"data(3, {n})"}
        yield Case(f"a * b + c {label}", target, abc, *["a * b + c"] * 3, gpu=GPU_SMALL if n == 16 else None)
        yield Case(f"exp {label}", target, a, "a:exp()", "a.exp()", "numpy.exp(a)", gpu=gpu)
        if n > 16:
            yield Case(f"tanh {label}", target, a, "a:tanh()", "a.tanh()", "numpy.tanh(a)", gpu=gpu)
        yield Case(f"sum {label}", target, a, "a:sum()", "a.sum()", "a.sum()", gpu=gpu)


def fusion():
    for label, n in {"1M": 1 << 20, "16M": 1 << 24}.items():
        inputs, target = {"a": f"data(1, {n}) * 4", "f": "gelu_chain()"}, {"torch": 5, "compiled": 1}
        others, gpu = {"compiled": "compiled(f)(a)"}, GPU_LARGE if label == "16M" else None
        yield Case(f"fused GELU chain {label}", target, inputs, *["f(a)"] * 3, others=others, gpu=gpu)


def square():
    target, a = of_the_faster(1), {"a": "data(1, 2048, 2048)"}
    for lua, python in (1, 0), (2, 1):
        yield Case(f"sum({lua}) 2048x2048", target, a, f"a:sum({lua})", *[f"a.sum({python})"] * 2)
    for lua, python in (1, 0), (2, 1), ("", ""):
        peers = [f"a.argmax({python})"] * 2
        yield Case(f"argmax({lua}) 2048x2048", target, a, f"a:argmax({lua})", *peers, positions=True, tolerance=0)
    yield Case("transposed copy 2048x2048", target, a, "a.T:contiguous()", "a.T.contiguous()", "a.T.copy()")


def statistics():
    def case(label, name, dim, a):
        numpy = {"var": f"a.var({dim - 1}, ddof=1)", "cumsum": f"a.cumsum({dim - 1})"}.get(name)
        return Case(label, {"torch": 1}, {"a": a}, f"a:{name}({dim})", f"a.{name}({dim - 1})", numpy, widened=True)

    for rows, columns in (4, 16), (65536, 10), (4096, 100), (2048, 2048):
        for name in "softmax", "log_softmax", "var", "cumsum":
            for dim in (1, 2) if rows == columns else (2,):
                yield case(f"{name}({dim}) {rows}x{columns}", name, dim, f"data(1, {rows}, {columns})")
    for label, n in {"1M": 1 << 20, "16M": 1 << 24}.items():
        for name in "softmax", "var", "cumsum":
            yield case(f"{name} {label}", name, 1, f"data(1, {n})")


def products():
    def case(name, n, b, **more):
        inputs = {"a": f"data(1, {n}, {n})", "b": b}
        return Case(f"{name} {n}", of_the_faster(0.9), inputs, "a:matmul(b)", "a @ b", "a @ b", **more)

    for n in 8, 64, 256, 1024, 2048:
        yield case("matmul", n, f"data(2, {n}, {n})", flops=2 * n**3, gpu={"torch": 1})
    for n in 256, 2048:
        yield case("matrix x vector", n, f"data(2, {n})", flops=2 * n**2)


def half_weights() -> Iterator[Case]:
    """A layer of a language model that is writing. The weight is larger than the caches."""
    for dtype, cast in ("float16", "half"), ("bfloat16", "bfloat"):
        for rows in 1, 4:
            inputs = {"x": f"{cast}(data(1, {rows}, 4096) - 0.25)", "w": f"{cast}(data(2, 16384, 4096) - 0.25)"}
            calls = [f"{library}.nn.functional.linear(x, w)" for library in ("tocha", "torch")]
            name, target = f"linear {rows}x4096 by 16384, {dtype}", {"torch": 1, "limit": 0.85}
            yield Case(
                name, target, inputs, *calls, None, tolerance=2**-7, flops=2 * rows * 4096 * 16384, gpu={"limit": 0.85}
            )


def selections():
    def case(name, inputs, tocha, torch, numpy):
        return Case(name, {"torch": 1}, inputs, tocha, torch, numpy, tolerance=0)

    for label, rows, columns in ("16x8", 16, 8), ("64Kx128", 1 << 16, 128), ("1Mx1", 1 << 20, 1):
        inputs = {"a": f"data(1, {rows}, {columns})", "i": f"positions({rows}, {rows})"}
        yield case(f"index_select(1) {label}", inputs, "a:index_select(1, i)", "a.index_select(0, i)", "a.take(i, 0)")
    inputs = {"a": "data(1, 2048, 2048)", "i": "positions(2048, 2048)"}
    yield case("index_select(2) 2048x2048", inputs, "a:index_select(2, i)", "a.index_select(1, i)", "a.take(i, 1)")
    for label, n in {"16": 16, "1M": 1 << 20, "16M": 1 << 24}.items():
        yield case(f"mask selection {label}", {"a": f"data(1, {n})", "m": f"marks({n})"}, "a[m]", "a[m]", "a[m]")
    for n in 4, 2048:
        ab = {"a": f"data(1, {n}, {n})", "b": f"data(2, {n}, {n})"}
        for lua, python in (1, 0), (2, 1):
            peers = f"torch.cat((a, b), {python})", f"numpy.concatenate((a, b), {python})"
            yield case(f"cat({lua}) {n}x{n}", ab, f"tocha.cat({{ a, b }}, {lua})", *peers)


def einsum():
    for batch, n in (2, 8), (64, 128):
        ab = {"a": f"data(1, {batch}, {n}, {n})", "b": f"data(2, {batch}, {n}, {n})"}
        calls = [f'{library}.einsum("bqd,bkd->bqk", a, b)' for library in ("tocha", "torch", "numpy")]
        yield Case(f"einsum {batch}x{n}x{n}", {"torch": 1}, ab, *calls, flops=2 * batch * n**3)


def solve():
    for n in 8, 1024:
        # The diagonal outweighs the rest, so that every library's answer is accurate.
        ab = {"a": f"data(1, {n}, {n}) + {n} * identity({n})", "b": f"data(2, {n}, 4)"}
        calls = [f"{library}.linalg.solve(a, b)" for library in ("tocha", "torch", "numpy")]
        yield Case(f"solve {n}", of_the_faster(0.7), ab, *calls, flops=2 * n**3 / 3 + 8 * n**2, lapack=True)


def order():
    def case(name, values, call, numpy):
        return Case(name, {"torch": 1}, {"a": values}, f"a:{call}", f"a.{call}[0]", numpy, tolerance=0)

    shapes = {"16": "16", "1K": "1024", "100K": "100000", "1M": "1000000", "10M": "10000000", "4Kx256": "4096, 256"}
    rows = {label: f"data(1, {shape})" for label, shape in shapes.items()}
    for label, n in {"100K": 100000, "1M": 1000000}.items():
        rows |= {f"{kind} {label}": f"ramp({n}) * {k}" for kind, k in {"rising": 1, "falling": -1, "equal": 0}.items()}
    for label, values in rows.items():
        yield case(f"sort {label}", values, "sort()", "sort(a)")
        yield case(f"topk {label}", values, "topk(10)", "topk(a, 10)")
    for label, n in {"16": 16, "1M": 1 << 20, "16M": 1 << 24}.items():
        tocha, torch = f"tocha.randn({n}, {{ device = device }})", f"torch.randn({n}, device=device)"
        numpy = f"random.standard_normal({n}, numpy.float32)"
        yield Case(f"randn {label}", {"torch": 1}, {}, tocha, torch, numpy, normal=True)


def layers():
    """At the shapes that a ResNet has."""

    def both_layouts(name, shape, lua, python):
        n, c, h, w = shape
        vectors = {"m": f"data(2, {c})", "v": f"data(3, {c}) + 1", "w": f"data(4, {c})", "b": f"data(5, {c})"}
        for layout, sizes, ours, theirs in (
            ("", shape, "a", "a"),
            (" channels last", (n, h, w, c), "a:permute(1, 4, 2, 3)", "a.permute(0, 3, 1, 2)"),
        ):
            inputs = {"a": f"data(1, {', '.join(map(str, sizes))})", **vectors}
            calls = f"tocha.nn.functional.{name}({ours}, {lua})", f"torch.nn.functional.{name}({theirs}, {python})"
            yield Case(f"{name} {n}x{c}x{h}x{w}{layout}", {"torch": 1}, inputs, *calls, None, tolerance=1e-3)

    for shape in (128, 64, 7, 7), (8, 64, 56, 56):
        yield from both_layouts("batch_norm", shape, "m, v, w, b, true", "m, v, w, b, True")
    yield from both_layouts("batch_norm", (1, 128, 28, 28), "m, v, w, b", "m, v, w, b")
    for shape in (128, 64, 14, 14), (8, 64, 112, 112):
        yield from both_layouts("max_pool2d", shape, "3, 2, 1", "3, 2, 1")


def transforms():
    """Each library gives the parts of a complex result, with no copy."""
    shapes = (
        (1024,),
        (1000,),
        (1 << 16,),
        (44100,),
        (1 << 20,),
        (10007,),
        (4096, 16),
        (512, 400),
        (256, 1024),
        (16, 3**8),
    )
    for name, shape in [(name, shape) for name in ("fft", "rfft") for shape in shapes] + [("fft2", (512, 512))]:
        sizes, is_real = ", ".join(map(str, shape)), name == "rfft"
        inputs = {"a": f"data(1, {sizes})" if is_real else f"pairs_of(data(1, {sizes}, 2))"}
        calls = [f"{library}.view_as_real({library}.fft.{name}(a))" for library in ("tocha", "torch")]
        label = f"{name} {'x'.join(map(str, shape))}"
        yield Case(label, {"numpy": 1}, inputs, *calls, f"numpy.fft.{name}(a)[..., None].view(numpy.float32)")


def tables():
    target, values = of_the_faster(2), "data(1, 1000000)"
    tocha, torch = "tocha.tensor(t, { device = device })", "torch.tensor(t, device=device)"
    yield Case("from a table 1M", target, {"t": f"numbers({values})"}, tocha, torch, "numpy.array(t, numpy.float32)")
    yield Case("to a table 1M", target, {"a": values}, "a:totable()", "a.tolist()", "a.tolist()")


def transformer_layers() -> Iterator[Case]:
    def case(
        name: str, inputs: dict[str, str], arguments: str, lua: str = "", python: str = "", flops: int = 0
    ) -> Case:
        call = f"nn.functional.{name.split()[0]}({arguments}"
        return Case(name, {"torch": 1}, inputs, f"tocha.{call}{lua})", f"torch.{call}{python})", None, flops=flops)

    rows = {"a": "data(1, 2048, 768)", "w": "data(2, 768)", "b": "data(3, 768)"}
    yield case("layer_norm 2048x768", rows, "a", ", {768}, w, b", ", [768], w, b")
    yield case("gelu 1M", {"a": "data(1, 1048576) * 4"}, "a")
    yield case("cross_entropy 1024x1000", {"a": "data(1, 1024, 1000)", "y": "positions(1024, 1000)"}, "a, y")
    heads = {name: f"data({seed}, 1, 12, 512, 64)" for seed, name in enumerate("qkv")}
    causal = ", {is_causal = true}", ", is_causal=True"
    yield case("scaled_dot_product_attention 512, causal", heads, "q, k, v", *causal, flops=2 * 768 * 512 * 513)


def training():
    for sizes, batch, ratio in ((16, 32, 4), 8, 6), ((784, 256, 10), 128, 1.5):
        inputs = {"step": f"mlp_step({batch}, {', '.join(map(str, sizes))})"}
        name = f"MLP {'-'.join(map(str, sizes))} step, batch {batch}"
        # The first layer's input needs no gradient.
        flops = 2 * batch * sizes[1] * (2 * sizes[0] + 3 * sizes[2])
        yield Case(name, {"torch": ratio}, inputs, "step()", "step()", None, tolerance=1e-3, flops=flops)
    inputs = {"step": "transformer_step()"}
    # For each of 1024 characters: two layers of width 64 that see 32 others on average, and the head.
    flops = 6 * 1024 * (2 * (12 * 64 * 64 + 2 * 32 * 64) + 64 * 65)
    yield Case(
        "character transformer step", {"torch": 1.5}, inputs, "step()", "step()", None, tolerance=1e-4, flops=flops
    )


CASES = [
    *elementwise(),
    *fusion(),
    *square(),
    *statistics(),
    *products(),
    *half_weights(),
    *selections(),
    *einsum(),
    *solve(),
    *transforms(),
    *order(),
    *layers(),
    *transformer_layers(),
    *tables(),
    *training(),
]
