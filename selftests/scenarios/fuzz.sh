# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
# The protocol core under libFuzzer, ASan and UBSan, which needs no guests.

# shellcheck source=selftests/lib.sh
. /src/selftests/lib.sh

out=/cache/fuzz here=/src/selftests/fuzz

# What it finds is saved in the cache. Add that to "cases" once it is mended.
fuzz() {
	$out/wire -artifact_prefix=$out/ -timeout=20 -max_len=1024 "$@" 2>&1
}

saved() {
	local line count=0

	while read -r line; do
		[[ $line == [0-9a-f]* ]] || continue
		count=$((count + 1))
		basenc --base16 -d <<<"${line^^}" >$out/corpus/case$count
	done <$here/cases
	says "^Executed $out/corpus/case$count " fuzz $out/corpus/case*
}

rm -rf $out/corpus
mkdir -p $out/corpus
clang -std=gnu11 -D_GNU_SOURCE -O1 -g -fno-strict-aliasing -fsanitize=fuzzer,address,undefined \
	-fno-sanitize-recover=all -I/src/selftests/sim -o $out/wire $here/wire*.c \
	/src/drivers/mpath/core/*.c

check "the saved cases of packets pass" saved
soaking check "an hour of new ones" fuzz -max_total_time=3600 -seed="$seed" $out/corpus
