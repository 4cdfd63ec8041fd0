-- Tensors for Lua, on the CPU and on CUDA GPUs: the C module, and the parts that are best written in Lua.
local core = require "tocha.core"

-- After package.loaded was cleared, require gives the same library again, so that old and new values work together.
if core.restore_modules then return core.restore_modules() end

local lazy = require "tocha.support.lazy"
local legacy = require "tocha.legacy"
local printing = require "tocha.repl.printing"

local tocha = core.tocha
local help_text = lazy.fn "tocha.repl.help"

tocha.__version__ = "0.2.0"
tocha.pi, tocha.e, tocha.inf, tocha.nan = math.pi, math.exp(1), math.huge, math.abs(0 / 0)
tocha.newaxis = "<newaxis>"
tocha.finfo, tocha.iinfo = lazy.fn("tocha.limits", "finfo"), lazy.fn("tocha.limits", "iinfo")
tocha.i = require("tocha.complex").i
tocha.broadcast_shapes = lazy.fn "tocha.broadcast_shapes"
tocha.help = core.keeping_caller(function(...) print(help_text(...)) end)
tocha.info = lazy.fn "tocha.repl.info"
tocha.testing = lazy.functions("tocha.testing", { "assert_close" })
tocha.to = lazy.fn("tocha.move", "to")

require "tocha.aliases"

tocha.signal = { windows = {} }
for name in ("bartlett blackman hamming hann kaiser"):gmatch "%S+" do
  tocha[name .. "_window"] = lazy.fn("tocha.windows", name .. "_window")
  tocha.signal.windows[name] = lazy.fn("tocha.windows", name)
end
for name in ("cosine exponential gaussian general_cosine general_hamming nuttall"):gmatch "%S+" do
  tocha.signal.windows[name] = lazy.fn("tocha.windows", name)
end

tocha.set_printoptions = printing.set_printoptions
core.metatable.__tostring = printing.tostring
core.metatable.__concat = printing.concat

local callbacks = require "tocha.autograd.callbacks"
tocha.autograd.Function = callbacks.Function
tocha.autograd.gradcheck = lazy.fn "tocha.autograd.gradcheck"
tocha.autograd.functional =
  lazy.functions("tocha.autograd.functional", { "jacobian", "hessian", "vjp", "jvp", "hvp", "vhp" })
tocha.utils = { checkpoint = lazy.fn "tocha.autograd.checkpoint" }
tocha.register_hook = callbacks.register_hook
core.methods.register_hook = callbacks.register_hook
tocha.amp = require "tocha.amp"
tocha.optim = require "tocha.optim"
tocha.nn = require "tocha.nn"
tocha.data = require "tocha.data"
tocha.distributions = require "tocha.distributions"
tocha.hub = { download = lazy.fn "tocha.hub.download" }
tocha.text = { Tokenizer = lazy.fn "tocha.text.tokenizer" }
tocha.transforms = {}
lazy.classes(tocha.transforms, { "tocha.transforms" })
tocha.models = require "tocha.models"
tocha.plot = require "tocha.plot"
tocha.profile = lazy.fn "tocha.profile"
tocha.cuda.graphed = lazy.fn "tocha.graphs"
tocha.progress = lazy.fn "tocha.progress"

tocha.autograd.Variable = legacy.Variable
tocha.Tensor = legacy.Tensor
tocha.type = legacy.type
core.methods.type = legacy.type
for name, constructor in pairs(legacy.constructors.cpu) do
  tocha[name] = constructor
  tocha.cuda[name] = legacy.constructors.cuda[name]
end

lazy.keep_modules()

function core.restore_modules()
  lazy.keep_modules()
  return tocha
end

return tocha
