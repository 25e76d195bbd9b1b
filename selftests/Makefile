# SPDX-License-Identifier: GPL-2.0
# "make run_tests" needs root, a loaded module, and XRMA_TEST_ADDR set to an address
# of an RDMA device. KSELFTEST names the kernel's tools/testing/selftests, if at hand.

OUT := ../build/selftests
KSELFTEST ?= $(shell vm/kernel tools)/tools/testing/selftests
TESTS := $(patsubst %.c,$(OUT)/%,$(filter-out helpers.c,$(wildcard *.c))) \
	$(patsubst aids/%.c,$(OUT)/%,$(wildcard aids/*.c)) $(OUT)/mr_cache_asan $(OUT)/mr_cache_jemalloc

CFLAGS ?= -O2 -g
COMPILE = $(CC) -std=gnu11 -D_GNU_SOURCE -Wall -Werror -Wno-dangling-else -I../include \
	-I../include/uapi -isystem $(KSELFTEST) $(CFLAGS)
HEADERS := $(wildcard *.h ../include/*.h ../include/uapi/linux/*.h ../user/bench/*.h) \
	../kernel/rdma/wire.h
LIBS := -L../build/lib -Wl,--as-needed,-rpath,'$$ORIGIN/../lib' -lxrma-verbs -lxrma -lxpmem \
	-lrdmacm -libverbs

.PHONY: all run_tests libraries
all: $(TESTS)

libraries:
	@$(MAKE) -s -C .. user

$(OUT)/helpers.o: helpers.c $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(OUT)/%: %.c $(OUT)/helpers.o $(HEADERS) | libraries
	$(COMPILE) -o $@ $< $(OUT)/helpers.o $(LIBS)

$(OUT)/%: aids/%.c $(HEADERS) | libraries
	@mkdir -p $(@D)
	$(COMPILE) -o $@ $< $(LIBS)

# This test resolves no name, and the linker would warn of the call that does.
$(OUT)/watch: watch.c $(OUT)/helpers.o $(HEADERS) | libraries
	$(COMPILE) -static -o $@ $< $(OUT)/helpers.o ../build/lib/libxrma.a \
		-Wl,--wrap=getaddrinfo,--defsym=__wrap_getaddrinfo=abort

$(OUT)/mr_cache_asan: ALLOCATOR := -fsanitize=address
$(OUT)/mr_cache_jemalloc: ALLOCATOR := -rdynamic -Wl,--no-as-needed -l:libjemalloc.so.2
$(OUT)/mr_cache_%: mr_cache.c $(OUT)/helpers.o $(HEADERS) | libraries
	$(COMPILE) -DOTHER_ALLOCATOR -o $@ $< $(OUT)/helpers.o $(ALLOCATOR) $(LIBS)

run_tests: all
	@./run
