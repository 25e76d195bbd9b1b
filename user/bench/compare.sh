# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shared by the scripts that run benchmarks in a guest. Their first argument picks the rows.

pattern=$1
build=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../build" && pwd)
# If this names the cache's directory of a release, then that release is every row's peer.
release=${XRMA_RELEASE:-}
PATH=$build/bench:$PATH
[[ ! $release ]] || PATH=$release/tree/build/bench:$PATH
table=$XRMA_OUT/bench.tsv
pairs=${XRMA_PAIRS:-10}

# Background work on memory would be timed with whichever side it happened to meet.
echo 3600000 >/sys/kernel/mm/transparent_hugepage/khugepaged/scan_sleep_millisecs
echo 0 >/proc/sys/vm/compaction_proactiveness

median()
{
	sort -g | awk '{ v[NR] = $1 } END { printf "%.4g", (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'
}

# with MODULE LIBDIR COMMAND...: load that module afresh, and run the command on those libraries.
with()
{
	echo 0 >/sys/class/misc/xrma/settings/link_idle_ms
	while grep -qv '^0$' /sys/class/misc/xrma/objects/*; do
		sleep 0.1
	done
	rmmod xrma && insmod "$1" && LD_LIBRARY_PATH=$2 "${@:3}"
}

# compare NAME UNIT TARGET OURS PEER: run two commands in turn. More of a rate is
# better, and less of anything else. Ours may print its counts ahead of its figure.
compare()
{
	local name=$1 unit=$2 target=$3 runs='' counts='' ratios i ours peer

	[[ $name =~ $pattern ]] || return 0
	if [[ $release ]]; then
		name="${name% / *} / release" target=1
		set -- "${@:1:3}" "with $(modinfo -n xrma) $build/lib $4" \
			"with $release/6.12.ko $release/tree/build/lib $4"
	fi
	for ((i = 0; i < pairs; i++)); do
		ours=$($4)
		peer=$($5)
		[[ $ours != *' '* ]] || counts=${ours% *}
		runs+="${ours##* } ${peer##* }"$'\n'
	done
	ratios=$(printf %s "$runs" | awk -v rate="${unit//[^\/]/}" \
		'{ print $1 == $2 ? 1 : rate ? $1 / $2 : $2 / ($1 > 0 ? $1 : 1) }' | sort -g)
	ours=$(printf %s "$runs" | cut -d ' ' -f 1 | median)
	peer=$(printf %s "$runs" | cut -d ' ' -f 2 | median)
	printf '%s\t%s\t%s\t%s\t%s\t%s\n' "$name" "$ours" "$peer" "$unit" "$(median <<<"$ratios")" \
		"$target" >>"$table"
	printf '%-46s %9s %9s %-6s %6.2f (%.2f to %.2f) %5s  %s\n' "$name" "$ours" "$peer" "$unit" \
		"$(median <<<"$ratios")" "$(head -n 1 <<<"$ratios")" "$(tail -n 1 <<<"$ratios")" \
		"$target" "$counts"
}

heading()
{
	printf '%-46s %9s %9s %-6s %6s %14s %5s  %s\n' '' xrma peer '' ratio '(range)' target \
		'calls/work requests/control messages'
}
