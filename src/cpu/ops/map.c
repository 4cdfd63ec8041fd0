/* Elementwise programs. All the steps run on one tile before the next is read, so registers never leave the cache. */
#include "core/threads.h"
#include "cpu/jobs.h"
#include "cpu/ops/lookup.h"
#include "cpu/ops/narrowing.h"
#include "cpu/ops/tiles.h"

#include <stdlib.h>

enum {
  REGISTER_BYTES = 32 << 10, /* for all the registers of a program */
  SMALL = 256,               /* elements that map_small takes */
  PIECE_BYTES = 2048,        /* of a number's buffer in a single step */
  COPY_RUN = 16384,          /* elements in a tile that is copied with no buffer */
  COPY_SIDE = 64,            /* of a square that is transposed with no buffer */
  LONG_ROW = 128,            /* bytes, which repay a loop of their own */
  LINE = 16                  /* rows in a transposed tile: a cache line of float32 */
};

typedef struct mapping {
  const tc_map_job *job;
  tc_tiling tiling;
  int64_t capacity;        /* of a buffer, in elements */
  tc_op_kernel *predicate; /* the last step as it stores a bool output, or NULL */
  tc_schedule schedule;
} mapping;

/* The cost of each operation, in additions. */
static const uint8_t op_cost[TC_OP_COUNT] = {
#define LOOP(name, arity, rules, ...) [TC_OP_##name] = (rules) & (TC_RULE_COSTLY | TC_RULE_DIVIDES) ? 8 : 1,
#define REAL(name, arity, rules, ...) [TC_OP_##name] = (rules)&TC_RULE_COSTLY ? 8 : 2,
#define INTEGER LOOP
#define LIBM(name, ...) [TC_OP_##name] = 8,
#define COMPOSED(...)
#include "elementwise/operations.def"
};

static int64_t cost_of(const tc_map_job *job) {
  int64_t cost = 0;
  for (int i = 0; i < job->program->step_count; i++) cost += op_cost[job->program->step[i].op];
  return tc_int_max(cost, 1);
}

/* A dimension along which some operand lies closer in memory than along the innermost; 0 if there is none. */
static int transposed_dimension(const tc_iter *iter) {
  for (int i = 0; i < iter->count; i++) {
    const int64_t *stride = iter->operand[i].stride;
    int closest = 0;
    for (int d = 1; d < iter->ndim; d++)
      if (stride[d] != 0 && llabs(stride[d]) < llabs(stride[closest])) closest = d;
    if (closest) return closest;
  }
  return 0;
}

/* Whether rows can share a tile with no more copying than they need alone: each operand is dense or broadcast. */
static bool rows_join(const tc_iter *iter) {
  for (int i = 0; i < iter->count; i++) {
    const int64_t *stride = iter->operand[i].stride;
    if (stride[0] == 1 && stride[1] != 0 && stride[1] != iter->size[0]) return false;
  }
  return true;
}

/* A batch of tiny matrices would give tiny tiles, so their rows are taken along the batch. False for other shapes. */
static bool tile_along_batch(const tc_iter *iter, int64_t capacity, tc_tiling *tiling) {
  enum { TINY = 49 };
  int d = 1;
  int64_t area = iter->size[0];
  while (d < iter->ndim && iter->size[d] < LINE) area *= iter->size[d++];
  if (d == 1 || d >= iter->ndim || area > tc_int_min(TINY, capacity / LINE)) return false;
  *tiling = tc_tile_as(iter, iter->size[0], d, capacity / area);
  return true;
}

/* Tiles of a transposed operand have at least `rows` rows, so that each line that is fetched is used whole. */
static tc_tiling choose_tiling(const tc_iter *iter, int64_t capacity, int64_t rows) {
  tc_tiling tiling;
  if (tile_along_batch(iter, capacity, &tiling)) return tiling;
  int across = iter->ndim > 1 ? transposed_dimension(iter) : 0;
  if (!across && iter->ndim > 1 && 2 * iter->size[0] <= capacity && rows_join(iter))
    return tc_tile_as(iter, iter->size[0], 1, capacity / iter->size[0]);
  if (!across) return tc_tile_in_order(iter, capacity);
  int64_t columns = tc_int_min(iter->size[0], capacity / tc_int_min(rows, iter->size[across]));
  return tc_tile_as(iter, columns, across, capacity / columns);
}

/* One thread's registers. */
typedef struct machine {
  const void *value[TC_REGISTER_COUNT];
  char *inputs, *constants, *steps; /* the buffers of each kind, `spacing` bytes apart */
  int64_t spacing;
  struct {
    const char *data;
    int64_t columns, rows;
  } loaded[TC_MAX_INPUTS];
} machine;

static void start_machine(const mapping *m, machine *vm, char *memory) {
  const tc_program *program = m->job->program;
  tc_dtype compute = m->job->compute;
  vm->spacing = m->capacity * (int64_t)tc_dtype_size(compute);
  vm->inputs = memory;
  vm->constants = vm->inputs + program->input_count * vm->spacing;
  vm->steps = vm->constants + program->constant_count * vm->spacing;
  vm->value[0] = NULL; /* what a step's unused operands name */
  memset(vm->loaded, 0, sizeof vm->loaded);
  for (int i = 0; i < program->step_count; i++)
    vm->value[TC_FIRST_STEP + i] = vm->steps + m->schedule.buffer[i] * vm->spacing;
  for (int i = 0; i < program->constant_count; i++) {
    tc_element constant;
    tc_cpu_kernels.cast[TC_FLOAT64][compute](1, &constant, &program->constant[i]);
    tc_fill(vm->constants + i * vm->spacing, compute, m->tiling.columns * m->tiling.rows, &constant);
    vm->value[TC_FIRST_CONSTANT + i] = vm->constants + i * vm->spacing;
  }
}

static bool is_output(const tc_program *program, int reg) {
  for (int i = 0; i < program->output_count; i++)
    if (program->output[i] == reg) return true;
  return false;
}

/* A broadcast input gives the same elements tile after tile, and is packed once. An input that is stored as it is,
   beside other outputs, is copied, because one of those may overwrite it first. */
static void load_input(const mapping *m, machine *vm, const tc_tile *tile, int input) {
  const tc_program *program = m->job->program;
  int operand = program->output_count + input;
  tc_plane p = tc_tile_plane(&m->tiling, tile, operand);
  if (p.data == vm->loaded[input].data && tile->rows <= vm->loaded[input].rows &&
      (tile->columns == vm->loaded[input].columns || (tile->rows == 1 && tile->columns < vm->loaded[input].columns)))
    return;
  vm->loaded[input].data = p.data;
  vm->loaded[input].columns = tile->columns;
  vm->loaded[input].rows = tile->rows;
  tc_dtype dtype = m->job->iter.operand[operand].dtype;
  char *buffer = vm->inputs + input * vm->spacing;
  if (program->output_count > 1 && is_output(program, input)) {
    tc_pack(buffer, m->job->compute, &p, dtype, tile->columns, tile->rows);
    vm->value[input] = buffer;
  } else {
    vm->value[input] = tc_read(buffer, m->job->compute, &p, dtype, tile->columns, tile->rows);
  }
}

/* The last step writes straight to its output when it can: by then nothing else needs the input that this may be. */
static void aim_last_step(const mapping *m, machine *vm, const tc_tile *tile) {
  const tc_program *program = m->job->program;
  int step = program->step_count - 1, result = TC_FIRST_STEP + step;
  vm->value[result] = vm->steps + m->schedule.buffer[step] * vm->spacing;
  for (int i = 0; i < program->output_count; i++) {
    if (program->output[i] != result || m->job->iter.operand[i].dtype != m->job->compute) continue;
    tc_plane p = tc_tile_plane(&m->tiling, tile, i);
    if (tc_plane_is_dense(&p, tile->columns, tile->rows)) vm->value[result] = p.data;
  }
}

static void run_step(tc_op_kernel *kernel, const tc_step *s, const void *const *value, int64_t n, const void *out) {
  kernel(n, (void *)out, value[s->operand[0]], value[s->operand[1]], value[s->operand[2]]);
}

/* Runs the first `count` steps, on n elements. */
static void run_steps(const mapping *m, int count, const void *const *value, int64_t n) {
  const tc_program *program = m->job->program;
  const uint16_t *first = m->schedule.first_instruction;
  for (int i = 0, end; i < count; i = end) {
    const tc_step *s = &program->step[i];
    end = i + 1;
    if (first[i] == first[end]) {
      run_step(tc_cpu_kernels.op[s->op][m->job->compute], s, value, n, value[TC_FIRST_STEP + i]);
      continue;
    }
    while (end < count && first[end] < first[end + 1]) end++;
    tc_cpu_kernels.fused_arithmetic[m->job->compute](n, m->schedule.instruction + first[i],
                                                     m->schedule.instruction + first[end], value);
  }
}

/* Stores two outputs together if their elements alternate in memory, as the parts of complex numbers do. */
static bool store_pairs(const mapping *m, const machine *vm, const tc_tile *tile) {
  const tc_map_job *job = m->job;
  if (job->program->output_count != 2) return false;
  const tc_operand *out = job->iter.operand;
  int64_t size = (int64_t)tc_dtype_size(job->compute);
  tc_plane p = tc_tile_plane(&m->tiling, tile, 0), q = tc_tile_plane(&m->tiling, tile, 1);
  if (out[0].dtype != job->compute || out[1].dtype != job->compute || q.data != p.data + size || p.column_stride != 2 ||
      q.column_stride != 2 || q.row_stride != p.row_stride)
    return false;
  intptr_t first = (intptr_t)vm->value[job->program->output[0]], second = (intptr_t)vm->value[job->program->output[1]];
  for (int64_t i = 0; i < tile->rows; i++) {
    tc_plane from = {(char *)vm->value[job->program->output[0]] + i * tile->columns * size, (second - first) / size, 1};
    tc_cpu_kernels.move[size](&(tc_plane){p.data + i * p.row_stride * size, 1, 2}, &from, 2, tile->columns);
  }
  return true;
}

static void run_tile(const mapping *m, machine *vm, const tc_tile *tile) {
  const tc_program *program = m->job->program;
  tc_dtype compute = m->job->compute;
  const void **value = vm->value;
  for (int i = 0; i < program->input_count; i++) load_input(m, vm, tile, i);
  int64_t n = tile->columns * tile->rows;
  if (m->predicate) {
    tc_plane p = tc_tile_plane(&m->tiling, tile, 0);
    if (tc_plane_is_dense(&p, tile->columns, tile->rows)) {
      run_steps(m, program->step_count - 1, value, n);
      run_step(m->predicate, &program->step[program->step_count - 1], value, n, p.data);
      return;
    }
  }
  if (program->step_count) aim_last_step(m, vm, tile);
  run_steps(m, program->step_count, value, n);
  if (n > SMALL && store_pairs(m, vm, tile)) return;
  for (int i = 0; i < program->output_count; i++) {
    tc_plane p = tc_tile_plane(&m->tiling, tile, i);
    const void *result = value[program->output[i]];
    tc_dtype dtype = m->job->iter.operand[i].dtype;
    if (result != p.data || dtype != compute) tc_unpack(&p, dtype, result, compute, tile->columns, tile->rows);
  }
}

static void run_tiles(void *context, int64_t begin, int64_t end) {
  const mapping *m = context;
  _Alignas(64) char memory[REGISTER_BYTES];
  machine vm;
  tc_tile tile;
  start_machine(m, &vm, memory);
  TC_FOR_TILES(&m->tiling, &tile, begin, end) run_tile(m, &vm, &tile);
}

static tc_op_kernel *predicate_of(const tc_map_job *job) {
  const tc_program *program = job->program;
  int last = program->step_count - 1;
  if (job->iter.operand[0].dtype != TC_BOOL || program->output_count > 1 || last < 0 ||
      program->output[0] != TC_FIRST_STEP + last)
    return NULL;
  return tc_cpu_kernels.predicate[program->step[last].op][job->compute];
}

/* The elements of a tile: as many as the registers hold, and as tc_pack takes. Narrow dtypes get more than TC_TILE. */
static int64_t capacity_for(const tc_map_job *job, int buffers) {
  int size = (int)tc_dtype_size(job->compute), widest = size;
  for (int i = 0; size < 4 && i < job->iter.count; i++)
    widest = (int)tc_int_max(widest, (int64_t)tc_dtype_size(job->iter.operand[i].dtype));
  int fitting = REGISTER_BYTES / (buffers * size), most = widest < 4 ? TC_TILE * 4 / widest : TC_TILE;
  return tc_int_min(most, fitting < 64 ? 16 : fitting & ~63);
}

static void run_program(tc_call *c, const tc_map_job *job) {
  const tc_program *program = job->program;
  mapping m;
  tc_make_schedule(&m.schedule, job);
  int buffers = program->input_count + program->constant_count + m.schedule.buffer_count;
  m.job = job;
  m.capacity = capacity_for(job, buffers);
  m.predicate = predicate_of(job);
  m.tiling = choose_tiling(&job->iter, m.capacity, LINE);
  tc_parallel(c->state, job->iter.numel * cost_of(job), m.tiling.count, run_tiles, &m);
}

/* Copies and fills within one dtype need no registers, and keep the bits. */
static bool is_copy(const tc_map_job *job) {
  const tc_program *program = job->program;
  return program->step_count == 0 && job->iter.count == 2 && program->input_count == 1 && program->output[0] == 0 &&
         job->iter.operand[0].dtype == job->iter.operand[1].dtype;
}

static void copy_tiles(void *context, int64_t begin, int64_t end) {
  const tc_tiling *tiling = context;
  tc_move_kernel *move = tc_cpu_kernels.move[tc_dtype_size(tiling->iter->operand[0].dtype)];
  tc_tile tile;
  TC_FOR_TILES(tiling, &tile, begin, end) {
    tc_plane to = tc_tile_plane(tiling, &tile, 0), from = tc_tile_plane(tiling, &tile, 1);
    move(&to, &from, tile.columns, tile.rows);
  }
}

/* Rows share a tile, whatever their strides. Where that leaves it tiny, they run along a longer dimension instead. */
static tc_tiling choose_copy_tiling(const tc_iter *iter) {
  const int64_t *size = iter->size, square = (int64_t)COPY_SIDE * COPY_SIDE;
  if (iter->ndim == 1) return tc_tile_as(iter, COPY_RUN, 0, 1);
  int64_t capacity = size[0] < COPY_SIDE ? square : COPY_RUN;
  tc_tiling best = transposed_dimension(iter) ? choose_tiling(iter, square, COPY_SIDE)
                                              : tc_tile_as(iter, capacity, 1, tc_int_max(1, capacity / size[0]));
  int64_t inner = size[0] * size[1];
  for (int d = 2; d < iter->ndim && best.columns * best.rows < SMALL && inner < square; inner *= size[d++])
    if (tc_int_min(size[d], square / inner) > best.rows) best = tc_tile_as(iter, size[0], d, square / inner);
  return best;
}

static void copy(tc_call *c, const tc_iter *iter) {
  tc_tiling tiling = choose_copy_tiling(iter);
  tc_parallel(c->state, iter->numel, tiling.count, copy_tiles, &tiling);
}

static bool is_one_step(const tc_program *program) {
  return program->step_count == 1 && program->constant_count == 0 && program->output_count == 1 &&
         program->output[0] == TC_FIRST_STEP && program->input_count <= 3;
}

typedef struct row_mapping {
  tc_tiling tiling;
  tc_op_id op;
  int rows, column; /* which operand each is */
} row_mapping;

static void run_rows(void *context, int64_t begin, int64_t end) {
  const row_mapping *m = context;
  const tc_tiling *t = &m->tiling;
  tc_tile tile;
  TC_FOR_TILES(t, &tile, begin, end) {
    tc_cpu_kernels.by_rows[m->op][t->iter->operand[0].dtype](
        tc_tile_plane(t, &tile, 0), tc_tile_plane(t, &tile, m->rows), tc_tile_plane(t, &tile, m->column), tile.columns,
        tile.rows);
  }
}

/* One step between long rows and a broadcast column, which need not be spread over a tile. False for any other job. */
static bool map_by_rows(tc_call *c, const tc_map_job *job) {
  const tc_program *program = job->program;
  const tc_iter *iter = &job->iter;
  const tc_operand *o = iter->operand;
  const tc_step *s = program->step;
  if (iter->ndim < 2 || !is_one_step(program) || program->input_count != 2 || s->operand[0] + s->operand[1] != 1)
    return false;
  tc_dtype dtype = o[0].dtype;
  int column = o[1].stride[0] ? 2 : 1, rows = 3 - column;
  if (!tc_cpu_kernels.by_rows[s->op][dtype] || o[1].dtype != dtype || o[2].dtype != dtype ||
      job->compute != tc_compute_dtype(dtype) || iter->size[0] * (int64_t)tc_dtype_size(dtype) < LONG_ROW ||
      o[0].stride[0] != 1 || o[rows].stride[0] != 1 || o[column].stride[0] != 0)
    return false;
  row_mapping m = {tc_tile_as(iter, COPY_RUN, 1, tc_ceil_div(COPY_RUN, iter->size[0])), s->op, rows, column};
  tc_parallel(c->state, iter->numel, m.tiling.count, run_rows, &m);
  return true;
}

/* One step on a short run, where planning would cost more than the work. False if the job is any other. */
static bool map_small(const tc_map_job *job) {
  const tc_program *program = job->program;
  const tc_iter *iter = &job->iter;
  const tc_operand *out = &iter->operand[0];
  int64_t n = iter->numel;
  if (n > SMALL || iter->ndim > 1 || !is_one_step(program)) return false;
  _Alignas(64) tc_element buffer[4][SMALL];
  const void *value[3] = {NULL, NULL, NULL};
  for (int i = 0; i < program->input_count; i++) {
    const tc_operand *o = &iter->operand[1 + i];
    value[i] = tc_read(buffer[i], job->compute, &(tc_plane){tc_operand_data(o), o->stride[0], 0}, o->dtype, n, 1);
  }
  const tc_step *s = program->step;
  bool direct = out->dtype == job->compute && (out->stride[0] == 1 || n == 1);
  run_step(tc_cpu_kernels.op[s->op][job->compute], s, value, n, direct ? out->data : (char *)buffer[3]);
  if (!direct) tc_unpack(&(tc_plane){out->data, out->stride[0], 0}, out->dtype, buffer[3], job->compute, n, 1);
  return true;
}

/* Whether the job is one step on numbers and on long, dense rows, of which none needs a cast. */
static bool is_step_with_numbers(const tc_map_job *job) {
  const tc_iter *iter = &job->iter;
  if (!is_one_step(job->program) || iter->size[0] * (int64_t)tc_dtype_size(job->compute) < PIECE_BYTES / 2)
    return false;
  bool has_number = false;
  for (int i = 0; i < iter->count; i++) {
    const tc_operand *o = &iter->operand[i];
    if (o->dtype != job->compute || (o->data && o->stride[0] != 1)) return false;
    has_number |= !o->data;
  }
  return has_number;
}

/* Each number fills one short buffer, which serves every piece of a row. The tensors would push buffers as long as a
   tile out of the cache. */
static void run_step_with_numbers(void *context, int64_t begin, int64_t end) {
  const mapping *m = context;
  const tc_map_job *job = m->job;
  const tc_step *s = job->program->step;
  const tc_operand *inputs = job->iter.operand + 1;
  int64_t size = (int64_t)tc_dtype_size(job->compute), piece = tc_int_min(PIECE_BYTES / size, m->tiling.columns);
  int count = job->program->input_count;
  _Alignas(64) char buffer[3][PIECE_BYTES];
  const void *value[3] = {buffer[0], buffer[1], buffer[2]};
  for (int i = 0; i < count; i++)
    if (!inputs[i].data) tc_fill(buffer[i], job->compute, piece, &inputs[i].value);
  tc_tile tile;
  TC_FOR_TILES(&m->tiling, &tile, begin, end) {
    tc_plane plane[4];
    for (int i = 0; i <= count; i++) plane[i] = tc_tile_plane(&m->tiling, &tile, i);
    for (int64_t row = 0; row < tile.rows; row++) {
      for (int64_t at = 0; at < tile.columns; at += piece) {
        for (int i = 0; i < count; i++)
          if (inputs[i].data) value[i] = tc_plane_at(plane[1 + i], (size_t)size, at, row).data;
        run_step(tc_cpu_kernels.op[s->op][job->compute], s, value, tc_int_min(piece, tile.columns - at),
                 tc_plane_at(plane[0], (size_t)size, at, row).data);
      }
    }
  }
}

static void map_with_numbers(tc_call *c, const tc_map_job *job) {
  const tc_iter *iter = &job->iter;
  int64_t run = COPY_RUN / 2 / cost_of(job);
  mapping m;
  m.job = job;
  m.tiling = tc_tile_as(iter, run, iter->ndim > 1, tc_int_max(1, run / iter->size[0]));
  tc_parallel(c->state, iter->numel * cost_of(job), m.tiling.count, run_step_with_numbers, &m);
}

static bool has_kernels(tc_call *c, const tc_map_job *job) {
  for (int i = 0; i < job->program->step_count; i++) {
    int op = job->program->step[i].op;
    if (!tc_cpu_kernels.op[op][job->compute])
      return tc_fail(c, "%s is not defined for %s", tc_elementwise_ops[op].name, tc_dtype_name(job->compute));
  }
  return true;
}

bool tc_cpu_map(tc_call *c, tc_device device, const tc_map_job *job) {
  if (!has_kernels(c, job) || (job->guard && !tc_cpu_check(c, device, job->guard))) return false;
  tc_map_job narrowed;
  if (job->iter.numel > SMALL) {
    if (map_by_rows(c, job)) return true;
    if (cost_of(job) > TC_LOOKUP_COST && tc_map_by_lookup(c, job)) return true;
    if (tc_narrow_job(&narrowed, job)) job = &narrowed;
  }
  if (is_copy(job))
    copy(c, &job->iter);
  else if (job->iter.numel > SMALL && is_step_with_numbers(job))
    map_with_numbers(c, job);
  else if (!map_small(job))
    run_program(c, job);
  return true;
}
