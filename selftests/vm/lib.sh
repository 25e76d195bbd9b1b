# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shared by the scripts that run on the host.

vm_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
top=$(cd "$vm_dir/../.." && pwd)
cache=${XRMA_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/xrma}
# Guests run Debian's kernels. On another distribution they run the one that is installed.
on_debian=$(grep -x ID=debian /etc/os-release || true)
default_kernel=${on_debian:+6.12}
default_kernel=${default_kernel:-installed}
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

# link_source DIR: Kbuild writes beside the source, so each kernel gets a tree of links to it.
link_source()
{
	local file

	mkdir -p "$1"
	find "$1" -xtype l -delete
	while read -r file; do
		[[ -L $1/$file ]] || { mkdir -p "$(dirname "$1/$file")" && ln -s "$top/$file" "$1/$file"; }
	done < <(cd "$top" && find Kbuild kernel include -name Kbuild -o -name '*.[ch]' -o -name '*.awk')
}

# kbuild DIR ARGUMENT...: run make in the build tree of the kernel that is in DIR.
kbuild()
{
	local sandbox=()

	[[ ! -e $1/toolchain ]] || sandbox=(bwrap --dev-bind / / --ro-bind "$1/toolchain/usr" /usr
		--setenv PATH /usr/bin --setenv LC_ALL C)
	env -u MAKEFLAGS "${sandbox[@]}" make -C "$1/build" -j"$(nproc)" "${@:2}"
}

# build_module DIR SOURCE ARGUMENT...: build the module in SOURCE, and allow no warning.
build_module()
{
	local unchecked=()

	[[ -e $1/build/Module.symvers ]] || unchecked=(KBUILD_MODPOST_WARN=1)
	# Line numbers are enough to read an oops, and full debug information is slow to make.
	kbuild "$1" M="$2" KCFLAGS='-Werror -g1' CONFIG_DEBUG_INFO_BTF_MODULES= "${unchecked[@]}" \
		"${@:3}"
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

# start COMMAND...: run it in the background, as soon as the pool has a free slot. The pool has
# a slot for each core, and is shared by all of this tree's suites.
start()
{
	local slots queue slot i=0

	slots=$(nproc)
	slots=$((slots < 2 ? 2 : slots > 4 ? 4 : slots))
	mkdir -p "$top/build/pool"
	exec {queue}>"$top/build/pool/queue"
	flock "$queue"
	until exec {slot}>"$top/build/pool/$i" && flock -w 0.2 "$slot"; do
		exec {slot}>&-
		i=$(((i + 1) % slots))
	done
	exec {queue}>&-
	"$@" &
	exec {slot}>&-
}
