/* The rounds of a reduction, and the arithmetic between them; reduction.h has the algorithm. */
#include "distributed/reduction.h"

#include "backend/compute.h"
#include "core/integers.h"

enum { PIECE_BYTES = 1 << 20, MIN_SHARD_BYTES = 64 << 10 };

typedef struct span {
  int64_t first, count;
} span;

/* A header for a run of t's elements, or of their parts. It holds no reference. */
static tc_tensor run_of(const tc_tensor *t, tc_dtype dtype, span run) {
  int64_t parts = (int64_t)(tc_dtype_size(t->dtype) / tc_dtype_size(dtype));
  return (tc_tensor){.references = 1,
                     .storage = t->storage,
                     .offset = t->offset * parts + run.first,
                     .numel = run.count,
                     .dtype = dtype,
                     .device = TC_CPU,
                     .ndim = 1,
                     .shape = {run.count},
                     .stride = {1}};
}

static char *address_of(const tc_host_reduction *r, const tc_tensor *t, int64_t element) {
  return tc_data(t) + (size_t)element * tc_dtype_size(r->dtype);
}

static size_t bytes_of(const tc_host_reduction *r, span run) { return (size_t)run.count * tc_dtype_size(r->dtype); }

/* Where a rank's shard of the current piece lies in the input. */
static span shard_of(const tc_host_reduction *r, int rank) {
  if (r->scatters) return (span){rank * r->count + r->done, r->piece};
  int size = r->channel->peers->size;
  int64_t begin = r->piece * rank / size, end = r->piece * (rank + 1) / size;
  return (span){r->done + begin, end - begin};
}

bool tc_start_reduction(tc_call *c, tc_host_reduction *r, tc_channel *channel, tc_combine_op op, tc_tensor *input,
                        tc_tensor *output) {
  int size = channel->peers->size;
  tc_dtype dtype = op == TC_COMBINE_PRODUCT ? input->dtype : tc_real_dtype(input->dtype);
  int64_t element = (int64_t)tc_dtype_size(dtype), shards = input == output ? size : 1;
  *r = (tc_host_reduction){.channel = channel, .op = op, .dtype = dtype, .input = input, .output = output};
  r->scatters = input != output;
  r->count = output->numel * ((int64_t)tc_dtype_size(output->dtype) / element);
  int64_t shard = tc_int_min(tc_int_max(PIECE_BYTES / size, MIN_SHARD_BYTES) / element, tc_ceil_div(r->count, shards));
  r->max_piece = shard * shards;
  r->received = tc_empty(c, 1, (int64_t[]){shard * size}, dtype, TC_CPU);
  if (r->received && size > 2) r->total = tc_empty(c, 1, &shard, tc_compute_dtype(dtype), TC_CPU);
  return !c->failed;
}

static void collect_shard(tc_host_reduction *r) {
  int rank = r->channel->peers->rank, size = r->channel->peers->size;
  r->piece = tc_int_min(r->max_piece, r->count - r->done);
  span own = shard_of(r, rank);
  for (int step = 1; step < size; step++) {
    int from = (rank + size - step) % size, to = (rank + step) % size;
    span theirs = shard_of(r, to);
    tc_post_receive(r->channel, address_of(r, r->received, from * own.count), bytes_of(r, own), from);
    tc_post_send(r->channel, address_of(r, r->input, theirs.first), bytes_of(r, theirs), to);
  }
}

static void share_result(tc_host_reduction *r) {
  int rank = r->channel->peers->rank, size = r->channel->peers->size;
  span own = shard_of(r, rank);
  for (int step = 1; step < size; step++) {
    int from = (rank + size - step) % size;
    span theirs = shard_of(r, from);
    tc_post_receive(r->channel, address_of(r, r->output, theirs.first), bytes_of(r, theirs), from);
    tc_post_send(r->channel, address_of(r, r->output, own.first), bytes_of(r, own), (rank + step) % size);
  }
}

/* (a + b) / ranks */
static const tc_program *last_step_of_mean(int ranks) {
  static tc_program program; /* the number of ranks never changes */
  if (program.output_count) return &program;
  tc_program_begin(&program);
  program.input_count = 2;
  program.output_count = 1;
  int operands[] = {tc_program_add_step(&program, TC_OP_add, (int[]){0, 1}), tc_program_add_constant(&program, ranks)};
  program.output[0] = (uint8_t)tc_program_add_step(&program, TC_OP_div, operands);
  tc_program_finish(&program);
  return &program;
}

static tc_tensor term_of(const tc_host_reduction *r, int rank, span own) {
  if (rank == r->channel->peers->rank) return run_of(r->input, r->dtype, own);
  return run_of(r->received, r->dtype, (span){rank * own.count, own.count});
}

static bool combine(tc_call *c, const tc_host_reduction *r) {
  static const tc_op_id steps[] = {[TC_COMBINE_SUM] = TC_OP_add,
                                   [TC_COMBINE_AVG] = TC_OP_add,
                                   [TC_COMBINE_MIN] = TC_OP_minimum,
                                   [TC_COMBINE_MAX] = TC_OP_maximum,
                                   [TC_COMBINE_PRODUCT] = TC_OP_mul};
  int size = r->channel->peers->size;
  span own = shard_of(r, r->channel->peers->rank);
  tc_tensor so_far = term_of(r, 0, own);
  for (int rank = 1; rank < size; rank++) {
    bool is_last = rank == size - 1;
    tc_tensor term = term_of(r, rank, own);
    tc_tensor out = is_last ? run_of(r->output, r->dtype, r->scatters ? (span){r->done, own.count} : own)
                            : run_of(r->total, r->total->dtype, (span){0, own.count});
    const tc_program *program =
        is_last && r->op == TC_COMBINE_AVG ? last_step_of_mean(size) : tc_program_forward(steps[r->op]);
    if (!tc_map(c, program, tc_compute_dtype(r->dtype), (tc_tensor *[]){&out, &so_far, &term}, NULL)) return false;
    so_far = out;
  }
  return true;
}

bool tc_advance_reduction(tc_call *c, tc_host_reduction *r, bool waits) {
  while (!tc_is_reduced(r)) {
    if (!(waits ? tc_wait(c, r->channel) : tc_poll(r->channel))) return !waits;
    switch (r->stage) {
    case TC_BETWEEN_PIECES:
      collect_shard(r);
      r->stage = TC_COLLECTING_SHARD;
      break;
    case TC_COLLECTING_SHARD:
      if (!combine(c, r)) return false;
      if (!r->scatters) share_result(r);
      r->stage = TC_SHARING_RESULT;
      break;
    case TC_SHARING_RESULT:
      r->done += r->piece;
      r->stage = TC_BETWEEN_PIECES;
      break;
    }
  }
  return true;
}
