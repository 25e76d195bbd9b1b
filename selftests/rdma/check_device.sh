#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What 'xrma doctor --device' says of the device that has XRMA_TEST_ADDR, and of broken ones.
set -u
# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"
as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
chmod 755 "$scratch"
tool=$scratch/xrma
cp "$top/build/bin/xrma" "$tool"

netdev=$(ip -o address show to "$XRMA_TEST_ADDR" | awk '{ print $2; exit }')
device=$(rdma link show | awk -v netdev="$netdev" '$NF == netdev { print $2; exit }')
device=${device%/*}
pinning=('zero-copy put' 'zero-copy get' 'long message' recall revoke)
bounced=''
[[ ${XRMA_TEST_DMA:-} != swiotlb ]] || bounced='falls back: .*bounce buffers'

complain()
{
	echo "# $1, in:"
	echo "# ${output//$'\n'/$'\n# '}"
	return 1
}

# exits STATUS COMMAND...: leaves what it printed in $output.
exits()
{
	output=$("${@:2}" 2>&1)
	[[ $? == "$1" ]] || complain "the status is not $1"
}

# doctor STATUS [PREFIX]...
doctor()
{
	exits "$1" "${@:2}" "$tool" doctor --device "$device"
}

# says PATTERN NAME...: the line of each NAME goes on with PATTERN.
says()
{
	local name

	for name in "${@:2}"; do
		grep -Eq "^$name +($1)" <<<"$output" || complain "no '$name $1'" || return
	done
}

# with SETTING VALUE COMMAND...
with()
{
	local file=$sysfs/settings/$1 old status

	old=$(<"$file")
	echo "$2" >"$file"
	"${@:3}"
	status=$?
	echo "$old" >"$file"
	return $status
}

# A device need not offer inline data, nor MRs of huge pages.
all_is_well()
{
	local inline=works

	! grep -q '^inline size *0$' <<<"$output" || inline='falls back: no inline'
	says works connect 'short message' {4,8}-byte\ atomics &&
		says "$inline${bounced:+|$bounced}" 'inline put' &&
		says "${bounced:-works}" "${pinning[@]}" &&
		says "${bounced:-works|falls back: its MRs}|not run: no huge" 'huge pages'
}

every_path_works()
{
	local counter=$sysfs/devices/$device/zcopy_bytes before

	[[ ! $bounced ]] || counter=$sysfs/devices/$device/emulated_bytes
	before=$(<"$counter")
	doctor 0 && all_is_well && (($(<"$counter") > before)) &&
		says "$(uname -r | tr + .)" kernel && says "$device" device &&
		says ACTIVE 'port state' && says 'rdma_rxe|siw' driver &&
		says '[0-9]' MTU 'inline size' || return
	! grep -E "$XRMA_TEST_ADDR|$(uname -n)|[0-9a-f]{4}:" <<<"$output"
}

unprivileged_user_can_run_it()
{
	doctor 0 prlimit -l8388608 "${as_nobody[@]}" && says '8192 KiB' memlock && all_is_well
}

memlock_limit_is_a_fall_back()
{
	local as_text='.[] | "\(.fact // .check) \(.value // "\(.result): \(.detail)")"'

	exits 0 prlimit -l0 "${as_nobody[@]}" "$tool" --json doctor --device "$device" || return
	output=$(jq -r "$as_text" <<<"$output")
	says '0 KiB' memlock && says "${bounced:-falls back: .*ulimit -l}" "${pinning[@]}" &&
		says works 'short message'
}

# Strict zero-copy turns the lack of MRs into errors, which the checks after them survive.
failure_hides_no_other_check()
{
	with user_max_mrs 0 doctor 1 env XRMA_FORCE_ZCOPY=1 &&
		says 'FAILS: strict zero-copy refused' "${pinning[@]}" &&
		says works connect 'short message' 8-byte\ atomics
}

failed_connect_shows_no_address()
{
	with user_max_links 0 doctor 1 && says 'FAILS: .*its own address.*user_max_links' connect &&
		says 'not run' revoke && [[ $output != *"$XRMA_TEST_ADDR"* ]]
}

unknown_device_is_an_error()
{
	exits 1 "$tool" doctor --device nonesuch && says "no .*'nonesuch'.* $device" xrma: &&
		exits 2 "$tool" doctor --device && exits 2 "$tool" doctor "$device"
}

# The device is a second one, so that the first keeps its addresses.
device_that_is_down_fails()
{
	local type=${device%%[0-9]*} device=xdown0 status

	ip link add xdown type dummy || return
	rdma link add $device type "$type" netdev xdown && doctor 1 && says DOWN 'port state' &&
		says "FAILS: $device is down" connect && says 'not run' "${pinning[@]}"
	status=$?
	rdma link delete $device
	ip link delete xdown
	return $status
}

# over DIRECTORY ARGUMENT...: runs the tool with $scratch/fake in the place of DIRECTORY.
over()
{
	# shellcheck disable=SC2016
	unshare -m sh -c 'mount --bind "$0" "$1" && shift && exec "$@"' "$scratch/fake" "$1" \
		"$tool" "${@:2}"
}

unusable_devices_are_named()
{
	local class=/sys/class/infiniband

	rm -rf "$scratch/fake" && mkdir -p "$scratch"/fake/{rdmap0/device,other0} &&
		ln -s ../../bus/pci/drivers/efa "$scratch/fake/rdmap0/device/driver" || return
	exits 0 over $class doctor &&
		says 'rdma: rdmap0 cannot be used: EFA has no kernel verbs' warning &&
		says 'rdma: other0 cannot be used' warning &&
		exits 1 over $class doctor --device rdmap0 && says efa driver &&
		says 'FAILS: rdmap0 cannot be used: EFA has no kernel verbs' connect
}

# The port is made to look like InfiniBand without IPoIB. iWARP cannot connect that way.
connects_out_of_band()
{
	local port=$scratch/fake/$device/ports/1
	local run=(over /sys/class/infiniband doctor -d "$device")

	rm -rf "$scratch/fake" && mkdir -p "$port" && echo '4: ACTIVE' >"$port/state" || return
	echo Ethernet >"$port/link_layer"
	exits 1 "${run[@]}" && says "FAILS: $device has no IP address" connect || return
	echo InfiniBand >"$port/link_layer"
	if [[ $device == siw* ]]; then
		exits 1 "${run[@]}" && says 'FAILS: .*iWARP needs' connect
	else
		exits 0 "${run[@]}" && says 'works: out of band' connect && all_is_well
	fi
}

bounce_buffers_are_a_warning()
{
	rm -rf "$scratch/fake" && mkdir -p "$scratch/fake/$device" &&
		echo N >"$scratch/fake/$device/zero_copy" || return
	exits 0 over "$sysfs/devices" doctor && says "zero-copy: .*$device.*bounce buffers" warning
}

(($#)) || set -- every_path_works unprivileged_user_can_run_it memlock_limit_is_a_fall_back \
	failure_hides_no_other_check failed_connect_shows_no_address unknown_device_is_an_error \
	device_that_is_down_fails unusable_devices_are_named connects_out_of_band \
	bounce_buffers_are_a_warning
run_tests "$@"
