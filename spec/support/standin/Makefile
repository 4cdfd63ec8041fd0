# Builds the stand-in GPU into build/standin/. tools/with-standin runs this, and finds the toolkit.
# The caller's CFLAGS are left out on purpose: a sanitized run of the product still wants a fast stand-in.
OUT ?= ../../../build/standin
CUDA ?= $(firstword $(wildcard $(CUDA_HOME) $(CUDA_PATH)) /usr/local/cuda)
STANDIN_CFLAGS ?= -O3 -g1 -march=native
LUA_CFLAGS := $(shell pkg-config --cflags lua5.4 2>/dev/null || echo -I/usr/include/lua5.4)

FLAGS := -std=c11 -D_DEFAULT_SOURCE -Wall -Wextra -Wshadow -fPIC -fno-semantic-interposition -pthread \
  -ffp-contract=off -fno-math-errno -I. -isystem $(CUDA)/include $(LUA_CFLAGS) $(STANDIN_CFLAGS)

objects = $(patsubst %.c,$(OUT)/objects/%.o,$(1))
DRIVER := $(OUT)/libcuda.so.1
DENSE := $(call objects,libraries/dense.c libraries/factor.c)

LIBRARIES := $(DRIVER) $(OUT)/libcublas.so.13 $(OUT)/libcusolver.so.12 $(OUT)/libcufft.so.12 \
  $(OUT)/lua/standin.so $(OUT)/lua/standin_foreign.so

# cuDNN is optional. Ours depends on the real one, in which a look-up finds the functions that ours lacks.
CUDNN := $(if $(wildcard $(CUDA)/include/cudnn.h),$(firstword $(wildcard $(CUDA)/lib*/libcudnn_graph.so.9)))
LIBRARIES += $(if $(CUDNN),$(OUT)/libcudnn.so.9)

# So is NCCL.
LIBRARIES += $(if $(wildcard $(CUDA)/include/nccl.h),$(OUT)/libnccl.so.2)

# The same libraries answer to their names in CUDA 12, to go with its NVRTC.
OLDER_NAMES := $(OUT)/libcublas.so.12 $(OUT)/libcusolver.so.11 $(OUT)/libcufft.so.11

all: $(LIBRARIES) $(OLDER_NAMES)

$(OUT)/libcublas.so.12: | $(OUT)/libcublas.so.13
$(OUT)/libcusolver.so.11: | $(OUT)/libcusolver.so.12
$(OUT)/libcufft.so.11: | $(OUT)/libcufft.so.12
$(OLDER_NAMES):
	ln -sf $(notdir $|) $@

$(DRIVER): $(call objects,$(wildcard ptx/*.c driver/*.c))
$(OUT)/libcublas.so.13: $(call objects,libraries/cublas.c libraries/cublas_lt.c libraries/product.c) $(DENSE) $(DRIVER)
$(OUT)/libcusolver.so.12: $(call objects,libraries/cusolver.c) $(DENSE) $(DRIVER)
$(OUT)/libcufft.so.12: $(call objects,libraries/cufft.c) $(DRIVER)
$(OUT)/libcudnn.so.9: $(call objects,libraries/cudnn.c libraries/convolution.c libraries/product.c) $(DRIVER) $(CUDNN)
$(OUT)/libcudnn.so.9: private FLAGS += -Wl,-rpath,$(dir $(CUDNN))
$(OUT)/libnccl.so.2: $(call objects,libraries/nccl.c) $(DRIVER)
$(OUT)/lua/standin.so: $(call objects,lua/standin.c) $(DRIVER)
$(OUT)/lua/standin_foreign.so: $(call objects,lua/foreign.c)

# A library is renamed into place, so a process that has the old one loaded keeps running.
$(LIBRARIES):
	@mkdir -p $(@D)
	$(CC) $(FLAGS) -shared -Wl,-soname,$(@F),-Bsymbolic-functions,-z,nodelete $^ -lm -ldl -o $@.new
	@mv $@.new $@

$(OUT)/objects/%.o: %.c $(wildcard *.h */*.h) Makefile
	@mkdir -p $(@D)
	$(CC) $(FLAGS) -c $< -o $@

# The names of the driver's results, from the toolkit's header.
RESULTS = $(shell sed -nE 's/^ *(CUDA_SUCCESS|CUDA_ERROR_[A-Z0-9_]+) *= *[0-9]+.*/X(\1)/p' $(CUDA)/include/cuda.h | tr -d '\n')
$(call objects,driver/device.c): FLAGS += -D'SI_RESULTS(X)=$(RESULTS)'

.PHONY: all
.DELETE_ON_ERROR:
