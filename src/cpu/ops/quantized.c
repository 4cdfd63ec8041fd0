/* Shares the work on a quantized matrix among threads, by panels. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

enum {
  BAND_BYTES = 1 << 18, /* of a product's input, which stays in the L2 cache while the panels go by */
  BAND_UNIT = 8         /* rows that fill every tile */
};

static char *element_at(const tc_quantized_job *job, const char *matrix, int64_t row, int64_t column) {
  return (char *)matrix + (row * job->columns + column) * (int64_t)tc_dtype_size(job->dtype);
}

static void convert(int64_t n, void *to, tc_dtype to_dtype, const void *from, tc_dtype from_dtype) {
  if (to_dtype == from_dtype)
    memcpy(to, from, (size_t)n * sizeof(float));
  else
    tc_cpu_kernels.cast[from_dtype][to_dtype](n, to, from);
}

/* As many groups as fit in TC_MAX_GROUP columns are transposed at a time. */
static void quantize_panels(void *context, int64_t begin, int64_t end) {
  const tc_quantized_job *job = context;
  _Alignas(64) float by_rows[TC_PANEL_ROWS][TC_MAX_GROUP], by_columns[TC_MAX_GROUP][TC_PANEL_ROWS];
  for (int64_t panel = begin; panel < end; panel++) {
    for (int64_t first = 0, groups; first < job->groups; first += groups) {
      groups = tc_int_min(TC_MAX_GROUP / job->group, job->groups - first);
      int64_t width = groups * job->group, columns = tc_int_min(width, job->columns - first * job->group);
      int64_t rows = tc_int_min(TC_PANEL_ROWS, job->rows - panel * TC_PANEL_ROWS);
      for (int64_t r = 0; r < rows; r++)
        convert(columns, by_rows[r], TC_FLOAT32,
                element_at(job, job->in, panel * TC_PANEL_ROWS + r, first * job->group), job->dtype);
      if (rows < TC_PANEL_ROWS || columns < width) memset(by_columns, 0, sizeof by_columns);
      tc_move(sizeof(float), (tc_plane){(char *)by_columns, 1, TC_PANEL_ROWS},
              (tc_plane){(char *)by_rows, TC_MAX_GROUP, 1}, rows, columns);
      for (int64_t g = 0; g < groups; g++)
        tc_cpu_kernels.quantized.quantize_block(job, tc_block_at(job, panel, first + g), by_columns[g * job->group]);
    }
  }
}

/* Writes some rows of a panel to the result, from its row `target` on. */
static void dequantize_rows(const tc_quantized_job *job, int64_t row, int64_t rows, int64_t target) {
  _Alignas(64) float by_rows[TC_PANEL_ROWS][TC_MAX_GROUP], by_columns[TC_MAX_GROUP][TC_PANEL_ROWS];
  for (int64_t first = 0, groups; first < job->groups; first += groups) {
    groups = tc_int_min(TC_MAX_GROUP / job->group, job->groups - first);
    int64_t columns = tc_int_min(groups * job->group, job->columns - first * job->group);
    for (int64_t g = 0; g < groups; g++)
      tc_cpu_kernels.quantized.dequantize_block(job, by_columns[g * job->group],
                                                tc_block_at(job, row / TC_PANEL_ROWS, first + g));
    tc_move(sizeof(float), (tc_plane){(char *)by_rows, 1, TC_MAX_GROUP},
            (tc_plane){(char *)&by_columns[0][row % TC_PANEL_ROWS], TC_PANEL_ROWS, 1}, columns, rows);
    for (int64_t r = 0; r < rows; r++)
      convert(columns, element_at(job, job->out, target + r, first * job->group), job->dtype, by_rows[r], TC_FLOAT32);
  }
}

static void dequantize_panels(void *context, int64_t begin, int64_t end) {
  const tc_quantized_job *job = context;
  for (int64_t row = begin * TC_PANEL_ROWS; row < end * TC_PANEL_ROWS; row += TC_PANEL_ROWS)
    dequantize_rows(job, row, tc_int_min(TC_PANEL_ROWS, job->count - row), row);
}

static void look_up(void *context, int64_t begin, int64_t end) {
  const tc_quantized_job *job = context;
  for (int64_t i = begin; i < end; i++) dequantize_rows(job, job->ids[i] - 1, 1, i);
}

typedef struct product {
  const tc_quantized_job *job;
  tc_rounded_input x;
  int64_t panels, band;
} product;

static void round_rows(void *context, int64_t begin, int64_t end) {
  const product *p = context;
  for (int64_t row = begin; row < end; row++) tc_cpu_kernels.quantized.round_row(p->job, &p->x, row);
}

/* Items count the panels of one band after another. */
static void project_panels(void *context, int64_t begin, int64_t end) {
  const product *p = context;
  for (int64_t panels; begin < end; begin += panels) {
    int64_t panel = begin % p->panels, row = begin / p->panels * p->band;
    panels = tc_int_min(p->panels - panel, end - begin);
    tc_cpu_kernels.quantized.project(p->job, &p->x, panel, panels, row, tc_int_min(p->band, p->job->count - row));
  }
}

static bool project(tc_call *c, const tc_quantized_job *job) {
  product p = {.job = job, .panels = tc_ceil_div(job->rows, TC_PANEL_ROWS)};
  int64_t groups = job->count * job->groups, bytes = groups * job->group * (int64_t)sizeof(int16_t);
  p.band = tc_round_up(tc_ceil_div(job->count, tc_ceil_div(bytes, BAND_BYTES)), BAND_UNIT);
  tc_scope scope = tc_scope_open(c);
  p.x.values = tc_workspace(c, TC_CPU, (size_t)bytes + (size_t)groups * sizeof(float));
  if (p.x.values) {
    p.x.scales = (float *)(p.x.values + groups * job->group);
    tc_parallel(c->state, bytes, job->count, round_rows, &p);
    tc_parallel(c->state, job->rows * job->columns / 16 * (tc_int_min(job->count, 1024) + 7),
                tc_ceil_div(job->count, p.band) * p.panels, project_panels, &p);
  }
  tc_scope_close(c, scope, NULL);
  return p.x.values;
}

bool tc_cpu_quantized(tc_call *c, tc_device device, const tc_quantized_job *job) {
  (void)device;
  if (job->step == TC_PROJECT) return project(c, job);
  if (job->ids)
    tc_parallel(c->state, job->count * job->columns * TC_PANEL_ROWS, job->count, look_up, (void *)job);
  else
    tc_parallel(c->state, job->count * job->columns * 4, tc_ceil_div(job->count, TC_PANEL_ROWS),
                job->step == TC_QUANTIZE ? quantize_panels : dequantize_panels, (void *)job);
  return true;
}
