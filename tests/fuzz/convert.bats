#!/usr/bin/env bats
# The fuzzers of import, the page and the exports.

load ../support/common
load fuzz

@test "fuzz: power logs" { fuzz smi 6000; }
@test "fuzz: pages and exports" { fuzz timeline 500; }
