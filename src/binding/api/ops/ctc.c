/* nn.functional.ctc_loss. */
#include "ops/loss/ctc.h"
#include "binding/api/api.h"

/* A tensor, an integer, or a sequence of those of any length. */
static tc_tensor *read_lengths(tc_frame *f, int i, const char *name) {
  int index = f->arg[i].index;
  tc_argument item;
  if (!lua_istable(f->L, index)) return tc_read_operand(f, index, name, &item) ? item.tensor : NULL;
  int64_t count = tc_sequence_length(f, index, name);
  tc_tensor *lengths = count < 0 ? NULL : tc_empty(&f->call, 1, &count, TC_INT64, TC_CPU);
  for (int64_t k = 0; lengths && k < count; k++) {
    if (!tc_read_item(f, index, k + 1, name, tc_read_integer, &item)) return NULL;
    ((int64_t *)tc_data(lengths))[k] = item.integer;
  }
  return lengths;
}

static int ctc_loss(tc_frame *f) {
  int choice = tc_choice(f, 5, "reduction", (const char *const[]){"mean", "sum", "none", NULL});
  tc_ctc loss = {.log_probs = f->arg[0].tensor,
                 .targets = f->arg[1].tensor,
                 .blank = f->arg[4].integer,
                 .reduction = choice == 2   ? TC_NO_REDUCTION
                              : choice == 1 ? TC_SUM_OF_LOSSES
                                            : TC_MEAN_OF_LOSSES,
                 .zero_infinity = f->arg[6].flag};
  if (choice < 0 || !(loss.input_lengths = read_lengths(f, 2, "input_lengths"))) return 0;
  loss.target_lengths = read_lengths(f, 3, "target_lengths");
  return tc_return(f, tc_ctc_loss(&f->call, loss));
}

static const tc_function operations[] = {
    {"ctc_loss",
     "log_probs:tensor @float32 targets:tensor input_lengths:list target_lengths:list blank:position? "
     "reduction:string? "
     "zero_infinity:boolean?",
     ctc_loss, 0},
    {0},
};

tc_exports tc_ctc_api = {{operations, TC_IN_FUNCTIONAL}, {0}};
