-- Linear algebra. A lone matrix and a batch reach different routines on a GPU, so each operation has both.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local declare, cases = require("spec.support.family").new()

local NAN, INF = 0 / 0, math.huge

-- Expanded matrices are singular. Errors grow with the condition number.
local function case(name, ...)
  local made = declare("linalg." .. name, ...):skip("expanded")
  return made:tolerance(made:has_input(function(input) return input.dtype == "float64" end) and 1e-9 or 2e-4)
end

local DEFINITE = "a.mT @ a + torch.eye(a.shape[-1], dtype=a.dtype)"

-- Runs the operation on a' a + 1, which is positive definite, and stays symmetric when an element of a is changed.
local function of_definite(name, shape, dtype, ...)
  return case(name, some(shape, dtype), ...)
    :lua(function(tocha, a, ...)
      local identity = tocha.eye(a.shape[-1], { dtype = a.dtype, device = a.device })
      return tocha.linalg[name](a.mT:matmul(a) + identity, ...)
    end)
    :python("lambda a, *rest, **named: torch.linalg." .. name .. "(" .. DEFINITE .. ", *rest, **named)")
end

local SQUARES = { { 3, 3 }, { 1, 1 }, { 2, 3, 3 }, { 0, 0 }, { 0, 2, 2 }, { 2, 0, 0 } }
local RECTANGLES = { { 4, 2 }, { 2, 4 }, { 2, 3, 2 }, { 2, 2, 3 }, { 3, 0 }, { 0, 3 }, { 0, 3, 2 } }
local MATRICES = table.move(SQUARES, 1, #SQUARES, #RECTANGLES + 1, { table.unpack(RECTANGLES) })
local singular = given { { 1.0, 2.0 }, { 2.0, 4.0 } }
local second_is_singular = given { { { { 1.0, 0.0 }, { 0.0, 1.0 } }, { { 1.0, 2.0 }, { 2.0, 4.0 } } } }

local function of_square(shape, dtype)
  case("inv", some(shape, dtype))
  case("det", some(shape, dtype))
  case("slogdet", some(shape, dtype))
  of_definite("cholesky", shape, dtype)
  of_definite("eigh", shape, dtype):up_to_sign()
end

local function of_matrix(shape, dtype)
  case("qr", some(shape, dtype)):up_to_sign()
  case("svd", some(shape, dtype), false):up_to_sign()
  case("pinv", some(shape, dtype))
end

for _, shape in ipairs(SQUARES) do
  of_square(shape, "float32")
end
for _, shape in ipairs(MATRICES) do
  of_matrix(shape, "float32")
end
for _, shape in ipairs { { 4, 4 }, { 2, 2, 2 } } do
  local a, b = some(shape, "float64"), some({ shape[#shape], 3 }, "float64")
  of_square(shape, "float64")
  of_matrix(shape, "float64")
  case("solve", a, b)
  case("solve_triangular", a, b, { upper = true })
  case("lstsq", a, b)
end

local SYSTEMS = {
  { { 3, 3 }, { 3, 2 } },
  { { 2, 2, 2 }, { 2, 2, 3 } },
  { { 3, 3 }, { 2, 3, 2 } },
  { { 2, 1, 2, 2 }, { 3, 2, 1 } },
  { { 3, 3 }, { 3, 0 } },
  { { 0, 0 }, { 0, 2 } },
  { { 0, 2, 2 }, { 2, 1 } },
}
for i, shapes in ipairs(SYSTEMS) do
  case("solve", some(shapes[1]), some(shapes[2]))
  case("solve_triangular", some(shapes[1], "float32", 1, 2), some(shapes[2]), { upper = i % 2 == 0 })
end
case("solve", some { 3, 3 }, some { 3 })
case("solve", some { 2, 3, 3 }, some { 3 })
case("solve", some { 2, 3, 3 }, some { 2, 3 })
case("solve", some { 3, 3 }, some { 2, 3 }, { left = false })
case("solve", some { 2, 3, 3 }, some { 1, 3 }, { left = false })
case("solve", singular, some { 2 }):raises("the matrix is singular")
case("solve", second_is_singular, some { 2 }):raises("matrix {1, 2} of the batch is singular")
case("solve", some { 2, 3 }, some { 2 }):raises("square", "{2, 3}")
case("solve", some { 2, 2 }, some { 3, 1 }):raises("do not fit (2 ~= 3)")
case("solve", some { 2, 2, 2 }, some { 3, 2, 1 }):raises("do not broadcast")
case("solve", some { 2, 2 }, some({ 2 }, "float64")):raises("float32", "float64")
case("solve", some { 2, 2 }, some { 2 }, { left = false }):raises("left = false")

for _, upper in ipairs { true, false } do
  case("solve_triangular", some { 3, 3 }, some { 3, 2 }, { upper = upper, unitriangular = true })
  case("solve_triangular", some({ 2, 3, 3 }, "float32", 1, 2), some { 2, 3 }, { upper = upper, left = false })
end
case("solve_triangular", given { { 2.0, NAN }, { 1.0, 4.0 } }, some { 2, 1 }, { upper = false })
case("solve_triangular", given { { 1.0, 1.0 }, { 1.0, 0.0 } }, some { 2, 1 }, { upper = true }):raises("singular")
case("solve_triangular", some { 2, 2 }, some { 2, 1 }):raises("{upper = true}")
case("solve_triangular", some { 2, 2 }, some { 2 }, { upper = true }):raises("needs a matrix")

case("inv", second_is_singular):raises("matrix {1, 2} of the batch is singular")
case("inv", some({ 2, 2 }, "int64")):raises("float32 or float64, not int64")
case("inv", some({ 2, 2 }, "float16")):raises("float32 or float64, not float16")
case("inv", some {}):raises("needs a matrix")
-- PyTorch gives a gradient of 0 here, where the derivative is the cofactors; linalg_spec has those.
case("det", singular):skip("gradients")
case("det", second_is_singular):skip("gradients")
case("det", given { { 0.0, 1.0 }, { 1.0, 0.0 } })
case("det", given { { 1.0, 2.0 }, { 3.0, NAN } })
case("slogdet", second_is_singular):skip("gradients")
case("slogdet", given { { 0.0, 1e30 }, { 1e30, 0.0 } })

local lopsided = given { { 4.0, 1.0 }, { 2.0, 3.0 } }
of_definite("cholesky", { 2, 2, 2 }, "float32", { upper = true })
case("cholesky", lopsided)
case("cholesky", lopsided, { upper = true })
case("cholesky", given { { 1.0, 2.0 }, { 2.0, 1.0 } }):raises("the matrix is not positive definite")
case("cholesky", second_is_singular):raises("matrix {1, 2} of the batch is not positive definite")
case("cholesky", given { { 1.0, 0.0 }, { NAN, 1.0 } }):raises("not positive definite")
case("eigh", lopsided, "U"):up_to_sign()
case("eigh", given { { 4.0, NAN }, { 2.0, 3.0 } }):up_to_sign()
case("eigh", given { { 4.0, 1.0 }, { INF, 3.0 } }):raises("NaN or an infinity")
case("eigh", lopsided, "X"):raises('UPLO must be "L" or "U"')

for _, shape in ipairs { { 3, 2 }, { 2, 3, 2 }, { 2, 3 }, { 2, 0 } } do
  case("qr", some(shape), "complete"):up_to_sign():skip("gradients")
  case("qr", some(shape), { mode = "r" }):up_to_sign():skip("gradients")
  case("svd", some(shape)):up_to_sign():skip("differences")
end
case("qr", some { 2, 2 }, "full"):raises('"reduced", "complete" or "r"')
case("svd", given { { { 1.0 }, { 2.0 } }, { { 1.0 }, { NAN } } }):raises("matrix {2} of the batch holds NaN")
case("svd", given { { INF, 1.0 }, { 1.0, 1.0 } }):raises("NaN or an infinity")

local graded = given { { 1.0, 0.0, 0.0 }, { 0.0, 0.01, 0.0 } }
case("pinv", singular)
case("pinv", given { { 0.0, 0.0 } })
case("pinv", given { { 1.0, 0.0 }, { 0.0, 1.0 } })
case("pinv", graded, 0.1)
case("pinv", graded, { atol = 0.1 })
case("pinv", graded, { atol = 0.001, rtol = 0.1 })
case("pinv", given { { 1.0, 9.0 }, { 2.0, -3.0 } }, { hermitian = true })

for _, shapes in ipairs {
  { { 4, 2 }, { 4, 3 } },
  { { 2, 4 }, { 2 } },
  { { 2, 3, 2 }, { 2, 3 } },
  { { 2, 1, 3, 2 }, { 1, 2, 3, 1 } },
  { { 0, 2 }, { 0, 1 } },
  { { 3, 0 }, { 3, 1 } },
} do
  case("lstsq", some(shapes[1]), some(shapes[2]))
end
-- The singular values have no gradient here, as in PyTorch.
for _, driver in ipairs { "gels", "gelsd", "gelss" } do
  case("lstsq", some { 4, 2 }, some { 4, 2 }, { driver = driver }):skip("differences")
end
case("lstsq", given { { 1.0, 2.0 }, { 2.0, 4.0 }, { 0.0, 0.0 } }, some { 3 }, { driver = "gelsd" })
case("lstsq", graded, some { 2, 1 }, 0.1, { driver = "gelsd" }):skip("gradients")
case("lstsq", some { 3, 2 }, some { 2, 1 }):raises("do not fit (3 ~= 2)")

for _, order in ipairs { "fro", "nuc", 1, -1, 2, -2, INF, -INF } do
  case("norm", some { 3, 2 }, order)
  case("norm", some { 2, 2, 3 }, order, { 3, 1 }, true)
  case("norm", some { 0, 2 }, order):skip("gradients")
end
for _, order in ipairs { 0, 1, 2, 3, -1, INF } do
  case("norm", some { 4 }, order)
end
case("norm", some { 2, 2, 2 })
case("norm", some {})
case("norm", some { 2, 3 }, { dim = 1, keepdim = true })
case("norm", some { 2, 3 }, 1, -1)
case("norm", some { 2, 3 }, { dtype = "float64" })
case("norm", some { 2, 3 }, 3):raises("a matrix norm's ord", "not 3")
case("norm", some { 3 }, "fro"):raises("2 dimensions, not 1")
case("norm", some { 2, 2, 2 }, 2):raises("1 or 2 dimensions, not 3")
case("norm", some({ 3 }, "int64")):raises("floating-point")

case("cross", some { 3 }, some { 3 })
case("cross", some({ 2, 3 }, "int32"), some({ 1, 3 }, "int32"))
case("cross", some({ 3, 2 }, "float64"), some({ 3, 2 }, "float64"), { dim = 1 })
case("cross", some { 0, 3 }, some { 1, 3 })
case("cross", some { 2, 3 }, some { 3 }):raises("{2, 3}", "{3}")
case("cross", some { 2 }, some { 2 }):raises("size 3")

return cases
