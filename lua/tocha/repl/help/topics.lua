-- What tocha.help says about subjects that are not functions. The specs run the examples (see types/README.md).

---@class tocha.help.Topic
---@field title string
---@field also string[] other words that ask for it
---@field text string paragraphs
---@field example string
---@field see string[] what else to ask tocha.help for

---@type tocha.help.Topic[]
return {
  {
    title = "Indexing",
    also = { "slicing", "slice", "slices", "masks" },
    text = [[
Positions count from 1, or from the end when negative. A table key has an entry for each dimension, and an entry
that is itself a table is a range, which includes both ends: {} is all of it, and {1, -1, step = 2} every other
position.

Numbers and ranges give views, which share the tensor's memory. Integer tensors and bool masks give copies. Every
key can also be assigned to.]],
    example = [[
t = tensor{{1, 2, 3}, {4, 5, 6}}
t[2] --> tensor({4, 5, 6})
t[{2, -1}] --> 6
t[{{}, 2}] --> tensor({2, 5})
t[{1, {2, 3}}] --> tensor({2, 3})
t[t:gt(4)] --> tensor({5, 6})
t[{{}, 1}] = 0
t[tensor{2}] --> tensor({{0, 5, 6}})]],
    see = { "index tensors and masks", "views" },
  },
  {
    title = "Broadcasting",
    also = { "operators" },
    text = [[
The operators + - * / // % ^ work element by element, and either side may be a number. Shapes are lined up from the
last dimension, and a size of 1, or a missing one, stretches to match the other.

The matrix product is matmul. == gives one boolean for two whole tensors, and is always false against a number: to
compare elements, use eq, ne, lt, le, gt and ge.]],
    example = [[
tensor{{10}, {20}} + tensor{1, 2} --> tensor({{11, 12}, {21, 22}})
tensor{1, 2}:eq(2) --> tensor({false, true})]],
    see = { "arithmetic", "comparisons and logic", "matmul" },
  },
  {
    title = "Dtypes",
    also = { "dtype", "types", "casting" },
    text = [[
A dtype is the type of a tensor's elements, as a string: "bool", "uint8", "int8", "int16", "int32", "int64",
"float16", "bfloat16", "float32", "float64", "complex64" or "complex128".

Lua integers give int64, and Lua floats the default dtype, float32: write 1.0 for a tensor that needs gradients.
Operands of different dtypes are promoted as in PyTorch.]],
    example = [[
tensor{1, 2}.dtype, tensor{1.0, 2}.dtype --> int64, float32
tocha.zeros(2, {dtype = "uint8"}).dtype --> uint8
tensor{1, 2}:to("float64").dtype --> float64
(tensor{1, 2} * 0.5).dtype --> float32]],
    see = { "copying, casting and moving", "set_default_dtype" },
  },
  {
    title = "Devices",
    also = { "gpu" },
    text = [[
A device is a string: "cpu", "cuda:0", "cuda:1", or "cuda" for the current GPU. t:to(device) gives the tensor there,
and leaves t as it is; model:to(device) moves a module in place. Factories take a device too.

The operands of an operation must be on one device, except that a 0-d CPU tensor counts as a number and a CPU index
tensor can index any device. A GPU works in the background, and reading a value waits for it.]],
    example = [[
device = tocha.cuda.is_available() and "cuda" or "cpu"
x = tensor{1.0, 2.0}:to(device)
y = x + tocha.ones(2, {device = device})
y:cpu() --> tensor({2.0, 3.0})]],
    see = { "gpus", "t:to", "set_default_device", "info" },
  },
  {
    title = "Gradients",
    also = { "autodiff", "derivatives" },
    text = [[
Automatic differentiation (autograd) records the operations on every tensor that requires gradients. backward, on a
result of one element, adds its gradient to .grad of each such leaf. Gradients accumulate until they are cleared.

t:detach() gives a tensor with no history, and tocha.no_grad(fn) runs a function with no recording.]],
    example = [[
x = tensor({1.0, 3.0}, {requires_grad = true})
x:square():sum():backward()
x.grad --> tensor({2.0, 6.0})
x.grad = nil
tocha.no_grad(function() return x * 2 end).requires_grad --> false]],
    see = { "hooks and custom gradients", "training" },
  },
  {
    title = "Training",
    also = { "fit", "training loop" },
    text = [[
Each step computes the model's output and the loss, clears the gradients, backpropagates, and has the optimizer
update the parameters. Class labels count from 1, so those of most data sets need + 1.

A DataLoader gives minibatches. For inference, call model:eval() and run the model under tocha.no_grad.]],
    example = [[
model = tocha.nn.Linear(1, 2)
optimizer = tocha.optim.Adam(model:parameters(), {lr = 0.1})
x, labels = tensor{{-1.0}, {1.0}}, tensor{1, 2}
for _ = 1, 50 do
  local loss = tocha.nn.functional.cross_entropy(model(x), labels)
  optimizer:zero_grad()
  loss:backward()
  optimizer:step()
end
model(x):argmax(2) --> tensor({1, 2})]],
    see = { "modules", "layers", "loss", "optimizers", "DataLoader", "files" },
  },
  {
    title = "Files",
    also = { "file", "checkpoints" },
    text = [[
tocha.save and tocha.load write and read .safetensors files, and NumPy's .npy and .npz. A checkpoint is a table of a
model's and an optimizer's state dicts and plain values in a .safetensors file. An old file is replaced whole or not
at all.

tocha.io reads and writes CSV, PNG and JPEG, and reads IDX.]],
    example = [[
model = tocha.nn.Linear(2, 1)
base = os.tmpname()
path = base .. ".safetensors"
tocha.save({model = model:state_dict(), epoch = 3}, path)
checkpoint = tocha.load(path)
model:load_state_dict(checkpoint.model)
checkpoint.epoch --> 3
os.remove(path); os.remove(base)]],
    see = { "save", "load", "csv and idx", "images" },
  },
  {
    title = "Memory",
    also = { "out of memory", "garbage collection" },
    text = [[
Lua's garbage collector frees tensors. To let go of one at once, call t:free() or declare it <close>. A view keeps
all of the memory that it looks into, and a result that requires gradients keeps what backward needs: to log a loss,
store loss:item().]],
    example = [[
x = tocha.zeros(1000)
before = tocha.memory_allocated()
x:free()
before - tocha.memory_allocated() >= 4000 --> true]],
    see = { "free", "memory_allocated", "cuda.memory_allocated", "cuda.empty_cache" },
  },
}
