/* The functions of the CPU's tc_backend; backend.h says what each must do. */
#ifndef TC_CPU_JOBS_H
#define TC_CPU_JOBS_H

#include "backend/backend.h"

bool tc_cpu_check(tc_call *c, tc_device device, const tc_check_job *job);
bool tc_cpu_map(tc_call *c, tc_device device, const tc_map_job *job);
bool tc_cpu_reduce(tc_call *c, tc_device device, const tc_reduce_job *job);
bool tc_cpu_statistic(tc_call *c, tc_device device, const tc_statistic_job *job);
bool tc_cpu_scan(tc_call *c, tc_device device, const tc_scan_job *job);
bool tc_cpu_gather(tc_call *c, tc_device device, const tc_index_job *job);
bool tc_cpu_scatter(tc_call *c, tc_device device, const tc_index_job *job);
tc_tensor *tc_cpu_mask_select(tc_call *c, tc_device device, const tc_mask_select_job *job);
bool tc_cpu_sort(tc_call *c, tc_device device, const tc_sort_job *job);
bool tc_cpu_search(tc_call *c, tc_device device, const tc_search_job *job);
bool tc_cpu_matmul(tc_call *c, tc_device device, const tc_matmul_job *job);
tc_tensor *tc_cpu_convolve(tc_call *c, tc_device device, const tc_conv_job *job);
bool tc_cpu_im2col(tc_call *c, tc_device device, const tc_im2col_job *job);
bool tc_cpu_linalg(tc_call *c, tc_device device, const tc_linalg_job *job);
bool tc_cpu_mend_product(tc_call *c, tc_device device, const tc_matmul_job *job);
bool tc_cpu_distances(tc_call *c, tc_device device, const tc_distance_job *job);
bool tc_cpu_normalize(tc_call *c, tc_device device, const tc_norm_job *job);
bool tc_cpu_normalize_rows(tc_call *c, tc_device device, const tc_norm_job *job);
bool tc_cpu_attend(tc_call *c, tc_device device, const tc_attention_job *job);
bool tc_cpu_pool(tc_call *c, tc_device device, const tc_pool_job *job);
bool tc_cpu_resample(tc_call *c, tc_device device, const tc_resample_job *job);
bool tc_cpu_generate(tc_call *c, tc_device device, const tc_generate_job *job);

#endif
