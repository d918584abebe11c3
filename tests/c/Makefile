# The C core as a static archive, and a driver linked with it. From the checkout's root:
#     make -f tests/c/Makefile OUT=build/c && build/c/driver generic threads openmp serial

OUT ?= build/c
OPTIMISE ?= -O2
# The instruction sets that will be run. The others only have to link, so they compile quickly.
TESTED ?= $(ISAS)

MACHINE := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine)))
ISAS_x86_64 := avx2 avx512
ISAS_aarch64 := neon
ISAS := generic $(ISAS_$(MACHINE))
FLAGS_avx2 := -mavx2 -mfma
FLAGS_avx512 := $(FLAGS_avx2) -mavx512f -mavx512dq -mavx512bw -mavx512vl
COMPILE = $(CC) -std=c11 -Wall -Wextra -fno-math-errno -pthread -Icsrc $(CFLAGS)

HEADERS := $(shell find csrc tests/c -name '*.h')
KERNELS := $(wildcard csrc/cpu/kernels/*.c)
SOURCES := $(filter-out csrc/python/% $(KERNELS),$(shell find csrc -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(OUT)/%.o)

# With the whole archive, an undefined symbol fails the link even in code that is never called.
$(OUT)/driver: $(wildcard tests/c/*.c) $(OUT)/libpykernels.a
	$(COMPILE) $(OPTIMISE) $(filter %.c,$^) -o $@ -fopenmp \
		-Wl,--whole-archive $(OUT)/libpykernels.a -Wl,--no-whole-archive -lm -ldl

$(OUT)/csrc/cpu/openmp.o: COMPILE += -fopenmp
$(OUT)/csrc/%.o: csrc/%.c $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) $(OPTIMISE) -c $< -o $@

# The kernels for instruction set $1 and scalar type $2.
define variant
OBJECTS += $(KERNELS:csrc/cpu/kernels/%.c=$(OUT)/$1_$2/%.o)
$(OUT)/$1_$2/%.o: csrc/cpu/kernels/%.c $(HEADERS)
	@mkdir -p $$(@D)
	$(COMPILE) $(if $(filter $1,$(TESTED)),$(OPTIMISE),-O0 -fno-sanitize=all) $(FLAGS_$1) \
		-ffp-contract=fast -DPK_ISA=$1 -DPK_TYPE_ID=$2 -c $$< -o $$@
endef
$(foreach isa,$(ISAS),$(foreach type,0 1 2 3,$(eval $(call variant,$(isa),$(type)))))

# Members share names, so they are appended rather than replaced.
$(OUT)/libpykernels.a: $(OBJECTS)
	rm -f $@
	$(AR) qcs $@ $^
