/* Quantized matrices (portable/quantized.h). A product with a few rows takes as long as reading the blocks. A block of
   threads takes a panel and ROWS rows of the input. Four threads share a line, with four words to each, so a warp reads
   512 neighbouring bytes. The sums of the lines meet by shuffles, and those of the warps in shared memory.

   Settings: STEP, as tc_quantized_step counts; DTYPE; BITS; ROWS. */
#include "cuda/kernels/include/element.cuh"
#include "portable/quantized.h"

using element = stored<DTYPE>;
constexpr int per_word = 32 / BITS;

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

TC_INLINE float input_at(const tc_quantized_job &job, int64_t row, int64_t rows, int64_t column) {
  return row < rows && column < job.columns ? convert<float>(((const element *)job.in)[row * job.columns + column]) : 0;
}

/* One group of one row. */
TC_INLINE void quantize(const tc_quantized_job &job, int64_t item) {
  int lane = item % TC_PANEL_ROWS;
  int64_t panel = item / TC_PANEL_ROWS / job.groups, group = item / TC_PANEL_ROWS % job.groups;
  int64_t row = panel * TC_PANEL_ROWS + lane, first = group * job.group;
  float min = 0, max = 0, zero = 0;
  for (int i = 0; i < job.group; i++) {
    float w = input_at(job, row, job.rows, first + i);
    min = w < min ? w : min, max = w > max ? w : max, zero += w * 0;
  }
  uint32_t *block = tc_block_at(&job, panel, group);
  float inverse = tc_inverse_scale(((uint16_t *)block)[lane] = tc_group_scale(min, max, zero, BITS));
  for (int line = 0; line < job.group / per_word; line++) {
    uint32_t word = 0;
    EACH(i, per_word) word |= tc_to_field(input_at(job, row, job.rows, first + line * per_word + i) * inverse, BITS, i);
    block[TC_SCALE_WORDS + line * TC_PANEL_ROWS + lane] = word;
  }
}

/* One element. An id that is out of range has failed its check. */
TC_INLINE void dequantize(const tc_quantized_job &job, int64_t item) {
  int64_t row = item / job.columns, column = item % job.columns;
  if (job.ids) row = job.ids[row] >= 1 && job.ids[row] <= job.rows ? job.ids[row] - 1 : 0;
  const uint32_t *block = tc_block_at(&job, row / TC_PANEL_ROWS, column / job.group);
  int lane = row % TC_PANEL_ROWS, place = column % job.group;
  int32_t weight = tc_field(block[TC_SCALE_WORDS + place / per_word * TC_PANEL_ROWS + lane], BITS, place % per_word);
  ((element *)job.out)[item] = convert<element>((float)weight * tc_from_bfloat16(((const uint16_t *)block)[lane]));
}

TC_INLINE void project(const tc_quantized_job &job) {
  constexpr int share = 4, team = TC_PANEL_ROWS / share, warps = TC_BLOCK / TC_WARP;
  __shared__ float of_warp[warps][ROWS][TC_PANEL_ROWS];
  int member = threadIdx.x % team, lines = job.group / per_word, first_row = blockIdx.y * ROWS;
  float sum[ROWS][share] = {};
#pragma unroll(ROWS == 1 ? 2 : 1)
  for (int line = threadIdx.x / team; line < job.groups * lines; line += TC_BLOCK / team) {
    const uint32_t *block = tc_block_at(&job, blockIdx.x, line / lines);
    auto words = load_run<TC_INT32, share>(
        (const char *)(block + TC_SCALE_WORDS + line % lines * TC_PANEL_ROWS + member * share));
    auto scales = load_run<TC_BFLOAT16, share>((const char *)((const uint16_t *)block + member * share));
    EACH(r, ROWS) {
      float part[share] = {};
      EACH(i, per_word) {
        float x = input_at(job, first_row + r, job.count, (int64_t)line * per_word + i);
        EACH(j, share) part[j] = fmaf((float)tc_field(words.at[j], BITS, i), x, part[j]);
      }
      EACH(j, share) sum[r][j] = fmaf(part[j], convert<float>(scales.at[j]), sum[r][j]);
    }
  }
  EACH(r, ROWS) EACH(j, share) {
#pragma unroll
    for (int distance = team; distance < TC_WARP; distance *= 2) sum[r][j] += __shfl_xor_sync(~0U, sum[r][j], distance);
    if (threadIdx.x % TC_WARP < team) of_warp[threadIdx.x / TC_WARP][r][member * share + j] = sum[r][j];
  }
  __syncthreads();
  int r = threadIdx.x / TC_PANEL_ROWS, lane = threadIdx.x % TC_PANEL_ROWS;
  int64_t column = (int64_t)blockIdx.x * TC_PANEL_ROWS + lane;
  if (r >= ROWS || first_row + r >= job.count || column >= job.rows) return;
  float total = job.bias ? job.bias[column] : 0;
  EACH(warp, warps) total += of_warp[warp][r][lane];
  ((element *)job.out)[(first_row + r) * job.rows + column] = convert<element>(total);
}

extern "C" __global__ void __launch_bounds__(TC_BLOCK, 2) tc_quantized(const tc_quantized_job job) {
  if constexpr (STEP == TC_PROJECT) return project(job);
  int64_t padded_rows = (job.rows + TC_PANEL_ROWS - 1) / TC_PANEL_ROWS * TC_PANEL_ROWS;
  int64_t items = STEP == TC_QUANTIZE ? padded_rows * job.groups : job.count * job.columns;
  for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < items; i += (int64_t)gridDim.x * blockDim.x)
    STEP == TC_QUANTIZE ? quantize(job, i) : dequantize(job, i);
}
