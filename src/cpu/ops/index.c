/* Checks of integers, and the reads and writes that follow checked positions. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/ops/tiles.h"
#include "portable/convert.h"

/* Also says whether every value is positive. */
static bool check(tc_call *c, const tc_check_job *job, bool *positive) {
  int64_t high = job->condition == TC_NONZERO ? INT64_MAX : job->limit;
  int64_t low = job->condition == TC_NONZERO ? INT64_MIN : job->condition == TC_INDEX ? -job->limit : 1;
  tc_tiling tiling = tc_tile_in_order(&job->iter, TC_TILE);
  _Alignas(64) int64_t buffer[TC_TILE];
  tc_tile tile;
  *positive = true;
  TC_FOR_TILES(&tiling, &tile, 0, tiling.count) {
    tc_plane p = tc_tile_plane(&tiling, &tile, 0);
    const int64_t *values = tc_read(buffer, TC_INT64, &p, job->iter.operand[0].dtype, tile.columns, tile.rows);
    *positive = *positive && tc_cpu_kernels.within(tile.columns * tile.rows, values, 1, high);
    if (*positive || tc_cpu_kernels.within(tile.columns * tile.rows, values, low, high)) continue;
    while (tc_cpu_kernels.within(1, values, low, high)) values++;
    return tc_fail_check(c, job->condition, *values, job->limit);
  }
  return true;
}

bool tc_cpu_check(tc_call *c, tc_device device, const tc_check_job *job) {
  (void)device;
  bool positive;
  return check(c, job, &positive);
}

enum { DENSE, INDEXED, POSITIONS };

/* One row of a tile. Strides count elements. */
typedef struct line {
  char *dense, *indexed;
  const int64_t *position;
  int64_t n, dense_stride, indexed_stride, position_stride, step, limit;
  bool is_plain; /* the positions lie side by side, and none counts from the end */
} line;

static inline int64_t distance(const line *l, int64_t i) {
  int64_t position = l->position[i * l->position_stride];
  return (position < 0 ? position + l->limit : position - 1) * l->step;
}

typedef void line_kernel(line l);

/* The same loop three times, from the most usual case to the most general. */
#define LINE_KERNEL(name, T, statement)                                                                                \
  static void name(line l) {                                                                                           \
    if (l.is_plain && l.dense_stride == 1 && l.indexed_stride == 0 && l.step == 1) {                                   \
      _Pragma("GCC unroll 8") for (int64_t i = 0; i < l.n; i++) {                                                      \
        T *dense = (T *)l.dense + i, *indexed = (T *)l.indexed + (l.position[i] - 1);                                  \
        statement;                                                                                                     \
      }                                                                                                                \
    } else if (l.is_plain) {                                                                                           \
      _Pragma("GCC unroll 2") for (int64_t i = 0; i < l.n; i++) {                                                      \
        T *dense = (T *)l.dense + i * l.dense_stride;                                                                  \
        T *indexed = (T *)l.indexed + (i * l.indexed_stride + (l.position[i] - 1) * l.step);                           \
        statement;                                                                                                     \
      }                                                                                                                \
    } else {                                                                                                           \
      for (int64_t i = 0; i < l.n; i++) {                                                                              \
        T *dense = (T *)l.dense + i * l.dense_stride;                                                                  \
        T *indexed = (T *)l.indexed + (i * l.indexed_stride + distance(&l, i));                                        \
        statement;                                                                                                     \
      }                                                                                                                \
    }                                                                                                                  \
  }
#define MOVES(T) LINE_KERNEL(gather_##T, T, *dense = *indexed) LINE_KERNEL(scatter_##T, T, *indexed = *dense)
#define ADDS(_, NAME, name, T, kind, compute, grad, digits, read, write, ...)                                          \
  LINE_KERNEL(add_##NAME, T, *indexed = (T)write(read(*indexed) + read(*dense), false))
#define ADDITION(_, NAME, ...) [TC_##NAME] = add_##NAME,
#define REDUCTIONS(T)                                                                                                  \
  LINE_KERNEL(prod_##T, T, *indexed *= *dense)                                                                         \
  LINE_KERNEL(min_##T, T, *indexed = *dense != *dense ? *dense : *dense < *indexed ? *dense : *indexed)                \
  LINE_KERNEL(max_##T, T, *indexed = *dense != *dense ? *dense : *dense > *indexed ? *dense : *indexed)
#define REDUCTION(name)                                                                                                \
  { [TC_INT64] = name##_int64_t, [TC_FLOAT32] = name##_float, [TC_FLOAT64] = name##_double }

/* clang-format off */
MOVES(uint8_t) MOVES(uint16_t) MOVES(uint32_t) MOVES(uint64_t)
TC_DTYPES(ADDS, )
REDUCTIONS(int64_t) REDUCTIONS(float) REDUCTIONS(double)

/* By the size of an element, and by dtype. */
static line_kernel *const gathers[] = {[1] = gather_uint8_t, [2] = gather_uint16_t, [4] = gather_uint32_t, [8] = gather_uint64_t};
static line_kernel *const scatters[] = {[1] = scatter_uint8_t, [2] = scatter_uint16_t, [4] = scatter_uint32_t, [8] = scatter_uint64_t};
static line_kernel *const reductions[][TC_DTYPE_COUNT] = {
  [TC_SUM] = {TC_DTYPES(ADDITION, )}, [TC_PROD] = REDUCTION(prod), [TC_MIN] = REDUCTION(min), [TC_MAX] = REDUCTION(max)};
static const tc_op_id row_ops[] = {[TC_SUM] = TC_OP_add, [TC_PROD] = TC_OP_mul, [TC_MIN] = TC_OP_minimum, [TC_MAX] = TC_OP_maximum};
/* clang-format on */

typedef enum index_mode { GATHER, SCATTER, REDUCE } index_mode;

typedef struct indexing {
  const tc_index_job *job;
  index_mode mode;
  tc_dtype dtype;
  bool positive; /* no position counts from the end */
  tc_tiling tiling;
} indexing;

/* What reduces one row into another, or NULL. A sum of bools is their maximum. */
static tc_op_kernel *row_kernel(const indexing *x) {
  if (x->dtype == TC_BOOL) return tc_cpu_kernels.op[TC_OP_maximum][TC_UINT8];
  return tc_cpu_kernels.op[row_ops[x->job->reducer]][x->dtype];
}

/* Whether a line has one position, and a kernel that takes it whole. */
static bool moves_rows(const indexing *x) {
  const tc_operand *o = x->job->iter.operand;
  if (o[POSITIONS].stride[0] != 0 || o[INDEXED].stride[0] != 1) return false;
  if (x->mode == REDUCE && !row_kernel(x)) return false;
  return o[DENSE].stride[0] == 1 || x->mode == SCATTER;
}

static void move_row(const indexing *x, const line *l) {
  size_t size = tc_dtype_size(x->dtype);
  char *indexed = l->indexed + distance(l, 0) * (int64_t)size;
  if (x->mode == GATHER)
    memcpy(l->dense, indexed, (size_t)l->n * size);
  else if (x->mode == REDUCE)
    row_kernel(x)(l->n, indexed, indexed, l->dense, NULL);
  else if (l->dense_stride == 1)
    memmove(indexed, l->dense, (size_t)l->n * size);
  else
    tc_move((int64_t)size, (tc_plane){indexed, 1, 0}, (tc_plane){l->dense, l->dense_stride, 0}, l->n, 1);
}

static line_kernel *choose_kernel(const indexing *x) {
  size_t size = tc_dtype_size(x->dtype);
  return x->mode == GATHER    ? gathers[size]
         : x->mode == SCATTER ? scatters[size]
                              : reductions[x->job->reducer][x->dtype];
}

/* Nothing passes through a buffer, so tiles are large. They are whole lines, so that writes keep their order. */
static tc_tiling tiling_of(const tc_iter *iter) {
  enum { CAPACITY = 4 * TC_TILE };
  int across = iter->ndim > 1 && iter->size[0] < CAPACITY;
  return tc_tile_as(iter, CAPACITY, across, CAPACITY / iter->size[0]);
}

static void index_tiles(void *context, int64_t begin, int64_t end) {
  const indexing *x = context;
  size_t size = tc_dtype_size(x->dtype);
  line_kernel *kernel = choose_kernel(x);
  bool rows = moves_rows(x);
  tc_tile tile;
  TC_FOR_TILES(&x->tiling, &tile, begin, end) {
    tc_plane dense = tc_tile_plane(&x->tiling, &tile, DENSE), indexed = tc_tile_plane(&x->tiling, &tile, INDEXED);
    tc_plane positions = tc_tile_plane(&x->tiling, &tile, POSITIONS);
    line l = {.n = tile.columns,
              .dense_stride = dense.column_stride,
              .indexed_stride = indexed.column_stride,
              .position_stride = positions.column_stride,
              .step = x->job->step,
              .limit = x->job->positions.limit,
              .is_plain = x->positive && positions.column_stride == 1};
    for (int64_t i = 0; i < tile.rows; i++) {
      l.dense = tc_plane_at(dense, size, 0, i).data;
      l.indexed = tc_plane_at(indexed, size, 0, i).data;
      l.position = (const int64_t *)tc_plane_at(positions, sizeof(int64_t), 0, i).data;
      if (rows)
        move_row(x, &l);
      else
        kernel(l);
    }
  }
}

static bool plan(tc_call *c, const tc_index_job *job, index_mode a, indexing *x) {
  *x = (indexing){.job = job, .mode = a, .dtype = job->iter.operand[INDEXED].dtype, .tiling = tiling_of(&job->iter)};
  return check(c, &job->positions, &x->positive);
}

static int64_t work_of(const indexing *x) { return x->job->iter.numel * (moves_rows(x) ? 1 : 4); }

bool tc_cpu_gather(tc_call *c, tc_device device, const tc_index_job *job) {
  (void)device;
  indexing x;
  if (!plan(c, job, GATHER, &x)) return false;
  tc_parallel(c->state, work_of(&x), x.tiling.count, index_tiles, &x);
  return true;
}

/* Positions may repeat, and then the order of the writes decides the result. So threads share a dimension that the
   indexed side has of its own: its bands have no element in common. */
typedef struct banding {
  const indexing *whole;
  int dim;
  int64_t width;
} banding;

/* Bands of the innermost dimension are this wide, so that each thread has whole cache lines and long runs. */
enum { INNER_BAND = 128 };

static banding choose_bands(const indexing *x) {
  const tc_iter *iter = &x->job->iter;
  banding best = {x, 0, iter->size[0]};
  for (int d = 0; d < iter->ndim; d++) {
    int64_t width = d == 0 ? INNER_BAND : 1;
    if (iter->operand[INDEXED].stride[d] &&
        tc_ceil_div(iter->size[d], width) > tc_ceil_div(iter->size[best.dim], best.width))
      best = (banding){x, d, width};
  }
  return best;
}

static void scatter_bands(void *context, int64_t begin, int64_t end) {
  const banding *b = context;
  tc_iter iter = b->whole->job->iter;
  int64_t first = begin * b->width;
  iter.size[b->dim] = tc_int_min(end * b->width, iter.size[b->dim]) - first;
  for (int k = 0; k < iter.count; k++) {
    tc_operand *o = &iter.operand[k];
    o->data += first * o->stride[b->dim] * (int64_t)tc_dtype_size(o->dtype);
  }
  indexing part = *b->whole;
  part.tiling = tiling_of(&iter);
  index_tiles(&part, 0, part.tiling.count);
}

bool tc_cpu_scatter(tc_call *c, tc_device device, const tc_index_job *job) {
  (void)device;
  indexing x;
  if (!plan(c, job, job->accumulate ? REDUCE : SCATTER, &x)) return false;
  banding b = choose_bands(&x);
  tc_parallel(c->state, work_of(&x), tc_ceil_div(job->iter.size[b.dim], b.width), scatter_bands, &b);
  return true;
}
