# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# The part of "kernel" that builds a debug kernel in $dir.

# A change to one of these makes a new kernel.
# shellcheck disable=SC2034
debug_inputs=("$vm_dir"/{debug.config,kernel-debug.sh,stack_trace.c})

# An option that has left the kernel is excused: X86_5LEVEL, for one, is now always on.
check_config()
{
	local option symbol

	while read -r option; do
		symbol=${option%=*}
		grep -qxF "$option" "$dir/build/.config" ||
			! grep -rqE --include 'Kconfig*' "^(menu)?config ${symbol#CONFIG_}\$" "$dir/build" ||
			die "not set: $option"
	done < <(grep ^CONFIG "$vm_dir/debug.config")
}

configure()
{
	local option

	cat "$dir/build/kernel/configs/kvm_guest.config" "$vm_dir/debug.config" >"$dir/wanted"
	kbuild "$dir" KCONFIG_ALLCONFIG="$dir/wanted" allnoconfig || return
	# No test uses these, and only an expert may leave them out.
	for option in AIO DMI INPUT IO_URING PCIEASPM PCI_QUIRKS VGA_ARB VT; do
		"$dir/build/scripts/config" --file "$dir/build/.config" -e EXPERT -d $option || return
	done
	kbuild "$dir" olddefconfig
}

# append LINE DIRECTORY...: add a line to the Makefile of each of these parts of the kernel.
append()
{
	local part

	for part in "${@:2}"; do
		echo "$1" >>"$dir/build/$part/Makefile"
	done
}

# KASAN makes code much slower to build and to run, so it is kept out of the parts that have little
# to do with xrma. Those that also do little in a test are built for size, which is quicker still.
narrow_kasan()
{
	local cold=(arch/x86/{events{,/amd,/intel},kernel/cpu,pci} block ipc kernel/events
		drivers/{acpi{,/acpica},iommu/intel,pci{,/msi},pnp{,/pnpacpi},tty{,/serial{,/8250}}}
		fs/{ext4,iomap,jbd2,proc} net/ipv6)

	append 'ccflags-y += -Os' "${cold[@]}"
	append 'KASAN_SANITIZE := n' "${cold[@]}" arch/x86/kernel{,/apic,/fpu} \
		drivers/{net,virtio} kernel/irq fs/{9p,netfs,overlayfs} net/{9p,ipv4,sched}
	append 'KASAN_SANITIZE_route.o := y' net/ipv4 net/ipv6
	append 'KASAN_SANITIZE_fair.o := n' kernel/sched
	# Linux itself does this from 6.15 on. The locks' own code still checks each lock.
	append 'KASAN_SANITIZE_lockdep.o := n' kernel/locking
}

# With gcc 12 on x86, KASAN does not check memcpy() and its like, by which Soft-RoCE and siw move
# every payload. This has modules, and the code that copies for them, call the checked versions.
check_copies()
{
	local flags='-Dmemcpy=__asan_memcpy -Dmemmove=__asan_memmove -Dmemset=__asan_memset'

	append "KBUILD_CFLAGS_MODULE += $flags" .
	append "ccflags-y += $flags" drivers/infiniband/{core,sw/rxe,sw/siw}
	append "CFLAGS_iov_iter.o += $flags" lib
	append "CFLAGS_skbuff.o += $flags" net/core
}

replace_unwinder()
{
	local rename=-Dstack_trace_save=quick_stack_trace_save

	cp "$vm_dir/stack_trace.c" "$dir/build/mm/kasan"
	append 'obj-y += stack_trace.o' mm/kasan
	append "ccflags-y += $rename" mm/kasan
	append "CFLAGS_kmemleak.o += $rename" mm
	append "CFLAGS_debug.o += $rename" kernel/dma
}

debug()
{
	local file version=${name#debug}

	"$vm_dir/deps" debug
	file=$(tarball "${version#-}")
	mkdir "$dir/build"
	step "unpacking the source" tar -C "$dir/build" -xf "$file" --strip-components=1
	narrow_kasan
	check_copies
	replace_unwinder
	step "configuring" configure
	check_config

	# The kernel's own warnings are of no use here, and the compiler is quicker without them.
	step "building the debug kernel, once: 10 minutes on two cores" \
		kbuild "$dir" KCFLAGS='-w -ftrack-macro-expansion=0' bzImage modules
	step "collecting its modules" kbuild "$dir" INSTALL_MOD_PATH="$dir" modules_install
	ln -s build/arch/x86/boot/bzImage "$dir/vmlinuz"
	cp "$dir/build/include/config/kernel.release" "$dir/release"
}
