local helpers = require "spec.support.helpers"
local launch = require "spec.distributed.launch"

local MPICH, OPEN_MPI = launch.MPICH, launch.OPEN_MPI

describe("a process alone", function()
  it("is a world of one, with no MPI library", function()
    launch.passes(nil, 1, "collectives.lua", { TOCHA_MPI_LIBRARY = "absent.so" })
    launch.passes(nil, 1, "training.lua")
  end)
end)

launch.describe("several processes", function()
  it("have the collectives of one, under MPICH", function() launch.passes(MPICH, 4, "collectives.lua") end)
  it("have the collectives of one, under Open MPI", function() launch.passes(OPEN_MPI, 3, "collectives.lua") end)
  it("train as one does, under MPICH", function() launch.passes(MPICH, 3, "training.lua") end)
  it("train as one does, under Open MPI", function() launch.passes(OPEN_MPI, 2, "training.lua") end)
  it("may have a collective in a hook", function() launch.passes(MPICH, 2, "hook.lua") end)

  for _, case in ipairs {
    { "a Lua error", MPICH, "error", "the last rank's own message" },
    { "a Lua error, under Open MPI", OPEN_MPI, "error", "the last rank's own message" },
    { "a kill", MPICH, "KILL", "signal 9" },
    { "Ctrl-C in a wait", MPICH, "INT", "interrupted!" },
    { "a rank that ends early", MPICH, "leave", "rank 2 is at its end" },
    { "a rank that never joins", MPICH, "absent", "some rank has not called it" },
    { "an error before init_process_group", MPICH, "early", "a failure before joining" },
    { "a rank that hangs", MPICH, "hang", "is still waiting for rank 2;" },
  } do
    it("all end after " .. case[1] .. ", and say why", function()
      local output, status = launch.run(case[2], 3, "spec/distributed/ranks/failure.lua " .. case[3])
      assert.matches(case[4], output, 1, true)
      assert.is_nil(output:find("a wrong sum"))
      assert.is_true(status ~= 0 and status ~= 124, output)
    end)
  end
end)

helpers.with_gpus(2, "several GPUs", function()
  launch.describe("in processes of their own", function()
    it("have the collectives, by NCCL", function() launch.passes(MPICH, 2, "collectives.lua cuda nccl") end)
    it("train by NCCL", function() launch.passes(OPEN_MPI, 2, "training.lua cuda", { STANDIN_SCHEDULE = "1" }) end)
    it(
      "train by NCCL with tensors that share the allocator's segments",
      function()
        launch.passes(MPICH, 2, "training.lua cuda", { TOCHA_CUDA_ALLOCATOR = false, TOCHA_COMPILE_THREADS = false })
      end
    )
    it("refuse a collective that NCCL would pair with a bucket", function()
      local output, status = launch.run(MPICH, 2, "spec/distributed/ranks/hook.lua cuda", { STANDIN_SCHEDULE = "1" })
      assert.matches("have averaged different gradients", output, 1, true)
      assert.is_true(status ~= 0 and status ~= 124, output)
    end)
    it("train with no NCCL", function() launch.passes(MPICH, 2, "training.lua cuda", { TOCHA_NCCL = "0" }) end)
    it(
      "go through the host when two share a GPU",
      function()
        launch.passes(MPICH, 2, "collectives.lua cuda host", { STANDIN_DEVICES = "1", CUDA_VISIBLE_DEVICES = "0" })
      end
    )
  end)
end)
