/* Runs an optimizer's elementwise programs, behind a gate that lets a GPU skip them after an error. */
#include "ops/basic/update.h"

#include "backend/gpu.h"
#include "core/layout.h"
#include "ops/basic/operands.h"
#include "ops/grad/in_place.h"

static bool check_alike(tc_call *c, const tc_tensor *parameter, const tc_tensor *t) {
  if (!tc_same_shape(parameter, t))
    return tc_fail(c, "a parameter of shape %s has a gradient or state of shape %s", tc_shape_text(parameter).s,
                   tc_shape_text(t).s);
  return tc_check_float(c, t) && tc_check_same_device(c, parameter->device, t->device);
}

bool tc_check_update(tc_call *c, tc_update *update) {
  tc_tensor **tensors = update->tensors;
  int written = update->program->output_count;
  update->compute = tc_compute_dtype(tensors[0]->dtype);
  for (int i = 0; i < update->tensor_count; i++) {
    tc_tensor *given = tensors[i];
    if (!check_alike(c, tensors[0], given)) return false;
    for (int k = 0; k < i && k < written; k++) tensors[i] = tc_apart_from(c, tensors[i], tensors[k]);
    if (!tensors[i]) return false;
    if (i >= written) continue;
    if (tensors[i] != given || tc_overlaps_itself(given))
      return tc_fail(c, "a parameter and its state must each have memory of their own; :clone() them");
    if (!tc_check_writable(c, given)) return false;
  }
  return true;
}

static void describe(tc_map_job *job, const tc_update *update) {
  const tc_program *program = update->program;
  const tc_tensor *first = update->tensors[0];
  tc_tensor *operands[TC_MAX_OPERANDS];
  int count = 0;
  for (int i = 0; i < program->output_count; i++) operands[count++] = update->tensors[i];
  for (int i = 0; i < update->tensor_count; i++) operands[count++] = update->tensors[i];
  job->program = program;
  job->compute = update->compute;
  job->guard = NULL;
  tc_iter_build(&job->iter, first->ndim, first->shape, count, operands, TC_MEMORY_ORDER);
  for (int i = 0; i < program->input_count - update->tensor_count; i++) {
    tc_operand *setting = &job->iter.operand[job->iter.count++];
    setting->data = NULL;
    setting->dtype = update->compute;
    setting->value.i64 = 0;
    tc_scalar_store(&setting->value, update->compute, tc_real(update->settings[i]));
    for (int d = 0; d < job->iter.ndim; d++) setting->stride[d] = 0;
  }
}

/* Loads the GPUs' kernels, and waits for the downloads that the host's updates need. Gives a bit for each GPU. */
static uint64_t prepare(tc_call *c, size_t count, const tc_update *updates, bool *uses_host) {
  uint64_t gpus = 0;
  for (const tc_update *u = updates; u < updates + count && !c->failed; u++) {
    tc_device device = u->tensors[0]->device;
    if (u->tensors[0]->numel == 0) continue;
    if (device == TC_CPU) {
      *uses_host = true;
      for (int i = 0; i < u->tensor_count; i++) (void)tc_data(u->tensors[i]);
      continue;
    }
    tc_map_job job;
    describe(&job, u);
    tc_gpu_load_gated_map(c, device, &job);
    gpus |= (uint64_t)1 << device;
  }
  return gpus;
}

static bool run(tc_call *c, const tc_update *update, const tc_gate *gates) {
  tc_device device = update->tensors[0]->device;
  if (update->tensors[0]->numel == 0) return true;
  tc_map_job job;
  describe(&job, update);
  for (int i = 0; i < update->program->output_count; i++) update->tensors[i]->storage->version++;
  if (device == TC_CPU) return tc_launch_map(c, device, &job);
  tc_gate gate = gates[device];
  gate.skips = update->skips ? tc_data(update->skips) : NULL;
  return tc_launch_gated_map(c, device, &(tc_gated_map_job){&job, &gate});
}

bool tc_run_updates(tc_call *c, size_t count, const tc_update *updates) {
  bool uses_host = false;
  uint64_t gpus = prepare(c, count, updates, &uses_host);
  tc_gate gates[TC_MAX_GPUS];
  for (tc_device device = 0; device < TC_MAX_GPUS && gpus >> device && !c->failed; device++) {
    if (!(gpus >> device & 1)) continue;
    /* The host can keep in step with a GPU only by asking it. */
    if (!uses_host || tc_gpu_report_checks(c, device))
      tc_gpu_make_gate(c, device, uses_host ? 0 : gpus, &gates[device]);
  }
  tc_report_waits(c);
  for (size_t i = 0; i < count && !c->failed; i++) run(c, &updates[i], gates);
  return !c->failed;
}
