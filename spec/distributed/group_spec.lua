local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local dist, data, fails = tocha.distributed, tocha.data, helpers.fails

describe("init_process_group", function()
  local function refusal(environment)
    local output, status = helpers.run_lua('require("tocha").distributed.init_process_group()', environment)
    assert.equal(1, status)
    return output
  end

  it("fails under a launcher whose library is missing", function()
    assert.matches("absent.so.*install MPICH", refusal { PMI_SIZE = "2", TOCHA_MPI_LIBRARY = "absent.so" })
    assert.matches("install Open MPI", refusal { OMPI_COMM_WORLD_SIZE = "2", TOCHA_MPI_LIBRARY = "absent.so" })
  end)

  it(
    "fails under an srun with no MPI",
    function() assert.matches("mpi=pmix", refusal { SLURM_STEP_NUM_TASKS = "4" }) end
  )

  it("must come first, and once", function()
    assert.is_false(dist.is_initialized())
    for _, fn in ipairs {
      dist.get_rank,
      dist.get_local_rank,
      dist.get_world_size,
      dist.barrier,
      dist.destroy_process_group,
    } do
      fails(fn, "call tocha.distributed.init_process_group() first")
    end
    fails(function() tocha.nn.parallel.DistributedDataParallel(tocha.nn.ReLU()) end, "no process group")
    fails(function() data.DistributedSampler { 1 } end, "no process group")
    fails(function() dist.init_process_group { timeout = 0 } end, "above 0")
    dist.init_process_group()
    finally(dist.destroy_process_group)
    fails(dist.init_process_group, "already")
  end)
end)

describe("a collective", function()
  lazy_setup(function() dist.init_process_group() end)
  lazy_teardown(function() dist.destroy_process_group() end)

  it("refuses what has no meaning", function()
    local t = tocha.ones(2, 3)
    fails(function() dist.all_reduce(t, "mean") end, '"avg"')
    fails(function() dist.all_reduce(t:long(), "avg") end, "needs floats")
    fails(function() dist.all_reduce(t * tocha.i, "max") end, "complex")
    fails(function() dist.all_reduce(t[1]:expand(2, 3)) end, "expanded")
    fails(function() dist.broadcast(t, 1) end, "src is 1, but the ranks are 0 to 0")
    fails(function() dist.send(t, 0) end, "this rank itself")
    fails(function() dist.recv(t, -1) end, "src is -1")
    fails(function() dist.all_gather_into_tensor(t:t(), t) end, "shape {3, 2} is not one of shape {2, 3}")
    fails(function() dist.reduce_scatter_tensor(t:double(), t) end, "one dtype")
  end)
end)

describe("DistributedSampler", function()
  local function shares(count, options, epoch)
    local all = {}
    for rank = 0, 2 do
      options.num_replicas, options.rank = 3, rank
      local sampler, positions = data.DistributedSampler(tocha.zeros(count), options), {}
      sampler:set_epoch(epoch or 0)
      for position in sampler:iter() do
        positions[#positions + 1] = position
      end
      assert.equal(#positions, #sampler)
      all[rank + 1] = positions
    end
    return all
  end

  it("pads the shares to one length, or drops the rest, or gives each sample once", function()
    assert.same({ { 1, 4 }, { 2, 1 }, { 3, 2 } }, shares(4, { shuffle = false }))
    assert.same({ { 1 }, { 2 }, { 3 } }, shares(4, { shuffle = false, drop_last = true }))
    assert.same({ { 1, 4 }, { 2 }, { 3 } }, shares(4, { shuffle = false, pad = false }))
    assert.same({ { 1 }, { 1 }, { 1 } }, shares(1, {}))
    assert.same({ { 1 }, {}, {} }, shares(1, { pad = false }))
    assert.same({ {}, {}, {} }, shares(0, {}))
  end)

  it("deals out one order, which follows from the seed and the epoch", function()
    helpers.same(tocha.range(1, 30), (tocha.tensor(shares(30, {})):flatten():sort()))
    assert.same(shares(30, {}, 2), shares(30, {}, 2))
    assert.are_not.same(shares(30, {}, 1), shares(30, {}, 2))
    assert.are_not.same(shares(30, { seed = 5 }), shares(30, {}))
  end)

  it("refuses a rank that does not exist", function()
    fails(function() data.DistributedSampler({ 1 }, 2, 2) end, "the ranks are 0 to 1")
  end)
end)
