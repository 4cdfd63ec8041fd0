-- Finding CUDA's libraries in each kind of installation. These are made of links to the toolkit's NVRTC and headers and
-- to the stand-in's libraries, with the originals out of sight. tools/check-wheels does the same with pip's own.
local helpers = require "spec.support.helpers"
local support = require "spec.cuda.support"
local tocha = require "tocha"

local SITE = "/lib/python3.12/site-packages/nvidia"
local ALL = { "NVRTC", "cuBLAS", "cuSOLVER" }

-- Where each kind keeps a library, and the headers.
local KINDS = {
  toolkit = { NVRTC = "/lib64", cuBLAS = "/lib64", cuSOLVER = "/lib64", headers = "/include" },
  conda = { NVRTC = "/lib", cuBLAS = "/lib", cuSOLVER = "/lib", headers = "/targets/x86_64-linux/include" },
  ["one folder of pip's"] = {
    NVRTC = SITE .. "/cu13/lib",
    cuBLAS = SITE .. "/cu13/lib",
    cuSOLVER = SITE .. "/cu13/lib",
    headers = SITE .. "/cu13/include",
  },
  ["a folder for each of pip's packages"] = {
    NVRTC = SITE .. "/cuda_nvrtc/lib",
    cuBLAS = SITE .. "/cublas/lib",
    cuSOLVER = SITE .. "/cusolver/lib",
    headers = SITE .. "/cuda_runtime/include",
  },
}

local REPORT = [[
  local tocha = require "tocha"
  assert(tocha.cuda.is_available())
  for _, library in ipairs(tocha.info().libraries) do
    print(library.name .. "=" .. (library.path or library.version))
  end
]]

local COMPUTE = [==[
  local x = tocha.ones(2, 2, {device = "cuda", dtype = "float16"})
  tocha.cuda.kernel([[#include <cuda_fp16.h>
    #include <marker.h>
    __global__ void set(__half *x) { x[threadIdx.x] = __float2half(MARKER); }]], "set")({grid = 1, block = 4}, x)
  print("product=" .. x:matmul(x)[1][1])
]==]

helpers.provided(helpers.standin, "they lay out the stand-in's libraries", "finding CUDA", function()
  local folder, originals

  before_each(function()
    folder, originals = support.folder(), {}
    for _, library in ipairs(tocha.info().libraries) do
      originals[library.name] = library.path
    end
  end)
  after_each(function() local _ <close> = folder end)

  local function install(name, kind, libraries)
    local root = folder.path .. "/" .. name
    for _, library in ipairs(libraries or ALL) do
      local place, stem = root .. KINDS[kind][library], originals[library]:match("(.*)%.so")
      support.shell("mkdir -p %s && ln -s %s* %s", place, stem, place)
    end
    local headers = root .. KINDS[kind].headers
    support.shell("mkdir -p %s && ln -s %s/include/* %s", headers, support.toolkit(), headers)
    support.write(headers .. "/marker.h", "#define MARKER 3.0f\n")
    return root
  end

  -- What a child finds when the loader has only the driver.
  local function found(environment, more)
    local variables =
      { CUDA_HOME = false, CUDA_PATH = false, VIRTUAL_ENV = false, CONDA_PREFIX = false, TOCHA_CUDNN = "0" }
    variables.TOCHA_CACHE_DIR = folder.path .. "/cache"
    for name, value in pairs(environment) do
      variables[name] = value
    end
    local hidden = ("!(%s/*|libcuda.so.1|!(*libnvrtc*|*libcublas*|*libcusolver*))"):format(folder.path)
    local facts = {}
    for name, value in
      helpers.output_of(REPORT .. (more or ""), support.hiding(hidden, variables)):gmatch("(%w+)=([^\n]*)")
    do
      facts[name] = value
    end
    return facts
  end

  local function assert_from(root, facts, libraries)
    for _, library in ipairs(libraries or ALL) do
      assert.equal(root .. "/", facts[library]:sub(1, #root + 1), library)
    end
  end

  local function python_of(root)
    local bin = folder.path .. "/bin"
    support.shell("mkdir %s", bin)
    local script = "#!/bin/sh\necho; echo /nowhere; echo %s; echo %s\n"
    support.write(bin .. "/python3", script:format(helpers.quote(root .. SITE .. "/.."), helpers.quote(root)))
    support.shell("chmod +x %s/python3", bin)
    return bin .. ":" .. os.getenv("PATH")
  end

  for _, case in ipairs {
    { "CUDA_HOME", "toolkit" },
    { "CUDA_PATH", "toolkit" },
    { "CONDA_PREFIX", "conda" },
    { "CONDA_PREFIX", "one folder of pip's" },
    { "VIRTUAL_ENV", "a folder for each of pip's packages" },
  } do
    local variable, kind = table.unpack(case)
    it(("takes the libraries and the headers under %s: %s"):format(variable, kind), function()
      local root = install("an [odd] name*", kind)
      local facts = found({ [variable] = root }, COMPUTE)
      assert_from(root, facts)
      assert.equal("18.0", facts.product)
    end)
  end

  it("takes all of pip's packages when CUDA_HOME names one, or their folder", function()
    local root = install("pip", "a folder for each of pip's packages")
    assert_from(root, found { CUDA_HOME = root .. SITE })
    assert_from(root, found { CUDA_HOME = root .. SITE .. "/cublas/" })
  end)

  it("prefers CUDA_HOME, then CUDA_PATH, the active environments, and last the packages of python3", function()
    local roots = {
      install("1", "toolkit"),
      install("2", "toolkit"),
      install("3", "one folder of pip's"),
      install("4", "conda"),
      install("5", "one folder of pip's"),
    }
    local variables = { "CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX" }
    local environment = { PATH = python_of(roots[5]) }
    assert_from(roots[5], found(environment))
    for i = #variables, 1, -1 do
      environment[variables[i]] = roots[i]
      assert_from(roots[i], found(environment))
    end
  end)

  it("takes the libraries of python3's conda environment, which need not be active", function()
    local root = install("conda", "conda")
    support.shell("mkdir %s/conda-meta", root)
    assert_from(root, found { PATH = python_of(root) })
  end)

  it("gives CUDA 12's cuSOLVER its own cuSPARSE where pip has installed CUDA 13's too", function()
    local root = install("both", "a folder for each of pip's packages")
    local any_library = package.searchpath("spec.hide_library", package.cpath)
    support.shell("ln -s %s %s/cuda_nvrtc/lib/libnvrtc.so.12", originals.NVRTC, root .. SITE)
    for _, name in ipairs { "cublas/lib/libcublas.so.12", "cusolver/lib/libcusolver.so.11" } do
      support.shell("ln -sf %s/%s %s/%s", originals.CUDA:match(".*/"), name:match("[^/]*$"), root .. SITE, name)
    end
    for _, package in ipairs { "/cu13", "/cusparse" } do
      support.shell("install -D %s %s/lib/libcusparse.so.12", any_library, root .. SITE .. package)
    end
    local mapped = [[print("package=" .. io.open("/proc/self/maps"):read("a"):match("(%w+)/lib/libcusparse"))]]
    assert.equal("cusparse", found({ VIRTUAL_ENV = root, STANDIN_DRIVER_VERSION = "12040" }, mapped).package)
  end)

  it("passes over an installation that lacks a library, for one that has them all", function()
    local whole = install("whole", "conda")
    local environment = {
      CUDA_HOME = install("a", "toolkit", { "NVRTC", "cuBLAS" }),
      CUDA_PATH = install("b", "toolkit", { "cuSOLVER" }),
      CONDA_PREFIX = whole,
    }
    assert_from(whole, found(environment))
  end)

  it("gathers the libraries from several when none has all, and gives the cure for one that is nowhere", function()
    local a, b = install("a", "toolkit", { "cuBLAS" }), install("b", "conda", { "NVRTC" })
    local facts = found { CUDA_HOME = a, CONDA_PREFIX = b }
    assert_from(a, facts, { "cuBLAS" })
    assert_from(b, facts, { "NVRTC" })
    assert.matches("^none: .*pip install 'nvidia%-cusolver==12%.%*'$", facts.cuSOLVER)
  end)
end)

helpers.with_gpus(1, "a header that cannot be found", function()
  it("is an error that says how to install CUDA's", function()
    local source = "#include <absent.h>\n__global__ void k() {}"
    helpers.fails(function() tocha.cuda.kernel(source, "k") end, "absent.h", "pip install", "nvidia-cuda-runtime")
  end)
end)
