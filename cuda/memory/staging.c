/* Staged uploads, with a pinned block for each piece, and downloads, which double-buffer. */
#include "cuda/memory/staging.h"

#include "core/integers.h"
#include "cuda/memory/pinned.h"

enum { SMALLEST_PIECE = 512 << 10, LARGEST_PIECE = 8 << 20, MIN_PIECES = 4 };

/* A power of two, so that few classes of blocks serve all sizes. */
static size_t piece_size(size_t bytes) {
  size_t piece = LARGEST_PIECE;
  while (piece > SMALLEST_PIECE && piece * MIN_PIECES > bytes) piece /= 2;
  return piece;
}

static void copy_on_host(tc_call *c, char *target, const char *source, size_t bytes) {
  tc_map_job job = {.program = tc_program_copy(), .compute = TC_UINT8};
  job.iter = (tc_iter){.ndim = 1, .count = 2, .numel = (int64_t)bytes, .size = {(int64_t)bytes}};
  job.iter.operand[0] = (tc_operand){.data = target, .dtype = TC_UINT8, .stride = {1}};
  job.iter.operand[1] = (tc_operand){.data = (char *)source, .dtype = TC_UINT8, .stride = {1}};
  tc_launch_map(c, TC_CPU, &job);
}

/* The driver's own staging runs on the compute stream, which any later use of the target follows. */
static CUresult upload_unstaged(const tc_gpu *gpu, tc_stream stream, CUdeviceptr target, const char *source,
                                size_t bytes) {
  CUresult result = stream == TC_COMPUTE_STREAM ? CUDA_SUCCESS : tc_gpu_join_streams(gpu);
  return result ? result : TC_IN_CONTEXT(gpu, tc_cuda.cuMemcpyHtoD_v2(target, source, bytes));
}

CUresult tc_stage_upload(tc_call *c, const tc_gpu *gpu, tc_stream stream, CUdeviceptr target, const char *source,
                         size_t bytes) {
  CUstream handle;
  CUresult result = tc_gpu_stream(gpu, stream, &handle);
  size_t piece = tc_int_min(piece_size(bytes), bytes);
  for (size_t done = 0; !result && done < bytes; done += piece) {
    tc_pinned *b = tc_pinned_take(gpu, piece);
    if (!b) return upload_unstaged(gpu, stream, target + done, source + done, bytes - done);
    size_t length = tc_int_min(piece, bytes - done);
    copy_on_host(c, b->data, source + done, length);
    result = tc_event_new(gpu, &b->copy);
    if (!result) result = TC_IN_CONTEXT(gpu, tc_cuda.cuMemcpyHtoDAsync_v2(target + done, b->data, length, handle));
    if (!result) result = tc_event_record(b->copy, stream);
    tc_pinned_give(b);
  }
  return result;
}

static CUresult fetch(const tc_gpu *gpu, tc_pinned *b, CUdeviceptr source, size_t length) {
  CUresult result = b->copy ? CUDA_SUCCESS : tc_event_new(gpu, &b->copy);
  if (!result) result = TC_IN_CONTEXT(gpu, tc_cuda.cuMemcpyDtoHAsync_v2(b->data, source, length, gpu->stream));
  return result ? result : tc_event_record(b->copy, TC_COMPUTE_STREAM);
}

static CUresult download_double_buffered(tc_call *c, const tc_gpu *gpu, tc_pinned *const blocks[2], size_t piece,
                                         char *target, CUdeviceptr source, size_t bytes) {
  CUresult result = fetch(gpu, blocks[0], source, tc_int_min(piece, bytes));
  for (size_t done = 0, turn = 0; !result && done < bytes; done += piece, turn ^= 1) {
    size_t next = done + piece;
    if (next < bytes) result = fetch(gpu, blocks[turn ^ 1], source + next, tc_int_min(piece, bytes - next));
    if (!result) result = tc_event_wait(blocks[turn]->copy);
    if (!result) copy_on_host(c, target + done, blocks[turn]->data, tc_int_min(piece, bytes - done));
  }
  return result;
}

CUresult tc_stage_download(tc_call *c, const tc_gpu *gpu, char *target, CUdeviceptr source, size_t bytes) {
  size_t piece = piece_size(bytes);
  tc_pinned *blocks[2];
  for (int i = 0; i < 2; i++) blocks[i] = tc_pinned_take(gpu, piece);
  CUresult result = blocks[0] && blocks[1] ? download_double_buffered(c, gpu, blocks, piece, target, source, bytes)
                                           : TC_IN_CONTEXT(gpu, tc_cuda.cuMemcpyDtoH_v2(target, source, bytes));
  for (int i = 0; i < 2; i++) {
    if (blocks[i] && !result) {
      tc_event_release(blocks[i]->copy);
      blocks[i]->copy = NULL;
    }
    tc_pinned_give(blocks[i]);
  }
  return result;
}
