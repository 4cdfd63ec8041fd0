local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local kernel, fails = tocha.cuda.kernel, helpers.fails
local ONE, FOUR = { grid = 1, block = 1 }, { grid = 1, block = 4 }

local SAXPY = [[
  extern "C" __global__ void saxpy(float a, const float *x, float *y, long long n) {
    long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
  }]]

helpers.each_gpu("a kernel of one's own", function(gpu)
  local function on(data, dtype) return tocha.tensor(data, { device = gpu, dtype = dtype }) end

  it("runs on its tensors' GPU, in order with other work, and from where a view starts", function()
    local x, y = on { 1.0, 2.0, 3.0 } * 2, on { 9.0, 1.0, 1.0, 1.0 }
    kernel(SAXPY, "saxpy")({ grid = 2, block = 2 }, on(0.5), x, y[{ { 2, 4 } }], 3)
    x:zero_()
    helpers.same({ 9, 2, 3, 4 }, y)
  end)

  it("does nothing with an empty grid", function()
    local y = on { 1.0 }
    kernel(SAXPY, "saxpy")({ grid = 0, block = 32 }, 1, y[{ { 1, 0 } }], y, 1)
    helpers.same({ 1 }, y)
  end)

  it("refuses arguments that do not fit, before it runs", function()
    local saxpy, y, freed = kernel(SAXPY, "saxpy"), on { 1.0, 1.0 }, on { 1.0 }
    freed:free()
    fails(function() saxpy(FOUR, 2, y, y) end, "custom_spec.lua", "saxpy: ", "takes 4 arguments", "got 3")
    fails(function() saxpy(FOUR, 2, y, y, 2, 2) end, "got 5")
    fails(function() saxpy(2, y, y, 2) end, "{grid = 4, block = 256}")
    fails(function() saxpy() end, "{grid = 4, block = 256}")
    fails(function() saxpy(FOUR, 2, y:double(), y, 2) end, "argument 2 is float64", "float32")
    fails(function() saxpy(FOUR, 2, y:cpu(), y, 2) end, "argument 2 is on cpu", gpu)
    fails(function() saxpy(FOUR, 2, 0, y, 2) end, "argument 2 must be a tensor")
    fails(function() saxpy(FOUR, 2, freed, y, 2) end, "argument 2 has been freed")
    fails(function() saxpy(FOUR, y, y, y, 2) end, "argument 1 must be a number")
    fails(function() saxpy(FOUR, true, y, y, 2) end, "argument 1 must be a number")
    fails(function() saxpy(FOUR, 2, y, y, 1.5) end, "argument 4 must be an integer")
    fails(function() saxpy(FOUR, 2, y[{ { 1 } }]:expand(2), y, 2) end, "argument 2", "not contiguous")
    helpers.same({ 1, 1 }, y)
  end)

  it("counts its writes for autograd, and hides no gradient", function()
    local saxpy, w = kernel(SAXPY, "saxpy"), on({ 3.0 }):requires_grad_()
    local read, written = on { 2.0 }, on { 5.0 }
    local safe, spoilt = (w * read):sum(), (w * written):sum()
    saxpy(ONE, 1, read, written, 1)
    safe:backward()
    fails(function() spoilt:backward() end, "in place")
    fails(function() saxpy(ONE, 1, w, written, 1) end, "argument 2 requires grad")
    tocha.no_grad(saxpy, ONE, -1, w.grad, w, 1)
    helpers.same({ 1 }, w)
  end)

  it("sees a convolution's result with its channels first, and a fused chain's elements", function()
    local saxpy = kernel(SAXPY, "saxpy")
    local values = tocha.arange(8, { device = gpu }):float():view(1, 2, 2, 2):permute(1, 4, 2, 3)
    local x, y = values + 0, tocha.zeros(8, { device = gpu })
    assert.is_false(x:is_contiguous())
    saxpy({ grid = 1, block = 8 }, 1, x, y, 8)
    helpers.same({ 0, 2, 4, 6, 1, 3, 5, 7 }, y)
    local before = tocha.fuse(function()
      local doubled = y * 2
      saxpy({ grid = 1, block = 8 }, 1, y + 1, y, 8)
      return doubled
    end)()
    helpers.same({ 0, 4, 8, 12, 2, 6, 10, 14 }, before)
    helpers.same(before + 1, y)
  end)
end)

helpers.with_gpus(1, "tocha.cuda.kernel", function(gpu)
  local function zeros(count, dtype) return tocha.zeros(count, { device = gpu, dtype = dtype }) end

  it("takes the parameters' types from the compiler", function()
    local store = kernel(
      [[#include <cuda_fp16.h>
        #include <cuda_bf16.h>
        #define T double
        #define OUT(name) volatile T *__restrict__ const name
        typedef const __half *halves;
        enum class Mode : short { A };
        // __global__ void store(int decoy)
        namespace mine {
        template <class U> __global__ void store(OUT(out), /* int *, */ halves in, const void *any, U u, signed char c,
                                                 Mode m, bool b, __nv_bfloat16 h, int64_t n, T t) {
          out[0] = __half2float(in[0]), out[1] = *(const unsigned char *)any, out[2] = u, out[3] = c;
          out[4] = (short)m, out[5] = b, out[6] = __bfloat162float(h), out[7] = n, out[8] = t;
        }}]],
      "mine::store<unsigned>"
    )
    local out, half, byte = zeros(9, "float64"), zeros(1, "float16") + 1.5, zeros(1, "uint8") + 7
    store(ONE, out, half, byte, 0xffffffff, -128, -300, true, 2.5, -1 << 40, 0.1)
    helpers.same({ 1.5, 7, 0xffffffff, -128, -300, 1, 2.5, -1 << 40, 0.1 }, out)
    fails(function() store(ONE, out, out, byte, 0, 0, 0, true, 0, 0, 0) end, "pointer to float16")
    fails(function() store(ONE, out, half, byte, -1, 0, 0, true, 0, 0, 0) end, "from 0 to 4294967295")
    fails(function() store(ONE, out, half, byte, 0, 128, 0, true, 0, 0, 0) end, "from -128 to 127")
    fails(function() store(ONE, out, half, byte, 0, 0, 0, 1, 0, 0, 0) end, "argument 7")
  end)

  it("may include CUDA's C++ library", function()
    local source =
      "#include <cuda/std/cstdint>\n__global__ void f(cuda::std::int64_t *out, cuda::std::int64_t n) { *out = n; }"
    local compiled, store = pcall(kernel, source, "f")
    -- It is a package of its own in pip, which PyTorch does not bring.
    if not compiled and not helpers.standin and store:find('cannot open source file "cuda/std/cstdint"') then
      pending("(skipped: they need the headers of CUDA's C++ library)")
    end
    assert(compiled, store)
    local out = zeros(1, "int64")
    store(ONE, out, -1 << 40)
    helpers.same({ -1 << 40 }, out)
  end)

  it("shows NVRTC's log, and says what it cannot pass", function()
    fails(function() kernel("__global__ void f() {\n  int a = b;\n}", "f") end, "source(2)", '"b" is undefined')
    fails(function() kernel(SAXPY, "") end, "name must be")
    fails(function() kernel("__global__ void f(int, float4 *) {}", "f") end, "parameter 2 of f points to")
    fails(function() kernel("__global__ void f(float4) {}", "f") end, "parameter 1 of f is neither")
  end)

  it("says in one line that a name is wrong, and not at all when the source is", function()
    local function failure(source, name) return select(2, pcall(kernel, source, name)) end
    for name, source in pairs {
      daxpy = SAXPY,
      helper = "__device__ void helper() {}",
      scale = "template <class T> __global__ void scale(T *) {}",
    } do
      assert.matches(
        '"' .. name .. '" does not name one __global__ function of the source: [^\n]+$',
        failure(source, name)
      )
    end
    local message = failure("__global__ void f(missing a) {}", "g")
    assert.matches('"missing" is undefined', message)
    assert.is_nil(message:find("nv_name_map"))
  end)

  it("knows the integers of fixed width, INFINITY and NAN, which a source may define again", function()
    local body = "__global__ void f(float *x, int64_t *n, uint8_t b) { x[0] = -INFINITY; x[1] = NAN; *n = b; }"
    for _, own in ipairs { "", "typedef long long int64_t;\n#define INFINITY (1.0f / 0.0f)\n" } do
      local x, n = zeros(2), zeros(1, "int64")
      kernel(own .. body, "f")(ONE, x, n, 200)
      helpers.same({ -math.huge, 0 / 0 }, x)
      helpers.same({ 200 }, n)
    end
  end)

  it("launches in three dimensions, with shared memory beyond the default, and within the limits", function()
    local count = kernel(
      [[__global__ void __launch_bounds__(64) count(int *out, int last) {
          extern __shared__ int shared[];
          shared[last] = 1;
          __syncthreads();
          atomicAdd(out, shared[last] * (1 + blockIdx.z * threadIdx.y));
        }]],
      "count"
    )
    local out = zeros(1, "int32")
    local shared = tocha.cuda.get_device_properties(gpu).major >= 7 and 60000 or 48000 -- older GPUs stop at the default
    count({ grid = { 1, 3, 2 }, block = { 4, 2 }, shared_mem = shared }, out, shared // 4 - 1)
    helpers.same({ 60 }, out)
    for message, shape in pairs {
      ["at most 64"] = { grid = 1, block = { 16, 8 } },
      ["its y must be from 0 to 65535"] = { grid = { 1, 65536 }, block = 1 },
      ["its x must be from 0 to 2147483647"] = { grid = 1 << 32, block = 1 },
      ["its x must be from 1 to 1024"] = { grid = 1, block = 0 },
      ["shared_mem is 10000000"] = { grid = 1, block = 1, shared_mem = 10000000 },
      ["block must be an integer, or a sequence"] = { grid = 1 },
      ["the options are grid, block, shared_mem"] = { grid = 1, threads = 1 },
    } do
      fails(function() count(shape, out, 0) end, message)
    end
  end)

  it("is kept on disk, unless it includes a file that may change", function()
    local folder <close> = support.folder()
    local cache, header = folder.path .. "/cache", folder.path .. "/value.h"
    local function result_of(head)
      local program = [[
        local tocha = require "tocha"
        local f = tocha.cuda.kernel(%q .. "\n__global__ void f(int *out) { *out = VALUE; }", "f")
        local out = tocha.empty(1, {dtype = "int32", device = "cuda"})
        f({grid = 1, block = 1}, out)
        io.write(out:item())]]
      return helpers.output_of(program:format(head), { TOCHA_CACHE_DIR = cache })
    end
    assert.equal("1", result_of("#define VALUE 1"))
    local stamp = support.shell("stat -c '%%i %%n' %s/*", cache)
    assert.equal("1", result_of("#define VALUE 1"))
    for _, value in ipairs { "2", "3" } do
      support.write(header, "#define VALUE " .. value)
      assert.equal(value, result_of(("#include %q"):format(header)))
    end
    assert.equal(stamp, support.shell("stat -c '%%i %%n' %s/*", cache))
  end)
end)

helpers.with_gpus(2, "a kernel of one's own", function(first, second)
  it("takes tensors of one GPU", function()
    local x, far = tocha.ones(1, { device = first }), tocha.ones(1, { device = second })
    fails(function() kernel(SAXPY, "saxpy")(ONE, 1, x, far, 1) end, "argument 3 is on " .. second, "runs on " .. first)
  end)
end)

helpers.with_standin("a kernel of one's own", function(_, gpu)
  it("is loaded once, and costs one launch and no wait", function()
    local x = tocha.ones(1, { device = gpu })
    kernel(SAXPY, "saxpy")
    helpers.costs({ modules = 0, launches = 1, waits = 0 }, function() kernel(SAXPY, "saxpy")(ONE, 1, x, x, 1) end)
  end)
end)
