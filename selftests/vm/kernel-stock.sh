# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2154
# The part of "kernel" that fills $dir with a distribution's kernel.

# depends PACKAGE: those of its dependencies that are parts of a kernel
depends()
{
	archive apt-cache depends "$1" | awk '/Depends: linux-/ { print $2 }'
}

# Debian 12's kernels want gcc-12, which Debian 13 has too. The others want their suite's tools.
use_toolchain()
{
	local root

	[[ $1 != bookworm ]] || return 0
	root=$("$vm_dir/root" "${1%-backports}")
	ln -s "$root" "$dir/toolchain"
}

# link_kernel_file NAME RELEASE ROOT: such a file is beside the modules, or else in /boot.
link_kernel_file()
{
	local file=$3/lib/modules/$2/$1

	[[ -e $file ]] || file=$3/boot/$1-$2
	[[ -r $file ]] || die "cannot read $file"
	ln -s "$file" "$dir/$1"
}

# unpack_image RELEASE. From 6.19 on, the image's package only names those that hold it.
unpack_image()
{
	local parts

	mapfile -t parts < <(depends "linux-image-$1" | grep -E "^linux-(base|binary|modules)-")
	step "downloading Linux $1" unpack "$dir" "linux-image-$1" "${parts[@]}"
	link_kernel_file vmlinuz "$1" "$dir"
	link_kernel_file config "$1" "$dir"
	# depmod would spend most of its time on these.
	rm -rf "$dir/lib/modules/$1"/kernel/{sound,net/{bluetooth,mac80211,netfilter,wireless}} \
		"$dir/lib/modules/$1"/kernel/fs/{btrfs,f2fs,nfs,nfsd,ocfs2,smb,xfs} \
		"$dir/lib/modules/$1"/kernel/drivers/{gpu,hid,hwmon,iio,input,media,scsi,staging,usb} \
		"$dir/lib/modules/$1"/kernel/drivers/{infiniband/hw,net/{ethernet,wireless}}
	depmod -b "$dir" "$1"
}

# unpack_headers SUITE RELEASE
unpack_headers()
{
	local headers=linux-headers-$2 common kbuild

	common=$(depends "$headers" | grep common)
	kbuild=$(depends "$headers" | grep kbuild)
	step "downloading $headers" unpack "$dir" "$headers" "$common"
	# Its programs run on the host.
	[[ $archive_arch == amd64 ]] || use_archive "$1"
	step "downloading $kbuild" unpack "$dir" "$kbuild"
	sed -i "s|/usr/src/|$dir/usr/src/|g" "$dir/usr/src/$headers/Makefile"
	ln -s "usr/src/$headers" "$dir/build"
}

# stock SUITE META: the kernel that a headers meta-package stands for today
stock()
{
	local release arch=amd64

	[[ $2 != *-arm64* ]] || arch=arm64
	use_toolchain "$1"
	use_archive "$1" $arch
	release=$(depends "$2" | sed -n 's/^linux-headers-//p')
	[[ $release ]] || die "$1 has no package $2"
	unpack_image "$release"
	unpack_headers "$1" "$release"
	echo "$release" >"$dir/release"
}

# prepare_headers RELEASE CONFIG. Debian keeps an old backport's source, but not its headers.
# Those made here lack Module.symvers, so only loading a module checks the symbols that it needs.
prepare_headers()
{
	local release=$1 version

	version=$(archive apt-cache show "linux-image-$release" | sed -n 's/^Version: //p')
	mkdir "$dir/source"
	(cd "$dir/source" && archive apt-get source --only-source "linux=$version")
	mv "$dir"/source/linux-*/ "$dir/build"
	rm -r "$dir/source"
	cp "$2" "$dir/build/.config"
	# BTF stays in the configuration, as it changes structs. Only its tools are left unbuilt.
	kbuild "$dir" KERNELRELEASE="$release" CONFIG_DEBUG_INFO_BTF= olddefconfig modules_prepare
	rm -r "$dir"/build/{Documentation,drivers,fs,net,sound}
}

# backport SERIES
backport()
{
	local release newest config=$dir/config

	newest=$("$vm_dir/kernel" newest)
	use_toolchain trixie-backports
	use_archive trixie-backports
	release=$(backport_releases | grep "^${1/./[.]}[.]" | tail -n 1) ||
		die "trixie-backports has no Linux $1"
	# Of some series, the package with the modules and the configuration has gone too.
	if [[ $(archive apt-cache depends "linux-image-$release") == *"<linux-modules-"* ]]; then
		config=$newest/config
	else
		unpack_image "$release"
	fi
	if [[ $(archive apt-cache pkgnames "linux-headers-$release") ]]; then
		unpack_headers trixie-backports "$release"
	else
		step "making the headers of Linux $release from its source" \
			prepare_headers "$release" "$config"
	fi
	echo "$release" >"$dir/release"
}

# The newest of the host's kernels that has its headers
installed_release()
{
	local build

	for build in /lib/modules/*/build; do
		[[ ! -d $build ]] || basename "${build%/build}"
	done | sort -V | tail -n 1 | grep . ||
		die "no kernel in /lib/modules has its headers: install a kernel and its headers"
}

# installed RELEASE
installed()
{
	link_kernel_file vmlinuz "$1" ''
	ln -s /lib "$dir/lib"
	ln -s "/lib/modules/$1/build" "$dir/build"
	echo "$1" >"$dir/release"
}
