# SPDX-License-Identifier: LGPL-2.1-or-later
# Builds libxrma-fi.so. A provider serves the release of libfabric whose headers it was built with.
# For another than the system's, set FABRIC_CFLAGS, FABRIC_LIBS and OUT; see Documentation/mpi.md.

TOP := ../..
OUT ?= $(TOP)/build/lib/libfabric
PKG_CONFIG ?= pkg-config
FABRIC_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags libfabric)
FABRIC_LIBS ?= $(shell $(PKG_CONFIG) --libs libfabric)
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers \
	-Wmissing-prototypes -Wstrict-prototypes -Wshadow

# It has its own copy of libxrma, so that libfabric can load it wherever that is installed.
$(OUT)/libxrma-fi.so: $(wildcard *.[ch] $(TOP)/include/*.h) $(TOP)/build/lib/libxrma.a
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE -I$(TOP)/include -I$(TOP)/include/uapi $(FABRIC_CFLAGS) \
		$(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -fPIC -fvisibility=hidden -shared \
		-Wl,--exclude-libs,ALL,--no-undefined -o $@ $(filter %.c %.a,$^) $(FABRIC_LIBS)
