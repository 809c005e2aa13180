#!/bin/bash
# usage: check_exports.sh OURS ROCR
# Our library exports every function of the real one, under the same version, and nothing but hsa_*.
set -euo pipefail

exports() { nm --dynamic --defined-only --format=just-symbols "$1" | sort; }

ours=$(exports "$1")
theirs=$(exports "$2" | grep '^hsa_')
missing=$(comm -13 <(echo "$ours") <(echo "$theirs"))
foreign=$(grep -v '^hsa_.*@@ROCR_1$' <<<"$ours" || true)
echo "missing: $missing"
echo "foreign: $foreign"
[[ -z $missing$foreign ]]
