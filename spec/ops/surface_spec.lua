-- Nothing is public without a proof.
local family = require "spec.support.family"
local helpers = require "spec.support.helpers"
local run = require "spec.support.run"
local tocha = require "tocha"

-- What the case table cannot express, under the spec that covers it.
local COVERED_ELSEWHERE = {
  ["spec/autograd/callbacks_spec.lua"] = "register_hook autograd.Function autograd.gradcheck",
  ["spec/optim/optimizers_spec.lua"] = [[optim.SGD optim.Adam optim.AdamW optim.RMSprop optim.lr_scheduler.StepLR
    optim.lr_scheduler.CosineAnnealingLR optim.lr_scheduler.LambdaLR]],
  ["spec/models/families_spec.lua"] = "models.from_pretrained",
  ["spec/models/quantize_spec.lua"] = "nn.quantize",
  ["spec/models/sentence_encoder_spec.lua"] = "models.SentenceEncoder",
  ["spec/optim/runs.lua"] = "optim.Adagrad",
  ["spec/optim/schedules_spec.lua"] = [[optim.lr_scheduler.MultiStepLR optim.lr_scheduler.ExponentialLR
    optim.lr_scheduler.LinearLR optim.lr_scheduler.ConstantLR optim.lr_scheduler.CosineAnnealingWarmRestarts
    optim.lr_scheduler.OneCycleLR optim.lr_scheduler.ReduceLROnPlateau optim.lr_scheduler.SequentialLR]],
  ["spec/optim/written_in_lua_spec.lua"] = [[optim.LBFGS optim.Optimizer optim.swa_utils.AveragedModel
    optim.swa_utils.get_swa_avg_fn optim.swa_utils.get_swa_multi_avg_fn optim.swa_utils.get_ema_avg_fn
    optim.swa_utils.get_ema_multi_avg_fn optim.swa_utils.update_bn]],
  ["spec/autograd/checkpoint_spec.lua"] = "utils.checkpoint",
  ["spec/autograd/functional_spec.lua"] = [[autograd.functional.jacobian autograd.functional.hessian
    autograd.functional.vjp autograd.functional.jvp autograd.functional.hvp autograd.functional.vhp]],
  ["spec/nn/collections_spec.lua"] = [[nn.ModuleDict nn.ParameterDict nn.ParameterList nn.TransformerEncoder
    nn.TransformerDecoder nn.utils.parameters_to_vector nn.utils.vector_to_parameters nn.utils.rnn.pad_sequence]],
  ["spec/autograd/engine_spec.lua"] = "backward requires_grad_ retain_grad autograd.grad",
  ["spec/binding/devices_spec.lua"] = [[device get_default_device set_default_device get_default_dtype
    set_default_dtype cuda.current_device cuda.device cuda.device_count cuda.set_device]],
  ["spec/distributed/group_spec.lua"] = [[distributed.init_process_group distributed.destroy_process_group
    distributed.is_initialized distributed.get_rank distributed.get_local_rank distributed.get_world_size
    distributed.barrier distributed.all_reduce distributed.broadcast distributed.all_gather_into_tensor
    distributed.reduce_scatter_tensor distributed.send distributed.recv data.DistributedSampler
    nn.parallel.DistributedDataParallel]],
  ["spec/binding/guards_spec.lua"] = "enable_grad is_grad_enabled no_grad set_grad_enabled",
  ["spec/binding/memory_spec.lua"] = "empty_cache free memory_allocated",
  ["spec/binding/tables_spec.lua"] = "frombuffer is_tensor tobytes totable",
  ["spec/lua/limits_spec.lua"] = "finfo iinfo tolist Tensor promote_types result_type inference_mode initial_seed",
  ["spec/core/gpu_memory_spec.lua"] = [[cuda.empty_cache cuda.get_device_properties cuda.max_memory_allocated
    cuda.mem_get_info cuda.memory_allocated cuda.memory_reserved cuda.reset_peak_memory_stats
    cuda.get_device_capability cuda.max_memory_reserved cuda.memory_stats]],
  ["spec/core/threads_spec.lua"] = "get_num_threads set_num_threads",
  ["spec/core/views_spec.lua"] = "cpu data_ptr is_contiguous",
  ["spec/cuda/determinism_spec.lua"] = "are_deterministic_algorithms_enabled use_deterministic_algorithms",
  ["spec/cuda/event_spec.lua"] = "cuda.Event",
  ["spec/cuda/graphed_spec.lua"] = "cuda.graphed",
  ["spec/cuda/overlap_spec.lua"] = "is_pinned pin_memory",
  ["spec/cuda/precision_spec.lua"] = "get_float32_matmul_precision set_float32_matmul_precision",
  ["spec/cuda/custom_spec.lua"] = "cuda.kernel",
  ["spec/cuda/transfer_spec.lua"] = "cuda cuda.synchronize",
  ["spec/io/csv_spec.lua"] = "io.read_csv io.write_csv",
  ["spec/fuse/behaviour_spec.lua"] = "fuse",
  ["spec/hub/hub_spec.lua"] = "hub.download",
  ["spec/text/tokenizer_spec.lua"] = "text.Tokenizer",
  ["spec/io/idx_spec.lua"] = "io.read_idx",
  ["spec/data/transforms_spec.lua"] = [[transforms.CenterCrop transforms.ColorJitter transforms.Compose
    transforms.CutMix transforms.GaussianBlur transforms.Grayscale transforms.Lambda transforms.MixUp
    transforms.Normalize transforms.Pad transforms.RandomAffine transforms.RandomApply transforms.RandomChoice
    transforms.RandomCrop transforms.RandomErasing transforms.RandomGrayscale transforms.RandomHorizontalFlip
    transforms.RandomResizedCrop transforms.RandomRotation transforms.RandomVerticalFlip transforms.Resize
    transforms.ToDtype transforms.ToImage transforms.ToTensor]],
  ["spec/io/json_spec.lua"] = "io.read_json io.null",
  ["spec/data/samplers_spec.lua"] = [[data.BatchSampler data.RandomSampler data.SequentialSampler
    data.SubsetRandomSampler data.WeightedRandomSampler]],
  ["spec/io/images_spec.lua"] = "io.read_image io.write_image",
  ["spec/data/image_folder_spec.lua"] = "data.ImageFolder",
  ["spec/io/formats_spec.lua"] = "load save",
  ["spec/lua/distributions_spec.lua"] = [[distributions.Bernoulli distributions.Beta distributions.Categorical
    distributions.Dirichlet distributions.Distribution distributions.Gamma distributions.Independent
    distributions.MultivariateNormal distributions.Normal distributions.Uniform distributions.kl_divergence
    distributions.register_kl]],
  ["spec/lua/help_spec.lua"] = "help",
  ["spec/lua/info_spec.lua"] = "info cuda.get_device_name cuda.is_available",
  ["spec/lua/legacy_spec.lua"] = [[type autograd.Variable ByteTensor DoubleTensor FloatTensor HalfTensor IntTensor
    LongTensor cuda.ByteTensor cuda.DoubleTensor cuda.FloatTensor cuda.HalfTensor cuda.IntTensor cuda.LongTensor]],
  ["spec/lua/printing_spec.lua"] = "set_printoptions",
  ["spec/data/data_spec.lua"] = "data.DataLoader data.Subset data.TensorDataset data.random_split",
  ["spec/lua/plot_spec.lua"] = "plot.hist plot.image plot.line plot.scatter",
  ["spec/lua/profile_spec.lua"] = "profile",
  ["spec/lua/progress_spec.lua"] = "progress",
  ["spec/lua/testing_spec.lua"] = "testing.assert_close",
  ["spec/nn/autocast_spec.lua"] = "amp.autocast autocast clear_autocast_cache get_autocast_dtype is_autocast_enabled",
  ["spec/nn/layers_spec.lua"] = "nn.init.calculate_gain",
  ["spec/nn/module_spec.lua"] = "nn.Buffer nn.Module nn.ModuleList nn.Parameter nn.Sequential",
  ["spec/nn/training_spec.lua"] = "nn.utils.clip_grad_norm_",
  ["spec/optim/many_parameters_spec.lua"] = "nn.utils.clip_grad_value_",
  ["spec/optim/scaler_spec.lua"] = "amp.GradScaler",
  ["spec/ops/complex_spec.lua"] = [[angle cdouble cfloat complex conj conj_physical conj_physical_ i imag is_complex
    isreal polar real resolve_conj resolve_neg sgn sgn_ vdot view_as_complex view_as_real]],
  ["spec/ops/spatial_spec.lua"] = [[nn.functional.dropout1d nn.functional.dropout2d nn.functional.dropout3d
    nn.functional.alpha_dropout nn.functional.feature_alpha_dropout
    nn.CTCLoss nn.MaxUnpool1d nn.MaxUnpool2d nn.MaxUnpool3d]],
  ["spec/ops/linalg_spec.lua"] = "linalg.eig linalg.eigvals",
  ["spec/ops/generator_spec.lua"] = "Generator get_rng_state set_rng_state",
  ["spec/ops/random_spec.lua"] = "manual_seed rand randn randint rand_like randn_like randint_like",
  ["spec/ops/sampling_spec.lua"] = [[randperm multinomial bernoulli bernoulli_ uniform_ normal_ normal poisson
    exponential_ random_ nn.functional.gumbel_softmax]],
}

local function public_names()
  local names = {}
  local function add(prefix, library)
    for key, value in pairs(library) do
      require("tocha.support.lazy").load_classes(value)
      local is_class = type(value) == "table" and getmetatable(value) ~= nil
      if type(value) == "function" or is_class then names[prefix .. key] = true end
      if type(value) == "table" and not is_class then add(prefix .. key .. ".", value) end
    end
  end
  add("", tocha)
  add("", require("tocha.core").methods)
  return names
end

local function names_with_cases()
  local names = {}
  for _, name in ipairs(family.names()) do
    for _, case in ipairs(family.cases(name)) do
      names[case.operation] = true
      if not case.skips["in-place"] then names[case.operation .. "_"] = true end
    end
  end
  for field, prefix in pairs { layer = "nn.", init = "nn.init.", network = "models." } do
    for _, record in ipairs(require("spec.nn.recorded").with(field)) do
      local name = record[field]
      names[(field == "layer" and name:find("^%l") and "nn.functional." or prefix) .. name] = true
    end
  end
  return names
end

describe("the public functions and methods", function()
  it("each have a case, or a spec of their own", function()
    local covered, missing = names_with_cases(), {}
    for _, names in pairs(COVERED_ELSEWHERE) do
      for name in names:gmatch("%S+") do
        covered[name] = true
      end
    end
    for name in pairs(public_names()) do
      if not covered[name] then missing[#missing + 1] = name end
    end
    table.sort(missing)
    assert(#missing == 0, "no case in spec/cases/ for " .. table.concat(missing, " "))
  end)

  for path, names in pairs(COVERED_ELSEWHERE) do
    it("that are left to " .. path .. " are used there", function()
      local file = assert(io.open(path))
      local source = file:read("a")
      file:close()
      for name in names:gmatch("%S+") do
        local word = name:match("[^.]*$"):gsub("Tensor$", "")
        assert(source:find(word, 1, true), name .. " is not in " .. path)
      end
    end)
  end

  it("include the in-place form of each elementwise operation that has one in PyTorch", function()
    local names = [[
      add sub mul div floor_divide remainder pow neg abs sign exp log sqrt sin cos tanh clamp clamp_min clamp_max
      tan asin acos atan sinh cosh asinh acosh atanh atan2 hypot expm1 log1p log2 log10 erf erfc lgamma square rsqrt
      reciprocal sigmoid relu floor ceil round trunc fmod lerp addcmul addcdiv nan_to_num
      eq ne lt le gt ge logical_not logical_and logical_or logical_xor
      bitwise_not bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift]]
    for name in names:gmatch("%S+") do
      helpers.same("function", type(run.method(name .. "_")), name .. "_")
    end
  end)
end)
