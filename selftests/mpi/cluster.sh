# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Makes two guests into the hosts node1 and node2, and runs MPI programs on them. Both source this.
# The second then serves the first's commands until that has ended, and never returns from here.

mpi_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
top=$(cd "$mpi_dir/../.." && pwd)
rsh=$mpi_dir/rsh
counters=/sys/class/misc/xrma/counters
hosts=node1:2,node2:2

export FI_PROVIDER=xrma FI_PROVIDER_PATH=$top/build/lib/libfabric
# The guests have more ranks than the machine under them has CPUs.
export FI_XRMA_IDLE_MS=1
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

printf '10.77.0.1 node1\n10.77.0.2 node2\n127.0.0.1 localhost\n' >/etc/hosts
echo "node${XRMA_TEST_ADDR##*.}" >/proc/sys/kernel/hostname
# This leaves room for a RoCE MTU of 4,096.
ip link set xr0 mtu 4200
# No program can use verbs now, and libfabric starts sooner.
rm -r /dev/infiniband
cd "$TMPDIR" || exit

if [[ $XRMA_TEST_ADDR == *.2 ]]; then
	cat >serve <<-'EOF'
	read -r command
	bash -c "$command" </dev/null 2>&1
	printf '\nrsh: status %d\n' $?
	EOF
	socat -t 86400 TCP-LISTEN:5140,bind=node2,fork,reuseaddr 'EXEC:bash serve' 2>/dev/null &
	until [[ -e first-has-ended ]]; do
		sleep 0.5
	done
	exit 0
fi
until "$rsh" node2 true >/dev/null 2>&1; do
	sleep 0.2
done
trap '"$rsh" node2 touch "$TMPDIR/first-has-ended" >/dev/null' EXIT

# openmpi ARGUMENT...: Debian's mpirun, with messages on the provider. Ranks alternate between hosts.
openmpi()
{
	mpirun.openmpi --host "$hosts" --map-by node --bind-to none --mca plm_rsh_agent "$rsh" \
		--mca pml cm --mca mtl ofi --mca btl self,ofi --mca osc rdma --mca osc_rdma_btls ofi \
		-x FI_PROVIDER -x FI_PROVIDER_PATH "$@"
}

# total COUNTER: of both hosts
total()
{
	echo $(($(<"$counters/$1") + $("$rsh" node2 cat "$counters/$1")))
}
