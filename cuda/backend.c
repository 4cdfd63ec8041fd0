#include "cuda/jobs.h"
#include "cuda/runtime/fault.h"

static bool open_device(tc_call *c, tc_device device) { return tc_gpu_open(c, device); }

static bool verify(tc_call *c, tc_device device) {
  const tc_gpu *gpu = tc_gpu_open(c, device);
  return gpu && tc_gpu_verify(c, gpu);
}

const tc_backend tc_cuda_backend = {
    .open = open_device,
    .allocate = tc_gpu_allocate,
    .trim = tc_gpu_trim,
    .transfer = tc_gpu_transfer,
    .allocate_pinned = tc_gpu_allocate_pinned,
    .allocate_upload = tc_gpu_allocate_upload,
    .transfer_pinned = tc_gpu_transfer_pinned,
    .transfer_later = tc_gpu_transfer_later,
    .report_waits = tc_gpu_report_waits,
    .verify = verify,
    .make_gate = tc_gpu_make_gate,
    .load_gated_map = tc_gpu_load_gated_map,
    .gated_map = tc_gpu_gated_map,
    .check = tc_gpu_check,
    .map = tc_gpu_map,
    .reduce = tc_gpu_reduce,
    .statistic = tc_gpu_statistic,
    .scan = tc_gpu_scan,
    .gather = tc_gpu_gather,
    .scatter = tc_gpu_scatter,
    .compact = tc_gpu_mask_select,
    .sort = tc_gpu_sort,
    .search = tc_gpu_search,
    .matmul = tc_gpu_matmul,
    .convolve = tc_gpu_convolve,
    .columns = tc_gpu_im2col,
    .dense = tc_gpu_linalg,
    .mend_product = tc_gpu_mend_product,
    .distances = tc_gpu_distances,
    .normalize = tc_gpu_normalize,
    .pool = tc_gpu_pool,
    .resample = tc_gpu_resample,
    .generate = tc_gpu_generate,
};
