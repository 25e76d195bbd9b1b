# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shared by the scripts that run on the host.

vm_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
top=$(cd "$vm_dir/../.." && pwd)
cache=${XRMA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/xrma}
export top cache
PATH=$PATH:/usr/sbin:/sbin

say()
{
	printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die()
{
	say "$@"
	exit 1
}

# step TITLE COMMAND...: run a long command quietly, with a sign of life every
# half minute. Its output is shown only if it fails.
step()
{
	local title=$1 log pid start=$SECONDS next=30

	shift
	log=$(mktemp)
	say "$title"
	"$@" >"$log" 2>&1 </dev/null &
	pid=$!
	while kill -0 "$pid" 2>/dev/null; do
		sleep 0.2
		if ((SECONDS - start >= next)); then
			say "$title: ${next}s, $(tail -n 1 "$log" | cut -c 1-60)"
			next=$((next + 30))
		fi
	done
	if ! wait "$pid"; then
		tail -n 60 "$log" >&2
		rm -f "$log"
		die "failed: $title"
	fi
	rm -f "$log"
}

as_root()
{
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

# lock NAME: keep other runs out of one part of the cache until this one exits.
lock()
{
	local fd

	mkdir -p "$cache"
	exec {fd}>"$cache/$1.lock"
	flock "$fd"
}
