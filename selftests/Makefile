# SPDX-License-Identifier: GPL-2.0
# "make run_tests" needs root, a loaded module, and XRMA_TEST_ADDR set to an address
# of an RDMA device. KSELFTEST names the kernel's tools/testing/selftests, if at hand.

OUT := ../build/selftests
ifndef KSELFTEST
KSELFTEST := $(or $(shell vm/kernel tools), \
	$(error set KSELFTEST to tools/testing/selftests in a kernel's source))/tools/testing/selftests
endif
SUBJECTS := $(sort $(shell ./list | cut -d ' ' -f 2))
TESTS := $(patsubst %.c,$(OUT)/%,$(notdir $(wildcard $(SUBJECTS:=/*.c))))
CXX_TESTS := $(patsubst %.cc,$(OUT)/%,$(notdir $(wildcard $(SUBJECTS:=/*.cc))))
AIDS := $(patsubst lib/aids/%.c,$(OUT)/%,$(wildcard lib/aids/*.c))
HELPERS := $(patsubst %.c,$(OUT)/%.o,$(wildcard lib/*.c))
vpath %.c $(SUBJECTS)
vpath %.cc $(SUBJECTS)

CFLAGS ?= -O2 -g
COMPILE = $(CC) -std=gnu11 -D_GNU_SOURCE -Wall -Werror -Wno-dangling-else -iquote lib -iquote .. \
	-I../include -I../include/uapi -isystem $(KSELFTEST) -MMD -MP $(CFLAGS)
LIBS := -L../build/lib -Wl,--as-needed,-rpath,'$$ORIGIN/../lib' -lxrma-verbs -lxrma -lxpmem \
	-lrdmacm -libverbs

.PHONY: all run_tests libraries
all: $(TESTS) $(CXX_TESTS) $(AIDS)

libraries:
	@$(MAKE) -s -C .. user

$(HELPERS): $(OUT)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(TESTS): $(OUT)/%: %.c $(HELPERS) | libraries
	$(COMPILE) -o $@ $< $(HELPERS) $(ALLOCATOR) $(LIBS)

# The oldest C++ that the headers are for, with the warnings that its users turn on
$(CXX_TESTS): $(OUT)/%: %.cc | libraries
	@mkdir -p $(@D)
	$(CXX) -std=c++11 -Wall -Wextra -pedantic -Werror -I../include -I../include/uapi -MMD -MP \
		$(CFLAGS) -o $@ $< $(LIBS)

$(AIDS): $(OUT)/%: lib/aids/%.c | libraries
	@mkdir -p $(@D)
	$(COMPILE) -o $@ $< $(LIBS)

# This test resolves no name, and the linker would warn of the call that does.
$(OUT)/watch: private LIBS := -static ../build/lib/libxrma.a \
	-Wl,--wrap=getaddrinfo,--defsym=__wrap_getaddrinfo=abort
$(OUT)/mr_cache_asan: private ALLOCATOR := -fsanitize=address
$(OUT)/mr_cache_jemalloc: private ALLOCATOR := -rdynamic -Wl,--no-as-needed -l:libjemalloc.so.2

# This one belongs to "make test-mpi".
$(OUT)/provider: mpi/provider.c $(HELPERS) | libraries
	$(COMPILE) -o $@ $< $(HELPERS) $(LIBS) -lfabric

run_tests: all
	@./run

-include $(wildcard $(OUT)/*.d $(OUT)/lib/*.d)
