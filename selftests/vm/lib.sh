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

# The host's package sources that are Debian's own
debian_sources()
{
	# shellcheck disable=SC2016
	apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' \
		'Origin: Debian' 'Created-By: Packages' | sort -u
}

# arm64_apt apt-get|apt-cache ARGUMENT...: as on an arm64 machine with nothing installed.
# Its state is in the cache, so the host's dpkg never learns of that architecture.
arm64_apt()
{
	local state=$cache/apt-arm64

	"$1" -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$state" \
		-o "Dir::State::status=$state/status" -o "Dir::Cache=$state" \
		-o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=/dev/null \
		"${@:2}"
}

arm64_update()
{
	local state=$cache/apt-arm64

	mkdir -p "$state"/{lists,archives}/partial
	touch "$state/status"
	debian_sources >"$state/sources.list"
	step "updating the package lists of arm64" arm64_apt apt-get update
}

# progress NAME: of a guest's output, pass on the outermost results and the signs of life.
progress()
{
	sed -un "s/^\(not \)\?ok [0-9]* /$1: \1ok /p; /^\(kernel\|stage\|root\|deps\): /p"
}

# totals LOG...: count the indented results, and fail unless all have passed.
totals()
{
	local passed failed skipped

	skipped=$(cat "$@" | grep -Ec '^ +ok .*# SKIP')
	passed=$(($(cat "$@" | grep -Ec '^ +ok ') - skipped))
	failed=$(cat "$@" | grep -Ec '^ +not ok ')
	echo "$passed passed, $failed failed, $skipped skipped"
	((passed && failed + skipped == 0))
}
