-- Modules' fields by name, the dicts and lists that hold them, stacks of transformer layers, and nn.utils.
local helpers = require "spec.support.helpers"
local tocha = require "tocha"

local nn, same, close, fails = tocha.nn, helpers.same, helpers.close, helpers.fails

local function names_of(iterator, ...)
  local names = {}
  for name in iterator, ... do
    names[#names + 1] = name
  end
  return table.concat(names, " ")
end

describe("a module's fields by name", function()
  it("are registered as parameters, buffers and modules", function()
    local module = nn.Module()
    module:register_parameter("w", nn.Parameter(tocha.ones(1)))
    module:register_parameter("none", nil)
    module:register_buffer("kept", tocha.ones(1))
    module:register_buffer("mask", tocha.ones(1), { persistent = false })
    module:add_module("fc", nn.Linear(1, 1, false))
    same("w fc.weight", names_of(module:named_parameters()))
    same("kept mask", names_of(module:named_buffers()))
    assert.is_nil(module:state_dict().mask)
    fails(function() module:register_parameter("v", tocha.ones(1)) end, "register_parameter", "nn.Parameter")
    fails(function() module:register_buffer("a.b", tocha.ones(1)) end, "register_buffer", "no dot")
    fails(function() module:register_buffer("b", 1) end, "register_buffer", "tensor")
    fails(function() module:add_module("train", nn.ReLU()) end, "add_module", "taken")
  end)

  it("are found and replaced by the names of state_dict, through lists and plain tables", function()
    local model, relu = nn.Module(), nn.ReLU()
    model.body, model.heads = nn.Sequential(nn.Tanh(), nn.Sequential(nn.Linear(1, 1))), { a = { nn.Tanh() } }
    for name, module in model:named_modules() do
      assert.equal(module, model:get_submodule(name))
    end
    for _, name in ipairs { "body.1.0", "heads.a.0", "extra", "body.2" } do
      model:set_submodule(name, relu)
    end
    assert.is_true(
      model.body[2][1] == relu and model.heads.a[1] == relu and model.extra == relu and model.body[3] == relu
    )
    fails(function() model:get_submodule("body.3") end, "get_submodule", '"body.3"', "count from 0")
    fails(function() model:set_submodule("nothing.fc", relu) end, "set_submodule", '"nothing"')
    fails(function() model:set_submodule("other", relu, { strict = true }) end, "set_submodule", '"other"')
  end)

  it("run in order in a Sequential, whose keys, ranges and clones keep the names", function()
    local model = nn.Sequential(nn.Linear(1, 2, false))
    model:add_module("fc", nn.Linear(2, 3, false))
    model:add_module("act", nn.Tanh())
    same({ 3 }, model(tocha.ones(1)).shape)
    same("0.weight fc.weight", names_of(model:clone():named_parameters()))
    same("fc act", names_of(model[{ { 2, 3 } }]:named_children()))
    model.fc = nn.Linear(2, 4)
    assert.is_true(#model == 3 and model.fc == model[2] and model:get_submodule("fc").out_features == 4)
  end)
end)

describe("a ModuleDict", function()
  it("is sorted when made from names, and otherwise keeps the order that it is given", function()
    local relu = nn.ReLU()
    local dict = nn.ModuleDict { c = relu, a = nn.Linear(1, 1), b = nn.Tanh() }
    dict.A = nn.Tanh()
    dict:update { { "z", relu }, { "y", relu } }
    assert.equal(relu, dict:pop("c"))
    same({ "a", "b", "A", "z", "y" }, dict:keys())
    same("a b A z y", names_of(pairs(nn.ModuleDict(dict):clone())))
    assert.is_true(#dict == 5 and dict:values()[4] == relu and dict:state_dict()["a.bias"] ~= nil)
    dict:clear()
    same(0, #dict)
  end)

  it("refuses what is no module, and names that it cannot hold", function()
    fails(function() nn.ModuleDict { a = 1 } end, "ModuleDict", '"a" must be a module')
    fails(function() nn.ModuleDict { nn.ReLU() } end, "ModuleDict", "need names")
    fails(function() nn.ModuleDict { train = nn.ReLU() } end, "ModuleDict", "taken")
    fails(function() nn.ModuleDict().keys = nn.ReLU() end, "ModuleDict", "taken")
    fails(function() ipairs(nn.ModuleDict())(nn.ModuleDict(), 0) end, "pairs")
  end)
end)

describe("a ParameterList or a ParameterDict", function()
  it("makes parameters of tensors, and has PyTorch's keys", function()
    local model, tied = nn.Module(), nn.Parameter(tocha.ones(3))
    model.list = nn.ParameterList({ tocha.ones(1), tied }):append(tocha.ones(2))
    model.dict = nn.ParameterDict { b = tocha.ones(1), a = tocha.ones(1) }
    model.dict.c, model.list[4] = tocha.ones(1), tocha.ones(4)
    same("list.0 list.1 list.2 list.3 dict.a dict.b dict.c", names_of(model:named_parameters()))
    assert.is_true(rawequal(tied, model.list[-3]) and #model.list == 4 and model.dict.c.requires_grad)
    same("ParameterList(0: {3}, 1: {2})\n5 parameters", tostring(model.list[{ { 2, 3 } }]))
    fails(function() nn.ParameterList { 1 } end, "ParameterList", "item 1 must be a tensor")
  end)
end)

helpers.each_device("a stack of transformer layers", function(device)
  it("has copies of one layer, and is causal by a flag or by the square mask", function()
    local encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6, 0, tocha.tanh), 2):to(device)
    local decoder = nn.TransformerDecoder(nn.TransformerDecoderLayer(4, 2, 6, 0), 2, nn.LayerNorm(4)):to(device)
    same({ 24, 38 }, { #encoder:parameters(), #decoder:parameters() })
    local x, mask = tocha.randn(3, 2, 4, { device = device }), nn.Transformer.generate_square_subsequent_mask(3, device)
    same(mask, nn.Transformer:generate_square_subsequent_mask(3):to(device))
    close(encoder(x, mask), encoder(x, { is_causal = true }))
    close(encoder(x, mask)[{ { 1, 2 } }], encoder(x[{ { 1, 2 } }], { is_causal = true }))
    close(decoder(x, x, mask), decoder(x, x, { tgt_is_causal = true }))
    fails(function() encoder(x, { src_mask = mask }) end, "TransformerEncoder", "unknown option")
    fails(function() nn.Transformer(6, 4) end, "Transformer", "nhead must divide d_model")
  end)
end)

helpers.each_device("nn.utils", function(device)
  local function T(values) return tocha.tensor(values, { device = device }) end

  it("pads sequences on either side, and passes gradients back", function()
    local pad, short = nn.utils.rnn.pad_sequence, T({ { 3.0, 4 } }):requires_grad_()
    same(T { { 1, 3 }, { 2, 0 } }, pad { T { 1, 2 }, T { 3 } })
    same(T { { 1, 2 }, { -1, 3 } }, pad({ T { 1, 2 }, T { 3 } }, true, -1, { padding_side = "left" }))
    pad({ short, T { { 1.0, 1 }, { 2, 2 } } }, { batch_first = true }):square():sum():backward()
    same(T { { 6.0, 8 } }, short.grad)
    fails(function() pad { T { { 1 } }, T { { 1, 2 } } } end, "pad_sequence", "{1, 1}", "{1, 2}")
  end)

  it("makes a vector of parameters, and copies one back", function()
    local layer, vector = nn.Linear(2, 2):to(device), T { 1.0, 2, 3, 4, 5, 6 }
    nn.utils.vector_to_parameters(vector, layer:parameters())
    same({ 5, 6 }, layer.bias:totable())
    same(vector, nn.utils.parameters_to_vector(layer:parameters()))
    fails(function() nn.utils.vector_to_parameters(T { 1 }, layer:parameters()) end, "6 elements", "{1}")
  end)
end)

describe("at the prompt", function()
  it("a state dict shows its keys in order, and is otherwise a plain table", function()
    local model = nn.Sequential()
    for i = 1, 11 do
      model[i] = (i == 3 or i == 11) and nn.Linear(2, 3) or nn.ReLU()
    end
    local state = model:state_dict()
    local lines = { "{", "  2.bias = float32 {3},", "  2.weight = float32 {3, 2},", "  10.bias = float32 {3}," }
    same(table.concat(lines, "\n") .. "\n  10.weight = float32 {3, 2},\n}", tostring(state))
    local missing, unexpected = model[3]:load_state_dict({}, false)
    assert.same({ "weight", "bias" }, missing)
    same('{"weight", "bias"} {}', ("%s %s"):format(missing, unexpected))
  end)

  it("the names of a CSV file's columns show, and fill their lines", function()
    local path, names = os.tmpname(), {}
    for i = 1, 8 do
      names[i] = "column " .. i
    end
    tocha.io.write_csv(tocha.ones(1, 8), path, { header = names })
    local text = tostring(select(2, tocha.io.read_csv(path)))
    os.remove(path)
    same(('{\n  "%s",\n  "column 7", "column 8",\n}'):format(table.concat(names, '", "', 1, 6)), text)
  end)

  it("a loaded checkpoint and an optimizer's groups show what they hold", function()
    local name, optimizer = os.tmpname(), tocha.optim.Adagrad({ tocha.ones(1) }, 0.5)
    tocha.save({ model = nn.Linear(2, 3, false):state_dict(), epoch = 3 }, name .. ".safetensors")
    local loaded = tocha.load(name .. ".safetensors")
    os.remove(name .. ".safetensors")
    os.remove(name)
    same("{epoch = 3, model = {weight = float32 {3, 2}}}", tostring(loaded))
    same("{weight = float32 {3, 2}}", tostring(loaded.model))
    assert.matches("^group 1, 1 parameters: lr = 0.5, lr_decay = 0, ", tostring(optimizer.param_groups))
    assert.matches("^1 parameters: lr = 0.5, lr_decay = 0, ", tostring(optimizer.param_groups[1]))
  end)

  it("a list of parameters or modules shows them, and a module may hold it", function()
    local layer, holder = nn.Linear(2, 3), nn.Module()
    holder.borrowed = layer:parameters()
    same("{float32 {3, 2}, float32 {3}} {Linear}", ("%s %s"):format(holder:parameters(), layer:modules()))
  end)
end)
