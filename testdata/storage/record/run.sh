#!/bin/sh
# Records the storage scenarios (all, or those matching the patterns) into OUT.
# Usage: run.sh OUT [NAME-PATTERN ...]
# Needs the packages that ../../lab/record/run.sh names, and dmsetup.
set -eu
here=$(dirname "$(realpath "$0")")
lab=$here/../../lab/record
out=${1:?usage: run.sh OUT [NAME-PATTERN ...]}
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$lab/build-kernel.sh" "$work"
"$lab/build-initramfs.sh" "$work"
"$here/extend-initramfs.sh" "$work"
PYTHONPATH=$lab /usr/bin/python3 -B "$here/record_storage.py" "$work" "$out" "$@"
