#!/bin/bash
# Analyses a folder of captures as a Slurm job array, and merges the results.
#
#   analyze-folder.sh CAPTURES RESULTS SHARDS [OPTION...]
#
# CAPTURES and RESULTS are folders that every node sees. Each OPTION, such as --policy or --baseline,
# goes to rdmascope. RESULTS gets report.json and report.html. The exit status is rdmascope's.
# Slurm's own SBATCH_PARTITION, SBATCH_ACCOUNT and SBATCH_TIMELIMIT apply; RDMASCOPE names the program.
set -euo pipefail
program=${RDMASCOPE:-rdmascope}

# One task of the array. Shards are runs of the sorted list, so merging them keeps its order.
if [[ ${1-} == --shard ]]; then
  work=$2 shards=$3
  mapfile -t captures <"$work/captures"
  first=$((SLURM_ARRAY_TASK_ID * ${#captures[@]} / shards))
  end=$(((SLURM_ARRAY_TASK_ID + 1) * ${#captures[@]} / shards))
  report=$work/$SLURM_ARRAY_TASK_ID.json
  # Findings are for the merge to judge; a task fails only if it leaves no report.
  "$program" analyze "${@:4}" --format json -o "$report" -- "${captures[@]:first:end-first}" ||
    [[ -f $report ]]
  exit
fi

if (($# < 3)) || [[ ! $3 =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: $0 CAPTURES RESULTS SHARDS [OPTION...]" >&2
  exit 2
fi
folder=$1 results=$2 shards=$3
shift 3
mkdir -p "$results"
work=$(mktemp -d "$results/shards.XXXXXX")
"$program" analyze "$@" --list -- "$folder" >"$work/captures"
mapfile -t captures <"$work/captures"
((shards <= ${#captures[@]})) || shards=${#captures[@]}

# The merge reports a task that failed, along with all that the others found.
sbatch --wait --job-name=rdmascope --array="0-$((shards - 1))" --output="$work/%a.log" \
  "$0" --shard "$work" "$shards" "$@" || true

# The shards applied the policy and the baseline; only the threshold is left to the merge.
fail_on=error
while (($#)); do
  case $1 in
    --fail-on) fail_on=$2 ;;
    --fail-on=*) fail_on=${1#*=} ;;
  esac
  shift
done
reports=()
for ((shard = 0; shard < shards; shard++)); do reports+=("$work/$shard.json"); done
exec "$program" merge "${reports[@]}" --fail-on "$fail_on" \
  --json "$results/report.json" --html "$results/report.html"
