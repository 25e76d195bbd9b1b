# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Runs the selftests in guests, and counts. Logs are kept in build/logs.

# shellcheck source=selftests/vm/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

logs=$top/build/logs
variables=()	# of the tests' environment
after=true	# a command for the guest, after the tests
# shellcheck disable=SC2034
short=(XRMA_ROUNDS=12 XRMA_SHRINK=4 XRMA_LOADS=2)	# the variables of a short run

# The kernels of "make test", "make test-debug" and "make soak"
old=6.1 new=6.12 debug=debug
# shellcheck disable=SC2034
[[ ! ${NEWEST:-} ]] || new=newest debug=debug-newest
# shellcheck disable=SC2034
[[ $on_debian ]] || old=installed new=installed

# begin GROUP KERNEL...
begin()
{
	local kernel

	mkdir -p "$logs"
	rm -f "$logs/$1"-*
	for kernel in "${@:2}"; do
		"$vm_dir/stage" "$kernel" || exit
	done
}

# on_host NAME COMMAND...: its results count as tests, and its status as one more.
on_host()
{
	local name=$1 log=$logs/$1.log start=$SECONDS

	echo "== $name"
	if "${@:2}" 2>&1 | tee "$log" |
	   sed -un "s/^\(not \)\?ok [0-9]* /$name: \1ok /p; /^\(kernel\|stage\|deps\): /p"; then
		echo "ok whole" >"$log.verdict"
	else
		echo "not ok whole" >"$log.verdict"
		grep -Ev '#  +(RUN|OK) |^ +ok ' "$log" | tail -n 200
	fi
	echo "== $name took $((SECONDS - start))s"
}

# guest NAME OPTION... -- ARGUMENT...: one guest, and what selftests/run runs in it
guest()
{
	local name=$1 options=()

	while shift && [[ $1 != -- ]]; do
		options+=("$1")
	done
	shift
	on_host "$name" "$vm_dir/run" "${options[@]}" env "${variables[@]}" \
		bash -c "\"\$@\" && $after" - "$top/selftests/run" "$@"
}

# needing WORD [SUBJECT]...: the tests that need just that, but for those in $except
needing()
{
	"$top/selftests/list" "${@:2}" | awk -v word="$1" -v except=" ${except:-} " '
		$3 == word && !index(except, " " $1 " ") { print $1 }' | paste -sd ,
}

# The tests for a guest alone. Those that leave it unfit for others come last.
one_host()
{
	{ needing nothing; needing guest; } | grep . | paste -sd ,
}

# The second guest starts again from its first test when "outage" resets it.
# shellcheck disable=SC2034
two_hosts=outage,model,$(except=outage needing peer)

count()
{
	cat "$logs/$1"-*.log "$logs/$1"-*.verdict | grep -Ec "$2"
}

# finish GROUP
finish()
{
	local passed failed skipped

	skipped=$(count "$1" '^ +ok .*# SKIP')
	passed=$(($(count "$1" '^ +ok |^ok whole') - skipped))
	failed=$(count "$1" '^ +not ok |^not ok whole')
	echo "$passed passed, $failed failed, $skipped skipped"
	((failed + skipped == 0))
}
