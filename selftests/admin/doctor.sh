#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Breaks what 'xrma doctor' checks. The module cannot be loaded afterwards.
#
# Needs: guest
set -u
# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"
[[ ${XRMA_GUEST:-} ]] || exit 2
as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
tool=$TMPDIR/xrma
cp "$top/build/bin/xrma" "$tool"

# finds CHECK RESULT DETAIL FIX [PREFIX]...: doctor says so. Leaves its remedy in $fix.
finds()
{
	local output status

	output=$("${@:5}" "$tool" --json doctor)
	status=$?
	fix=$(jq -ers --arg c "$1" --arg r "$2" --arg d "$3" '.[0] | map(select(.check == $c and
		.result == $r and (.detail | contains($d))))[0] | select(.) | .fix // ""' \
		<<<"$output") && [[ $fix == *"$4"* && ($2 != failed || $status == 1) ]] && return
	echo "# $output"
	return 1
}

healthy_node_passes()
{
	local output

	output=$("$tool" doctor) && [[ $output == *"arrived on rxe0"* ]] && ! grep -v ^ok <<<"$output"
}

# The remedies that are plain commands are run, and must work.
missing_node()
{
	rm /dev/xrma && finds node failed missing mknod && eval "$fix" && finds node ok opens ''
}

closed_node()
{
	chmod 600 /dev/xrma && finds node failed 'may not' chmod "${as_nobody[@]}" && eval "$fix"
}

small_memlock()
{
	finds memlock warning '1024 KiB' 'memlock unlimited' prlimit -l1048576 "${as_nobody[@]}"
}

no_huge_pages()
{
	echo 1 >/proc/sys/vm/nr_hugepages
	finds 'huge pages' ok '' '' "$top/build/selftests/without_thp" || return
	echo 0 >/proc/sys/vm/nr_hugepages
	finds 'huge pages' warning none nr_hugepages "$top/build/selftests/without_thp"
}

closed_rdma()
{
	echo off >$sysfs/settings/rdma && finds rdma warning closed 'rdma on' && eval "$fix" >/dev/null
}

failing_transfer()
{
	local status

	echo 0 >$sysfs/settings/link_idle_ms
	until [[ $(<$sysfs/objects/links) == 0 ]]; do
		sleep 0.1
	done
	echo 0 >$sysfs/settings/user_max_links
	finds transfer failed user_max_links 'xrma config'
	status=$?
	echo 2048 >$sysfs/settings/user_max_links
	return $status
}

bad_device()
{
	ip address flush xr0 && finds transfer failed 'no IP address' 'dev xr0' &&
		ip link set xr0 down && finds rdma warning 'rxe0 is down' 'ip link set xr0 up' &&
		rdma link delete rxe0 && finds rdma warning 'no usable device' 'rdma link add'
}

not_loaded()
{
	unload && finds module failed 'not loaded' 'modprobe xrma' && eval "$fix" && unload
}

not_installed()
{
	local status

	mount -t tmpfs tmpfs /lib/modules || return
	finds module failed 'not installed' 'dkms install'
	status=$?
	umount /lib/modules
	return $status
}

# spoil_symbol MODULE: make it want another version of a symbol of ib_core's. A module that was
# built without Module.symvers has no versions, and is made to want an unknown symbol instead.
spoil_symbol()
{
	local at

	objcopy -O binary -j __versions "$1" "$TMPDIR/versions" || return
	if [[ ! -s $TMPDIR/versions ]]; then
		objcopy --redefine-sym ib_register_client=ib_unknown "$1"
		return
	fi
	at=$(grep -obUa ib_register_client "$TMPDIR/versions" | cut -d : -f 1)
	printf 'bad!' | dd of="$TMPDIR/versions" bs=1 seek=$((at - 8)) conv=notrunc status=none
	objcopy --update-section __versions="$TMPDIR/versions" "$1"
}

symbol_mismatch()
{
	local copy=$TMPDIR/xrma.ko

	cp "$(modinfo -n xrma)" "$copy" && spoil_symbol "$copy" && ! insmod "$copy" 2>/dev/null &&
		finds module failed 'symbol mismatch' 'dkms install'
}

signature_refused()
{
	echo 1 >/sys/module/module/parameters/sig_enforce && ! modprobe xrma 2>/dev/null &&
		finds module failed 'signature refused' mokutil
}

tests=(healthy_node_passes missing_node closed_node small_memlock no_huge_pages closed_rdma
	failing_transfer bad_device not_loaded not_installed)
# The debug kernel checks neither the versions of symbols nor signatures.
debug_kernel || tests+=(symbol_mismatch signature_refused)
run_tests "${tests[@]}"
