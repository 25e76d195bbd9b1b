#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Loading and unloading, the examples, and what is documented and tested.
set -u
# shellcheck source=selftests/lib/ktap.sh
. "$(dirname "$0")/../lib/ktap.sh"
examples=$top/build/examples

example_attaches()
{
	[[ $("$examples/attach") == *"peer reads: hello, peer"*"owner reads: hello, owner" ]]
}

example_puts_and_gets()
{
	local output

	output=$("$examples/putget" 7470 &
		until "$examples/putget" 7470 localhost 2>/dev/null; do
			kill -0 $! || exit
		done
		wait)
	[[ $output == *"peer reads: hello, peer"* && $output == *"owner reads: hello, owner"* ]]
}

# Both versions send each line to a plain listener, which prints it.
example_converts_a_verbs_program()
{
	local program

	(($(grep -c '^[-+][^-+]' "$top/user/examples/verbs.patch") < 10)) || return
	for program in verbs verbs-cached; do
		[[ $("$top/build/selftests/print_messages" "$examples/$program" <<<$'one\ntwo') == \
			$'one\ntwo' ]] || return
	done
}

absence_is_explained()
{
	local output

	unload || return
	output=$("$examples/attach" 2>&1)
	modprobe xrma && [[ $output == *"modprobe xrma"* ]]
}

settings_are_parameters()
{
	local conf=$XRMA_TEST_DISK/xrma.conf

	echo 'options xrma cache_max_bytes=64MiB force_zcopy=on' >"$conf"
	unload && ! modprobe xrma cache_max_bytes=plenty 2>/dev/null &&
		modprobe -C "$conf" xrma &&
		[[ $(cat "$sysfs"/settings/{cache_max_bytes,force_zcopy}) == $'67108864\n1' ]] &&
		unload && modprobe xrma
}

loads_again_and_again()
{
	local i

	for ((i = 0; i < ${XRMA_LOADS:-5}; i++)); do
		example_attaches && unload && modprobe xrma || return
	done
}

every_file_is_documented()
{
	local file page

	page=$(<"$top/Documentation/ABI/sysfs-class-misc-xrma.md")
	for file in "$sysfs"/{settings,counters,objects,devices/*}/*; do
		[[ $page == *"\`${file##*/}\`"* ]] || { echo "# undocumented: $file"; return 1; }
	done
}

every_setting_is_tested()
{
	local file words

	words=$(grep -ohE '"[a-z_]+"' "$top"/selftests/*/*.c)
	for file in "$sysfs"/settings/*; do
		[[ $words == *"\"${file##*/}\""* ]] || { echo "# untested: $file"; return 1; }
	done
}

kunit_passes()
{
	local results=(/sys/kernel/debug/kunit/xrma_{cache,codec}/results)

	[[ $(grep -h '^ok ' "${results[@]}" | grep -cv SKIP) == 2 ]] &&
		! grep -E 'not ok|SKIP' "${results[@]}"
}

(($#)) || set -- example_attaches example_puts_and_gets example_converts_a_verbs_program \
	absence_is_explained settings_are_parameters loads_again_and_again \
	every_file_is_documented every_setting_is_tested
debug_kernel && set -- kunit_passes "$@"
run_tests "$@"
