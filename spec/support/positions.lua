-- Every operation that takes or returns a position, with one call worked out by hand.
--
-- `at(name, position, the same counted from the end)` marks an argument, or the option `dim`, and `returned` marks a
-- result. The recorder learns from the marks what to count from 0 for PyTorch, so an operation that is missing here
-- fails its cases.
local inputs = require "spec.support.inputs"

local given = inputs.given
local rows = {}

local function at(name, position, from_end) return { parameter = name, position = position, from_end = from_end } end

local function returned(value) return { returned = value } end

local function row(operation, arguments, ...)
  rows[#rows + 1] = { operation = operation, arguments = arguments, results = { ... } }
end

local matrix = given { { 1, 6, 3 }, { 4, 2, 5 } }
local transposed = { { 1, 4 }, { 6, 2 }, { 3, 5 } }
local mask = given { { true, false, true }, { true, false, false } }
local first, last = at("dim", 1, -2), at("dim", 2, -1)

row("size", { matrix, last }, 3)
row("stride", { matrix, first }, 3)
row("item", { matrix, at("row", 2, -1), at("column", 1, -3) }, 4)
row("[]", { matrix, at("key", 2, -1) }, { 4, 2, 5 })
row("[]", { matrix, at("key", { 1, 2 }, { -2, -2 }) }, 6)
row("[]", { matrix, at("key", { "...", 1 }, { "...", -3 }) }, { 1, 4 })
row("[]", { matrix, at("key", { { 2, 2 }, { 1, 2 } }, { { -1, -1 }, { -3, -2 } }) }, { { 4, 2 } })
row("[]", { matrix, at("key", given { 2, 1 }, given { -1, -2 }) }, { { 4, 2, 5 }, { 1, 6, 3 } })
row("[]", { matrix, at("key", { given { 2 }, given { 3 } }, { given { -1 }, given { -1 } }) }, { 5 })
row("[]=", { matrix, at("key", 1, -2), 0 }, { { 0, 0, 0 }, { 4, 2, 5 } })
row("[]=", { matrix, at("key", { 2, { 2, 3 } }, { -1, { -2, -1 } }), 0 }, { { 1, 6, 3 }, { 4, 0, 0 } })
row("[]=", { matrix, at("key", given { 2 }, given { -1 }), 0 }, { { 1, 6, 3 }, { 0, 0, 0 } })

row("transpose", { matrix, at("dim0", 1, -2), at("dim1", 2, -1) }, transposed)
row("permute", { matrix, at("dims", { 2, 1 }, { -1, -2 }) }, transposed)
row(
  "permute",
  { given { { { 1, 2 } } }, at("dims", 3, -1), at("dims", 1, -3), at("dims", 2, -2) },
  { { { 1 } }, { { 2 } } }
)
row("flatten", { given { { { 1 }, { 2 } } }, at("start_dim", 1, -3), at("end_dim", 2, -2) }, { { 1 }, { 2 } })
row("squeeze", { given { { { 1 }, { 2 } } }, at("dim", 1, -3) }, { { 1 }, { 2 } })
row("unsqueeze", { given { 1, 2 }, last }, { { 1 }, { 2 } })
row("narrow", { matrix, last, at("start", 2, -2), 2 }, { { 6, 3 }, { 2, 5 } })
row("select", { matrix, last, at("index", 1, -3) }, { 1, 4 })
row("cat", { { given { { 1 } }, given { { 2 } } }, last }, { { 1, 2 } })
row("stack", { { given { 1, 2 }, given { 3, 4 } }, last }, { { 1, 3 }, { 2, 4 } })

local corners = at("index", given { { 1 }, { 3 } }, given { { -3 }, { -1 } })
local ends, pair = at("index", given { 3, 1 }, given { -1, -3 }), given { { 10, 20 }, { 30, 40 } }
row("gather", { matrix, last, corners }, { { 1 }, { 5 } })
row("take_along_dim", { matrix, at("indices", given { { 3 } }, given { { -1 } }), last }, { { 3 }, { 5 } })
row("scatter", { matrix, last, corners, 0 }, { { 0, 6, 3 }, { 4, 2, 0 } })
row("scatter_add", { matrix, last, corners, pair }, { { 11, 6, 3 }, { 4, 2, 35 } })
row("index_select", { matrix, last, ends }, { { 3, 1 }, { 5, 4 } })
row("index_copy", { matrix, last, ends, pair }, { { 20, 6, 10 }, { 40, 2, 30 } })
row("index_add", { matrix, last, ends, pair }, { { 21, 6, 13 }, { 44, 2, 35 } })
row("nonzero", { mask }, returned { { 1, 1 }, { 1, 3 }, { 2, 1 } })
row("tril_indices", { 2, 2 }, returned { { 1, 2, 2 }, { 1, 1, 2 } })
row("triu_indices", { 2, 2 }, returned { { 1, 1, 2 }, { 1, 2, 2 } })
row("diagonal", { matrix, 1, at("dim1", 1, -2), at("dim2", 2, -1) }, { 6, 5 })

row(
  "nn.functional.max_pool2d",
  { given { { { 1.0, 6.0, 3.0 }, { 4.0, 2.0, 7.0 } } }, 2, 1, 0, 1, false, true },
  { { { 6, 7 } } },
  returned { { { 2, 6 } } }
)
for dims = 1, 3 do
  local function nested(...)
    local value = { ... }
    for _ = 1, dims do
      value = { value }
    end
    return value
  end
  local x, window = nested(1.0, 6.0), { table.unpack({ 1, 1, 2 }, 4 - dims) }
  local function name(kind) return ("nn.functional.%s%dd"):format(kind, dims) end
  if dims ~= 2 then row(name "max_pool", { given(x), window, 1, 0, 1, false, true }, nested(6), returned(nested(2))) end
  row(name "adaptive_max_pool", { given(x), 1, true }, nested(6), returned(nested(2)))
  row(name "max_unpool", { given(nested(6.0)), at("indices", given(nested(2))), window }, nested(0, 6))
end
row("nn.functional.one_hot", { at("input", given { 3, 1 }), 3 }, { { 0, 0, 1 }, { 1, 0, 0 } })

row("split", { matrix, 2, last }, { { 1, 6 }, { 4, 2 } }, { { 3 }, { 5 } })
row("chunk", { matrix, 2, first }, { { 1, 6, 3 } }, { { 4, 2, 5 } })
row("unbind", { matrix, first }, { 1, 6, 3 }, { 4, 2, 5 })
row("movedim", { matrix, at("source", 1, -2), at("destination", 2, -1) }, transposed)
row("unflatten", { given { { 1, 2 } }, last, { 2, 1 } }, { { { 1 }, { 2 } } })
row("unfold", { matrix, at("dimension", 2, -1), 2, 1 }, { { { 1, 6 }, { 6, 3 } }, { { 4, 2 }, { 2, 5 } } })
row("repeat_interleave", { given { { 1, 2 } }, 2, last }, { { 1, 1, 2, 2 } })
row("flip", { matrix, at("dims", { 2 }, { -1 }) }, { { 3, 6, 1 }, { 5, 2, 4 } })
row("flip", { matrix, at("dims", 1, -2), at("dims", 2, -1) }, { { 5, 2, 4 }, { 3, 6, 1 } })
row("roll", { matrix, 1, at("dims", 2, -1) }, { { 3, 1, 6 }, { 5, 4, 2 } })

row("sum", { matrix, first }, { 5, 8, 8 })
row("mean", { given { { 1.0, 3.0 }, { 5.0, 9.0 } }, last }, { 2, 7 })
row("prod", { matrix, last }, { 18, 40 })
row("amax", { matrix, first }, { 4, 6, 5 })
row("amin", { matrix, last }, { 1, 2 })
row("max", { matrix, last }, { 6, 5 }, returned { 2, 3 })
row("min", { matrix, first }, { 1, 2, 3 }, returned { 1, 2, 1 })
row("argmax", { matrix, last }, returned { 2, 3 })
row("argmax", { matrix }, returned(2))
row("argmin", { matrix, last }, returned { 1, 2 })
row("argmin", { matrix }, returned(1))
local reals = given { { 0.0, 3.0, 4.0 }, { 0.0, 3.0, -math.huge } }
local level = given { { 1.0, 1.0 }, { 3.0, 3.0 } }
local certain = given { { 0.0, -math.huge }, { 0.0, -math.huge } }
for _, library in ipairs { "", "nn.functional." } do
  row(library .. "softmax", { level, last }, { { 0.5, 0.5 }, { 0.5, 0.5 } })
  row(library .. "log_softmax", { certain, last }, { { 0, -math.huge }, { 0, -math.huge } })
end
row("logsumexp", { certain, last }, { 0, 0 })
row("var", { level, first }, { 2, 2 })
row("std", { level, last }, { 0, 0 })
row("norm", { reals, 2, last }, { 5, math.huge })
row("nansum", { level, first }, { 4, 4 })
row("nanmean", { level, last }, { 1, 3 })
row("count_nonzero", { reals, first }, { 0, 2, 2 })
row("cumsum", { matrix, last }, { { 1, 7, 10 }, { 4, 6, 11 } })
row("cumprod", { matrix, first }, { { 1, 6, 3 }, { 4, 12, 15 } })
row("diff", { matrix, 1, first }, { { 3, -4, 2 } })
row("any", { mask, first }, { true, false, true })
row("all", { mask, first }, { true, false, false })

row("sort", { matrix, first }, { { 1, 2, 3 }, { 4, 6, 5 } }, returned { { 1, 2, 1 }, { 2, 1, 2 } })
row("argsort", { matrix, last }, returned { { 1, 3, 2 }, { 2, 1, 3 } })
row("topk", { matrix, 1, last }, { { 6 }, { 5 } }, returned { { 2 }, { 3 } })
row("median", { matrix, last }, { 3, 4 }, returned { 3, 1 })
row("quantile", { given { { 1.0, 3.0 }, { 5.0, 9.0 } }, 0.5, last }, { 2, 7 })
row("unique", { given { { 7, 5, 7 } }, true, true, false, last }, { { 5, 7 } }, returned { 2, 1, 2 })
row("searchsorted", { given { 10, 20 }, given { 5, 20, 25 } }, returned { 1, 2, 3 })
row("bincount", { at("input", given { 3, 1, 3 }) }, { 1, 0, 2 })
row("randperm", { 1 }, returned { 1 })
row("multinomial", { given { 0.0, 1.0, 0.0 }, 1 }, returned { 2 })

row("swapaxes", { matrix, at("axis0", 1, -2), at("axis1", 2, -1) }, transposed)
row("swapdims", { matrix, at("dim0", 1, -2), at("dim1", 2, -1) }, transposed)
row("moveaxis", { matrix, at("source", 1, -2), at("destination", 2, -1) }, transposed)
row("concat", { { given { { 1 } }, given { { 2 } } }, last }, { { 1, 2 } })
row("concatenate", { { given { { 1 } }, given { { 2 } } }, last }, { { 1, 2 } })
row("split_with_sizes", { matrix, { 2, 1 }, last }, { { 1, 6 }, { 4, 2 } }, { { 3 }, { 5 } })
row("tensor_split", { matrix, 2, last }, { { 1, 6 }, { 4, 2 } }, { { 3 }, { 5 } })
row("rot90", { matrix, 1, at("dims", { 2, 1 }, { -1, -2 }) }, { { 4, 1 }, { 2, 6 }, { 5, 3 } })
row("diag_embed", { given { 7 }, 1, at("dim1", 2, -1), at("dim2", 1, -2) }, { { 0, 0 }, { 7, 0 } })
row("diagonal_scatter", { matrix, given { 0 }, 1, at("dim1", 2, -1), at("dim2", 1, -2) }, { { 1, 6, 3 }, { 0, 2, 5 } })
row("select_scatter", { matrix, given { 0, 0 }, last, at("index", 1, -3) }, { { 0, 6, 3 }, { 0, 2, 5 } })
row("slice_scatter", { matrix, pair, last, at("start", 2, -2) }, { { 1, 10, 20 }, { 4, 30, 40 } })

row("scatter_reduce", { matrix, last, corners, pair, "prod" }, { { 10, 6, 3 }, { 4, 2, 150 } })
row("index_fill", { matrix, last, ends, 0 }, { { 0, 6, 0 }, { 0, 2, 0 } })
row("index_put", { matrix, at("indices", { given { 2 } }, { given { -1 } }), given(0) }, { { 1, 6, 3 }, { 0, 0, 0 } })
local fourth = at("index", given { 4 }, given { -3 })
row("take", { matrix, fourth }, { 4 })
row("put", { matrix, fourth, given { 0 } }, { { 1, 6, 3 }, { 0, 2, 5 } })
row("unravel_index", { fourth, { 2, 3, 1 } }, returned { 2 }, returned { 1 }, returned { 1 })
row("argwhere", { mask }, returned { { 1, 1 }, { 1, 3 }, { 2, 1 } })
row("nonzero_static", { mask, { size = 2 } }, returned { { 1, 1 }, { 1, 3 } })

row("nanmedian", { matrix, last }, { 3, 4 }, returned { 3, 1 })
row("nanquantile", { level, 0.5, first }, { 2, 2 })
row("unique_consecutive", { given { { 7, 7, 5 } }, true, false, last }, { { 7, 5 } }, returned { 1, 1, 2 })
row("bucketize", { given { 5, 20, 25 }, given { 10, 20 } }, returned { 1, 2, 3 })
row("cummax", { matrix, last }, { { 1, 6, 6 }, { 4, 4, 5 } }, returned { { 1, 2, 2 }, { 1, 1, 3 } })
row("cummin", { matrix, last }, { { 1, 1, 1 }, { 4, 2, 2 } }, returned { { 1, 1, 1 }, { 1, 2, 2 } })
row("logcumsumexp", { certain, last }, { { 0, 0 }, { 0, 0 } })
row("var_mean", { level, first }, { 2, 2 }, { 2, 2 })
row("std_mean", { level, last }, { 0, 0 }, { 1, 3 })
row("renorm", { level, 1, first, 3 }, { { 1, 1 }, { 1.5, 1.5 } })
row("cross", { given { { 1, 0, 0 } }, given { { 0, 1, 0 } }, last }, { { 0, 0, 1 } })
row("tensordot", { matrix, given { 1, 1 }, at("paired dims", { { 1 }, { 1 } }, { { -2 }, { -1 } }) }, { 5, 8, 8 })
row("aminmax", { matrix, { dim = first } }, { 1, 2, 3 }, { 4, 6, 5 })
row("gradient", { level, { dim = first } }, { { 2, 2 }, { 2, 2 } })
row("trapezoid", { level, { dim = first } }, { 2, 2 })
row("trapz", { level, { dim = first } }, { 2, 2 })
row("cumulative_trapezoid", { level, { dim = first } }, { { 2, 2 } })

row("linalg.norm", { given { { 3.0, 4.0 }, { 6.0, 8.0 } }, 2, last }, { 5, 10 })
row("linalg.vector_norm", { given { { 3.0, 4.0 }, { 6.0, 8.0 } }, 2, last }, { 5, 10 })
row("linalg.matrix_norm", { level, 1, at("dim", { 2, 1 }, { -1, -2 }) }, 6)
row("linalg.vecdot", { level, level, last }, { 2, 18 })
row("linalg.diagonal", { matrix, 1, at("dim1", 1, -2), at("dim2", 2, -1) }, { 6, 5 })
row(
  "linalg.tensorsolve",
  { given { { 0.0, 1.0 }, { 2.0, 0.0 } }, given { 2.0, 3.0 }, at("dims", { 1 }, { -2 }) },
  { 3, 1 }
)
for _, name in ipairs { "fft", "ifft", "rfft", "irfft", "hfft", "ihfft" } do
  local function element(x) return (name == "irfft" or name == "hfft") and x or { x, 0 } end
  local firsts = { { element(1) }, { element(3) } }
  row("fft." .. name, { level, 1, last }, firsts)
  row("fft." .. name .. "2", { level, { 1 }, last }, firsts)
  row("fft." .. name .. "n", { level, { 1 }, last }, firsts)
end
row("fft.fftshift", { matrix, first }, { { 4, 2, 5 }, { 1, 6, 3 } })
row("fft.ifftshift", { matrix, last }, { { 6, 3, 1 }, { 2, 5, 4 } })
row("linalg.cross", { given { { 1, 0, 0 } }, given { { 0, 1, 0 } }, last }, { { 0, 0, 1 } })

local scores, labels = given { { 0.0, -2.0 }, { -3.0, 0.0 } }, at("target", given { 2, 1 })
row("nn.functional.nll_loss", { scores, labels }, 2.5)
row("nn.functional.cross_entropy", { given { { 0.0, -200.0 }, { -300.0, 0.0 } }, labels }, 250)
row("nn.functional.embedding_bag", {
  at("input", given { 2, 1, 2 }),
  scores,
  at("offsets", given { 1, 3 }),
  9,
  2,
  false,
  "sum",
  false,
  given { 1.0, 1.0, 2.0 },
  false,
  at("padding_idx", 1, -2),
}, { { -3, 0 }, { -6, 0 } })
row("nn.functional.ctc_loss", { scores, at("targets", given { 2 }), 1, 1, at("blank", 1, -2) }, 2)
row("nn.functional.multi_margin_loss", { scores, labels }, 1.75)
row("nn.functional.multilabel_margin_loss", { scores, at("target", given { { 2, -1 }, { 1, -1 } }) }, 1.75)
row("nn.functional.softmin", { level, last }, { { 0.5, 0.5 }, { 0.5, 0.5 } })
row("nn.functional.glu", { given { { 4.0, 0.0 } }, last }, { { 2 } })
row("nn.functional.normalize", { level, 1, last }, { { 0.5, 0.5 }, { 0.5, 0.5 } })
row("nn.functional.cosine_similarity", { scores, scores, last }, { 1, 1 })
row("nn.functional.gumbel_softmax", { certain, 1, true, 0, last }, { { 1, 0 }, { 1, 0 } })
row("nn.functional.embedding", { at("input", given { 2 }), scores, at("padding_idx", 2, -1) }, { { -3, 0 } })

return rows
