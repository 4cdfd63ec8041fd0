local gpu = require "spec.standin.gpu"

-- One warp multiplies a 16 x 16 matrix by a 16 x 8 one, both stored by rows. The specs break it by editing its PTX.
local PRODUCT = [[
.version 8.0
.target sm_80
.entry k(.param .u64 pc, .param .u64 pa, .param .u64 pb) {
  .shared .align 16 .b8 a[512];
  .shared .align 16 .b8 b[256];
  .reg .b32 %lane, %x, %y, %to, %a<4>, %b<2>, %c<4>;
  .reg .b64 %at;
  .reg .pred %low;
  mov.u32 %lane, %laneid;
  setp.lt.u32 %low, %lane, 16;
  ld.param.u64 %at, [pa];
  mad.wide.u32 %at, %lane, 16, %at;
  mad.lo.u32 %to, %lane, 16, a;
  cp.async.cg.shared.global [%to], [%at], 16;
  cp.async.commit_group;
  ld.param.u64 %at, [pb];
  mad.wide.u32 %at, %lane, 8, %at;
  mad.lo.u32 %to, %lane, 8, b;
  cp.async.ca.shared.global [%to], [%at], 8, 8;
  cp.async.commit_group;
  cp.async.wait_group 1;
  bar.warp.sync -1;
  and.b32 %x, %lane, 15;
  selp.b32 %y, 0, 16, %low;
  mad.lo.u32 %to, %x, 32, a;
  add.u32 %to, %to, %y;
  ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%a0, %a1, %a2, %a3}, [%to];
  cp.async.wait_all;
  bar.sync 0;
  mad.lo.u32 %to, %x, 16, b;
  ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%b0, %b1}, [%to];
  mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%c0, %c1, %c2, %c3}, {%a0, %a1, %a2, %a3}, {%b0, %b1},
    {0f3F800000, 0f3F800000, 0f3F800000, 0f3F800000};
  ld.param.u64 %at, [pc];
  mad.wide.u32 %at, %lane, 8, %at;
  st.global.v2.b32 [%at], {%c0, %c1};
  st.global.v2.b32 [%at+256], {%c2, %c3};
}]]

local A = gpu.list(256, function(i) return (i * 37 % 101 - 50) / 4 end)
local B = gpu.list(128, function(i) return (i * 29 % 53 - 26) / 2 end)

local function product_with(b)
  return gpu.list(128, function(i)
    local sum = 1
    for k = 0, 15 do
      sum = sum + A[i // 8 * 16 + k + 1] * b[k * 8 + i % 8 + 1]
    end
    return sum
  end)
end

local function edited(old, new)
  local first, last = assert(PRODUCT:find(old, 1, true))
  return PRODUCT:sub(1, first - 1) .. new .. PRODUCT:sub(last + 1)
end

local function launch(ptx, threads)
  local c, format = gpu.alloc(512), ptx:find "bf16" and "bf16" or "f16"
  gpu.launch(gpu.load(ptx), threads or 32, c, gpu.upload_halves(format, A), gpu.upload_halves(format, B))
  return c
end

local function multiply(ptx) return gpu.download("f", launch(ptx), 128) end

local function faults(status, text, ptx, threads)
  launch(ptx, threads)
  gpu.refuses(status, text, "cuCtxSynchronize")
  gpu.standin.reset()
end

gpu.describe("the stand-in's tensor cores", function()
  it("multiply both halves, and count their work", function()
    local used = gpu.standin.count(function() assert.same(product_with(B), multiply(PRODUCT)) end)
    assert.equal(1, used.tensor_core_instructions)
    assert.equal(4, used.bank_conflicts) -- Rows of 32 bytes put two rows of each matrix of `a` in the same banks.
    assert.same(product_with(B), multiply(edited(".f16.f16", ".bf16.bf16")))
  end)

  it("give another product when a fragment is laid out wrongly", function()
    for old, new in pairs {
      ["{%a0, %a1, %a2, %a3}"] = "{%a0, %a2, %a1, %a3}",
      ["{%b0, %b1}"] = "{%b1, %b0}",
      ["{%c0, %c1, %c2, %c3}"] = "{%c0, %c2, %c1, %c3}",
      [".trans"] = "",
    } do
      assert.are_not.same(product_with(B), multiply(edited(old, new)), old)
    end
  end)

  it("multiply in TF32, which ignores the low 13 bits of each factor", function()
    local source = [[KERNEL k(float *c, const unsigned *a, const unsigned *b) {
      int g = T / 4, t = T % 4;
      asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 "
          "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(c[2 * T]), "+f"(c[2 * T + 1]), "+f"(c[2 * T + 64]), "+f"(c[2 * T + 65])
          : "r"(a[16 * g + t]), "r"(a[16 * g + t + 128]), "r"(a[16 * g + t + 4]), "r"(a[16 * g + t + 132]),
            "r"(b[8 * t + g] | 0x1fff), "r"(b[8 * t + g + 32]));
    }]]
    local b = gpu.list(128, function(i) return i < 64 and B[i + 1] or 0 end)
    local c = gpu.upload("f", gpu.list(128, function() return 1 end))
    gpu.launch(gpu.kernel(source), 32, c, gpu.upload("f", A), gpu.upload("f", b))
    assert.same(product_with(b), gpu.download("f", c, 128))
  end)

  it("load one matrix at a time as they load two", function()
    local single = "x1.trans.shared.b16 {%b0}, [%to]; ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%b1}, [%to+128]"
    assert.same(product_with(B), multiply(edited("x2.trans.shared.b16 {%b0, %b1}, [%to]", single)))
  end)

  it("need the whole warp, and aligned rows", function()
    faults("ILLEGAL_INSTRUCTION", "lane 31 of the warp takes no part", PRODUCT, 31)
    faults("LAUNCH_FAILED", "never arrive", edited("mma.sync", "@!%low bar.sync 0; mma.sync"))
    faults("MISALIGNED_ADDRESS", "not aligned to 16", edited("%y, 0, 16", "%y, 0, 8"))
  end)

  it("are refused before sm_80, and in forms that do not exist", function()
    local function refused(text, ptx)
      gpu.refuses(
        "INVALID_PTX",
        text,
        "cuModuleGetFunction",
        gpu.foreign.buffer(8),
        gpu.get("cuModuleLoadData", ptx),
        "k"
      )
    end
    local old = edited("sm_80", "sm_75")
    refused("later architecture in `cp.async", old)
    refused("later architecture in `mma", (old:gsub("cp%.async[^;]*", "")))
    refused("later architecture in `cvt", (old:gsub("cp%.async[^;]*", "cvt.rn.f16x2.f32 %%x, %%x, %%x")))
    refused("unsupported form", edited("{%a0, %a1, %a2, %a3}", "{%a0, %a1}"))
    refused("a size that cp.async does not have", edited(".ca.", ".cg."))
    refused("unknown instruction", edited("row.col", "col.col"))
  end)
end)

gpu.describe("the stand-in's cp.async", function()
  it("fills with zeros what it does not read", function()
    local b = gpu.list(128, function(i) return i % 4 == 0 and B[i + 1] or 0 end)
    assert.same(product_with(b), multiply(edited("8, 8;", "8, 2;")))
    assert.same(product_with(gpu.list(128, function() return 0 end)), multiply(edited("[%at], 8, 8;", "[0], 8, 0;")))
  end)

  it("may land as late as its wait", function()
    local text = "cp.async that was not waited for"
    faults("LAUNCH_FAILED", text, edited("wait_group 1", "wait_group 2"))
    faults("LAUNCH_FAILED", text, edited("cp.async.wait_all;", ""))
    faults("LAUNCH_FAILED", text, edited("cp.async.commit_group;", ""))
    faults("LAUNCH_FAILED", "race on shared memory with a write", edited("bar.warp.sync -1;", ""))
    faults(
      "LAUNCH_FAILED",
      "with a write",
      edited("cp.async.wait_all;\n  bar.sync 0;", "bar.sync 0; cp.async.wait_all;")
    )
  end)

  it("may land at once", function()
    local refill = "cp.async.ca.shared.global [%to], [%at], 8; cp.async.wait_all;"
    faults("LAUNCH_FAILED", "race on shared memory with a read", edited("cp.async.wait_all;", refill))
    assert.same(product_with(B), multiply(edited("cp.async.wait_all;", "bar.sync 0; " .. refill)))
  end)
end)
