local gpu = require "spec.standin.gpu"

--- Asserts that thread `t` leaves `expected(t)` in `o[t]`.
local function each_thread(threads, body, expected)
  local source = "KERNEL k(int *o) { int t = threadIdx.x; " .. body .. " }"
  assert.same(gpu.list(threads, expected), gpu.run(source, threads, "i4", threads))
end

gpu.describe("a correct kernel on the stand-in", function()
  it("sees its place in a grid of three dimensions", function()
    local source = [[KERNEL k(int *o) {
      int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
      int i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
      o[i] += i;
    }]]
    local expected = gpu.list(24 * 105, function(i) return i end)
    assert.same(expected, gpu.run(source, { grid = { 2, 3, 4 }, block = { 7, 5, 3 } }, "i4", #expected))
  end)

  it("receives narrow parameters, and structures that it indexes at run time", function()
    local source = [[struct S { char tag; long long sizes[4]; short last; };
      KERNEL k(int *o, signed char c, SPECIFIER S s, short h) { o[T] = s.sizes[T] * c + s.last * h + s.tag; }]]
    local s = string.pack("!8 i1 jjjj i2 Xj", 1, 10, 20, 30, 40, -3)
    for _, specifier in ipairs { "", "const __grid_constant__" } do
      assert.same({ -34, -54, -74, -94 }, gpu.run(source:gsub("SPECIFIER", specifier), 4, "i4", 4, -2, s, 5))
    end
  end)

  it("loads and stores vectors", function()
    local source = "KERNEL k(float4 *o, const float4 *__restrict__ x) { float4 v = x[T]; o[T] = {v.w, v.z, v.y, v.x}; }"
    assert.same({ 4, 3, 2, 1, 8, 7, 6, 5 }, gpu.run(source, 2, "f", 8, gpu.upload("f", { 1, 2, 3, 4, 5, 6, 7, 8 })))
  end)

  it("reads tables, and calls functions with generic pointers to each kind of memory", function()
    local source = [[__constant__ int table[4] = {1, 2, 3};
      __device__ const int *second = table + 1;
      struct Pair { int a; long long b; };
      __device__ __noinline__ Pair inner(const int *p) { return {*p, *second}; }
      __device__ __noinline__ int outer(const int *p, int n) {
        if (n == 3) return -1;
        Pair r = inner(p);
        return r.a * r.b;
      }
      KERNEL k(int *o) {
        __shared__ int s[5];
        int local[2] = {7, 8};
        s[T] = 5; o[T] = 6;
        o[T] = outer(T == 0 ? s : T == 1 ? o + 1 : T == 2 ? local + (o[2] & 1) : table + 2, T) + table[T & 3];
      }]]
    assert.same({ 11, 14, 17, -1, 7 }, gpu.run(source, 5, "i4", 5))
  end)

  it("follows a jump table, in a cubin and in PTX", function()
    local source = [[KERNEL k(int *o) {
      int r;
      asm("{\n list: .branchtargets a, b, c;\n brx.idx %1, list;\n a: mov.b32 %0, 5;\n bra end;\n"
          "b: mov.b32 %0, 6;\n bra end;\n c: mov.b32 %0, 7;\n end:\n}" : "=r"(r) : "r"(T % 3));
      o[T] = r;
    }]]
    for _, what in ipairs { "CUBIN", "PTX" } do
      local out = gpu.alloc(16)
      gpu.launch(gpu.load(gpu.compile(source, what)), 4, out)
      assert.same({ 5, 6, 7, 5 }, gpu.download("i4", out, 4))
    end
  end)

  it("gathers a warp again after loops of different lengths", function()
    local body = "int s = 0; for (int i = 0; i < t; i++) s += o[t] + i; o[t] = __shfl_xor_sync(~0u, s, 1);"
    each_thread(64, body, function(t) return (t ~ 1) * ((t ~ 1) - 1) // 2 end)
  end)

  it("shuffles within segments", function()
    each_thread(32, "o[t] = __shfl_up_sync(~0u, t, 2, 8);", function(t) return t % 8 < 2 and t or t - 2 end)
    each_thread(32, "o[t] = __shfl_down_sync(~0u, t, 3, 16);", function(t) return t % 16 > 12 and t or t + 3 end)
    each_thread(32, "o[t] = __shfl_sync(~0u, t * 0.5, 5, 4) * 2;", function(t) return t // 4 * 4 + 1 end)
  end)

  it("votes, matches and reduces among the lanes of a mask", function()
    each_thread(20, "o[t] = __ballot_sync(0xFFFFF, t & 1);", function() return 0xAAAAA end)
    local halves = "unsigned m = t < 16 ? 0xFFFF : 0xFFFF0000; "
    local votes = "o[t] = __any_sync(m, t == 3) + 2 * __all_sync(m, t);"
    each_thread(32, halves .. votes, function(t) return t // 16 + 1 end)
    each_thread(32, halves .. "o[t] = __reduce_add_sync(m, t);", function(t) return t < 16 and 120 or 376 end)
    each_thread(32, "o[t] = __reduce_min_sync(~0u, t - 9);", function() return -9 end)
    each_thread(8, "o[t] = __match_any_sync(0xFF, t / 4);", function(t) return t < 4 and 0x0F or 0xF0 end)
    each_thread(8, "int p; o[t] = __match_all_sync(0xFF, 3, &p); o[t] += p;", function() return 256 end)
    each_thread(8, "if (t < 3) o[t] = __activemask();", function(t) return t < 3 and 7 or 0 end)
  end)

  it("counts at a barrier", function()
    local body = "o[t] = __syncthreads_count(t < 40) + 100 * __syncthreads_or(t == 69) + 1000 * __syncthreads_and(t);"
    each_thread(70, body, function() return 140 end)
  end)

  it("reduces through static and dynamic shared memory", function()
    local source = [[KERNEL k(double *o) {
      extern __shared__ double partial[];
      __shared__ char scale;
      if (threadIdx.x == 9) scale = 2;
      partial[threadIdx.x] = T;
      for (int step = blockDim.x / 2; step; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
      }
      if (threadIdx.x == 0) o[blockIdx.x] = partial[0] * scale;
    }]]
    assert.same({ 127 * 128, 383 * 128 }, gpu.run(source, { grid = { 2 }, block = { 128 }, shared = 1024 }, "d", 2))
  end)

  it("shares memory within a warp after __syncwarp, even from different branches", function()
    local body = [[__shared__ int s[64];
      if (t & 1) { s[t] = t; __syncwarp(); o[t] = s[t - 1]; } else { s[t] = -t; __syncwarp(); o[t] = s[t + 1] * 3; }
      __syncwarp(); s[t] = s[t] + 1;]]
    each_thread(64, body, function(t) return t & 1 == 1 and 1 - t or 3 * t + 3 end)
  end)

  it("may set a shared flag from many threads", function()
    local body = "__shared__ int f; if (!t) f = 0; __syncthreads(); if (t > 5) f = 1; __syncthreads(); o[t] = f;"
    each_thread(64, body, function() return 1 end)
  end)

  it("updates memory atomically", function()
    local source = [[KERNEL k(long long *o) {
      __shared__ int count;
      if (threadIdx.x == 0) count = 0;
      __syncthreads();
      atomicAdd(&count, 1);
      __syncthreads();
      if (threadIdx.x == 0) atomicAdd((unsigned long long *)o, count);
      atomicMin(o + 1, -(long long)T);
      atomicMax((unsigned *)(o + 2), T << 24);
      atomicOr((unsigned long long *)o + 3, 1ull << T % 40);
      atomicAdd((float *)(o + 4), 0.5f);
      atomicAdd((double *)(o + 5), 0.25);
      unsigned short *half = (unsigned short *)(o + 6) + T % 2, seen = *half, old;
      do old = seen; while ((seen = atomicCAS(half, old, (unsigned short)(old + 3))) != old);
      __threadfence();
      atomicAdd((int *)(o + 7), atomicExch((int *)(o + 8), 1));
      atomicInc((unsigned *)(o + 9), 6);
    }]]
    local sums = { string.unpack("I4 j", string.pack("f d", 100, 50)) }
    local expected = { 200, -199, 199 << 24, (1 << 40) - 1, sums[1], sums[2], 300 << 16 | 300, 199, 1, 200 % 7 }
    assert.same(expected, gpu.run(source, { grid = { 2 }, block = { 100 } }, "j", 10))
  end)

  it("can set a flag in mapped host memory, which shows after a wait", function()
    local flag = gpu.get("cuMemHostAlloc", 4, 2)
    gpu.foreign.poke(flag, "none")
    local kernel = gpu.kernel "KERNEL k(char *flag) { flag[0] = 'd'; }"
    gpu.launch(kernel, 1, gpu.get("cuMemHostGetDevicePointer_v2", flag, 0))
    assert.equal("none", gpu.foreign.peek(flag, 4))
    gpu.call "cuCtxSynchronize"
    assert.equal("done", gpu.foreign.peek(flag, 4))
  end)
end)

gpu.describe("the stand-in's count of bytes", function()
  local function moved(f)
    gpu.call "cuCtxSynchronize"
    local used = gpu.standin.count(function()
      f()
      gpu.call "cuCtxSynchronize"
    end)
    return { used.bytes_read, used.bytes_written }
  end

  it("has what kernels, copies and fills read and write in device memory, and a broadcast once", function()
    local a, b = gpu.alloc(1024), gpu.alloc(1024)
    local kernel = gpu.kernel [[KERNEL k(int *o, int4 *x) {
      __shared__ volatile int s[64];
      int4 v = x[T];
      s[T] = v.x + v.y + v.z + v.w + o[200];
      if (T < 10) o[T] = s[T];
      if (T == 0) atomicAdd(o + 100, 1);
    }]]
    assert.same({ 64 * 16 + 2 * 4 + 4, 10 * 4 + 4 }, moved(function() gpu.launch(kernel, 64, a, b) end))
    assert.same({ 100, 100 }, moved(function() gpu.call("cuMemcpyDtoD_v2", a, b, 100) end))
    assert.same({ 0, 40 }, moved(function() gpu.call("cuMemsetD32_v2", a, 0, 10) end))
    assert.same({ 12, 0 }, moved(function() gpu.download("i4", a, 3) end))
  end)
end)
