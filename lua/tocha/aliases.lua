-- PyTorch's other names for functions. Each is the function itself, so errors give its first name.
local core = require "tocha.core"

local tocha, methods = core.tocha, core.methods

--- Each is a function and a method, and so is its in-place form.
local OPERATIONS = {
  absolute = "abs",
  arccos = "acos",
  arccosh = "acosh",
  arcsin = "asin",
  arcsinh = "asinh",
  arctan = "atan",
  arctan2 = "atan2",
  arctanh = "atanh",
  clip = "clamp",
  divide = "div",
  fix = "trunc",
  greater = "gt",
  greater_equal = "ge",
  less = "lt",
  less_equal = "le",
  multiply = "mul",
  negative = "neg",
  not_equal = "ne",
  subtract = "sub",
  true_divide = "div",
}

for alias, name in pairs(OPERATIONS) do
  tocha[alias], methods[alias] = tocha[name], methods[name]
  tocha[alias .. "_"], methods[alias .. "_"] = tocha[name .. "_"], methods[name .. "_"]
end

for alias, name in pairs { det = "det", inverse = "inv", slogdet = "slogdet" } do
  tocha[alias], methods[alias] = tocha.linalg[name], tocha.linalg[name]
end

local SPECIAL = {
  "digamma",
  "erf",
  "erfc",
  "erfinv",
  "exp2",
  "expm1",
  "i0",
  "log1p",
  "log_softmax",
  "logit",
  "logsumexp",
  "polygamma",
  "round",
  "sinc",
  "softmax",
  "xlogy",
  expit = "sigmoid",
  gammainc = "igamma",
  gammaincc = "igammac",
  gammaln = "lgamma",
  multigammaln = "mvlgamma",
  psi = "digamma",
}

for alias, name in pairs(SPECIAL) do
  tocha.special[math.type(alias) and name or alias] = tocha[name]
end
