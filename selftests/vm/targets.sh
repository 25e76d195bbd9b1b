# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Runs make's test targets, which may be side by side, and adds up their counts.

# shellcheck source=selftests/vm/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

results=$(mktemp -d)
trap 'rm -rf "$results"' EXIT

# target ARGUMENT...: one that prints no counts is one test, and so is a failure with none counted.
target()
{
	local result=$results/$* start=$SECONDS status passed failed skipped

	make -C "$top" --no-print-directory "$@" 2>&1 | tee "$result.log"
	status=$?
	read -r passed _ failed _ skipped _ < <(grep -E '^[0-9]+ passed, ' "$result.log" | tail -n 1)
	passed=${passed:-$((!status))} failed=${failed:-0} skipped=${skipped:-0}
	((status == 0 || failed + skipped)) || failed=1
	printf '%-20s %4d passed %3d failed %3d skipped %5d s\n' "$*" \
		"$passed" "$failed" "$skipped" $((SECONDS - start)) >"$result.counts"
}

# The targets would otherwise build the same files at once.
build_programs()
{
	step "building the libraries and tests" \
		make -C "$top" -j"$(nproc)" tests python fabric build/bin/demo
}

# Fails unless every target has ended, with nothing but passes.
add_up()
{
	local started=("$results"/*.log)

	awk -v started="${#started[@]}" '
		{ print; passed += $(NF - 7); failed += $(NF - 5); skipped += $(NF - 3) }
		END {
			failed += started - NR
			print passed " passed, " failed " failed, " skipped " skipped"
			exit failed + skipped != 0
		}' "$results"/*.counts
}
