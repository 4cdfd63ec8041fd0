local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"

local HEADERS = [[
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cudnn.h>
#include <cufftXt.h>
#include <cusolverDn.h>
#include <nccl.h>
#include <nvrtc.h>
_Static_assert(CUDA_VERSION >= 12080, "too old");
]]

local CHECKS = HEADERS
  .. [[
/* Drivers before 12.8 have only the first version, whose parameters are the same. */
#undef cuEventElapsedTime
extern __typeof__(cuEventElapsedTime_v2) cuEventElapsedTime;
/* The header of CUDA 13 declares only a later version, which drivers before 12.3 lack. */
#include <cudaTypedefs.h>
extern __typeof__(*(PFN_cuStreamGetCaptureInfo_v11030)0) cuStreamGetCaptureInfo_v2;
#include "cuda/runtime/kernel_node.h"
struct node { TC_KERNEL_NODE_MEMBERS(TC_DECLARE_MEMBER) };
#define MEMBER(type, name) \
  _Static_assert(offsetof(struct node, name) == offsetof(CUDA_KERNEL_NODE_PARAMS, name), #name " differs");
TC_KERNEL_NODE_MEMBERS(MEMBER)
_Static_assert(sizeof(struct node) == sizeof(CUDA_KERNEL_NODE_PARAMS), "a kernel node differs");
#define SAME(a, b, name) _Static_assert(__builtin_types_compatible_p(a, b), name " differs");
#define TYPE(name, representation) SAME(name, representation, #name)
#define STRUCT(name, members) \
  _Static_assert(sizeof #members == 1 || sizeof(name) == sizeof(struct { members }), #name " differs");
#define CONSTANT(name, value) _Static_assert(name == value, #name " differs");
/* A symbol that the headers define as a macro would be looked up under the wrong name. */
#define TEXT(symbol) #symbol
#define FUNCTION(library, result, symbol, parameters) \
  SAME(__typeof__(&symbol), result(*) parameters, #symbol) \
  _Static_assert(sizeof #symbol == sizeof TEXT(symbol), #symbol " differs");
]]

local function compile(declarations)
  local folder <close> = support.folder()
  support.write(folder.path .. "/api.c", CHECKS .. declarations)
  return support.shell("cc -fsyntax-only -I. -isystem %s %s", support.toolkit() .. "/include", folder.path .. "/api.c")
end

local MISSING = "they need a compiler, and the headers of CUDA 12.8 or later"

helpers.provided(support.compiles(HEADERS), MISSING, "our declarations of CUDA", function()
  local declarations = support.read("cuda/runtime/api.def")

  it("match the toolkit's headers", function() assert.equal("", compile(declarations)) end)

  it("would not if a type, a constant, a parameter or a symbol's version were wrong", function()
    local wrong = declarations
      :gsub("CUdeviceptr, unsigned long long", "CUdeviceptr, unsigned")
      :gsub("CUDA_R_16BF, 14", "CUDA_R_16BF, 15")
      :gsub("cuInit, %(unsigned%)", "cuInit, (size_t)")
      :gsub("cuMemFree_v2", "cuMemFree")
    helpers.fails(
      function() compile(wrong) end,
      "CUdeviceptr differs",
      "16BF differs",
      "cuInit differs",
      "cuMemFree differs"
    )
  end)
end)
