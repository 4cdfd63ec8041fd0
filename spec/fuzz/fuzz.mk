# Each spec/fuzz/NAME.c is a target for libFuzzer. Its "Seeds:" line lists the files that it starts from, or their
# folders, and spec/fuzz/NAME.dict, if there is one, holds the format's words.
FUZZ ?= $(basename $(notdir $(wildcard spec/fuzz/*.c)))
FUZZ_SECONDS ?= 60
FUZZ_CC ?= clang
FUZZ_FLAGS = -O1 -g -fno-omit-frame-pointer $(SANITIZERS)

# The formats, and the memory that they fill, are built again with checks. The rest comes from the usual build.
FUZZ_CHECKED = $(call sources,src/io src/text spec/fuzz/support) $(addprefix src/,core/small_allocator.c core/storage.c cpu/memory.c)
FUZZ_OBJECTS = $(FUZZ_CHECKED:%.c=$(BUILD)/fuzz/obj/%.o)
FUZZ_PLAIN = $(filter-out $(BUILD)/obj/src/binding/% $(FUZZ_CHECKED:%.c=$(BUILD)/obj/%.o),$(OBJECTS))

$(BUILD)/fuzz/obj/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link $(filter-out $(GCC_ONLY_FLAGS),$(TC_CFLAGS)) -MMD -MP -c -o $@ $<

fuzz-targets: $(FUZZ:%=$(BUILD)/fuzz/%)
$(FUZZ:%=$(BUILD)/fuzz/%): $(BUILD)/fuzz/%: $(BUILD)/fuzz/obj/spec/fuzz/%.o $(FUZZ_OBJECTS) $(FUZZ_PLAIN)
	$(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(TC_LIBS)

fuzz: needs-build+fuzz
	+@$(BUILD_AGAIN) fuzz-targets
	@spec/fuzz/run $(BUILD)/fuzz $(FUZZ_SECONDS) $(FUZZ)

.PHONY: fuzz fuzz-targets

-include $(wildcard $(FUZZ_OBJECTS:.o=.d) $(BUILD)/fuzz/obj/spec/fuzz/*.d)
