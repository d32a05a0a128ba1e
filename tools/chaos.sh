#!/bin/sh
# Plays the fault simulation's seeds from 0 to below $1, in ranges, one process for each core. It may be interrupted and called again.
# .chaos/played has a line for each history that has run, and .chaos/FIRST-LAST.log what went wrong in a range. Delete the folder to start over.
set -eu
cd "$(dirname "$0")/.."
histories=${1:-100000} range=500 dir=$PWD/.chaos
mkdir -p "$dir"
touch "$dir/played"

report() {
	awk -v wanted="$histories" '
		$1 < wanted && !seen[$1]++ { played++; if ($3 != "ok") { failed++; seeds = seeds " " $1 } }
		END { printf "%d of %d histories played, %d failed%s\n", played, wanted, failed, failed ? ":" seeds : ""; exit failed || played < wanted }
	' "$dir/played"
}
trap 'report; exit 130' INT TERM

go test -c -o "$dir/pool.test" ./internal/engine/pool
cd internal/engine/pool
# A range that crashes or hangs leaves the rest of its seeds unplayed, which the count shows.
export dir GOMAXPROCS=1 GOGC=800 SNIPE_CHAOS_LOG="$dir/played"
awk -v n="$histories" -v step=$range 'BEGIN { for (i = 0; i < n; i += step) print i "-" (i + step < n ? i + step : n) - 1 }' |
	xargs -n 1 -P "${JOBS:-$(getconf _NPROCESSORS_ONLN)}" sh -c '
		out=$(SNIPE_CHAOS=$0 "$dir/pool.test" -test.run "^TestChaos\$" -test.timeout 10m 2>&1) || printf "%s\n" "$out" >>"$dir/$0.log"'
report
