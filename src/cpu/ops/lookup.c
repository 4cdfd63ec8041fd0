/* A long tensor of 8- or 16-bit elements repeats few bit patterns, or codes. The program runs once on each code that
   may occur, and the elements then look their results up. */
#include "cpu/ops/lookup.h"

#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/kernels.h"

#include <stdlib.h>

enum {
  MIN_USES = 8,      /* of an entry of the table, on average */
  MIN_COUNT = 16384, /* elements */
  SAMPLE = 256,      /* the first elements, which often show already that a table would be too large */
  PARTS = 16,        /* into which the search for the range is divided */
  SIGN = 0x8000
};

/* Consecutive codes. */
typedef struct span {
  int64_t first, count;
} span;

typedef struct lookup {
  const tc_map_job *job;
  int operand; /* the one input that is a tensor */
  int64_t in_size, out_size;
  char *table;
  tc_code_range part[PARTS];
} lookup;

static void widen_range(tc_code_range *r, tc_code_range other) {
  for (int k = 0; k < 2; k++) {
    if (other.low[k] < r->low[k]) r->low[k] = other.low[k];
    if (other.high[k] > r->high[k]) r->high[k] = other.high[k];
  }
}

static void find_ranges(void *context, int64_t begin, int64_t end) {
  lookup *l = context;
  const int16_t *codes = (const int16_t *)l->job->iter.operand[l->operand].data;
  for (int64_t i = begin, n = l->job->iter.numel; i < end; i++)
    l->part[i] = tc_cpu_kernels.code_range(n * (i + 1) / PARTS - n * i / PARTS, codes + n * i / PARTS);
}

/* Sets a span for the codes without the sign bit and one for those with it, and tells whether they repay a table. */
static bool split_range(tc_code_range r, int64_t numel, span *spans) {
  for (int k = 0; k < 2; k++) {
    int first = r.low[!k] + SIGN;
    spans[k] = (span){first + k * SIGN, r.high[k] < 0 ? 0 : r.high[k] - first + 1};
  }
  return (spans[0].count + spans[1].count) * MIN_USES <= numel;
}

static bool find_spans(tc_call *c, lookup *l, span *spans) {
  int64_t n = l->job->iter.numel;
  if (l->in_size == 1) {
    spans[0] = (span){0, 256};
    spans[1] = (span){0, 0};
    return true;
  }
  tc_code_range r = tc_cpu_kernels.code_range(SAMPLE, (const int16_t *)l->job->iter.operand[l->operand].data);
  if (!split_range(r, n, spans)) return false;
  tc_parallel(c->state, n / 2, PARTS, find_ranges, l);
  for (int i = 0; i < PARTS; i++) widen_range(&r, l->part[i]);
  return split_range(r, n, spans);
}

static void fill_table(tc_call *c, const lookup *l, span s, void *codes) {
  if (s.count == 0) return;
  for (int64_t i = 0; l->in_size == 1 && i < s.count; i++) ((uint8_t *)codes)[i] = (uint8_t)(s.first + i);
  for (int64_t i = 0; l->in_size == 2 && i < s.count; i++) ((uint16_t *)codes)[i] = (uint16_t)(s.first + i);
  tc_map_job job = *l->job;
  job.guard = NULL;
  job.iter.numel = job.iter.size[0] = s.count;
  job.iter.operand[0].data = l->table + s.first * l->out_size;
  job.iter.operand[l->operand].data = codes;
  tc_cpu_map(c, TC_CPU, &job);
}

static void look_up(void *context, int64_t begin, int64_t end) {
  const lookup *l = context;
  const tc_operand *o = l->job->iter.operand;
  tc_cpu_kernels.look_up[l->in_size][l->out_size](end - begin, o[0].data + begin * l->out_size,
                                                  o[l->operand].data + begin * l->in_size, l->table);
}

/* The only input that is a tensor, if it is narrow, and it and the only output are contiguous; or else 0. */
static int sole_input(const tc_map_job *job) {
  const tc_iter *iter = &job->iter;
  int found = 0;
  if (job->program->output_count > 1 || iter->ndim > 1 || iter->operand[0].stride[0] != 1) return 0;
  for (int i = 1; i < iter->count; i++) {
    const tc_operand *o = &iter->operand[i];
    if (!o->data) continue;
    if (found || o->stride[0] != 1 || tc_dtype_size(o->dtype) > 2) return 0;
    found = i;
  }
  return found;
}

bool tc_map_by_lookup(tc_call *c, const tc_map_job *job) {
  int operand = job->iter.numel >= MIN_COUNT ? sole_input(job) : 0;
  if (!operand) return false;
  lookup l = {.job = job,
              .operand = operand,
              .in_size = (int64_t)tc_dtype_size(job->iter.operand[operand].dtype),
              .out_size = (int64_t)tc_dtype_size(job->iter.operand[0].dtype)};
  span spans[2];
  if (!find_spans(c, &l, spans)) return false;
  int64_t entries = (int64_t)1 << 8 * l.in_size;
  l.table = malloc((size_t)(entries * (l.out_size + l.in_size)));
  if (!l.table) return false;
  for (int k = 0; k < 2; k++) fill_table(c, &l, spans[k], l.table + entries * l.out_size);
  tc_parallel(c->state, TC_LOOKUP_COST * job->iter.numel, job->iter.numel, look_up, &l);
  free(l.table);
  return true;
}
