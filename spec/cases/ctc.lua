-- ctc_loss. Its gradient assumes a log-softmax, so each case takes one first.
local inputs = require "spec.support.inputs"

local some, given = inputs.some, inputs.given
local case, cases = require("spec.support.family").new(2e-5)

--- Halves are not rounded between the two steps.
local function of_logits(tocha, x, ...)
  local wide = x.dtype == "float64" and x or x:float()
  return tocha.nn.functional.ctc_loss(wide:log_softmax(-1), ...):to(x.dtype)
end

local function ctc(...)
  return case("nn.functional.ctc_loss", ...)
    :lua(of_logits)
    :python("lambda x, *rest, **named: torch.nn.functional.ctc_loss(x.log_softmax(-1), *rest, **named)")
    :skip("second derivatives")
end

local LOGITS, PADDED = some { 6, 3, 4 }, given { { 2, 2, 3 }, { 4, 2, 1 }, { 1, 1, 1 } }
for _, reduction in ipairs { "mean", "sum", "none" } do
  ctc(LOGITS, PADDED, { 6, 4, 5 }, { 3, 2, 0 }, { reduction = reduction })
end
ctc(LOGITS, given { 1, 3, 3, 2 }, given { 6, 0, 2 }, given { 3, 0, 1 }, 4, "none"):skip("expanded")
ctc(LOGITS, PADDED, { 3, 4, 5 }, { 3, 2, 0 }, { reduction = "none", zero_infinity = true })
ctc(some({ 5, 3 }, "float64"), given { 3, 2 }, given(5), given(2), { reduction = "none" })

ctc(some { 6 }, PADDED, { 6 }, { 3 }):raises("ctc_loss", "{frames, batch, classes}")
ctc(LOGITS, PADDED, { 6, 4 }, { 3, 2, 0 }):raises("input_lengths must have a length for each of 3")
ctc(LOGITS, PADDED, { 7, 4, 5 }, { 3, 2, 0 }):raises("input_lengths must be from 0 to 6, not 7")
ctc(LOGITS, PADDED, { 6, 4, 5 }, { 4, 2, 0 }):raises("target_lengths must be from 0 to 3, not 4")
ctc(LOGITS, given { 2, 3 }, { 6, 4, 5 }, { 1, 1, 1 }):raises("add up to 3")
ctc(LOGITS, given { 2, 3, 5 }, { 6, 4, 5 }, { 1, 1, 1 }):raises("5 is out of range")

return cases
