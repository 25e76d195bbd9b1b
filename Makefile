# SPDX-License-Identifier: GPL-2.0
# README.md and Documentation/install.md list the targets. Kbuild describes the module.

VERSION := 0.2.0
KDIR ?= /lib/modules/$(shell uname -r)/build
PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
MANDIR ?= $(PREFIX)/share/man
UDEVDIR ?= $(PREFIX)/lib/udev
# Where the system's libfabric looks for providers
FABRIC_DIR ?= $(shell $(PKG_CONFIG) --variable=libdir libfabric)/libfabric
# Off the library path, so that installing never replaces a real XPMEM
XPMEM_PREFIX ?= $(LIBDIR)/xrma/xpmem

PKG_CONFIG ?= pkg-config
# The system's own, which guests run too
PYTHON ?= /usr/bin/python3
MPICC ?= mpicc.openmpi
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers
COMPILE = $(CC) -std=gnu11 -D_GNU_SOURCE -Iinclude -Iinclude/uapi $(WARNINGS) $(CPPFLAGS) $(CFLAGS)
STRICT := -Wmissing-prototypes -Wstrict-prototypes -Wshadow
LINK_XRMA := -Lbuild/lib -lxrma -Wl,-rpath,'$$ORIGIN/../lib'
KBUILD = $(MAKE) -C $(KDIR) M=$(CURDIR) $(if $(OFA_DIR),OFA_DIR=$(abspath $(OFA_DIR)))
HEADERS := $(wildcard include/*.h include/uapi/linux/*.h user/*/*.h)

LIB_OBJECTS := $(patsubst user/lib/%.c,build/obj/%.o,$(wildcard user/lib/*.c))
LIBRARIES := $(addprefix build/lib/,libxrma.so libxrma.a libxrma-verbs.so libxpmem.so)
EXAMPLES := $(patsubst user/examples/%.c,build/examples/%,$(wildcard user/examples/*.c)) \
	build/examples/verbs-cached
BENCHES := $(patsubst user/bench/%.c,build/bench/%,$(wildcard user/bench/*.c))

.PHONY: all module user clean deps tests deb rpm install install-module install-user install-source
.PHONY: programs install-dkms uninstall uninstall-module uninstall-user uninstall-dkms
.PHONY: demo test test-debug test-clients test-install bench soak lint
.PHONY: python test-adapters test-all test-compat test-kernels
.PHONY: fabric install-fabric uninstall-fabric demo-mpi test-mpi
all: module user
user: programs $(EXAMPLES)
programs: $(LIBRARIES) build/bin/xrma

module:
	$(KBUILD)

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
	$(COMPILE) $(STRICT) $(LDFLAGS) -o $@ $@.c -Wl,--disable-new-dtags $(LINK_XRMA) \
		-lxrma-verbs -lrdmacm -libverbs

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
BENCH_LIBS_verbs_small := -lrdmacm -libverbs
BENCH_LIBS_mr_cache := -lxrma-verbs -Wl,--no-as-needed -lxrma -lrdmacm -libverbs -luct -lucs

fabric: build/lib/libxrma.a
	$(MAKE) -C user/fabric

# These two know nothing of xrma.
build/bin/demo-mpi: user/demo/mpi.c
build/bench/mpi-bench: user/bench/mpi/bench.c
build/bin/demo-mpi build/bench/mpi-bench:
	@mkdir -p $(@D)
	$(MPICC) $(WARNINGS) $(STRICT) $(CFLAGS) $(LDFLAGS) -o $@ $^

# For the tests and benchmarks. It is built in a copy, since pip writes beside the source.
python: build/python/xrma/_native.abi3.so
build/python/xrma/_native.abi3.so: $(wildcard user/python/*.* user/python/xrma/*.*) \
		build/lib/libxrma.so $(HEADERS)
	$(RM) -r build/python build/python-source
	cp -r user/python build/python-source
	CPPFLAGS='-I$(CURDIR)/include -I$(CURDIR)/include/uapi' \
		LDFLAGS='-L$(CURDIR)/build/lib -Wl,-rpath,$(CURDIR)/build/lib' \
		PIP_ROOT_USER_ACTION=ignore $(PYTHON) -m pip install --quiet --no-index --no-deps \
		--no-build-isolation --target build/python build/python-source

fill = sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' \
	-e 's|@XPMEM_PREFIX@|$(XPMEM_PREFIX)|'
pc_path = $(2)/pkgconfig/$(notdir $(1)).pc
install_pc = install -Dm644 $(1).pc.in $(pc_path) && $(fill) $(1).pc.in >$(pc_path)

RELEASE = $(or $(shell cut -d '"' -f 2 $(KDIR)/include/generated/utsrelease.h), \
	$(error no kernel headers in $(KDIR); install them, or set KDIR))
MODULES = $(DESTDIR)/lib/modules/$(RELEASE)
DKMS_SOURCE = $(DESTDIR)/usr/src/xrma-$(VERSION)
# Debian's headers ask for signing, with a key that they do not have.
KEY = $(subst ",,$(shell sed -n 's/^CONFIG_MODULE_SIG_KEY=//p' $(KDIR)/.config))
SIGNING = $(if $(filter pkcs11:%,$(KEY))$(wildcard $(KEY) $(KDIR)/$(KEY)),,CONFIG_MODULE_SIG_ALL=)

to_prefix = $(DESTDIR)$(PREFIX)
to_lib = $(DESTDIR)$(LIBDIR)
to_man = $(DESTDIR)$(MANDIR)
to_udev = $(DESTDIR)$(UDEVDIR)
to_xpmem = $(DESTDIR)$(XPMEM_PREFIX)
to_completions = $(to_prefix)/share/bash-completion/completions

MAN_PAGES := $(notdir $(wildcard Documentation/man/*.[137]))
man_path = $(to_man)/man$(subst .,,$(suffix $(1)))/$(1)
# The other calls that a page names
man_links = $(filter-out $(1),$(addsuffix .3,$(shell \
	sed -n '/^\.SH NAME/,/\\-/p' Documentation/man/$(1) | grep -o 'xrma_[a-z_]*')))

XPMEM_FILES = $(addprefix $(to_xpmem)/,include/xpmem.h lib/libxpmem.so lib/libxpmem.so.0 \
	lib/pkgconfig/cray-xpmem.pc)
# Each file of the drop-in has the project's name in it.
REAL_XPMEM = $(shell grep -Ls xrma $(XPMEM_FILES))

remove_empty = for dir in $(1); do \
	test ! -d $$dir || test -L $$dir || rmdir --ignore-fail-on-non-empty $$dir || exit; done

define newline


endef

install: install-module install-user
	$(if $(DESTDIR),,ldconfig)

uninstall: uninstall-module uninstall-user
	$(if $(DESTDIR),,ldconfig)

install-module: module
	$(KBUILD) INSTALL_MOD_PATH=$(abspath $(DESTDIR)) INSTALL_MOD_DIR=updates $(SIGNING) \
		DEPMOD=true modules_install
	$(if $(DESTDIR),,depmod -a $(RELEASE))

uninstall-module:
	$(RM) $(MODULES)/updates/xrma.ko $(MODULES)/updates/xrma.ko.*
	@$(call remove_empty,$(MODULES)/updates)
	$(if $(DESTDIR),,depmod -a $(RELEASE))

# What DKMS builds from
install-source:
	$(RM) -r $(DKMS_SOURCE)
	for file in Kbuild $$(find kernel include/uapi -name '*.[ch]' -o -name '*.awk'); do \
		install -Dm644 $$file $(DKMS_SOURCE)/$$file || exit; done
	sed 's/^PACKAGE_VERSION=.*/PACKAGE_VERSION="$(VERSION)"/' dkms.conf \
		>$(DKMS_SOURCE)/dkms.conf

install-dkms: install-source
	$(if $(DESTDIR),,dkms build --force xrma/$(VERSION) -k $(RELEASE))
	$(if $(DESTDIR),,dkms install --force xrma/$(VERSION) -k $(RELEASE))

# After a forced build has failed, DKMS forgets the module that it had installed.
remove_forgotten = for link in /var/lib/dkms/xrma/kernel-*; do \
	test -L $$link && test ! -e $$link || continue; \
	release=$$(readlink $$link | cut -d / -f 2); updates=/lib/modules/$$release/updates; \
	$(RM) $$link $$updates/dkms/xrma.ko* && depmod -a $$release || exit; \
	$(call remove_empty,$$updates/dkms $$updates /var/lib/dkms/xrma); done

uninstall-dkms:
	$(if $(DESTDIR),,test -z "$$(dkms status xrma/$(VERSION))" || \
		dkms remove xrma/$(VERSION) --all)
	@$(if $(DESTDIR),,$(remove_forgotten))
	$(RM) -r $(DKMS_SOURCE)

install-user: programs
	$(if $(REAL_XPMEM),$(error $(XPMEM_PREFIX) holds another XPMEM; set XPMEM_PREFIX elsewhere))
	install -Dm644 -t $(to_prefix)/include $(wildcard include/xrma*)
	install -Dm644 -t $(to_prefix)/include/linux include/uapi/linux/*.h
	install -Dm644 -t $(to_lib) $(addprefix build/lib/libxrma,.so.0 .a -verbs.so.0)
	ln -sf libxrma.so.0 $(to_lib)/libxrma.so
	ln -sf libxrma-verbs.so.0 $(to_lib)/libxrma-verbs.so
	$(call install_pc,user/lib/xrma,$(to_lib))
	$(call install_pc,user/verbs/xrma-verbs,$(to_lib))
	install -Dm644 -t $(to_xpmem)/include include/xpmem.h
	install -Dm644 -t $(to_xpmem)/lib build/lib/libxpmem.so.0
	ln -sf libxpmem.so.0 $(to_xpmem)/lib/libxpmem.so
	$(call install_pc,user/xpmem/cray-xpmem,$(to_xpmem)/lib)
	install -Dm755 -t $(to_prefix)/bin build/bin/xrma
	install -Dm644 user/cli/xrma.bash $(to_completions)/xrma
	install -Dm644 -t $(to_udev)/rules.d 60-xrma.rules
	$(foreach page,$(MAN_PAGES), \
		install -Dm644 Documentation/man/$(page) $(call man_path,$(page))$(newline) \
		@for link in $(call man_links,$(page)); do \
			ln -sf $(page) $(to_man)/man3/$$link || exit; done$(newline))

uninstall-user:
	$(RM) $(addprefix $(to_prefix)/,bin/xrma $(wildcard include/xrma*) \
		$(subst /uapi,,$(wildcard include/uapi/linux/*.h)))
	$(RM) $(addprefix $(to_lib)/,libxrma.so libxrma.so.0 libxrma.a libxrma-verbs.so \
		libxrma-verbs.so.0 pkgconfig/xrma.pc pkgconfig/xrma-verbs.pc)
	$(RM) $(if $(REAL_XPMEM),,$(XPMEM_FILES))
	$(RM) $(to_completions)/xrma $(to_udev)/rules.d/60-xrma.rules
	@$(RM) $(foreach page,$(MAN_PAGES),$(foreach name,$(page) $(call man_links,$(page)), \
		$(call man_path,$(name))))
	@$(call remove_empty,$(addprefix $(to_xpmem)/,include lib/pkgconfig lib) $(to_xpmem) \
		$(to_lib)/xrma $(to_lib)/pkgconfig $(to_prefix)/include/linux $(to_completions) \
		$(dir $(to_completions)) $(to_udev)/rules.d $(to_udev) $(to_man)/man[137])

install-fabric: fabric
	install -Dm644 -t $(DESTDIR)$(FABRIC_DIR) build/lib/libfabric/libxrma-fi.so

uninstall-fabric:
	$(RM) $(DESTDIR)$(FABRIC_DIR)/libxrma-fi.so
	@$(call remove_empty,$(DESTDIR)$(FABRIC_DIR))

PACKAGED := --exclude '*.o' --exclude '.*' Makefile Kbuild README.md dkms.conf 60-xrma.rules \
	Documentation LICENSES include kernel user

# In a copy, since dpkg-buildpackage cleans its tree and writes beside it. The path must lead
# to Debian's Python before any other.
deb:
	@selftests/vm/deps deb
	$(RM) -r build/deb
	mkdir -p build/deb/xrma
	tar -c $(PACKAGED) debian | tar -x -C build/deb/xrma
	cd build/deb/xrma && env -u MAKEFLAGS PATH="/usr/bin:$$PATH" dpkg-buildpackage --no-sign

# Debian's rpm knows of no installed package, so deps checks what the build needs in its place.
rpm:
	@selftests/vm/deps rpm
	$(RM) -r build/rpm
	mkdir -p build/rpm/SOURCES
	tar -czf build/rpm/SOURCES/xrma-$(VERSION).tar.gz --transform 's,^,xrma-$(VERSION)/,' \
		$(PACKAGED)
	env -u MAKEFLAGS rpmbuild -ba --nodeps --define '_topdir $(CURDIR)/build/rpm' xrma.spec

# The rest runs in guests. Packages come first, as the compiler may be among them.
guest_build = selftests/vm/deps guest $(filter tests,$(1)) && $(MAKE) -s -j$$(nproc) $(1)

tests: user
	$(MAKE) -C selftests

demo:
	@$(call guest_build,build/bin/demo)
	@selftests/vm/run sh -c 'demo "$$XRMA_TEST_ADDR"'

demo-mpi:
	@selftests/vm/deps mpi
	@$(call guest_build,fabric build/bin/demo-mpi)
	@selftests/vm/run -p 6.12 -m 1G selftests/mpi/demo

test:
ifeq ($(ARCH),arm64)
	@selftests/vm/arm64
else
	@selftests/vm/deps python
	@$(call guest_build,tests python)
	@selftests/vm/suite stock
endif

test-debug:
	@selftests/vm/deps python
	@$(call guest_build,tests python)
	@selftests/vm/suite debug

test-compat:
	@selftests/vm/deps tests
	@$(call guest_build,programs)
	@selftests/compat/run

test-adapters:
	@$(call guest_build,tests)
	@selftests/adapters/run $(if $(QUICK),quick)

test-mpi:
	@selftests/vm/deps mpi
	@$(call guest_build,tests fabric)
	@selftests/mpi/run $(if $(QUICK),fabric openmpi)

test-kernels:
	@$(call guest_build,tests)
	@selftests/kernels

test-all:
	@selftests/all

test-clients:
	@$(call guest_build,user)
	@selftests/clients/run

test-install:
	@selftests/install/run

bench:
	@selftests/vm/deps bench python mpi
	@$(call guest_build,user python fabric $(BENCHES) build/bench/mpi-bench)
	@user/bench/run $(if $(RELEASED),-r,$(if $(XPMEM),-x '$(XPMEM)')) '$(BENCH)'

soak:
	@$(call guest_build,tests)
	@selftests/soak

lint:
	@scripts/lint

clean:
	$(RM) -r build
	$(RM) xrma.ko xrma.o xrma.mod xrma.mod.[co] Module.symvers modules.order xrma_probes.h .*.cmd .*.[do]
	find kernel \( -name '*.o' -o -name '.*.cmd' \) -delete
