#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Loading and unloading, the examples, and what is installed and documented.
set -u
top=$(cd "$(dirname "$0")/.." && pwd)
sysfs=/sys/class/misc/xrma
examples=$top/build/examples

# Objects are freed by workers, and those that the examples leave keep the module.
unload()
{
	local try

	for ((try = 0; try < 100; try++)); do
		rmmod xrma 2>/dev/null && return
		sleep 0.1
	done
	rmmod xrma
}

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

examples_are_short()
{
	! wc -l "$top"/user/examples/*.c | grep -v total | awk '$1 >= 60' | grep .
}

# L12
absence_is_explained()
{
	local output

	unload || return
	output=$("$examples/attach" 2>&1)
	modprobe xrma && [[ $output == *"modprobe xrma"* ]]
}

settings_are_parameters()
{
	unload && ! modprobe xrma cache_max_bytes=plenty 2>/dev/null &&
		modprobe xrma cache_max_bytes=64MiB force_zcopy=on &&
		[[ $(cat "$sysfs"/settings/{cache_max_bytes,force_zcopy}) == $'67108864\n1' ]] &&
		unload && modprobe xrma
}

loads_again_and_again()
{
	local i

	for ((i = 0; i < 5; i++)); do
		example_attaches && unload && modprobe xrma || return
	done
}

every_file_is_documented()
{
	local file

	for file in "$sysfs"/{settings,counters,objects}/*; do
		grep -qF "\`${file##*/}\`" "$top/Documentation/ABI/sysfs-class-misc-xrma.md" ||
			{ echo "# undocumented: $file"; return 1; }
	done
}

library_exports_its_header()
{
	diff <(grep -oP '^(?!static)[a-z].*?\b\Kxrma_\w+(?=\()' "$top/include/xrma.h" | sort) \
		<(nm -D --defined-only "$top/build/lib/libxrma.so.0" |
			sed -n 's/.* T \(.*\)@@XRMA_.*/\1/p' | sort)
}

tests=(example_attaches example_puts_and_gets examples_are_short absence_is_explained
	settings_are_parameters loads_again_and_again every_file_is_documented
	library_exports_its_header)
(($#)) && tests=("$@")
echo "KTAP version 1"
echo "1..${#tests[@]}"
status=0
for i in "${!tests[@]}"; do
	result=ok
	"${tests[i]}" || result="not ok" status=1
	echo "$result $((i + 1)) module.${tests[i]}"
done
exit $status
