# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# The part of "kernel" that fills $dir from the kernel's source.

# tarball [newest]: print the path of the source of 6.12, or of the newest kernel.
# shellcheck disable=SC2120
tarball()
{
	local source=$cache/source${1:+-$1} suite=bookworm package=linux-source-6.12

	lock "${source##*/}"
	if [[ ! -e $source/done ]]; then
		[[ ! ${1:-} ]] || suite=trixie-backports
		use_archive $suite
		[[ ! ${1:-} ]] || package=$(depends linux-source)
		step "downloading $package" unpack "$source" "$package"
		touch "$source/done"
	fi
	echo "$source"/usr/src/linux-source-*.tar.xz
}

tools()
{
	local file

	file=$(tarball)
	step "unpacking kselftest and checkpatch" \
		tar -C "$dir" -xf "$file" --strip-components=1 --wildcards \
		'*/scripts/checkpatch.pl' '*/scripts/spelling.txt' \
		'*/scripts/const_structs.checkpatch' '*/scripts/kernel-doc' \
		'*/tools/testing/selftests/kselftest*.h' \
		'*/tools/testing/selftests/kselftest/*'
	echo tools >"$dir/release"
}

drivers()
{
	local file

	file=$(tarball)
	step "unpacking siw and mlx5" \
		tar -C "$dir" -xf "$file" --strip-components=3 --wildcards \
		'*/drivers/infiniband/sw/siw/*' '*/drivers/infiniband/hw/mlx5/*'
	echo drivers >"$dir/release"
}
