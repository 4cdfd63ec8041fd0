local core = require "tocha.core"
local helpers = require "spec.support.helpers"

describe("a mistake in an optimizer's statements", function()
  for statements, cause in pairs {
    ["p = p - lr * gg"] = 'an unknown name at "gg"',
    ["p = p - lr g"] = 'expected an operator at "g"',
    ["p = p - 1.2.3"] = 'expected an operator at ".3"',
    ["p = (p - g"] = "expected ) at the end",
    ["p = p *"] = "expected an operand at the end",
    ["p = maximum(p)"] = 'too few arguments at ")"',
    ["m = m + g; p = p - m"] = 'a variable that has no value at "m + g',
    ["pp = p - lr * g"] = 'a value that nothing reads at "pp =',
  } do
    it("is an error with its place: " .. statements, function()
      helpers.fails(function() core.compile("p g lr", 1, statements) end, cause)
    end)
  end
end)

-- A program of the table and the compiler alone, with one more operation, whose formulas are its arguments.
local MAIN = [[
char formula[99], gradients[99];
#include "elementwise/operations.c"
#include "elementwise/program.c"
int main(int count, char **arguments) {
  strcpy(formula, arguments[1]);
  strcpy(gradients, arguments[2]);
  const char *mistake = tc_programs_prepare();
  return (mistake ? puts(mistake) : printf("%.17g", tc_program_gradient(TC_OP_extra, 0, false)->constant[0])) < 0;
}
]]

describe("a formula of operations.def", function()
  local folder = os.tmpname()

  local function compiled(formula, gradients)
    local pipe <close> = assert(io.popen(("%s/main '%s' '%s'"):format(folder, formula, gradients)))
    return pipe:read("a")
  end

  setup(function()
    local source <close> = assert(io.open("src/elementwise/operations.def"))
    local extended = source:read("a"):gsub("#undef LOOP", 'COMPOSED(extra, 2, SAME, "", formula, gradients)\n%0')
    assert(os.remove(folder) and os.execute(("mkdir -p %s/elementwise"):format(folder)))
    assert(assert(io.open(folder .. "/elementwise/operations.def", "w")):write(extended):close())
    assert(assert(io.open(folder .. "/main.c", "w")):write(MAIN):close())
    assert(
      os.execute((("unset LD_PRELOAD; cc -D_GNU_SOURCE -I@ -Isrc -o @/main @/main.c -lpthread"):gsub("@", folder)))
    )
  end)

  teardown(function() os.execute("rm -r " .. folder) end)

  it("takes numbers with an exponent", function()
    assert.equal(1e-6, tonumber(compiled("a * 1e-6 + b", "g * 1e-6; g")))
    assert.equal(-250.0, tonumber(compiled("a * -2.5E+2", "g * -2.5E+2;")))
  end)

  it("keeps the module from loading when it has a mistake, and says where", function()
    for _, case in ipairs {
      { "a + b", "g * cosine(a); g", 'an unknown name at "cosine(a); g"' },
      { "a + b", "g; g * c", 'a variable that has no value at "c"' },
      { "a + g", "g; g", 'a variable that has no value at "g"' },
      { "a b", "g; g", 'expected an operator at "b"' },
      { "a * b", "b; g * a", 'a gradient without g at "; g * a"' },
      { "a + b", "g", "fewer gradients than operands at the end" },
      { "a + b", "g; g; g", 'more gradients than operands at "; g"' },
      { "a + b", "", "expected an operand at the end" },
      { "extra(a, b)", "g; g", "an operation that is defined by itself at the end" },
    } do
      assert.equal(("operations.def, extra: %s\n"):format(case[3]), compiled(case[1], case[2]))
    end
  end)
end)
