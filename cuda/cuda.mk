# The CUDA backend. Building it needs nothing of CUDA: device code is embedded as text, for NVRTC.
CUDA_EMBEDDED = $(sort $(wildcard src/portable/* cuda/kernels/*.cu cuda/kernels/include/*))
CUDA_TABLE = $(BUILD)/generated/cuda_sources

OBJECTS += $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,cuda)) $(CUDA_TABLE).o
TC_LIBS += -ldl

$(CUDA_TABLE).c: cuda/jit/embed.sh cuda/kernels cuda/kernels/include $(CUDA_EMBEDDED)
	@mkdir -p $(@D)
	sh cuda/jit/embed.sh $(CUDA_EMBEDDED) > $@.part && mv $@.part $@

$(CUDA_TABLE).o: $(CUDA_TABLE).c cuda/jit/sources.h
	$(CC) $(CFLAGS) $(TC_CFLAGS) -c -o $@ $<
