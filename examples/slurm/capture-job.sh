#!/bin/bash
# Takes a short capture on each node of a running Slurm job, and reads the captures as one job.
#
#   capture-job.sh JOB_ID DEVICE SECONDS FOLDER [OPTION...]
#
# FOLDER must be one that every node sees. It gets a capture for each node, and report.html. Each
# OPTION goes to `rdmascope job`, whose exit status this script has. TCPDUMP may be "sudo tcpdump",
# and RDMASCOPE names the program.
set -euo pipefail

# One node's part. The count bounds the file at about 350 MB, however fast the link.
if [[ ${1-} == --node ]]; then
  read -ra tcpdump <<<"${TCPDUMP:-tcpdump}"
  status=0
  timeout -s INT "$3" "${tcpdump[@]}" -i "$2" -s 160 -B 262144 -c 2000000 -w - \
    >"$4/$SLURMD_NODENAME.pcap" || status=$?
  exit $((status == 124 ? 0 : status))
fi

if (($# < 4)) || [[ ! $3 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: $0 JOB_ID DEVICE SECONDS FOLDER [OPTION...]" >&2
  exit 2
fi
job=$1 device=$2 seconds=$3
mkdir -p "$4"
folder=$(mktemp -d "$(realpath "$4")/job-$job.XXXXXX")
shift 4
nodes=$(squeue --noheader --jobs="$job" --format=%D)

# A node that fails leaves an empty file, which is reported along with what the others show.
srun --jobid="$job" --overlap --nodes="$nodes" --ntasks="$nodes" --ntasks-per-node=1 \
  "$(realpath "$0")" --node "$device" "$seconds" "$folder" || true
echo "The captures are in $folder" >&2
exec "${RDMASCOPE:-rdmascope}" job "$folder" --html "$folder/report.html" "$@"
