local helpers = require "spec.support.helpers"
local tocha = require "tocha"

describe("tocha.info", function()
  it("holds and prints the version, the instructions, the threads and the BLAS", function()
    local threads = tocha.get_num_threads()
    finally(function() tocha.set_num_threads(threads) end)
    tocha.set_num_threads(1)
    local info = tocha.info()
    assert.matches("^%d+%.%d+%.%d+$", tocha.__version__)
    assert.matches("OpenBLAS", info.blas)
    local head = "tocha %s\ninstructions  %s\nthreads       1\nBLAS          %s\n"
    assert.matches(head:format(tocha.__version__, info.instructions, info.blas), tostring(info), 1, true)
  end)

  it("names the machine, the build, the defaults and the variables that are set", function()
    local output = helpers.output_of(
      'local tocha = require "tocha"; tocha.set_default_dtype "float64"; print(tocha.info())',
      { TOCHA_CPU = "baseline", CUDA_PATH = false }
    )
    assert.matches("\nmemory +%d+ MiB\nsystem +Linux %d.*\nbuilt +for Lua 5%.[45]%.%d+, with %l+ %d", output)
    assert.matches("\nmodule .*core%.so\ndefaults +float64 on cpu\nenvironment +TOCHA_CPU=baseline\n", output)
    assert.not_matches("CUDA_PATH=", output)
  end)

  it("says why there is no GPU", function()
    local output = helpers.output_of(
      [[local tocha = require "tocha"
        local info = tocha.info()
        assert(#info.gpus == 0 and info.no_gpu == select(2, tocha.cuda.is_available()))
        print(info)]],
      { STANDIN_DEVICES = "0", CUDA_VISIBLE_DEVICES = "" }
    )
    assert.matches("\nno GPU        .*CUDA", output)
  end)
end)

helpers.each_gpu("tocha.info", function(gpu)
  it("describes the GPU and the driver", function()
    local text = tostring(tocha.info())
    assert.matches(("\n%-13s %s, sm_"):format(gpu, tocha.cuda.get_device_name(gpu)), text, 1, true)
    assert.matches("\nCUDA  .*%d", text)
    assert.not_matches("no GPU", text)
  end)
end)
