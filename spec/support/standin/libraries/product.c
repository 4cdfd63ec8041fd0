#include "libraries/product.h"

#include "floats.h"

#include <stdlib.h>

size_t si_element_size(cudaDataType type) { return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2; }

static si_format format_of(cudaDataType type) { return type == CUDA_R_16F ? SI_HALF : SI_BFLOAT; }

/* One matrix of a batch, checked and found on the host. */
typedef struct {
  const si_matrix *matrix;
  uint8_t *origin;
  CUdeviceptr start, end;
  bool dense;
} view;

static CUresult open_view(CUcontext context, const char *name, int64_t batch, view *v) {
  const si_matrix *m = v->matrix;
  int64_t size = (int64_t)si_element_size(m->type);
  int64_t down = (m->rows - 1) * m->row_step, across = (m->columns - 1) * m->column_step;
  int64_t before = (down < 0 ? -down : 0) + (across < 0 ? -across : 0), count = llabs(down) + llabs(across) + 1;
  CUdeviceptr start = m->address + (CUdeviceptr)((batch * m->batch_step - before) * size);
  size_t extent = (size_t)(count * size);
  uint8_t *bytes = si_reach(context, start, extent);
  if (!bytes) return si_report(CUDA_ERROR_ILLEGAL_ADDRESS, "cuBLAS operand %s: %s", name, si_explain(start, extent));
  if (start % (size_t)size) return si_report(CUDA_ERROR_MISALIGNED_ADDRESS, "cuBLAS operand %s is not aligned", name);
  *v = (view){m, bytes + before * size, start, start + extent, count == m->rows * m->columns};
  return CUDA_SUCCESS;
}

/* Matrices with gaps may interleave without touching. */
static bool overlap(const view *x, const view *y) {
  return x->start == y->start || (x->dense && y->dense && x->start < y->end && y->start < x->end);
}

static void *element(const view *v, int64_t row, int64_t column) {
  const si_matrix *m = v->matrix;
  return v->origin + (row * m->row_step + column * m->column_step) * (int64_t)si_element_size(m->type);
}

double si_load(const void *p, cudaDataType type) {
  if (type == CUDA_R_64F) return *(const double *)p;
  return type == CUDA_R_32F ? *(const float *)p : si_widen(*(const uint16_t *)p, format_of(type));
}

void si_store(void *p, cudaDataType type, double x) {
  if (type == CUDA_R_64F)
    *(double *)p = x;
  else if (type == CUDA_R_32F)
    *(float *)p = (float)x;
  else
    *(uint16_t *)p = si_narrow(x, format_of(type));
}

static double get(const view *v, int64_t row, int64_t column) {
  return si_load(element(v, row, column), v->matrix->type);
}
static void put(const view *v, int64_t row, int64_t column, double x) {
  si_store(element(v, row, column), v->matrix->type, x);
}

static double factor(const si_product *p, const view *v, int64_t row, int64_t column) {
  double x = get(v, row, column);
  if (v->matrix->type != CUDA_R_32F || !isfinite(x)) return x;
  return si_f32(si_f32_bits((float)x) & UINT32_MAX << (23 - p->fraction_bits));
}

/* Sums in T, as the device does. With beta zero, c is never read. */
#define MULTIPLY(name, T, fused)                                                                                       \
  static void name(const si_product *p, const view *a, const view *b, const view *c, const view *bias,                 \
                   int64_t depth) {                                                                                    \
    typedef T real;                                                                                                    \
    int64_t rows = p->c.rows;                                                                                          \
    real *sums = si_calloc((size_t)(rows * (depth + 1)) * sizeof *sums), *packed = sums + rows;                        \
    for (int64_t k = 0; k < depth; k++)                                                                                \
      for (int64_t i = 0; i < rows; i++) packed[k * rows + i] = (real)factor(p, a, i, k);                              \
    for (int64_t j = 0; j < p->c.columns; j++) {                                                                       \
      memset(sums, 0, (size_t)rows * sizeof *sums);                                                                    \
      for (int64_t k = 0; k < depth; k++) {                                                                            \
        real x = (real)factor(p, b, k, j);                                                                             \
        for (int64_t i = 0; i < rows; i++) sums[i] = fused(packed[k * rows + i], x, sums[i]);                          \
      }                                                                                                                \
      for (int64_t i = 0; i < rows; i++)                                                                               \
        put(c, i, j,                                                                                                   \
            (real)p->alpha *sums[i] + (p->beta == 0 ? 0 : (real)p->beta * (real)get(c, i, j)) +                        \
                (p->bias.rows ? (real)get(bias, i, 0) : 0));                                                           \
    }                                                                                                                  \
    free(sums);                                                                                                        \
  }

MULTIPLY(multiply_floats, float, fmaf)
MULTIPLY(multiply_doubles, double, fma)

static int64_t bytes_of(const si_matrix *m) { return m->rows * m->columns * (int64_t)si_element_size(m->type); }

CUresult si_run_product(CUcontext context, void *payload) {
  const si_product *p = payload;
  int64_t depth = p->alpha == 0 ? 0 : p->a.columns;
  for (int64_t batch = 0; batch < p->batches; batch++) {
    view a = {.matrix = &p->a}, b = {.matrix = &p->b}, c = {.matrix = &p->c}, bias = {.matrix = &p->bias};
    SI_TRY(open_view(context, "C", batch, &c));
    if (p->bias.rows) SI_TRY(open_view(context, "bias", 0, &bias));
    si_counters.bytes_read += bytes_of(&p->bias);
    if (depth > 0) {
      SI_TRY(open_view(context, "A", batch, &a));
      SI_TRY(open_view(context, "B", batch, &b));
      if (overlap(&a, &c) || overlap(&b, &c))
        return si_report(CUDA_ERROR_LAUNCH_FAILED, "a cuBLAS result overlaps one of its factors");
      si_counters.bytes_read += bytes_of(&p->a) + bytes_of(&p->b);
    }
    if (p->beta != 0) si_counters.bytes_read += bytes_of(&p->c);
    si_counters.bytes_written += bytes_of(&p->c);
    (p->c.type == CUDA_R_64F ? multiply_doubles : multiply_floats)(p, &a, &b, &c, &bias, depth);
  }
  return CUDA_SUCCESS;
}
