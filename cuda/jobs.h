/* The members of tc_cuda_backend; backend/backend.h says what each must do. */
#ifndef TC_CUDA_JOBS_H
#define TC_CUDA_JOBS_H

#include "backend/backend.h"

bool tc_gpu_allocate(tc_call *c, tc_storage *s);
tc_allocate tc_gpu_allocate_pinned, tc_gpu_allocate_upload;
void tc_gpu_trim(void);
bool tc_gpu_transfer(tc_call *c, tc_device to, void *target, tc_device from, const void *source, size_t bytes);
bool tc_gpu_transfer_pinned(tc_call *c, tc_device to, void *target, tc_device from, const void *source, size_t bytes);
bool tc_gpu_transfer_later(tc_call *c, tc_tensor *target, tc_tensor *source, bool fresh);
void tc_gpu_report_waits(tc_call *c);
bool tc_gpu_make_gate(tc_call *c, tc_device device, uint64_t gpus, tc_gate *gate);
bool tc_gpu_load_gated_map(tc_call *c, tc_device device, const tc_map_job *job);
bool tc_gpu_gated_map(tc_call *c, tc_device device, const tc_map_job *job, const tc_gate *gate);
bool tc_gpu_check(tc_call *c, tc_device device, const tc_check_job *job);
bool tc_gpu_map(tc_call *c, tc_device device, const tc_map_job *job);
bool tc_gpu_reduce(tc_call *c, tc_device device, const tc_reduce_job *job);
bool tc_gpu_statistic(tc_call *c, tc_device device, const tc_statistic_job *job);
bool tc_gpu_scan(tc_call *c, tc_device device, const tc_scan_job *job);
bool tc_gpu_gather(tc_call *c, tc_device device, const tc_index_job *job);
bool tc_gpu_scatter(tc_call *c, tc_device device, const tc_index_job *job);
tc_tensor *tc_gpu_mask_select(tc_call *c, tc_device device, const tc_mask_select_job *job);
bool tc_gpu_sort(tc_call *c, tc_device device, const tc_sort_job *job);
bool tc_gpu_search(tc_call *c, tc_device device, const tc_search_job *job);
bool tc_gpu_matmul(tc_call *c, tc_device device, const tc_matmul_job *job);
tc_tensor *tc_gpu_convolve(tc_call *c, tc_device device, const tc_conv_job *job);
bool tc_gpu_im2col(tc_call *c, tc_device device, const tc_im2col_job *job);
bool tc_gpu_linalg(tc_call *c, tc_device device, const tc_linalg_job *job);
bool tc_gpu_mend_product(tc_call *c, tc_device device, const tc_matmul_job *job);
bool tc_gpu_distances(tc_call *c, tc_device device, const tc_distance_job *job);
bool tc_gpu_normalize(tc_call *c, tc_device device, const tc_norm_job *job);
bool tc_gpu_pool(tc_call *c, tc_device device, const tc_pool_job *job);
bool tc_gpu_resample(tc_call *c, tc_device device, const tc_resample_job *job);
bool tc_gpu_generate(tc_call *c, tc_device device, const tc_generate_job *job);

#endif
