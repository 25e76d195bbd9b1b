# SPDX-License-Identifier: GPL-2.0
# "make run_tests" needs root, a loaded module, and XRMA_TEST_ADDR set to an address
# of an RDMA device. KSELFTEST names the kernel's tools/testing/selftests, if at hand.

OUT := ../build/selftests
KSELFTEST ?= $(shell vm/kernel tools)/tools/testing/selftests
TESTS := $(patsubst %.c,$(OUT)/%,$(filter-out helpers.c,$(wildcard *.c)))

CFLAGS ?= -O2 -g
COMPILE = $(CC) -std=gnu11 -D_GNU_SOURCE -Wall -Werror -Wno-dangling-else -I../include \
	-I../include/uapi -isystem $(KSELFTEST) $(CFLAGS)
HEADERS := $(wildcard *.h ../include/*.h ../include/uapi/linux/*.h) ../kernel/rdma/wire.h

.PHONY: all run_tests libraries
all: $(TESTS)

libraries:
	@$(MAKE) -s -C .. user

$(OUT)/helpers.o: helpers.c $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(OUT)/%: %.c $(OUT)/helpers.o $(HEADERS) | libraries
	$(COMPILE) -o $@ $< $(OUT)/helpers.o -L../build/lib -Wl,--as-needed,-rpath,'$$ORIGIN/../lib' \
		-lxrma -lxpmem -lrdmacm -libverbs

run_tests: all
	@./run
