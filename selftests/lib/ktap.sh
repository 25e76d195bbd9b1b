# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shared by the tests that are scripts.

top=$(cd "$(dirname "$0")/../.." && pwd)
export top sysfs=/sys/class/misc/xrma

debug_kernel()
{
	[[ -d /sys/kernel/debug/kunit ]]
}

# Objects are freed by workers, and keep the module until then.
unload()
{
	local try

	for ((try = 0; try < 100; try++)); do
		rmmod xrma 2>/dev/null && return
		sleep 0.1
	done
	rmmod xrma
}

# run_tests FUNCTION...
run_tests()
{
	local suite=${0##*/} status=0 n=0 name result

	echo "KTAP version 1"
	echo "1..$#"
	for name; do
		result=ok
		"$name" || result="not ok" status=1
		echo "$result $((++n)) ${suite%.sh}.$name"
	done
	return $status
}
