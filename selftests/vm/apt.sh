# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Fetches packages from any of Debian's suites, without installing them.

# shellcheck source=selftests/vm/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# suite_sources SUITE: lines for a sources.list, on the mirrors that the host uses
suite_sources()
{
	# shellcheck disable=SC2016
	apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' \
		'Created-By: Packages' | awk -v suite="$1" '
		$2 !~ /-/ { main = $1 }
		$2 ~ /-security$/ { security = $1 }
		END {
			if (!main)
				exit 1
			print "deb", main, suite, "main"
			if (suite ~ /-backports$/)
				print "deb-src", main, suite, "main"
			else if (security)
				print "deb", security, suite "-security", "main"
		}' || die "apt knows no mirror of Debian: run 'apt-get update'"
}

# use_archive SUITE [ARCHITECTURE]: update its package lists, and have "archive" stand for it.
use_archive()
{
	archive_arch=${2:-amd64}
	archive_state=$cache/apt-$1-$archive_arch
	lock "apt-$1-$archive_arch"
	mkdir -p "$archive_state"/{lists,archives}/partial
	touch "$archive_state/status"
	suite_sources "$1" >"$archive_state/sources.list"
	step "updating the package lists of $1" archive apt-get update
}

# archive apt-get|apt-cache ARGUMENT...: as on a machine that has nothing installed. Its state is
# in the cache, so the host's apt never learns of it.
archive()
{
	"$1" -o "APT::Architecture=$archive_arch" -o "APT::Architectures=$archive_arch" \
		-o "Dir::State=$archive_state" -o "Dir::State::status=$archive_state/status" \
		-o "Dir::Cache=$archive_state" -o "Dir::Etc::SourceList=$archive_state/sources.list" \
		-o Dir::Etc::SourceParts=/dev/null "${@:2}"
}

# extract DIR: unpack the packages in DIR/debs. As on a host, /lib and its like lead into /usr.
extract()
{
	local name deb

	for name in bin sbin lib lib64; do
		mkdir -p "$1/usr/$name"
		ln -sfn "usr/$name" "$1/$name"
	done
	for deb in "$1"/debs/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar -C "$1" -x --keep-directory-symlink
	done
	rm -r "$1/debs"
}

# unpack DIR PACKAGE...
unpack()
{
	mkdir -p "$1/debs"
	(cd "$1/debs" && archive apt-get download "${@:2}") && extract "$1"
}

# unpack_with_dependencies DIR PACKAGE...
unpack_with_dependencies()
{
	mkdir -p "$1/debs/partial"
	archive apt-get install -y --download-only --no-install-recommends \
		-o "Dir::Cache::archives=$1/debs" "${@:2}" && extract "$1"
}

# The releases of the kernel images in the archive, which is trixie-backports, oldest first
backport_releases()
{
	archive apt-cache pkgnames linux-image- |
		sed -n 's/^linux-image-\([0-9.]*+deb13-amd64\)$/\1/p' | sort -V
}
