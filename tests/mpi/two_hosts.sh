#!/usr/bin/env bash
# The checks on 4 ranks across two hosts: network namespaces with their own host names, joined by
# a virtual cable and by nothing else. Needs root, iproute2, and the mpich wheel beside the Python.
#
#     sudo bash tests/mpi/two_hosts.sh [PYTHON]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
python=$(realpath --no-symlinks "${1:-$here/../../.venv/bin/python}")
prefix=pykernels-$$
first=192.0.2.1 second=192.0.2.2 # reserved for documentation

scratch=$(mktemp -d)
clean_up() {
    for host in $first $second; do ip netns delete "$prefix-$host" 2>/dev/null || true; done
    rm -rf "$scratch"
}
trap clean_up EXIT

for host in $first $second; do ip netns add "$prefix-$host"; done
ip -n "$prefix-$first" link add cable type veth peer name cable netns "$prefix-$second"
for host in $first $second; do
    ip -n "$prefix-$host" address add "$host/24" dev cable
    ip -n "$prefix-$host" link set cable up
    ip -n "$prefix-$host" link set lo up
done

# Stands in for ssh: on HOST COMMAND
cat >"$scratch/on" <<END
#!/bin/sh
host=\$1
shift
exec ip netns exec "$prefix-\$host" unshare --uts sh -c "hostname \$host; \$*"
END
chmod +x "$scratch/on"

export FI_PROVIDER=tcp FI_TCP_IFACE=cable UCX_TLS=tcp,self UCX_NET_DEVICES=cable
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
"$scratch/on" $first "$(printf '%q ' timeout 300 "$(dirname "$python")/mpirun" \
    -launcher rsh -launcher-exec "$scratch/on" -iface cable -hosts $first:2,$second:2 -n 4 \
    "$python" "$here/inside.py" -m "not large")" >"$scratch/outcomes"

passed=$(grep -c '"skipped": null' "$scratch/outcomes")
carried=$("$scratch/on" $second cat /sys/class/net/cable/statistics/rx_bytes)
echo "$passed checks passed, and $carried bytes reached the second host over the cable"
((carried > 1000000)) # far more than the launcher alone sends
