/* Maps and norms over many tensors: each launch takes as many as fit in the kernel's parameters. */
#include "cuda/kernels/include/multi_tensor.h"
#include "backend/jobs/multi_tensor.h"
#include "cuda/jit/kernel.h"
#include "cuda/jobs.h"
#include "cuda/ops/map.h"

#include <math.h>

_Static_assert(sizeof(tc_multi_map_arguments) <= 4096 && sizeof(tc_multi_norm_arguments) <= 4096,
               "every GPU takes the parameters");

/* Chunks, in elements. A map's grow once the blocks fill any GPU, and stay short enough that the
   last blocks end together. A norm's grow without bound, so that its partial results stay few. */
enum { ENOUGH_BLOCKS = 2048, SHORTEST_CHUNK = 1024, LONGEST_MAP_CHUNK = 8192, SHORTEST_NORM_CHUNK = 4096 };
enum { LONGEST_NORM_CHUNK = 1 << 26 };

static uint32_t chunk_for(int64_t elements, int64_t shortest, int64_t longest) {
  return (uint32_t)tc_int_max(tc_power_of_two(elements / ENOUGH_BLOCKS, longest), shortest);
}

/* A table that is being filled, and the grid for its rows so far. */
typedef struct filling {
  tc_tensor_table *table;
  int row_words, first_setting;
  tc_grid grid;
} filling;

static filling start_filling(tc_tensor_table *table, int row_words) {
  table->rows = 0;
  return (filling){.table = table, .row_words = row_words, .first_setting = TC_TABLE_WORDS, .grid = {0, 1, TC_WARP}};
}

static bool has_room(const filling *f, int setting_words) {
  return (int)(f->table->rows + 1) * f->row_words + setting_words <= f->first_setting;
}

static unsigned threads_for(int64_t items) { return (unsigned)tc_int_max(tc_power_of_two(items, TC_BLOCK), TC_WARP); }

/* The row has the settings that were added last. */
static tc_table_word *add_row(filling *f, int count, tc_tensor *const *tensors) {
  tc_table_word *row = f->table->word + (size_t)f->table->rows++ * (size_t)f->row_words;
  int64_t length = tensors[0]->numel;
  row[TC_ROW_HEAD] = (tc_table_word){.head = {.first_block = f->grid.x, .settings = (uint32_t)f->first_setting}};
  row[TC_ROW_LENGTH].number = (uint64_t)length;
  for (int k = 0; k < count; k++) row[TC_ROW_ADDRESSES + k].address = tc_data(tensors[k]);
  f->grid.x += (unsigned)tc_int_max(tc_ceil_div(length, f->table->chunk), 1);
  if (length > f->grid.threads && f->grid.threads < TC_BLOCK) f->grid.threads = threads_for(length);
  return row;
}

/* Maps */

enum { COMPUTE, WIDTH, COUNTS, HAS_FACTOR, CHECKS, TENSORS, FIRST_DTYPE };

static void write_tensors(FILE *out, const char *macro, const tc_kernel *kernel, int count) {
  fprintf(out, "#define %s(X)", macro);
  for (int k = 0; k < count; k++) fprintf(out, " X(%d, %d)", k, kernel->setting[FIRST_DTYPE + k]);
  fputc('\n', out);
}

static void write_map(FILE *out, const tc_kernel *kernel) {
  const tc_program *p = kernel->program;
  fprintf(out, "#define OUTPUTS %d\n#define INPUTS %d\n", p->output_count, p->input_count);
  write_tensors(out, "EACH_TENSOR", kernel, kernel->setting[TENSORS]);
  write_tensors(out, "EACH_OUTPUT", kernel, p->output_count);
  tc_gpu_write_program(out, p, kernel->setting[COMPUTE]);
}

static tc_kernel map_kernel(const tc_update *u) {
  static const tc_kernel_family family = {.name = "multi_map",
                                          .setting = {"COMPUTE", "WIDTH", "COUNTS", "HAS_FACTOR", "CHECKS", "TENSORS"},
                                          .write = write_map};
  tc_kernel kernel = {.family = &family,
                      .program = u->program,
                      .setting = {[COMPUTE] = (int8_t)u->compute,
                                  [COUNTS] = (int8_t)(u->skips != NULL),
                                  [HAS_FACTOR] = (int8_t)(u->factor != NULL),
                                  [CHECKS] = (int8_t)(u->nonfinite != NULL),
                                  [TENSORS] = (int8_t)u->tensor_count}};
  size_t largest = 1;
  for (int k = 0; k < u->tensor_count; k++) {
    kernel.setting[FIRST_DTYPE + k] = (int8_t)u->tensors[k]->dtype;
    if (tc_dtype_size(u->tensors[k]->dtype) > largest) largest = tc_dtype_size(u->tensors[k]->dtype);
  }
  kernel.setting[WIDTH] = (int8_t)(TC_VECTOR_BYTES / largest);
  return kernel;
}

bool tc_gpu_load_multi_map(tc_call *c, tc_device device, const tc_multi_map_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  tc_kernel kernel = map_kernel(job->updates[0]);
  return gpu && tc_gpu_load_kernel(c, gpu, &kernel);
}

static bool have_same_settings(const tc_update *a, const tc_update *b) {
  return a->replayed_settings == b->replayed_settings &&
         memcmp(a->settings, b->settings, (size_t)tc_setting_count(a) * sizeof *a->settings) == 0;
}

/* False when the table is full. `previous` is the update of the row before, if there is one. */
static bool add_update(filling *f, const tc_update *u, const tc_update *previous) {
  bool is_replayed = u->replayed_settings;
  int words = previous && have_same_settings(u, previous) ? 0 : is_replayed ? 1 : tc_setting_count(u);
  if (!has_room(f, words)) return false;
  f->first_setting -= words;
  for (int i = 0; i < words; i++)
    f->table->word[f->first_setting + i].number =
        is_replayed ? (uintptr_t)u->replayed_settings : (uint64_t)tc_setting_of(u, i).i64;
  tc_table_word *counts = add_row(f, u->tensor_count, u->tensors) + TC_ROW_ADDRESSES + u->tensor_count;
  if (!u->skips) return true;
  counts[0].number = is_replayed ? (uintptr_t)u->replayed_attempts : (uint64_t)u->attempts;
  counts[1].address = tc_data(u->skips);
  return true;
}

static void *data_or_null(const tc_tensor *t) { return t ? tc_data(t) : NULL; }

bool tc_gpu_multi_map(tc_call *c, tc_device device, const tc_multi_map_job *job) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  if (!gpu) return false;
  const tc_update *const *updates = job->updates, *first = updates[0];
  tc_kernel kernel = map_kernel(first);
  int64_t elements = 0;
  for (size_t i = 0; i < job->count; i++) elements += updates[i]->tensors[0]->numel;
  tc_multi_map_arguments a = {
      .gate = {.flags = job->gate.flags, .flag_count = job->gate.flag_count},
      .factor = data_or_null(first->factor),
      .veto = data_or_null(first->veto),
      .nonfinite = data_or_null(first->nonfinite),
      .is_replayed = first->replayed_settings,
      .table.chunk = chunk_for(elements, tc_int_max(SHORTEST_CHUNK, (int64_t)TC_BLOCK * kernel.setting[WIDTH]),
                               LONGEST_MAP_CHUNK)};
  for (size_t i = 0; i < job->count;) {
    filling f = start_filling(&a.table, TC_ROW_ADDRESSES + first->tensor_count + (first->skips ? 2 : 0));
    while (i < job->count && add_update(&f, updates[i], a.table.rows ? updates[i - 1] : NULL)) i++;
    if (!tc_gpu_launch(c, gpu, &kernel, f.grid, &a)) return false;
  }
  return true;
}

/* Norms */

static tc_kernel norm_kernel(tc_dtype dtype, tc_dtype compute, tc_norm_order order) {
  static const tc_kernel_family family = {.name = "multi_norm", .setting = {"DTYPE", "COMPUTE", "ORDER"}};
  return (tc_kernel){.family = &family, .setting = {(int8_t)dtype, (int8_t)compute, (int8_t)order}};
}

static tc_norm_order kind_of(double order) {
  if (isinf(order)) return TC_ORDER_INFINITE;
  return order == 1 ? TC_ORDER_ONE : order == 2 ? TC_ORDER_TWO : TC_ORDER_OTHER;
}

bool tc_gpu_multi_norm(tc_call *c, tc_device device, const tc_multi_norm_job *job) {
  tc_tensor *const *tensors = job->tensors;
  tc_norm_order order = kind_of(job->order);
  int64_t elements = 0, blocks = 0;
  uint32_t dtypes = 0; /* a bit for each */
  for (size_t i = 0; i < job->count; i++) {
    elements += tensors[i]->numel;
    dtypes |= 1U << tensors[i]->dtype;
  }
  tc_multi_norm_arguments a = {.order = job->order,
                               .out = job->out,
                               .table.chunk = chunk_for(elements, SHORTEST_NORM_CHUNK, LONGEST_NORM_CHUNK)};
  for (size_t i = 0; i < job->count; i++) blocks += tc_ceil_div(tensors[i]->numel, a.table.chunk);
  /* The root of an unusual order magnifies the errors of its powers. */
  tc_dtype compute = order == TC_ORDER_OTHER || dtypes >> TC_FLOAT64 & 1 ? TC_FLOAT64 : TC_FLOAT32;
  size_t partial_size = 2 * tc_dtype_size(compute);
  char *partials = a.partials = tc_workspace(c, device, (size_t)blocks * partial_size);
  const tc_gpu *gpu = partials ? tc_gpu_open(c, device) : NULL;
  if (!gpu) return false;
  for (; dtypes; dtypes &= dtypes - 1) {
    tc_dtype dtype = __builtin_ctz(dtypes);
    tc_kernel kernel = norm_kernel(dtype, compute, order);
    for (size_t i = 0; i < job->count;) {
      filling f = start_filling(&a.table, TC_ROW_ADDRESSES + 1);
      for (; i < job->count && has_room(&f, 0); i++)
        if (tensors[i]->dtype == dtype) add_row(&f, 1, &tensors[i]);
      if (a.table.rows && !tc_gpu_launch(c, gpu, &kernel, f.grid, &a)) return false;
      a.partials += f.grid.x * partial_size;
    }
  }
  tc_kernel kernel = norm_kernel(tensors[0]->dtype, compute, order);
  a.table.rows = 0;
  a.partials = partials;
  a.partial_count = (uint32_t)blocks;
  return tc_gpu_launch(c, gpu, &kernel, (tc_grid){1, 1, threads_for(blocks)}, &a);
}
