-- LU, Householder's reflectors, what solves with a factor, and what is read from a spectrum.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local declare, cases = require("spec.support.family").new(2e-4)

local NAN, INF = 0 / 0, math.huge

-- Expanded matrices are singular.
local function case(...) return declare(...):skip("expanded") end

local singular = given { { 1.0, 2.0 }, { 2.0, 4.0 } }
local second_is_singular = given { { { 1.0, 0.0 }, { 0.0, 1.0 } }, { { 1.0, 2.0 }, { 2.0, 4.0 } } }

for _, shape in ipairs {
  { 3, 3 },
  { 5, 5 },
  { 4, 2 },
  { 2, 4 },
  { 2, 3, 3 },
  { 2, 3, 2 },
  { 4, 2, 3 },
  { 3, 0 },
  { 0, 2, 2 },
} do
  case("linalg.lu_factor", some(shape))
  case("linalg.lu", some(shape))
  case("linalg.svdvals", some(shape))
  case("linalg.matrix_rank", some(shape))
  case("geqrf", some(shape)):up_to_sign():skip("gradients")
end
case("linalg.lu", some({ 4, 3 }, "float64")):tolerance(1e-9)
case("linalg.lu", singular):skip("gradients")
case("linalg.lu", some { 2, 2 }, { pivot = false }):raises("pivot must be true")
case("linalg.lu_factor", second_is_singular):raises("matrix {2} of the batch is singular")
case("linalg.lu_factor_ex", second_is_singular):skip("gradients")
case("linalg.lu_factor_ex", some { 2, 3 }, { check_errors = true })
case("linalg.lu_factor_ex", singular, { check_errors = true }):raises("singular")

local pivots, two_pivots = given({ 3, 3, 3 }, "int32"), given({ { 2, 3, 3 }, { 1, 2, 3 } }, "int32")
local function factors(shape) return some(shape, "float32", 0.5, 1.5) end
case("lu_unpack", some { 3, 3 }, pivots)
case("lu_unpack", some { 2, 4, 3 }, two_pivots)
case("lu_unpack", some { 3, 4 }, pivots, { unpack_data = false }):skip("gradients")
case("lu_unpack", some { 3, 3 }, pivots, true, false)
case("lu_unpack", some { 3, 3 }, given({ 3, 4, 3 }, "int32")):raises("4")
case("lu_unpack", some { 3, 3 }, given { 3, 3, 3 }):raises("int32 of shape {3}", "int64")
for _, adjoint in ipairs { false, true } do
  case("linalg.lu_solve", factors { 3, 3 }, pivots, some { 2, 3, 2 }, { adjoint = adjoint })
  case("linalg.lu_solve", factors { 2, 3, 3 }, two_pivots, some { 2, 3 }, { adjoint = adjoint, left = false })
end
case("linalg.lu_solve", factors { 3, 3 }, given({ 0, 3, 3 }, "int32"), some { 3, 1 }):raises("0")
case("linalg.lu_solve", factors { 3, 3 }, two_pivots, some { 3, 1 }):raises("shape {3}", "{2, 3}")
case("lu_solve", some { 3, 2 }, factors { 3, 3 }, pivots)

case("linalg.inv_ex", some { 2, 3, 3 })
case("linalg.inv_ex", singular, { check_errors = true }):raises("singular")
case("linalg.solve_ex", some { 3, 3 }, some { 2, 3 }, { left = false })
case("linalg.solve_ex", some { 2, 3, 3 }, some { 3 }, { check_errors = true })
case("linalg.cholesky_ex", given { { 4.0, 1.0 }, { 1.0, 3.0 } }, { upper = true })
for _, name in ipairs { "inv_ex", "cholesky_ex" } do
  case("linalg." .. name, second_is_singular)
    :lua(function(tocha, a) return (select(2, tocha.linalg[name](a))) end)
    :python(("lambda a: torch.linalg.%s(a).info"):format(name))
    :skip("gradients")
end

-- As in PyTorch, the triangle that is not read has a gradient too, which differences do not show.
for _, upper in ipairs { false, true } do
  local triangle = upper and "triu" or "tril"
  case("cholesky_solve", some { 2, 3, 2 }, factors { 3, 3 }, upper):skip("differences")
  case("cholesky_inverse", factors { 2, 2, 2 }, upper):skip("differences")
  case("cholesky_inverse", factors { 3, 3 }, upper)
    :lua(function(tocha, a) return tocha[triangle](a):cholesky_inverse(upper) end)
    :python(("lambda a, upper: a.%s().cholesky_inverse(upper)"):format(triangle))
end
case("cholesky_inverse", some { 0, 0 })
case("cholesky_inverse", given { { 1.0, 0.0 }, { 1.0, 0.0 } }):raises("singular")
case("cholesky_solve", some { 2, 1 }, some { 3, 3 }):raises("do not fit")

case("logdet", given { { { 2.0, 1.0 }, { 1.0, 3.0 } }, { { 0.0, 1.0 }, { 1.0, 0.0 } } })
case("logdet", singular):skip("gradients")
case("pinverse", some { 2, 3, 2 })
case("pinverse", given { { 1.0, 0.0 }, { 0.0, 0.01 } }, 0.1)

local function scales(shape) return some(shape, "float32", 0, 1) end
case("linalg.householder_product", some { 4, 3 }, scales { 3 })
case("linalg.householder_product", some { 2, 3, 3 }, scales { 2, 2 })
case("linalg.householder_product", some { 3, 2 }, scales { 0 })
case("linalg.householder_product", some { 2, 3 }, scales { 2 }):raises("as many rows as columns")
case("linalg.householder_product", some { 3, 2 }, scales { 3 }):raises("up to 2 scales")
for _, transpose in ipairs { false, true } do
  case("ormqr", some { 3, 2 }, scales { 2 }, some { 3, 4 }, true, transpose)
  case("ormqr", some { 2, 3, 3 }, scales { 2, 3 }, some { 2, 1, 3 }, false, transpose)
end

local lopsided, graded = given { { 4.0, 1.0 }, { 2.0, 3.0 } }, given { { 2.0, 0.0, 0.0 }, { 0.0, 0.01, 0.0 } }
case("linalg.eigvalsh", lopsided)
case("linalg.eigvalsh", lopsided, "U")
case("linalg.eigvalsh", some { 2, 6, 6 }):skip("differences")
case("linalg.eigvalsh", given { { 4.0, 1.0 }, { NAN, 3.0 } }):raises("NaN or an infinity")
case("linalg.matrix_rank", second_is_singular)
case("linalg.matrix_rank", graded, 0.1)
case("linalg.matrix_rank", graded, { rtol = 0.007 })
case("linalg.matrix_rank", graded, { atol = 0.007 })
case("linalg.matrix_rank", second_is_singular, { atol = given { 2.0, 0.0 } })
case("linalg.matrix_rank", given { { 1.0, 9.0 }, { -2.0, 4.0 } }, { hermitian = true })

for _, p in ipairs { "fro", "nuc", 1, -1, 2, -2, INF, -INF } do
  case("linalg.cond", some { 2, 2, 2 }, p):tolerance(1e-3)
  case("linalg.matrix_norm", some { 2, 2, 3 }, p)
end
case("linalg.cond", some { 4, 2 })
case("linalg.cond", some { 2, 0, 0 }):skip("gradients")
case("linalg.cond", second_is_singular, 1):skip("gradients")
case("linalg.cond", some { 3, 2 }, 1):raises("square")
case("linalg.matrix_norm", some { 2, 2, 3 })
case("linalg.matrix_norm", some { 2, 2, 3 }, 1, { 3, 1 }, true)
case("linalg.matrix_norm", some { 3 }):raises("2 dimensions, not 1")
case("linalg.vector_norm", some { 2, 3 })
case("linalg.vector_norm", some { 2, 3 }, 1)
case("linalg.vector_norm", some { 2, 2, 3 }, INF, { 1, 3 }, true)
case("linalg.vector_norm", some { 2, 3 }, { ord = 3, dim = 1, dtype = "float64" })
case("linalg.vector_norm", some({ 3 }, "int64")):raises("floating-point")
case("norm", some { 3, 2 }, "nuc")
case("norm", some { 2, 2, 3 }, "nuc", { 3, 1 }, true)
case("norm", some { 2, 2, 3 }, "nuc"):raises("2 dimensions, not 3")

for _, alias in ipairs { "det", "inverse", "slogdet" } do
  case(alias, given { { 1.0, 2.0 }, { 3.0, -4.0 } })
end

return cases
