# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The protocol core by itself, on this machine's own CPUs.

# shellcheck source=selftests/bench/lib.sh
. /src/selftests/bench/lib.sh

# core FIELD THREADS BYTES DEPTH
core() {
	/cache/lab/bin/core "${@:2}" | cut -d' ' -f"$1"
}

program core /src/selftests/{core/*.c,sim/*.h} /src/drivers/mpath/core/*.[ch] -I/src/selftests/sim \
	-D_GNU_SOURCE -fno-strict-aliasing -Wno-sign-compare -Wno-missing-field-initializers
for _ in "${rounds[@]}"; do
	sample one core 1 1 65536 16
	sample two core 1 2 65536 16
	sample small core 2 1 64 128
	sample lone core 2 1 8 1
done

echo
echo "The protocol core: both ends on one CPU, without copies of the payload (native)"
row "Packets of 1472 B on one CPU" "$(median one)" M/s '>=' 10
row "Time for each, at both ends together" "1000 / $(median one)" ns
row "Two shards of a peer on two CPUs, against that" "$(median two) / $(median one)" times '>=' 1.7
row "WRITEs of 64 B on one CPU" "$(median small)" M/s
row "A lone WRITE of 8 B and its answer" "1000 / $(median lone)" ns
