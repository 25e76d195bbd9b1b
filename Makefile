# SPDX-License-Identifier: GPL-2.0
# README.md lists the targets. Kbuild describes the module.

VERSION := 0.1.0
KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
# Off the library path, so that installing never replaces a real XPMEM
XPMEM_PREFIX ?= $(LIBDIR)/xrma/xpmem

PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
COMPILE = $(CC) -std=gnu11 -D_GNU_SOURCE -Iinclude -Iinclude/uapi $(WARNINGS) $(CPPFLAGS) $(CFLAGS)
STRICT := -Wmissing-prototypes -Wstrict-prototypes -Wshadow
LINK_XRMA := -Lbuild/lib -lxrma -Wl,-rpath,'$$ORIGIN/../lib'
HEADERS := $(wildcard include/*.h include/uapi/linux/*.h user/*/*.h)

LIB_OBJECTS := $(patsubst user/lib/%.c,build/obj/%.o,$(wildcard user/lib/*.c))
LIBRARIES := $(addprefix build/lib/,libxrma.so libxrma.a libxrma-verbs.so libxpmem.so)
EXAMPLES := $(patsubst user/examples/%.c,build/examples/%,$(wildcard user/examples/*.c)) \
	build/examples/verbs-cached
BENCHES := $(patsubst user/bench/%.c,build/bench/%,$(wildcard user/bench/*.c))

.PHONY: all module user install install-module install-user clean deps tests
.PHONY: demo test test-debug test-clients bench soak coverage lint
all: module user
user: $(LIBRARIES) $(EXAMPLES) build/bin/xrma

module:
	$(MAKE) -C $(KDIR) M=$(CURDIR)

build/obj/%.o: user/lib/%.c $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) $(STRICT) -fPIC -c -o $@ $<

build/lib/libxrma.a: $(LIB_OBJECTS)
	@mkdir -p $(@D)
	$(RM) $@
	$(AR) rcs $@ $^

build/lib/libxrma.so.0: $(LIB_OBJECTS) user/lib/libxrma.map
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),--version-script,user/lib/libxrma.map \
		-o $@ $(LIB_OBJECTS)

build/lib/libxrma-verbs.so.0: user/verbs/cache.c user/verbs/libxrma-verbs.map \
		build/lib/libxrma.so $(HEADERS)
	$(COMPILE) $(STRICT) $(LDFLAGS) -fPIC -shared -o $@ $< -Lbuild/lib -lxrma -libverbs \
		-Wl,-soname,$(@F),--version-script,user/verbs/libxrma-verbs.map

build/lib/libxpmem.so.0: user/xpmem/xpmem.c $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) $(STRICT) $(LDFLAGS) -fPIC -shared -Wl,-soname,$(@F) -o $@ $<

build/lib/%.so: build/lib/%.so.0
	ln -sf $(<F) $@

build/examples/%: user/examples/%.c build/lib/libxrma.so
	@mkdir -p $(@D)
	$(COMPILE) $(STRICT) $(LDFLAGS) -o $@ $< $(LINK_XRMA)

build/examples/verbs: user/examples/verbs.c
	@mkdir -p $(@D)
	$(COMPILE) $(STRICT) $(LDFLAGS) -o $@ $< -lrdmacm -libverbs

build/examples/verbs-cached: user/examples/verbs.c user/examples/verbs.patch $(LIBRARIES)
	@mkdir -p $(@D)
	patch -s -o $@.c $< user/examples/verbs.patch
	$(COMPILE) $(STRICT) $(LDFLAGS) -o $@ $@.c -Wl,--disable-new-dtags $(LINK_XRMA) -lxrma-verbs \
		-lrdmacm -libverbs

# With its own copy of the library, so that 'xrma doctor' runs where that is not found
build/bin/xrma: $(wildcard user/cli/*.c) build/lib/libxrma.a $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) $(STRICT) $(LDFLAGS) -DVERSION='"$(VERSION)"' -o $@ $(filter %.c %.a,$^) \
		$$($(PKG_CONFIG) --cflags --libs libnl-genl-3.0)

build/bin/demo: user/demo/demo.c build/lib/libxrma.so
	@mkdir -p $(@D)
	$(COMPILE) $(STRICT) $(LDFLAGS) -o $@ $< $(LINK_XRMA)

# A run path, unlike an rpath, yields to LD_LIBRARY_PATH, which selects the peer.
build/bench/%: user/bench/%.c $(LIBRARIES) $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) $(STRICT) $(LDFLAGS) -o $@ $< -Wl,--as-needed,--enable-new-dtags $(LINK_XRMA) \
		-lxpmem $(BENCH_LIBS_$*)

BENCH_LIBS_verbs := -lrdmacm -libverbs
BENCH_LIBS_mr_cache := -lxrma-verbs -Wl,--no-as-needed -lxrma -lrdmacm -libverbs -luct -lucs

fill = sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' \
	-e 's|@XPMEM_PREFIX@|$(XPMEM_PREFIX)|'

install: install-module install-user

install-module: module
	$(MAKE) -C $(KDIR) M=$(CURDIR) INSTALL_MOD_PATH=$(DESTDIR) modules_install
	$(if $(DESTDIR),,depmod -a $$($(MAKE) -s --no-print-directory -C $(KDIR) kernelrelease))

install-user: $(LIBRARIES)
	install -Dm644 include/xrma.h $(DESTDIR)$(PREFIX)/include/xrma.h
	install -Dm644 include/uapi/linux/xrma.h $(DESTDIR)$(PREFIX)/include/linux/xrma.h
	install -d $(DESTDIR)$(LIBDIR)/pkgconfig $(DESTDIR)$(XPMEM_PREFIX)/lib/pkgconfig
	install -m644 build/lib/libxrma.so.0 build/lib/libxrma.a $(DESTDIR)$(LIBDIR)
	ln -sf libxrma.so.0 $(DESTDIR)$(LIBDIR)/libxrma.so
	$(fill) user/lib/xrma.pc.in >$(DESTDIR)$(LIBDIR)/pkgconfig/xrma.pc
	install -Dm644 include/xpmem.h $(DESTDIR)$(XPMEM_PREFIX)/include/xpmem.h
	install -m644 build/lib/libxpmem.so.0 $(DESTDIR)$(XPMEM_PREFIX)/lib
	ln -sf libxpmem.so.0 $(DESTDIR)$(XPMEM_PREFIX)/lib/libxpmem.so
	$(fill) user/xpmem/cray-xpmem.pc.in >$(DESTDIR)$(XPMEM_PREFIX)/lib/pkgconfig/cray-xpmem.pc

# The rest runs in guests. Packages come first, as the compiler may be among them.
guest_build = selftests/vm/deps guest && $(MAKE) -s -j$$(nproc) $(1)

tests: user
	$(MAKE) -C selftests

demo:
	@$(call guest_build,build/bin/demo)
	@selftests/vm/run sh -c 'demo "$$XRMA_TEST_ADDR"'

test:
	@$(call guest_build,tests)
	@selftests/vm/suite stock

test-debug:
	@$(call guest_build,tests)
	@selftests/vm/suite debug

test-clients:
	@$(call guest_build,user)
	@selftests/clients/run

bench:
	@selftests/vm/deps bench
	@$(call guest_build,user $(BENCHES))
	@user/bench/run $(if $(XPMEM),-x '$(XPMEM)') '$(BENCH)'

soak:
	@$(call guest_build,tests)
	@selftests/soak

coverage:
	@$(call guest_build,tests)
	@selftests/coverage

lint:
	@scripts/lint

clean:
	$(RM) -r build
	$(RM) xrma.ko xrma.o xrma.mod xrma.mod.[co] Module.symvers modules.order .*.cmd .*.o
	find kernel \( -name '*.o' -o -name '.*.cmd' \) -delete
