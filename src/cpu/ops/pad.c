/* Padding and triangles, a row of the result at a time. Along each axis, padding has three pieces: the margin before,
   the input and the margin after. Within a piece, the source moves by a constant step. */
#include "backend/jobs/pad.h"

#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/ops/tiles.h"

enum { BEFORE, INSIDE, AFTER, PIECES };
enum {
  SEGMENT = 16384,   /* cells of a row in one task */
  SHORT_BYTES = 256, /* of a cell at most, and of a row that is filled whole */
  TURNED_ROWS = 32   /* taken together from a transposed input */
};

/* Padded position i, from `begin` to before `end`, is a copy of position origin + step i. */
typedef struct piece {
  int64_t begin, end, origin, step;
} piece;

typedef struct axis {
  int64_t written, stride; /* the result's size, and the input's stride in bytes */
  bool is_plain;           /* it gets no padding */
  piece piece[PIECES];
} axis;

typedef struct padding {
  const tc_pad_job *job;
  int last;     /* the axis along a row; there is at least one before it */
  int64_t cell; /* bytes that move together: an element, or short last dimensions that get no padding */
  int64_t rows;
  axis axis[TC_MAX_DIMS + 1];
} padding;

static axis axis_of(const tc_pad_job *job, const tc_pad_axis *a) {
  int64_t low = tc_int_min(tc_int_max(a->before, 0), a->padded_size);
  int64_t high = tc_int_min(tc_int_max(a->before + a->length, low), a->padded_size);
  int64_t origin = a->start - a->before, last = a->start + a->length - 1;
  piece before = {0, low, origin + a->length, 1}, after = {high, a->padded_size, origin - a->length, 1};
  if (job->mode == TC_PAD_REFLECT) {
    before = (piece){0, low, 2 * a->start - origin, -1};
    after = (piece){high, a->padded_size, 2 * last - origin, -1};
  } else if (job->mode == TC_PAD_REPLICATE) {
    before = (piece){0, low, a->start, 0};
    after = (piece){high, a->padded_size, last, 0};
  }
  return (axis){.written = job->backward ? a->size : a->padded_size,
                .stride = a->stride * (int64_t)tc_dtype_size(job->dtype),
                .is_plain = tc_is_plain_axis(a),
                .piece = {before, {low, high, origin, 1}, after}};
}

TC_INLINE piece clipped(piece p, int64_t begin, int64_t end) {
  p.begin = tc_int_max(p.begin, begin);
  p.end = tc_int_max(p.begin, tc_int_min(p.end, end));
  return p;
}

/* The part of a piece that copies positions from `begin` to before `end`. */
static piece copies_of(piece p, int64_t begin, int64_t end) {
  if (p.step > 0) return clipped(p, begin - p.origin, end - p.origin);
  if (p.step < 0) return clipped(p, p.origin - end + 1, p.origin - begin + 1);
  return p.origin >= begin && p.origin < end ? p : clipped(p, 0, 0);
}

/* Moves `offset` to the source of padded position i. False if it has the constant. */
static inline bool find_source(const padding *p, const axis *a, int64_t i, int64_t *offset) {
  int k = (i >= a->piece[INSIDE].begin) + (i >= a->piece[INSIDE].end);
  *offset += (a->piece[k].origin + a->piece[k].step * i) * a->stride;
  return k == INSIDE || p->job->mode != TC_PAD_CONSTANT;
}

/* Sets `bytes` of each row to the constant. */
TC_INLINE void fill(const padding *p, char *to, int64_t bytes, int64_t rows, int64_t pitch) {
  int64_t size = (int64_t)tc_dtype_size(p->job->dtype);
  int shift = __builtin_ctzll((uint64_t)size);
  tc_move(size, (tc_plane){to, 1, pitch >> shift}, (tc_plane){(char *)&p->job->value, 0, 0}, bytes >> shift, rows);
}

/* Writes one piece of `rows` rows, whose sources are `row_step` bytes apart. */
TC_INLINE void copy_cells(const padding *p, piece s, char *to, const char *from, int64_t rows, int64_t row_step) {
  const axis *a = &p->axis[p->last];
  int64_t cell = p->cell, n = s.end - s.begin, step = s.step * a->stride, pitch = a->written * cell;
  tc_plane target = {to + s.begin * cell, 1, pitch};
  tc_plane source = {(char *)from + (s.origin + s.step * s.begin) * a->stride, 1, row_step};
  if (cell == (int64_t)tc_dtype_size(p->job->dtype)) {
    int shift = __builtin_ctzll((uint64_t)cell);
    tc_move(cell, (tc_plane){target.data, 1, a->written}, (tc_plane){source.data, step >> shift, row_step >> shift}, n,
            rows);
  } else if (step == cell) {
    tc_move(1, target, source, n * cell, rows);
  } else if (n < rows) {
    for (int64_t i = 0; i < n; i++)
      tc_move(1, tc_plane_at(target, 1, i * cell, 0), tc_plane_at(source, 1, i * step, 0), cell, rows);
  } else {
    for (int64_t y = 0; y < rows; y++)
      tc_move(1, (tc_plane){target.data + y * pitch, 1, cell}, (tc_plane){source.data + y * row_step, 1, step}, cell,
              n);
  }
}

/* Writes columns `first` to before `end` of some rows. With no source, they are constant. */
static void pad_rows(const padding *p, char *to, const char *from, int64_t rows, int64_t row_step, int64_t first,
                     int64_t end) {
  const axis *a = &p->axis[p->last];
  int64_t cell = p->cell, pitch = a->written * cell;
  bool is_constant = p->job->mode == TC_PAD_CONSTANT;
  /* Short rows are filled whole, which is one run, and not margin by margin. */
  bool fills_all = is_constant && end - first == a->written && (!from || pitch <= SHORT_BYTES);
  if (fills_all) fill(p, to, rows * pitch, 1, 0);
  for (int i = 0; i < PIECES; i++) {
    int k = (INSIDE + i) % PIECES;
    piece s = clipped(a->piece[k], first, end);
    if (s.begin == s.end) continue;
    if (from && (k == INSIDE || !is_constant))
      copy_cells(p, s, to, from, rows, row_step);
    else if (!fills_all)
      fill(p, to + s.begin * cell, (s.end - s.begin) * cell, rows, pitch);
  }
}

/* Rows are taken together while they lie in one piece, and fit the L1 cache. */
static void pad_segments(void *context, int64_t begin, int64_t end) {
  const padding *p = context;
  const axis *down = &p->axis[p->last - 1], *along = down + 1;
  int64_t pitch = along->written * p->cell,
          at_once = tc_int_max(along->stride > p->cell ? TURNED_ROWS : 1, (int64_t)sizeof(tc_buffer) / pitch);
  while (begin < end) {
    int64_t row = begin % p->rows, first = begin / p->rows * SEGMENT, y = row % down->written, offset = 0;
    int64_t stop = tc_int_min(down->written, y + end - begin), last = tc_int_min(first + SEGMENT, along->written);
    char *plane = p->job->out + (row - y) * pitch;
    bool has_source = true;
    for (int64_t d = p->last - 2, rest = row / down->written; d > 0; rest /= p->axis[d--].written)
      has_source &= find_source(p, &p->axis[d], rest % p->axis[d].written, &offset);
    begin += stop - y;
    for (int k = 0; k < PIECES; k++) {
      piece s = clipped(down->piece[k], y, stop);
      bool copies = has_source && (k == INSIDE || p->job->mode != TC_PAD_CONSTANT);
      for (int64_t i = s.begin; i < s.end; i += at_once)
        pad_rows(p, plane + i * pitch, copies ? p->job->in + offset + (s.origin + s.step * i) * down->stride : NULL,
                 tc_int_min(at_once, s.end - i), s.step * down->stride, first, last);
    }
  }
}

#define ADD_CELLS(T)                                                                                                   \
  static void add_cells_##T(piece s, T *sums, const T *g, int64_t width) {                                             \
    for (int64_t i = s.begin; i < s.end; i++)                                                                          \
      for (int64_t j = 0; j < width; j++) sums[(s.origin + s.step * i) * width + j] += g[i * width + j];               \
  }
ADD_CELLS(float)
ADD_CELLS(double)

/* Adds to a row of sums each padded row that copies it. `at` is its position, and `g` is settled before axis d. */
static void add_copies(const padding *p, int d, const int64_t *at, char *sums, const char *g, const piece *columns) {
  tc_dtype dtype = p->job->dtype;
  int64_t width = p->cell >> (dtype == TC_FLOAT32 ? 2 : 3);
  for (int k = 0; k < PIECES; k++) {
    piece s = d < p->last ? copies_of(p->axis[d].piece[k], at[d], at[d] + 1) : columns[k];
    if (s.begin == s.end) continue;
    if (d < p->last) {
      for (int64_t i = s.begin; i < s.end; i++) add_copies(p, d + 1, at, sums, g + i * p->axis[d].stride, columns);
    } else if (k == INSIDE) {
      char *to = sums + (s.origin + s.begin) * p->cell;
      tc_cpu_kernels.op[TC_OP_add][dtype]((s.end - s.begin) * width, to, to, g + s.begin * p->cell, NULL);
    } else if (dtype == TC_FLOAT32) {
      add_cells_float(s, (float *)sums, (const float *)g, width);
    } else {
      add_cells_double(s, (double *)sums, (const double *)g, width);
    }
  }
}

static void sum_segments(void *context, int64_t begin, int64_t end) {
  const padding *p = context;
  const axis *down = &p->axis[p->last - 1], *along = down + 1;
  while (begin < end) {
    int64_t row = begin % p->rows, first = begin / p->rows * SEGMENT, at[TC_MAX_DIMS + 1] = {0};
    int64_t last = tc_int_min(first + SEGMENT, along->written), *y = &at[p->last - 1];
    for (int64_t d = p->last - 1, rest = row; d > 0; rest /= p->axis[d--].written) at[d] = rest % p->axis[d].written;
    piece columns[PIECES];
    for (int k = 0; k < PIECES; k++) columns[k] = copies_of(along->piece[k], first, last);
    int d = 0;
    const char *g = p->job->in;
    for (; d < p->last - 1 && p->axis[d].is_plain; d++) g += at[d] * p->axis[d].stride;
    for (; *y < down->written && begin < end; ++*y, row++, begin++) {
      char *sums = p->job->out + row * along->written * p->cell;
      memset(sums + first * p->cell, 0, (size_t)((last - first) * p->cell));
      add_copies(p, d, at, sums, g, columns);
    }
  }
}

bool tc_cpu_pad(tc_call *c, tc_device device, const tc_pad_job *job) {
  (void)device;
  int64_t size = (int64_t)tc_dtype_size(job->dtype);
  tc_pad_axis merged[TC_MAX_DIMS];
  int count = tc_merge_pad_axes(job, merged);
  bool has_cells = count > 1 && tc_is_plain_axis(merged) && merged->stride == 1 && merged->size <= SHORT_BYTES / size;
  padding p = {.job = job, .last = count - has_cells, .cell = has_cells ? merged->size * size : size, .rows = 1};
  p.axis[0] = axis_of(job, &(tc_pad_axis){.size = 1, .padded_size = 1, .length = 1});
  for (int d = 1; d <= p.last; d++) p.axis[d] = axis_of(job, &merged[count - d]);
  for (int d = 1; d < p.last; d++) p.rows *= p.axis[d].written;
  int64_t length = p.axis[p.last].written;
  tc_parallel(c->state, p.rows * length * (p.cell / size), p.rows * tc_ceil_div(length, SEGMENT),
              job->backward ? sum_segments : pad_segments, &p);
  return true;
}

static void triangle_rows(void *context, int64_t begin, int64_t end) {
  const tc_triangle_job *job = context;
  int64_t size = (int64_t)tc_dtype_size(job->dtype), pitch = job->columns * size;
  for (int64_t i = begin, y = begin % job->rows; i < end; i++, y = y + 1 == job->rows ? 0 : y + 1) {
    int64_t edge = tc_int_min(tc_int_max(y + job->offset + job->is_lower, 0), job->columns) * size;
    int64_t kept = job->is_lower ? edge : pitch - edge, start = i * pitch + (job->is_lower ? 0 : edge);
    if (job->in != job->out)
      tc_move(1, (tc_plane){job->out + start, 1, 0}, (tc_plane){(char *)job->in + start, 1, 0}, kept, 1);
    memset(job->out + i * pitch + (job->is_lower ? edge : 0), 0, (size_t)(pitch - kept));
  }
}

bool tc_cpu_triangle(tc_call *c, tc_device device, const tc_triangle_job *job) {
  (void)device;
  int64_t rows = job->batch * job->rows;
  tc_parallel(c->state, rows * job->columns, rows, triangle_rows, (void *)job);
  return true;
}
