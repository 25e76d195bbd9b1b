# SPDX-License-Identifier: GPL-2.0
obj-m := xrma.o

xrma-y := kernel/main.o
xrma-y += $(addprefix kernel/api/, counter.o device.o ioctl.o ring.o setting.o \
	watcher.o)
xrma-y += $(addprefix kernel/api/netlink/, dump.o event.o family.o viewer.o)
xrma-y += $(addprefix kernel/local/, copy.o transport.o)
xrma-y += $(addprefix kernel/rdma/, client.o transport.o)
xrma-y += $(addprefix kernel/rdma/data/, atomic.o emulate.o envelope.o message.o \
	transfer.o)
xrma-y += $(addprefix kernel/rdma/control/, attachment.o channel.o cm.o codec.o dispatch.o \
	envelope.o grant.o handshake.o hello.o import.o keepalive.o lease.o link.o oob.o pin.o \
	plain.o rail.o railset.o release.o request.o resolve.o session.o share.o throttle.o)
xrma-y += $(addprefix kernel/rdma/hw/, buffer.o device.o dma.o inject.o mr.o mr_pool.o \
	neighbour.o path.o poller.o qp.o quirk.o recvq.o route.o sendq.o sendq_data.o \
	usage.o workqueue.o)
xrma-y += $(addprefix kernel/core/, address.o blocking.o buffer.o connect.o context.o \
	decode.o dmabuf.o endpoint.o handle.o identity.o inbox.o listener.o match.o match_tag.o \
	message.o monitor.o op.o options.o queue.o quota.o receive.o send.o slots.o tag.o \
	tenant.o transport.o wait.o)
xrma-y += $(addprefix kernel/mm/, atomics.o cache.o chunk.o copy.o dmabuf.o fate.o fault.o \
	linger.o miss.o pagein.o pages.o pagetable.o pinned.o range.o region.o shrinker.o \
	snapshot.o space.o watch.o window.o)
xrma-y += $(addprefix kernel/base/, counter.o failure.o setting.o user.o)

# Only a kernel that is built for testing has these two.
ifeq ($(CONFIG_KUNIT),y)
xrma-y += $(addprefix kernel/tests/, cache.o codec.o)
endif
GCOV_PROFILE := y

ccflags-y := -I$(src)/include -I$(src)/kernel -I$(obj)

# kernel/probes.c finds out what this kernel has. Only its errors count, each at its own line.
probe_flags := -fsyntax-only -Wno-error -Werror=implicit-function-declaration \
	$(if $(CONFIG_CC_IS_CLANG),-ferror-limit=0,-ftrack-macro-expansion=0)
# No header says whether a symbol is exported. Headers without Module.symvers pass.
probe_flags += $(foreach symbol,__crypto_memneq int_active_memcg mmput_async, \
	$(shell grep -qsw $(symbol) $(objtree)/Module.symvers || test $$? = 2 || \
		echo -DUNEXPORTED_$(symbol)))
filechk_probes = { LC_ALL=C $(CC) $(c_flags) $(probe_flags) $< 2>&1 && echo status 0 || \
	echo status 1; } | awk -f $(src)/kernel/probes.awk $< -

$(obj)/xrma_probes.h: $(src)/kernel/probes.c FORCE
	$(call filechk,probes)

$(addprefix $(obj)/,$(xrma-y)): $(obj)/xrma_probes.h
clean-files := xrma_probes.h

# A vendor's ib_core: its headers come before the kernel's, and its symbols replace them.
ifneq ($(OFA_DIR),)
ifeq ($(wildcard $(OFA_DIR)/Module.symvers),)
$(error OFA_DIR has no Module.symvers: $(OFA_DIR))
endif
NOSTDINC_FLAGS += -I$(OFA_DIR)/include -I$(OFA_DIR)/include/uapi
KBUILD_EXTRA_SYMBOLS += $(OFA_DIR)/Module.symvers
endif
