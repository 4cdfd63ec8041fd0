/* The losses of nn.functional. PyTorch's old size_average and reduce are kept, because they hold places among the
   positional arguments. */
#include "ops/loss/losses.h"
#include "binding/api/api.h"
#include "binding/autocast.h"
#include "ops/loss/margin_losses.h"

/* How the arguments of each loss begin. */
#define FIRST_TWO &f->call, f->arg[0].tensor, f->arg[1].tensor

static tc_reduction named_reduction(tc_frame *f, int at) {
  int choice = tc_choice(f, at, "reduction", (const char *const[]){"mean", "sum", "none", NULL});
  return choice == 2 ? TC_NO_REDUCTION : choice == 1 ? TC_SUM_OF_LOSSES : TC_MEAN_OF_LOSSES;
}

/* `at` is the place of reduce, which reduction follows. */
static tc_reduction reduction_of(tc_frame *f, int size_average, int at) {
  if (tc_given(f, size_average) || tc_given(f, at))
    return !tc_flag_or(f, at, true)            ? TC_NO_REDUCTION
           : tc_flag_or(f, size_average, true) ? TC_MEAN_OF_LOSSES
                                               : TC_SUM_OF_LOSSES;
  return named_reduction(f, at + 1);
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
  return tc_return(f, (f->variant ? tc_cross_entropy : tc_nll_loss)(FIRST_TWO, &options));
}

/* The variant says whether the errors are squared. */
static int error_loss(tc_frame *f) {
  return tc_return(f, (f->variant ? tc_mse_loss : tc_l1_loss)(FIRST_TWO, f->arg[5].tensor, reduction_of(f, 2, 3)));
}

static int smooth_l1_loss(tc_frame *f) {
  return tc_return(f, tc_smooth_l1_loss(FIRST_TWO, tc_real_or(f, 5, 1), reduction_of(f, 2, 3)));
}

static int binary(tc_frame *f) {
  return tc_return(f, tc_binary_cross_entropy(FIRST_TWO, f->arg[2].tensor, reduction_of(f, 3, 4)));
}

static int binary_with_logits(tc_frame *f) {
  return tc_return(
      f, tc_binary_cross_entropy_with_logits(FIRST_TWO, f->arg[2].tensor, f->arg[6].tensor, reduction_of(f, 3, 4)));
}

static int huber_loss(tc_frame *f) {
  return tc_return(f, tc_huber_loss(FIRST_TWO, tc_real_or(f, 3, 1), f->arg[4].tensor, named_reduction(f, 2)));
}

static int kl_div(tc_frame *f) {
  bool is_named = !tc_given(f, 2) && !tc_given(f, 3);
  bool by_batch =
      is_named && tc_choice(f, 4, "reduction", (const char *const[]){"mean", "batchmean", "sum", "none", NULL}) == 1;
  if (f->call.failed) return 0;
  return tc_return(f,
                   tc_kl_div(FIRST_TWO, f->arg[5].flag, by_batch ? TC_SUM_OF_LOSSES : reduction_of(f, 2, 3), by_batch));
}

static int poisson_nll_loss(tc_frame *f) {
  tc_likelihood options = {.full = f->arg[3].flag, .eps = tc_real_or(f, 5, 1e-8), .reduction = reduction_of(f, 4, 6)};
  return tc_return(f, tc_poisson_nll_loss(FIRST_TWO, tc_flag_or(f, 2, true), &options));
}

static int gaussian_nll_loss(tc_frame *f) {
  tc_likelihood options = {.full = f->arg[3].flag, .eps = tc_real_or(f, 4, 1e-6), .reduction = named_reduction(f, 5)};
  return tc_return(f, tc_gaussian_nll_loss(FIRST_TWO, f->arg[2].tensor, &options));
}

static int soft_margin_loss(tc_frame *f) { return tc_return(f, tc_soft_margin_loss(FIRST_TWO, reduction_of(f, 2, 3))); }

static int multilabel_margin_loss(tc_frame *f) {
  return tc_return(f, tc_multilabel_margin_loss(FIRST_TWO, reduction_of(f, 2, 3)));
}

static int multilabel_soft_margin_loss(tc_frame *f) {
  return tc_return(f, tc_multilabel_soft_margin_loss(FIRST_TWO, f->arg[2].tensor, reduction_of(f, 3, 4)));
}

static int multi_margin_loss(tc_frame *f) {
  return tc_return(f, tc_multi_margin_loss(FIRST_TWO, tc_integer_or(f, 2, 1), tc_real_or(f, 3, 1), f->arg[4].tensor,
                                           reduction_of(f, 5, 6)));
}

static int hinge_embedding_loss(tc_frame *f) {
  return tc_return(f, tc_hinge_embedding_loss(FIRST_TWO, tc_real_or(f, 2, 1), reduction_of(f, 3, 4)));
}

/* The variant says whether the two inputs are ranked, rather than compared by their cosine. */
static int of_pairs(tc_frame *f) {
  return tc_return(f, (f->variant ? tc_margin_ranking_loss : tc_cosine_embedding_loss)(
                          FIRST_TWO, f->arg[2].tensor, tc_real_or(f, 3, 0), reduction_of(f, 4, 5)));
}

static int triplet_margin_loss(tc_frame *f) {
  tc_triplet_options options = {.margin = tc_real_or(f, 3, 1),
                                .p = tc_real_or(f, 4, 2),
                                .eps = tc_real_or(f, 5, 1e-6),
                                .swaps = f->arg[6].flag,
                                .reduction = reduction_of(f, 7, 8)};
  tc_tensor *points[] = {f->arg[0].tensor, f->arg[1].tensor, f->arg[2].tensor};
  return tc_return(f, tc_triplet_margin_loss(&f->call, points, &options));
}

#define PAIR "input:tensor target:tensor "
#define REDUCTION "size_average:boolean? reduce:boolean? reduction:string?"
#define TWO_INPUTS "input1:tensor input2:tensor target:tensor margin:number? " REDUCTION " @float32"
#define CLASSES PAIR "weight:tensor? size_average:boolean? ignore_index:integer? reduce:boolean? reduction:string?"

static const tc_function functions[] = {
    {"cross_entropy", CLASSES " label_smoothing:number?", over_classes, true},
    {"nll_loss", CLASSES, over_classes, false},
    {"mse_loss", PAIR REDUCTION " weight:tensor? @float32", error_loss, true},
    {"l1_loss", PAIR REDUCTION " weight:tensor? @float32", error_loss, false},
    {"smooth_l1_loss", PAIR REDUCTION " beta:number? @float32", smooth_l1_loss, 0},
    {"binary_cross_entropy", PAIR "weight:tensor? " REDUCTION " @float32", binary, 0},
    {"binary_cross_entropy_with_logits", PAIR "weight:tensor? " REDUCTION " pos_weight:tensor? @float32",
     binary_with_logits, 0},
    {"huber_loss", PAIR "reduction:string? delta:number? weight:tensor? @float32", huber_loss, 0},
    {"kl_div", PAIR REDUCTION " log_target:boolean? @float32", kl_div, 0},
    {"poisson_nll_loss",
     PAIR
     "log_input:boolean? full:boolean? size_average:boolean? eps:number? reduce:boolean? reduction:string? @float32",
     poisson_nll_loss, 0},
    {"gaussian_nll_loss", PAIR "var full:boolean? eps:number? reduction:string? @cuda:float32", gaussian_nll_loss, 0},
    {"soft_margin_loss", PAIR REDUCTION " @float32", soft_margin_loss, 0},
    {"multilabel_margin_loss", PAIR REDUCTION " @float32", multilabel_margin_loss, 0},
    {"multilabel_soft_margin_loss", PAIR "weight:tensor? " REDUCTION " @cuda:float32", multilabel_soft_margin_loss, 0},
    {"multi_margin_loss", PAIR "p:integer? margin:number? weight:tensor? " REDUCTION " @float32", multi_margin_loss, 0},
    {"hinge_embedding_loss", PAIR "margin:number? " REDUCTION " @float32", hinge_embedding_loss, 0},
    {"margin_ranking_loss", TWO_INPUTS, of_pairs, true},
    {"cosine_embedding_loss", TWO_INPUTS, of_pairs, false},
    {"triplet_margin_loss",
     "anchor:tensor positive:tensor negative:tensor margin:number? p:number? eps:number? swap:boolean? " REDUCTION
     " @float32",
     triplet_margin_loss, 0},
    {0},
};

tc_exports tc_losses_api = {{functions, TC_IN_FUNCTIONAL}, {0}};
