/* Gives each step of an elementwise program a buffer, and turns runs of arithmetic into accumulator instructions. */
#include "cpu/ops/schedule.h"

enum {
  TO_THE_END = TC_MAX_STEPS,
  MIN_TO_FUSE = 256,        /* elements */
  MIN_FOR_FETCHES = 1 << 19 /* elements times steps */
};

/* The last step that reads each step's result. */
static void find_last_uses(const tc_program *program, uint8_t *last_use) {
  for (int i = 0; i < program->step_count; i++) {
    last_use[TC_FIRST_STEP + i] = TO_THE_END;
    for (int k = 0; k < 3; k++) last_use[program->step[i].operand[k]] = (uint8_t)i;
  }
  for (int i = 0; i < program->output_count; i++) last_use[program->output[i]] = TO_THE_END;
}

/* A step takes the buffer that was last let go, which may be that of its own operand. */
static void share_buffers(tc_schedule *s, const tc_program *program, const uint8_t *last_use) {
  uint8_t spare[TC_MAX_STEPS];
  int spares = 0;
  s->buffer_count = 0;
  for (int i = 0; i < program->step_count; i++) {
    const uint8_t *operand = program->step[i].operand;
    for (int k = 0; k < 3; k++) {
      bool repeats = (k > 0 && operand[k] == operand[0]) || (k > 1 && operand[k] == operand[1]);
      if (operand[k] >= TC_FIRST_STEP && last_use[operand[k]] == i && !repeats)
        spare[spares++] = s->buffer[operand[k] - TC_FIRST_STEP];
    }
    s->buffer[i] = spares ? spare[--spares] : (uint8_t)s->buffer_count++;
  }
}

static bool is_arithmetic(const tc_step *step) {
  return step->op == TC_OP_add || step->op == TC_OP_sub || step->op == TC_OP_mul || step->op == TC_OP_div;
}

/* `reversed` says that the accumulator is the second operand. */
static tc_opcode opcode_for(const tc_step *step, bool reversed) {
  if (step->op == TC_OP_sub) return reversed ? TC_SUBTRACT_FROM : TC_SUBTRACT;
  if (step->op == TC_OP_div) return reversed ? TC_DIVIDE_INTO : TC_DIVIDE;
  return step->op == TC_OP_add ? TC_ADD : TC_MULTIPLY;
}

typedef struct writer {
  const tc_map_job *job;
  tc_instruction *next;
  uint32_t unfetched; /* a bit for each input that is read where it lies */
} writer;

static void emit(writer *w, tc_opcode opcode, int reg) {
  bool is_input = reg < TC_FIRST_CONSTANT;
  bool moves = is_input ? w->job->iter.operand[w->job->program->output_count + reg].data != NULL : reg >= TC_FIRST_STEP;
  if (is_input && w->unfetched >> reg & 1) {
    *w->next++ = (tc_instruction){TC_PREFETCH, (uint8_t)reg, -1};
    w->unfetched ^= 1U << reg;
  }
  *w->next++ = (tc_instruction){(uint8_t)opcode, (uint8_t)reg, (int8_t)-moves};
}

static bool is_streamed(const tc_map_job *job, int operand) {
  const tc_operand *o = &job->iter.operand[operand];
  return job->iter.numel * job->program->step_count >= MIN_FOR_FETCHES && o->data && o->stride[0] == 1 &&
         o->dtype == job->compute;
}

/* A result is stored unless the next step alone takes it, from the accumulator. */
static void write_step(writer *w, int i, const uint8_t *last_use) {
  const tc_program *program = w->job->program;
  const tc_step *step = &program->step[i];
  int result = TC_FIRST_STEP + i, held = i > 0 && is_arithmetic(step - 1) ? result - 1 : TC_NO_REGISTER;
  bool reversed = step->operand[1] == held, is_last = i + 1 == program->step_count;
  if (!reversed && step->operand[0] != held) emit(w, TC_LOAD, step->operand[0]);
  emit(w, opcode_for(step, reversed), step->operand[!reversed]);
  if (is_last && is_streamed(w->job, 0)) emit(w, TC_PREFETCH, result);
  if (is_last || last_use[result] != i + 1 || !is_arithmetic(step + 1) || step[1].operand[0] == step[1].operand[1])
    emit(w, TC_STORE, result);
}

void tc_make_schedule(tc_schedule *s, const tc_map_job *job) {
  const tc_program *program = job->program;
  uint8_t last_use[TC_REGISTER_COUNT];
  find_last_uses(program, last_use);
  share_buffers(s, program, last_use);
  bool fuses = program->step_count > 1 && tc_is_float(job->compute) && job->iter.numel >= MIN_TO_FUSE;
  writer w = {job, s->instruction, 0};
  for (int i = 0; fuses && i < program->input_count; i++)
    w.unfetched |= (uint32_t)is_streamed(job, program->output_count + i) << i;
  s->first_instruction[0] = 0;
  for (int i = 0; i < program->step_count; i++) {
    if (fuses && is_arithmetic(&program->step[i])) write_step(&w, i, last_use);
    s->first_instruction[i + 1] = (uint16_t)(w.next - s->instruction);
  }
}
