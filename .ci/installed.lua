-- Run outside the checkout against an installed rock: computes, differentiates, prints and saves on the device given.
local tocha = require "tocha"
local device = ...

local x = tocha.tensor({ { 1.0, 2.0 }, { 3.0, 4.0 } }, { requires_grad = true })
local y = x:to(device)
assert(y.device == device)
y:matmul(y):sum():backward()
assert(tostring(x.grad) == "tensor({{ 7.0, 11.0},\n        { 9.0, 13.0}})", tostring(x.grad))
tocha.io.write_image(tocha.full({ 3, 8, 8 }, 200, { dtype = "uint8", device = device }), "grey.jpg")
assert(tocha.io.read_image("grey.jpg"):eq(200):all())
tocha.help(tocha.matmul)
tocha.plot.line(y[1], { height = 2 })
print(("tocha %s works on %s, from %s"):format(tocha.__version__, device, package.searchpath("tocha", package.path)))
