#!/usr/bin/env bats
# A short run of each fuzzer, from the seeds and with a fixed random seed.

load ../support/common
load fuzz

@test "fuzz: recordings" { fuzz recording 20000; }
@test "fuzz: settings" { fuzz settings 200000; }
@test "fuzz: kernel files" { fuzz kernel 200000; }
@test "fuzz: logs" { fuzz log 50000; }
@test "fuzz: users' words" { fuzz words 100000; }
@test "fuzz: Slurm's files" { fuzz slurm 1500; }
@test "fuzz: the variable of caps" { fuzz cap 20000; }
