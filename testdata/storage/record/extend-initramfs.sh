#!/bin/sh
# Adds the storage stacks to the lab's WORK/initramfs.cpio. The NFS daemons are unpacked and never
# installed, since installing would start them on this machine.
# Usage: extend-initramfs.sh WORK
set -eu
here=$(dirname "$(realpath "$0")")
work=$(realpath "$1")
root=$work/storage-root
unpacked=$work/nfs/root
rm -rf "$root"
mkdir -p "$root/opt" "$root/etc" "$root/storage" "$root/lib/x86_64-linux-gnu" "$unpacked"

(cd "$work/nfs" && apt-get download nfs-kernel-server rpcbind libtirpc3 libtirpc-common libwrap0 &&
    for deb in *.deb; do dpkg -x "$deb" "$unpacked"; done)
gcc -O2 -Wall -Wextra -pthread -o "$root/opt/ioload" "$here/ioload.c"
cp -L "$(command -v dmsetup)" "$unpacked"/usr/sbin/exportfs "$unpacked"/usr/sbin/rpc.mountd \
    "$unpacked"/sbin/rpcbind "$root/opt/"
LD_LIBRARY_PATH=$unpacked/lib/x86_64-linux-gnu:$unpacked/usr/lib/x86_64-linux-gnu ldd "$root"/opt/* |
    awk '$2 == "=>" {print $3}' | sort -u | xargs cp -L -t "$root/lib/x86_64-linux-gnu"
cp "$unpacked/etc/netconfig" "$root/etc/"
printf 'root:x:0:0::/:/bin/sh\n_rpc:x:100:100::/:/bin/false\n' >"$root/etc/passwd"
printf 'sunrpc 111/tcp portmapper\nsunrpc 111/udp portmapper\n' >"$root/etc/services"

modprobe -d "$work/kernel" -S "$(ls "$work/kernel/lib/modules")" --show-depends -a nvme_rdma \
    nvmet_rdma null_blk dm_delay ext4 nfsd nfsv3 nfsv4 rpcrdma |
    awk '$1 == "insmod" && !seen[$2]++ {print $2}' |
    while read -r module; do
        name=$(basename "$module")
        # The emulated processor lacks the instructions of the accelerated CRC.
        case $name in *pclmul*) continue ;; esac
        grep -qx "$name" "$work/root/modules" || { cp "$module" "$root/storage/" && echo "$name"; }
    done >"$root/storage/modules"
(cd "$root" && find . | cpio --quiet -o -H newc) >>"$work/initramfs.cpio"
