# SPDX-License-Identifier: GPL-2.0
obj-m := xrma.o

xrma-y := $(addprefix kernel/, main.o setting.o counter.o user.o context.o ioctl.o \
	queue.o submit.o decode.o op.o options.o endpoint.o connect.o listener.o \
	local.o message.o)
xrma-y += $(addprefix kernel/mm/, space.o region.o pages.o cache.o copy.o window.o \
	fault.o linger.o watch.o shrinker.o)
xrma-y += $(addprefix kernel/rdma/, device.o dma.o route.o link.o qp.o cm.o oob.o \
	sendq.o channel.o receive.o codec.o session.o post.o serve.o lease.o import.o \
	transfer.o emulate.o plain.o rail.o inject.o)
xrma-y += $(addprefix kernel/netlink/, family.o dump.o event.o)

# Only a kernel that is built for testing has these two.
ifeq ($(CONFIG_KUNIT),y)
xrma-y += $(addprefix kernel/tests/, cache.o codec.o)
endif
GCOV_PROFILE := y

ccflags-y := -I$(src)/include -I$(src)/kernel

# A vendor's ib_core: its headers come before the kernel's, and its symbols replace them.
ifneq ($(OFA_DIR),)
ifeq ($(wildcard $(OFA_DIR)/Module.symvers),)
$(error OFA_DIR has no Module.symvers: $(OFA_DIR))
endif
NOSTDINC_FLAGS += -I$(OFA_DIR)/include -I$(OFA_DIR)/include/uapi
KBUILD_EXTRA_SYMBOLS += $(OFA_DIR)/Module.symvers
endif
