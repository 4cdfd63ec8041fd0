/* Elementwise programs: the choice of a kernel, and the source that a program becomes. */
#include "cuda/ops/map.h"

#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/ops/layout.h"
#include "cuda/runtime/fault.h"

#include <inttypes.h>

/* A kernel's settings. Each operand has a dtype and a tc_gpu_access. */
enum { COMPUTE, WIDTH, FLAT, FIRST_DTYPE, FIRST_ACCESS = FIRST_DTYPE + TC_MAX_OPERANDS };
_Static_assert(FIRST_ACCESS + TC_MAX_OPERANDS <= TC_SETTING_COUNT, "every operand has its settings");
_Static_assert(sizeof(tc_map_arguments) <= 4096, "every GPU takes the parameters");

static void write_operands(FILE *out, const char *macro, const tc_kernel *kernel, int first, int count) {
  fprintf(out, "#define %s(X)", macro);
  for (int k = first; k < first + count; k++)
    fprintf(out, " X(%d, %d, %d)", k, kernel->setting[FIRST_DTYPE + k], kernel->setting[FIRST_ACCESS + k]);
  fputc('\n', out);
}

static void write_step(FILE *out, const tc_step *step, int result, bool is_float) {
  const tc_elementwise_op *op = &tc_elementwise_ops[step->op];
  fprintf(out, " /* %s */ {", op->name);
  for (int i = 0; i < op->arity; i++) fprintf(out, " const T %c = r%d;", 'a' + i, step->operand[i]);
  fprintf(out, " r%d = wrapped((T)(%s)); }", result, is_float ? op->real : op->integer);
}

/* Register n is the variable rn. */
void tc_gpu_write_program(FILE *out, const tc_program *p, tc_dtype compute) {
  fputs("#define PROGRAM(OPERAND)", out);
  for (int i = 0; i < p->input_count; i++) fprintf(out, " const T r%d = OPERAND(%d);", i, p->output_count + i);
  for (int i = 0; i < p->constant_count; i++) {
    uint64_t bits;
    memcpy(&bits, &p->constant[i], sizeof bits);
    fprintf(out, " const T r%d = convert<T>(from_bits<double>(0x%" PRIx64 "ULL));", TC_FIRST_CONSTANT + i, bits);
  }
  for (int i = 0; i < p->step_count; i++) {
    fprintf(out, " T r%d;", TC_FIRST_STEP + i);
    write_step(out, &p->step[i], TC_FIRST_STEP + i, tc_is_float(compute));
  }
  for (int i = 0; i < p->output_count; i++) fprintf(out, " OPERAND(%d) = r%d;", i, p->output[i]);
  fputc('\n', out);
}

static bool sums_powers(const tc_program *p) {
  for (int i = 0; i < p->step_count; i++)
    if (p->step[i].op == TC_OP_zeta || p->step[i].op == TC_OP_polygamma) return true;
  return false;
}

static void write_program(FILE *out, const tc_kernel *kernel) {
  const tc_program *p = kernel->program;
  fprintf(out, "#define TC_MAP_OPERANDS %d\n", p->output_count + p->input_count);
  write_operands(out, "EACH_OUTPUT", kernel, 0, p->output_count);
  write_operands(out, "EACH_INPUT", kernel, p->output_count, p->input_count);
  tc_gpu_write_program(out, p, kernel->setting[COMPUTE]);
  if (sums_powers(p)) fputs("#define MANY_REGISTERS\n", out);
}

static const tc_kernel_family map_family = {"map", {"COMPUTE", "WIDTH", "FLAT"}, write_program};
static const tc_kernel_family transpose_family = {"transpose", {"DTYPE"}, NULL};

/* Whether every run of `width` elements along dimension 0 is one aligned access, or one repeated element. */
static bool is_vector(const tc_gpu_shape *shape, const tc_gpu_operand *operand, bool is_output, uint64_t width) {
  return operand->stride[0] ? tc_gpu_has_runs(shape, operand, width) : !is_output;
}

/* How many neighbouring elements a thread can take: enough for 128 bits of the largest dtype, or else one. */
static uint64_t vector_width(const tc_map_job *job, const tc_map_arguments *a) {
  size_t largest = 1;
  for (int k = 0; k < job->iter.count; k++) {
    size_t size = tc_dtype_size(a->operand[k].dtype);
    if (a->operand[k].stride[0] && size > largest) largest = size;
  }
  uint64_t width = TC_VECTOR_BYTES / largest;
  if (a->shape.ndim > 1 && a->shape.size[0] % width) return 1;
  for (int k = 0; k < job->iter.count; k++)
    if (!is_vector(&a->shape, &a->operand[k], k < job->program->output_count, width)) return 1;
  return width;
}

static void specialise(const tc_map_job *job, tc_map_arguments *a, tc_kernel *kernel) {
  uint64_t width = vector_width(job, a);
  kernel->setting[WIDTH] = (int8_t)width;
  kernel->setting[FLAT] = (int8_t)(a->shape.ndim == 1);
  for (int k = 0; k < job->iter.count; k++) {
    tc_gpu_operand *operand = &a->operand[k];
    bool is_run = width > 1 && operand->stride[0];
    kernel->setting[FIRST_DTYPE + k] = (int8_t)operand->dtype;
    kernel->setting[FIRST_ACCESS + k] = (int8_t)(!operand->data ? TC_BY_VALUE : is_run ? TC_BY_RUN : TC_BY_ELEMENT);
  }
  a->tail = (uint32_t)(a->shape.size[0] % width);
  tc_gpu_count_runs(&a->shape, job->iter.count, a->operand, width, kernel->wide);
}

static bool is_plain_copy(const tc_map_job *job) {
  const tc_operand *operand = job->iter.operand;
  return job->iter.count == 2 && job->program->output_count == 1 && job->program->output[0] == 0 && operand[1].data &&
         operand[0].dtype == operand[1].dtype;
}

/* For a copy, the dimension along which the source is dense, when tiles would pay; otherwise 0. */
static int dimension_to_tile(const tc_iter *iter) {
  if (iter->numel < TC_GPU_LARGE || iter->operand[0].stride[0] != 1 || iter->operand[1].stride[0] <= 1) return 0;
  for (int d = 1; d < iter->ndim && iter->size[0] >= TC_TILE / 2; d++)
    if (iter->operand[1].stride[d] == 1 && iter->size[d] >= TC_TILE / 2) return d;
  return 0;
}

static bool transpose(tc_call *c, const tc_gpu *gpu, const tc_iter *iter, int across) {
  tc_kernel kernel = {.family = &transpose_family, .wide = tc_gpu_is_wide(iter)};
  kernel.setting[0] = (int8_t)tc_gpu_bits_dtype(iter->operand[0].dtype);
  tc_transpose_arguments a = {0};
  tc_gpu_lay_out(iter, kernel.wide, &a.tiles, a.operand);
  a.columns = a.tiles.size[0];
  a.rows = a.tiles.size[across];
  a.target_step = a.operand[0].stride[across];
  a.source_step = a.operand[1].stride[0];
  const int tiled[] = {0, across};
  for (int i = 0; i < 2; i++) {
    int d = tiled[i];
    a.tiles.size[d] = (uint64_t)tc_ceil_div(iter->size[d], TC_TILE);
    a.operand[0].stride[d] *= TC_TILE;
    a.operand[1].stride[d] *= TC_TILE;
    a.operand[2 + i].stride[d] = TC_TILE;
  }
  tc_gpu_finish_shape(&a.tiles, kernel.wide);
  return tc_gpu_launch(c, gpu, &kernel, (tc_grid){tc_gpu_blocks(gpu, (int64_t)a.tiles.count), 1, TC_BLOCK}, &a);
}

/* Chooses the kernel, and sets its arguments but for the guard. */
static tc_kernel plan(const tc_map_job *job, tc_map_arguments *a) {
  tc_kernel kernel = {.family = &map_family,
                      .program = job->program,
                      .wide = tc_gpu_is_wide(&job->iter),
                      .setting = {(int8_t)job->compute, 1}};
  a->guard = (tc_gpu_guard){0};
  a->tail = 0;
  tc_gpu_lay_out(&job->iter, kernel.wide, &a->shape, a->operand);
  if (is_plain_copy(job)) {
    a->operand[0].dtype = a->operand[1].dtype = tc_gpu_bits_dtype(a->operand[0].dtype);
    kernel.setting[COMPUTE] = (int8_t)tc_compute_dtype(a->operand[0].dtype);
  }
  memset(&kernel.setting[FIRST_DTYPE], TC_NO_DTYPE, TC_MAX_OPERANDS);
  if (job->iter.numel >= TC_GPU_LARGE) specialise(job, a, &kernel);
  return kernel;
}

bool tc_gpu_map(tc_call *c, tc_device device, const tc_map_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  int across = is_plain_copy(job) && !job->guard ? dimension_to_tile(&job->iter) : 0;
  if (across) return transpose(c, gpu, &job->iter, across);

  tc_map_arguments a;
  tc_kernel kernel = plan(job, &a);
  if (job->guard && !tc_gpu_start_check(c, gpu, job->guard, &a.guard)) return false;
  return tc_gpu_launch(c, gpu, &kernel, tc_gpu_cover(gpu, (int64_t)a.shape.count), &a);
}
