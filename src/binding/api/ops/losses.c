/* The losses of nn.functional. PyTorch's old size_average and reduce are kept, because they hold places among the
   positional arguments. */
#include "ops/nn/losses.h"
#include "binding/api/api.h"
#include "binding/autocast.h"

/* `at` is the place of reduce, which reduction follows. */
static tc_reduction reduction_of(tc_frame *f, int size_average, int at) {
  if (tc_given(f, size_average) || tc_given(f, at))
    return !tc_flag_or(f, at, true)            ? TC_NO_REDUCTION
           : tc_flag_or(f, size_average, true) ? TC_MEAN_OF_LOSSES
                                               : TC_SUM_OF_LOSSES;
  int choice = tc_choice(f, at + 1, "reduction", (const char *const[]){"mean", "sum", "none", NULL});
  return choice == 2 ? TC_NO_REDUCTION : choice == 1 ? TC_SUM_OF_LOSSES : TC_MEAN_OF_LOSSES;
}

/* The variant says whether the input holds logits. Autocast asks for a float32 loss, and casts no input. */
static int over_classes(tc_frame *f) {
  tc_class_loss options = {.weight = f->arg[2].tensor,
                           .ignored = tc_integer_or(f, 4, -100),
                           .smoothing = f->variant ? tc_real_or(f, 7, 0) : 0,
                           .reduction = reduction_of(f, 3, 5),
                           .widens = tc_autocast_dtype(f, f->arg[0].tensor->device) != TC_NO_DTYPE};
  if (!(options.smoothing >= 0 && options.smoothing <= 1))
    tc_fail_type(f, f->arg[7].index, "label_smoothing", "from 0 to 1");
  if (f->call.failed) return 0;
  return tc_return(
      f, (f->variant ? tc_cross_entropy : tc_nll_loss)(&f->call, f->arg[0].tensor, f->arg[1].tensor, &options));
}

static int mse_loss(tc_frame *f) {
  return tc_return(f, tc_mse_loss(&f->call, f->arg[0].tensor, f->arg[1].tensor, reduction_of(f, 2, 3)));
}

/* The variant says whether it is the smooth one. */
static int l1_loss(tc_frame *f) {
  return tc_return(f, tc_smooth_l1_loss(&f->call, f->arg[0].tensor, f->arg[1].tensor,
                                        f->variant ? tc_real_or(f, 5, 1) : 0, reduction_of(f, 2, 3)));
}

static int binary(tc_frame *f) {
  return tc_return(f, tc_binary_cross_entropy(&f->call, f->arg[0].tensor, f->arg[1].tensor, f->arg[2].tensor,
                                              reduction_of(f, 3, 4)));
}

static int binary_with_logits(tc_frame *f) {
  return tc_return(f, tc_binary_cross_entropy_with_logits(&f->call, f->arg[0].tensor, f->arg[1].tensor,
                                                          f->arg[2].tensor, f->arg[6].tensor, reduction_of(f, 3, 4)));
}

#define PAIR "input:tensor target:tensor "
#define REDUCTION "size_average:boolean? reduce:boolean? reduction:string?"
#define CLASSES PAIR "weight:tensor? size_average:boolean? ignore_index:integer? reduce:boolean? reduction:string?"

static const tc_function functions[] = {
    {"cross_entropy", CLASSES " label_smoothing:number?", over_classes, true},
    {"nll_loss", CLASSES, over_classes, false},
    {"mse_loss", PAIR REDUCTION " @float32", mse_loss, 0},
    {"l1_loss", PAIR REDUCTION " @float32", l1_loss, false},
    {"smooth_l1_loss", PAIR REDUCTION " beta:number? @float32", l1_loss, true},
    {"binary_cross_entropy", PAIR "weight:tensor? " REDUCTION " @float32", binary, 0},
    {"binary_cross_entropy_with_logits", PAIR "weight:tensor? " REDUCTION " pos_weight:tensor? @float32",
     binary_with_logits, 0},
    {0},
};

tc_exports tc_losses_api = {{functions, TC_IN_FUNCTIONAL}, {0}};
